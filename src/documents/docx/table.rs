//! Lays a table's cells out in its columns, so that each row can be read alone.

use crate::{
    documents::{
        limits::PASSAGE_CHARS,
        notation,
        xml::{Node, attribute, find, is_on, number},
    },
    domain::text::shorten,
};

/// The most columns that a table has in Word.
const WIDEST: usize = 63;

#[derive(Default)]
pub struct Grid {
    /// The cells of the row above.
    above: Vec<String>,
    /// For each column, what the rows that head the table say of it.
    header: Vec<String>,
    /// After a first row with a cell over several columns, which those are. The next row may name each of them.
    spanned: Vec<bool>,
    past_header: bool,
}

impl Grid {
    /// Empty for a row without text. A cell that is merged with the one above repeats it.
    pub fn row(&mut self, row: Node, cells: Vec<(Node, String)>) -> String {
        let mut texts = vec![String::new(); number(row, &["trPr", "gridBefore"]).unwrap_or(0).min(WIDEST)];
        // For each column, the one where its cell begins.
        let mut starts: Vec<_> = (0..texts.len()).collect();
        for (cell, text) in cells {
            let merge = find(cell, &["tcPr", "vMerge"]).filter(|merge| attribute(*merge, "val") != Some("restart"));
            let start = texts.len();
            let above = self.above.get(start).filter(|_| merge.is_some() && text.is_empty() && start < WIDEST);
            texts.push(above.map_or(text, |above| shorten(above, PASSAGE_CHARS)));
            texts.resize(
                start + number(cell, &["tcPr", "gridSpan"]).unwrap_or(1).clamp(1, WIDEST.saturating_sub(start).max(1)),
                String::new(),
            );
            starts.resize(texts.len(), start);
        }
        if texts.iter().all(String::is_empty) {
            return String::new();
        }
        let is_marked = is_on(row, &["trPr", "tblHeader"]);
        let names_columns = self.spanned.len() == texts.len()
            && texts
                .iter()
                .zip(&self.header)
                .zip(&self.spanned)
                .all(|((text, label), is_spanned)| *is_spanned || text.is_empty() || text == label);
        self.past_header |= !(self.header.iter().all(String::is_empty) || names_columns || is_marked);
        if !self.past_header {
            self.extend_header(&texts, &starts);
        }
        self.above = texts;
        notation::row(&self.above)
    }

    fn extend_header(&mut self, texts: &[String], starts: &[usize]) {
        let is_spanned = |column: usize| starts[column] != column || starts.get(column + 1) == Some(&column);
        let is_first = self.header.iter().all(String::is_empty);
        self.spanned = (0..texts.len()).filter(|_| is_first).map(is_spanned).collect();
        self.header.resize(self.header.len().max(texts.len()), String::new());
        // One cell across the whole table is its title.
        if starts.len() > 1 && starts.iter().all(|start| *start == 0) {
            return;
        }
        for (label, start) in self.header.iter_mut().zip(starts).take(WIDEST) {
            if !label.ends_with(&texts[*start]) {
                *label = shorten(&format!("{label} {}", texts[*start]), PASSAGE_CHARS);
            }
        }
    }

    pub fn header(&self) -> String {
        notation::row(&self.header)
    }
}
