//! Files that are text already: Markdown, prose, tables, source code and diffs.

use std::collections::BTreeMap;

use anyhow::Result;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{
    headings::{self, Trail},
    limits,
    split::UnsplitText,
    tables,
};
use crate::{
    domain::{Document, Unit, text::decode_any},
    regex,
};

/// By the index of the line where each comes into force.
type Headings = BTreeMap<usize, String>;

pub fn read(bytes: &[u8], extension: &str) -> Result<Document> {
    let (text, encoding_note) = decode(bytes)?;
    limits::check_text(text.len())?;
    let document = match extension {
        "csv" | "xls" => table(&text, tables::separator(&text)),
        "tsv" if text.contains('\t') => table(&text, b'\t'),
        // It is misnamed or has one column, and only its header can tell which.
        "tsv" => table(&text, tables::separator(text.lines().next().unwrap_or_default())),
        _ => lines(&text, extension),
    };
    Ok(Document { omissions: Vec::from_iter(encoding_note), ..document })
}

/// With a note for the user, if the encoding had to be guessed.
pub fn decode(bytes: &[u8]) -> Result<(String, Option<String>)> {
    let (text, guessed) = decode_any(bytes)?;
    let note = |encoding| format!("it is not UTF-8, so its accents and currency signs were read as {encoding}");
    Ok((text, guessed.map(note)))
}

/// The extension tells what its headings look like.
fn lines(text: &str, extension: &str) -> Document {
    let lines: Vec<_> = text.lines().collect();
    let headings = match extension {
        "md" | "markdown" | "mdx" => markdown(text),
        "diff" | "patch" => hunks(&lines),
        _ if regex!(r"\A\s*(diff -|--- .*\n\+\+\+ |(commit|From) [0-9a-f]{40})").is_match(text) => hunks(&lines),
        _ if matches!(extension, "txt" | "text" | "rst") || !extension.contains(char::is_alphabetic) => {
            headings::guess(&lines, |_| false).into_iter().map(|index| (index, lines[index].to_owned())).collect()
        }
        _ => definitions(&lines),
    };
    let mut draft = UnsplitText::default();
    for (index, line) in lines.iter().enumerate() {
        if let Some(heading) = headings.get(&index) {
            draft.head(heading);
        }
        draft.push(index as u32 + 1, line);
    }
    draft.finish(Unit::Line, lines.len() as u32)
}

/// Keeps the text as it is written, and a row that runs over several lines whole.
fn table(text: &str, separator: u8) -> Document {
    let sample: Vec<_> = tables::rows(text, separator).filter(|row| row.filled > 0).take(tables::SAMPLE_ROWS).collect();
    let header = tables::header(&sample.iter().map(|row| row.filled).collect::<Vec<_>>()).map(|row| sample[row].line);
    let mut starts = tables::rows(text, separator).map(|row| row.line).peekable();
    let (mut draft, mut length) = (UnsplitText::default(), 0);
    for (index, line) in text.lines().enumerate() {
        length += 1;
        if header == Some(index) {
            let end = tables::rows(text, separator).map(|row| row.line).find(|start| *start > index);
            let header = text.lines().take(end.unwrap_or(usize::MAX)).skip(index);
            draft.head_table(&header.collect::<Vec<_>>().join(" "));
        }
        let add = if starts.next_if_eq(&index).is_some() { UnsplitText::push } else { UnsplitText::extend };
        add(&mut draft, length, line);
    }
    Document { separator: Some(separator.into()), ..draft.finish(Unit::Line, length) }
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
