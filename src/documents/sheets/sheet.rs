//! A sheet as any workbook's reader fills it, and its text.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Result, ensure};
use office_oxide::xlsx::CellRef;

use crate::{
    documents::{
        limits::{self, SHEETS},
        names,
        notation::{Style, StyledText},
        split::UnsplitText,
        tables,
    },
    domain::{Document, Unit, text::counted},
    regex,
};

/// No spreadsheet program has more.
pub const COLUMNS: u32 = 16_384;
/// About what a cell's address and its marks add to the text.
const ADDRESS_BYTES: usize = 8;

/// A row and a column, counted from 0.
pub type Position = (u32, u32);
/// Texts by column.
type Row = BTreeMap<u32, String>;

/// The documents so far, for a file of this name.
pub struct Workbook<'a> {
    name: &'a str,
    pub documents: Vec<Document>,
    bytes: usize,
}

impl<'a> Workbook<'a> {
    pub fn new(name: &'a str, sheets: usize) -> Result<Self> {
        ensure!(sheets <= SHEETS, "it has {sheets} sheets, over the limit of {SHEETS}");
        Ok(Self { name, documents: Vec::new(), bytes: 0 })
    }

    /// Adds the sheet that `fill` describes, unless there is nothing in it.
    pub fn add(&mut self, title: &str, is_hidden: bool, fill: impl FnOnce(&mut Sheet) -> Result<()>) -> Result<()> {
        let mut sheet = Sheet { bytes: self.bytes, ..Sheet::default() };
        fill(&mut sheet)?;
        sheet.repeat_merged_cells()?;
        self.bytes = sheet.bytes;
        let mark = if is_hidden { " (hidden)" } else { "" };
        let name = format!("{}, sheet {}{mark}", self.name, names::on_one_line(title));
        let document = Document { name, ..sheet.finish() };
        if !document.passages.is_empty() || !document.omissions.is_empty() {
            self.documents.push(document);
        }
        Ok(())
    }
}

#[derive(Default)]
pub struct Sheet {
    rows: BTreeMap<u32, Row>,
    /// The last cell of each merged range, by its first.
    pub merges: HashMap<Position, Position>,
    pub hidden_rows: HashSet<u32>,
    hidden_columns: Vec<bool>,
    text_boxes: Vec<String>,
    unsaved_formulas: usize,
    pub has_drawings: bool,
    pub omissions: Vec<String>,
    /// Of the workbook's text so far. Repeats and shared strings can make it far longer than the file.
    bytes: usize,
}

impl Sheet {
    /// Adds to what the cell shows.
    pub fn put(&mut self, (row, column): Position, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Ok(());
        }
        self.count(text)?;
        let cell = self.rows.entry(row).or_default().entry(column).or_default();
        for word in text.split_ascii_whitespace() {
            cell.extend([if cell.is_empty() { "" } else { " " }, word]);
        }
        Ok(())
    }

    pub fn put_comment(&mut self, position: Position, comment: &str) -> Result<()> {
        self.put(position, &format!("[Comment: {}]", comment.trim()))
    }

    /// Takes the formula without its `=`.
    pub fn put_unsaved(&mut self, position: Position, formula: &str) -> Result<()> {
        self.unsaved_formulas += 1;
        self.put(position, &format!("={formula} (no saved value)"))
    }

    pub fn put_text_box(&mut self, text: &str) -> Result<()> {
        self.text_boxes.push(format!("[Text box: {}]", text.trim()));
        self.count(text)
    }

    pub fn hide_columns(&mut self, first: u32, last: u32) {
        self.hidden_columns.resize(COLUMNS as usize, false);
        if let Some(columns) = self.hidden_columns.get_mut(first as usize..=last.min(COLUMNS - 1) as usize) {
            columns.fill(true);
        }
    }

    fn count(&mut self, text: &str) -> Result<()> {
        self.bytes += text.len() + ADDRESS_BYTES;
        limits::check_text(self.bytes)
    }

    /// A cell that is merged down applies to each of those rows that has anything else.
    fn repeat_merged_cells(&mut self) -> Result<()> {
        let mut repeats = Vec::new();
        for (&(top, left), &(bottom, right)) in self.merges.iter().filter(|(first, last)| first.0 < last.0) {
            let Some(text) = self.rows.get(&top).and_then(|row| row.get(&left)) else { continue };
            for (&row, _) in self.rows.range(top + 1..=bottom) {
                self.bytes += text.len() + ADDRESS_BYTES;
                limits::check_text(self.bytes)?;
                repeats.push((row, left, right, text.clone()));
            }
        }
        repeats.sort_unstable();
        for (row, left, right, text) in repeats {
            self.rows.entry(row).or_default().insert(left, text);
            self.merges.insert((row, left), (row, right));
        }
        Ok(())
    }

    fn finish(mut self) -> Document {
        let (mut draft, headers) = (UnsplitText::default(), self.header_rows());
        for (&index, row) in &self.rows {
            let cells = row.iter().map(|(&column, text)| format!("{}: {text}", self.label((index, column))));
            let line = cells.collect::<Vec<_>>().join(" | ");
            if headers.contains(&index) {
                draft.head_table(&line);
            }
            draft.push(index.saturating_add(1), &line);
        }
        let length = self.rows.keys().next_back().map_or(1, |last| last.saturating_add(1));
        self.text_boxes.iter().for_each(|text| draft.push(length, text));
        if self.unsaved_formulas > 0 {
            let formulas = counted(self.unsaved_formulas, "formula");
            self.omissions.push(format!("no value was saved for {formulas}; open it in a spreadsheet and save it"));
        }
        self.omissions.extend(self.has_drawings.then(|| "its charts and pictures were not read".into()));
        Document { omissions: self.omissions, ..draft.finish(Unit::Row, length) }
    }

    /// Such as `B5`, `A1–D1` or `B5 (hidden)`.
    fn label(&self, (row, column): Position) -> String {
        let address = |column| format!("{}{}", CellRef::col_name(column), u64::from(row) + 1);
        let last = self.merges.get(&(row, column)).map(|last| last.1).filter(|last| *last > column);
        let is_hidden = self.hidden_rows.contains(&row) || self.hidden_columns.get(column as usize) == Some(&true);
        let span = last.map(|last| format!("–{}", address(last))).unwrap_or_default();
        format!("{}{span}{}", address(column), if is_hidden { " (hidden)" } else { "" })
    }

    /// The first table's, and any row of labels that starts another: below a gap or a title, and above figures.
    fn header_rows(&self) -> HashSet<u32> {
        let sample: Vec<_> = self.rows.iter().take(tables::SAMPLE_ROWS).collect();
        let first = tables::header(&sample.iter().map(|(_, row)| row.len()).collect::<Vec<_>>());
        let first = first.map(|index| sample[index]).filter(|(_, row)| is_labels(row));
        let starts_table = |&(&index, row): &(&u32, &Row)| {
            let [above, below] = [index.checked_sub(1), index.checked_add(1)].map(|index| self.rows.get(&index?));
            above.is_none_or(|above| above.len() == 1)
                && row.len() > 1
                && is_labels(row)
                && below.is_some_and(|below| !is_labels(below))
        };
        self.rows.iter().filter(starts_table).chain(first).map(|(index, _)| *index).collect()
    }
}

/// Words, years and dates, with no amount among them.
fn is_labels(row: &Row) -> bool {
    row.values().all(|text| regex!(r"\p{L}|^\D*$|^(19|20)\d\d$|^\d+[-/.]\d+[-/.]\d+$").is_match(text))
}

/// A whole cell's text, marked if it is struck out.
pub fn styled(text: &str, struck: bool) -> String {
    let mut styled = StyledText::default();
    styled.push(Style { struck, ..Style::default() }, text);
    styled.finish()
}
