//! Files that are text already: Markdown, prose, tables, source code and diffs.

use std::collections::BTreeMap;

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{
    headings::{self, Trail},
    limits,
    split::UnsplitText,
};
use crate::{
    domain::{Document, Unit, text::decode},
    regex,
};

/// By the index of the line where each comes into force.
type Headings = BTreeMap<usize, String>;

pub fn read(bytes: &[u8], extension: &str) -> Result<Document> {
    let text = decode(bytes)?;
    limits::check_text(text.len())?;
    let lines: Vec<_> = text.lines().collect();
    let is_table = matches!(extension, "csv" | "tsv");
    let rows = if is_table { first_rows(&lines) } else { Vec::new() };
    let separator = separator(&rows);
    let headings = match extension {
        _ if is_table => header_row(&lines, &rows, separator),
        "md" | "markdown" | "mdx" => markdown(&text),
        "diff" | "patch" => hunks(&lines),
        _ if regex!(r"\A\s*(diff -|--- .*\n\+\+\+ |(commit|From) [0-9a-f]{40})").is_match(&text) => hunks(&lines),
        _ if matches!(extension, "txt" | "text" | "rst") || !extension.contains(char::is_alphabetic) => {
            headings::guess(&lines, |_| false).into_iter().map(|index| (index, lines[index].to_owned())).collect()
        }
        _ => definitions(&lines),
    };
    let mut draft = UnsplitText::default();
    let mut in_cell = false;
    for (index, line) in lines.iter().enumerate() {
        if let Some(heading) = headings.get(&index) {
            draft.head(heading);
        }
        let add = if in_cell { UnsplitText::extend } else { UnsplitText::push };
        add(&mut draft, index as u32 + 1, line);
        in_cell ^= is_table && line.matches('"').count() % 2 == 1;
    }
    let separator = is_table.then_some(if extension == "tsv" { '\t' } else { separator });
    Ok(Document { separator, ..draft.finish(Unit::Line, lines.len() as u32) })
}

fn markdown(text: &str) -> Headings {
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let (mut headings, mut trail, mut title) = (Headings::new(), Trail::default(), String::new());
    for (event, range) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter() {
        match event {
            Event::Start(Tag::Heading { .. }) => title.clear(),
            Event::Text(words) | Event::Code(words) => title.push_str(&words),
            Event::SoftBreak => title.push(' '),
            Event::End(TagEnd::Heading(level)) => {
                trail.enter(level as usize, &title);
                headings.insert(line_ends.partition_point(|end| *end < range.start), trail.path(None));
            }
            _ => {}
        }
    }
    headings
}

/// Enough of a table to tell its shape: each row with its line's index, and with a word for each quoted cell.
fn first_rows(lines: &[&str]) -> Vec<(usize, String)> {
    let rows = lines.iter().enumerate().filter(|(_, line)| line.contains(char::is_alphanumeric)).take(50);
    rows.map(|(index, line)| (index, regex!(r#""[^"]+""#).replace_all(line, "cell").into())).collect()
}

/// The mark that is in the most rows. A comma loses a tie, since it may be a decimal one.
fn separator(rows: &[(usize, String)]) -> char {
    let rows_with = |mark: &char| rows.iter().filter(|(_, row)| row.contains(*mark)).count();
    [',', '|', ';', '\t'].into_iter().max_by_key(rows_with).unwrap_or(',')
}

/// The first row that is about as full as most, which passes over titles and blank rows above it.
fn header_row(lines: &[&str], rows: &[(usize, String)], separator: char) -> Headings {
    let cells = |row: &str| row.split(separator).filter(|cell| !cell.trim_matches([' ', '"']).is_empty()).count();
    let mut counts: Vec<_> = rows.iter().map(|(_, row)| cells(row)).collect();
    counts.sort_unstable();
    let usual = counts.get(counts.len() / 2).copied().unwrap_or(0);
    let header = rows.iter().find(|(_, row)| 3 * cells(row) >= 2 * usual && cells(row) >= usual.min(2));
    header.map(|(index, _)| (*index, lines[*index].to_owned())).into_iter().collect()
}

fn hunks(lines: &[&str]) -> Headings {
    let mut headings = Headings::new();
    let mut file = "";
    for (index, line) in lines.iter().enumerate() {
        let starts = |ahead: usize, start| lines.get(index + ahead).is_some_and(|line| line.starts_with(start));
        if let Some(paths) = line.strip_prefix("diff --git ") {
            file = paths.rsplit_once(" b/").map_or(paths, |(_, new)| new);
            headings.insert(index, file.to_owned());
        } else if starts(0, "--- ") && starts(1, "+++ ") && starts(2, "@@") {
            let [old, new] = [line, lines[index + 1]].map(|line| line[4..].split('\t').next().unwrap_or_default());
            file = if new == "/dev/null" {
                old.strip_prefix("a/").unwrap_or(old)
            } else {
                new.strip_prefix("b/").unwrap_or(new)
            };
            headings.insert(index, file.to_owned());
        } else if starts(0, "@@") {
            headings.insert(index, format!("{file} {line}"));
        }
    }
    headings
}

/// Functions and types, each in force from the comments and attributes above it.
fn definitions(lines: &[&str]) -> Headings {
    let definition = regex!(
        r"(?x)^(?:\x20{0,4}|\t)
          (?:(?:pub(?:\([a-z]+\))?|export|default|async|public|private|protected|static|final|abstract)\x20)*
          (?:fn|def|func|function|class|struct|enum|trait|impl|interface|module)[\x20<]
        | ^(?:\x20{0,4}|\t)(?:public|private|protected)\x20[^=;]*\([^;]*$
        | ^[A-Za-z_][A-Za-z0-9_:<>]*\x20[A-Za-z0-9_:<>*&\x20]+\b\([^;]*[){,]$"
    );
    let is_preamble = |line: &&&str| line.trim_start().starts_with(['/', '*', '#', '@']);
    let found = lines.iter().enumerate().filter(|(_, line)| definition.is_match(line));
    let heading = |(index, line): (usize, &&str)| {
        let preamble = lines[..index].iter().rev().take_while(is_preamble).count();
        (index - preamble, line.trim_end_matches([' ', '{', ':']).to_owned())
    };
    found.map(heading).collect()
}
