//! Finds the cells of tables that a header, or a label beside them, says are private.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use csv_core::{ReadFieldResult, ReaderBuilder};

use super::{
    kind::{Kind, Span},
    labels::Label,
};
use crate::regex;

struct Cell {
    column: usize,
    /// Without the spaces and quotes around it.
    at: Range<usize>,
}

type Row = Vec<Cell>;
type Table = Vec<Row>;

/// With a `separator` the whole text is one table. Without, it may hold any number, in any form.
pub fn private_cells(text: &str, separator: Option<char>) -> Vec<Span> {
    let tables = match separator {
        Some(separator) => vec![delimited(text, 0..text.len(), separator as u8)],
        None => [sheet(text)].into_iter().chain(piped(text)).chain(pasted(text)).collect(),
    };
    tables.iter().flat_map(|table| labelled_cells(text, table)).collect()
}

fn labelled_cells(text: &str, table: &Table) -> Vec<Span> {
    let labels: Vec<Vec<_>> =
        table.iter().map(|row| row.iter().map(|cell| Label::of(&text[cell.at.clone()])).collect()).collect();
    let beside = label_columns(text, table, &labels);
    let (mut headers, mut private) = (HashMap::<_, Label>::new(), Vec::new());
    for (row, labels) in table.iter().zip(&labels) {
        let mut to_the_left = None;
        for (cell, label) in row.iter().zip(labels) {
            let (words, in_force) = (&text[cell.at.clone()], to_the_left.take().or(headers.get(&cell.column).copied()));
            let value = in_force.filter(|in_force| in_force.fits(words));
            // "4 Main Street" reads as a label too, and a header that is repeated on each page as a name.
            let is_label = |label: &Label| {
                value.is_none_or(|value| value.kind == Kind::Name && label.kind == Kind::Name) || is_header_row(labels)
            };
            match label.filter(is_label) {
                Some(label) if beside.contains(&cell.column) => to_the_left = Some(label),
                Some(label) => _ = headers.insert(cell.column, label),
                None => private.extend(value.map(|value| (cell.at.clone(), value.kind))),
            }
        }
    }
    private
}

fn is_header_row(labels: &[Option<Label>]) -> bool {
    labels.iter().flatten().filter(|label| label.kind != Kind::Address).count() > 1
}

/// The columns that label the cells to their right, as in a form: one has its number beside it, and not under it.
fn label_columns(text: &str, table: &Table, labels: &[Vec<Option<Label>>]) -> HashSet<usize> {
    let mut columns = HashSet::new();
    for (index, row) in table.iter().enumerate() {
        for ([cell, right], label) in row.array_windows().zip(&labels[index]) {
            let holds_number = |cell: &Cell| {
                let words = &text[cell.at.clone()];
                let is_numbered = |label: Label| !matches!(label.kind, Kind::Name | Kind::Address) && label.fits(words);
                label.is_some_and(is_numbered) && regex!("[0-9]{3}|@").is_match(words)
            };
            let mut below = table[index + 1..].iter().take(3).flatten().filter(|other| other.column == cell.column);
            if holds_number(right) && !below.any(holds_number) {
                columns.insert(cell.column);
            }
        }
    }
    columns
}

fn cell(text: &str, column: usize, at: Range<usize>) -> Cell {
    let is_padding = |c: char| c.is_whitespace() || "\"*".contains(c);
    let end = at.start + text[at.clone()].trim_end_matches(is_padding).len();
    Cell { column, at: end - text[at.start..end].trim_start_matches(is_padding).len()..end }
}

/// The rows of a CSV that stands `within` the text.
fn delimited(text: &str, within: Range<usize>, separator: u8) -> Table {
    let mut reader = ReaderBuilder::new().delimiter(separator).build();
    let (mut table, mut row, mut unquoted) = (Table::new(), Row::new(), [0; 256]);
    let (mut start, mut end) = (within.start, within.start);
    loop {
        let (result, read, _) = reader.read_field(&text.as_bytes()[end..within.end], &mut unquoted);
        end += read;
        match result {
            ReadFieldResult::End => return table,
            ReadFieldResult::Field { record_end } => {
                row.push(cell(text, row.len(), start..end - usize::from(!record_end)));
                table.extend(record_end.then(|| std::mem::take(&mut row)));
                start = end;
            }
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
        }
    }
}

/// A CSV inside other text: a line of short cells with a label among them, and the lines under it that are as wide.
fn pasted(text: &str) -> Vec<Table> {
    let (mut tables, mut end) = (Vec::new(), 0);
    for line in regex!(r"(?m)^[^,;\t\n]{0,60}(?:([,;\t])[^,;\t\n]{0,60})+\n").captures_iter(text) {
        let (header, separator) = (line.get_match(), line[1].as_bytes()[0]);
        let names = || header.as_str().split(char::from(separator));
        let is_prose = || names().any(|name| name.split_whitespace().count() > 4);
        if header.start() < end || is_prose() || !names().any(|name| Label::of(name).is_some()) {
            continue;
        }
        let is_row = |line: &&str| 2 * line.matches(char::from(separator)).count() >= names().count() - 1;
        end = header.end() + text[header.end()..].split_inclusive('\n').take_while(is_row).map(str::len).sum::<usize>();
        tables.push(delimited(text, header.start()..end, separator));
    }
    tables
}

/// Tables as in Markdown, which is also how those of PDF, DOCX and HTML files are read.
fn piped(text: &str) -> impl Iterator<Item = Table> {
    regex!(r"(?m)(?:^ *\|.*\n?)+").find_iter(text).map(move |table| {
        let row = |line: regex::Match<'_>| {
            let start = table.start() + line.start();
            let cells = regex!(r"\|((?:\\\||[^|])*)").find_iter(line.as_str()).enumerate();
            cells.map(|(column, found)| cell(text, column, start + found.start() + 1..start + found.end())).collect()
        };
        regex!(".+").find_iter(table.as_str()).map(row).collect()
    })
}

/// A spreadsheet, whose rows read `A2: Desk | C2: 90`.
fn sheet(text: &str) -> Table {
    let address = regex!(r"(?m)(^| \| )([A-Z]{1,3})[0-9]+(?:–[A-Z]+[0-9]+)?(?: \(hidden\))?: ");
    let (mut table, mut addresses) = (Table::new(), address.captures_iter(text).peekable());
    while let Some(found) = addresses.next() {
        let (start, end) =
            (found.get_match().end(), addresses.peek().map_or(text.len(), |next| next.get_match().start()));
        let remark = regex!(r"\[(?:Comment|Text box): |\n").find(&text[start..end]);
        let column = found[2].bytes().fold(0, |column, letter| 26 * column + usize::from(letter - b'A' + 1));
        let cell = cell(text, column, start..remark.map_or(end, |remark| start + remark.start()));
        match table.last_mut().filter(|_| !found[1].is_empty()) {
            Some(row) => row.push(cell),
            None => table.push(vec![cell]),
        }
    }
    table
}
