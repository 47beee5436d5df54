//! Gathers the private values in what the user wrote or gave.

use std::collections::HashMap;

use super::{
    kind::{Kind, Span, mask_spans},
    known::Values,
    rules, tables,
};
use crate::domain::{Document, Passage};

/// More than any value on one line takes.
const SEAM_BYTES: usize = 200;
/// A shorter line did not end for lack of room.
const WRAPPED_LINE: usize = 30;
/// A cell with more bytes than this is found by its value, wherever it stands.
const SHORT_CELL: usize = 8;

#[derive(Default)]
pub struct Inputs {
    pub values: Values,
    /// The rows of tables with a private cell that may be too short to know elsewhere, such as the record number 7.
    pub rows: HashMap<String, Vec<Span>>,
}

impl Inputs {
    pub fn read_text(&mut self, text: &str) {
        self.read_values(text);
        self.read_wrapped(text);
        self.read_tables(text, None);
    }

    pub fn read_document(&mut self, document: &Document) {
        let passages = &document.passages;
        self.read_values(&document.name);
        let text: String = passages.iter().map(|passage| passage.text.as_str()).collect();
        self.read_values(&text);
        if document.separator.is_none() {
            self.read_wrapped(&text);
        }
        passages.array_windows().for_each(|[before, after]| self.read_seam(&before.text, &after.text));
        self.read_tables(&passages.iter().map(with_header).collect::<String>(), document.separator);
    }

    fn read_values(&mut self, text: &str) {
        let spans = rules::find(text);
        // A mask gives a word's edge to a value that was joined to the one masked.
        let masked = if spans.is_empty() { String::new() } else { mask_spans(text, spans.clone()) };
        for (text, spans) in [(text, spans), (&masked, rules::find(&masked))] {
            spans.into_iter().for_each(|(at, kind)| self.values.add(&text[at], kind));
        }
    }

    /// Numbers that a long line's end breaks, or parts from their label.
    fn read_wrapped(&mut self, text: &str) {
        let lines: Vec<_> = text.lines().collect();
        let wraps = |[before, after]: &&[&str; 2]| {
            before.len() >= WRAPPED_LINE
                && after.starts_with(|c: char| c.is_ascii_digit())
                && !before.ends_with(['.', '|'])
        };
        for [before, after] in lines.array_windows().filter(wraps) {
            let joined = format!("{before}{}{after}", if before.ends_with('-') { "" } else { " " });
            let spans =
                rules::find(&joined).into_iter().filter(|(at, kind)| at.end > before.len() && *kind != Kind::Name);
            spans.for_each(|(at, kind)| self.values.add(&joined[at], kind));
        }
    }

    /// Each side of a value that spans two passages is known by itself, since a passage is quoted alone.
    fn read_seam(&mut self, before: &str, after: &str) {
        let tail = &before[before.floor_char_boundary(before.len().saturating_sub(SEAM_BYTES))..];
        let (seam, text) = (tail.len(), format!("{tail}{}", &after[..after.floor_char_boundary(SEAM_BYTES)]));
        for (at, kind) in rules::find(&text).into_iter().filter(|(at, _)| at.start < seam && seam < at.end) {
            self.values.add(&text[at.start..seam], kind);
            self.values.add(&text[seam..at.end], kind);
        }
    }

    fn read_tables(&mut self, text: &str, separator: Option<char>) {
        let cells = tables::private_cells(text, separator);
        // A follow-up's documents may be masked already.
        for (at, kind) in cells.into_iter().filter(|(at, _)| !text[at.clone()].starts_with('[')) {
            self.values.add(&text[at.clone()], kind);
            if at.len() <= SHORT_CELL {
                let start = text[..at.start].rfind('\n').map_or(0, |end| end + 1);
                let row = text[start..].lines().next().unwrap_or_default().trim_end();
                let span = (at.start - start..row.len().min(at.end - start), kind);
                self.rows.entry(row.into()).or_default().push(span);
            }
        }
    }
}

/// A table that goes on from an earlier page has its header row only in the passage's heading.
fn with_header(Passage { heading, text, .. }: &Passage) -> String {
    match heading.find("| ").filter(|_| text.starts_with("| ")) {
        Some(start) => format!("\n{}\n{text}", &heading[start..]),
        None => text.clone(),
    }
}
