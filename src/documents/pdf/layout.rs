//! Tells tables from columns of prose, and puts a page's lines and tables in reading order.
//!
//! Prose keeps the order in which it was drawn, which is reading order in nearly every file. Tables go by position.

use std::iter::repeat;

use hayro_interpret::kurbo::Point;

use super::{
    band::{Band, Row},
    doubts::Doubt,
    drawing::Rules,
    geometry::Frame,
    lines::Layer,
    phrase::Phrase,
    table::Table,
};

/// In units of the type's size. A gap this wide is written as a tab.
const TAB_GAP: f64 = 1.5;
/// Columns within columns are followed this deep.
const DEEPEST: usize = 6;

pub enum Block {
    Text(TextLine),
    Table(Table),
}

pub struct TextLine {
    pub text: String,
    pub baseline: f64,
    pub size: f64,
    pub bold: bool,
    /// How it reads if it turns out to be the last row of a table on the page before.
    pub as_row: Option<Table>,
}

/// The first layer is the page's own text.
pub fn blocks(layers: &[Layer]) -> (Vec<Block>, Option<Doubt>) {
    let (mut blocks, mut doubt) = (Vec::new(), None);
    for (index, layer) in layers.iter().enumerate() {
        let rows: Vec<_> =
            layer.lines.iter().map(|line| Row { baseline: line.baseline, phrases: &line.phrases }).collect();
        for (order, mut block) in arrange(&rows, &layer.rules, 0) {
            match &mut block {
                // A watermark is no heading, however large.
                Block::Text(line) if index > 0 => (line.size, line.bold) = (0.0, false),
                Block::Table(table) if has_turned_headers(table, layer.frame, layers) => {
                    doubt = Some(Doubt::TurnedHeaders)
                }
                _ => {}
            }
            blocks.push((order, block));
        }
    }
    blocks.sort_by_key(|(order, _)| *order);
    (blocks.into_iter().map(|(_, block)| block).collect(), doubt)
}

/// Whether several phrases that run in another direction than a table's `frame` reach down to its top.
fn has_turned_headers(table: &Table, frame: Frame, layers: &[Layer]) -> bool {
    let turned = layers.iter().filter(|layer| layer.frame != frame);
    let phrases = turned.flat_map(|layer| layer.lines.iter().flat_map(|line| &line.phrases).zip(repeat(layer.frame)));
    let heads_table = |(phrase, turned): &(&Phrase, Frame)| {
        let ends = [phrase.extent.start, phrase.extent.end].map(|end| turned.place(Point::new(end, phrase.baseline)));
        ends.into_iter().any(|end| table.is_just_under(frame.place(end), phrase.size))
    };
    phrases.filter(heads_table).nth(1).is_some()
}

/// Each block with its place in the order of reading.
fn arrange(mut rows: &[Row], rules: &Rules, depth: usize) -> Vec<(usize, Block)> {
    let mut blocks = Vec::new();
    while let Some(band) = Band::first(rows, rules) {
        blocks.extend(text(&rows[..band.range.start]));
        let inside = &rows[band.range.clone()];
        if let Some(gutter) = band.page_gutter(inside, rules).filter(|_| depth < DEEPEST) {
            blocks.extend(columns(inside, gutter, rules, depth + 1));
        } else if let Some(table) = Table::new(inside, rules) {
            let order = inside.iter().flat_map(|row| row.phrases).map(|phrase| phrase.order).min().unwrap_or(0);
            blocks.push((order, Block::Table(table)));
        } else {
            blocks.extend(text(inside));
        }
        rows = &rows[band.range.end..];
    }
    blocks.extend(text(rows));
    blocks
}

fn columns(rows: &[Row], gutter: f64, rules: &Rules, depth: usize) -> Vec<(usize, Block)> {
    let (left, right): (Vec<_>, Vec<_>) = rows.iter().map(|row| row.split_at(gutter)).unzip();
    let mut sides = [left, right].map(|mut side| {
        side.retain(|row| !row.phrases.is_empty());
        arrange(&side, rules, depth)
    });
    sides.sort_by_key(|side| side.iter().map(|(order, _)| *order).min());
    let [mut first, mut second] = sides;
    // Columns that were drawn line by line, across the page, are still read one after the other.
    let end = first.iter().map(|(order, _)| *order).max().unwrap_or(0);
    second.sort_by_key(|(order, _)| *order);
    first.extend(second.into_iter().map(|(order, block)| (order.max(end), block)));
    first
}

fn text(rows: &[Row]) -> Vec<(usize, Block)> {
    let of_one_line = |a: &Phrase, b: &Phrase| !(a.in_block && b.in_block) || a.order.abs_diff(b.order) == 1;
    let lines = rows.iter().flat_map(|row| row.phrases.chunk_by(of_one_line).map(|phrases| Row { phrases, ..*row }));
    let order = |row: Row| row.phrases.iter().map(|phrase| phrase.order).min().unwrap_or(0);
    lines.map(|row| (order(row), Block::Text(TextLine::new(row)))).collect()
}

impl TextLine {
    fn new(row: Row) -> Self {
        let mut pieces = vec![row.phrases[0].text.as_str()];
        for (index, pair) in row.phrases.windows(2).enumerate() {
            let is_wide = pair[0].extent.gap_to(pair[1].extent).width() > TAB_GAP * pair[1].size;
            pieces.extend([if is_wide && !(index == 0 && row.has_label()) { "\t" } else { " " }, &pair[1].text]);
        }
        if row.phrases.iter().any(|phrase| phrase.right_to_left) {
            pieces.reverse();
        }
        Self {
            text: pieces.concat().trim().to_owned(),
            baseline: row.baseline,
            size: row.phrases.iter().map(|phrase| phrase.size).fold(f64::MAX, f64::min),
            bold: row.phrases.last().is_some_and(|phrase| phrase.bold),
            as_row: row.has_cells().then(|| Table::of_one_row(row)),
        }
    }
}
