//! Writes the pages out under their headings, and carries a table's header over page breaks.

use super::{
    layout::{Block, TextLine},
    table::Table,
    titles::{Heading, Titles, ends_sentence},
};
use crate::documents::{headings::Trail, split::UnsplitText};

/// Lines this much further apart than is usual on the page are in different paragraphs.
const PARAGRAPH_SCALE: f64 = 1.3;
/// A table goes on past this many lines of text, such as the label of a group of rows.
const LINES_WITHIN_TABLE: usize = 2;

pub struct Page {
    pub blocks: Vec<Block>,
    /// Comments, fields, and running headers and footers.
    pub notes: Vec<String>,
}

/// The pages in one sequence.
enum Item<'a> {
    Text(&'a TextLine),
    Table(&'a Table),
    ParagraphBreak,
    Note(&'a str),
}

/// The text, and the pages where a table is in doubt.
pub fn draft(pages: &[Page]) -> (UnsplitText, Vec<u32>) {
    let items: Vec<_> =
        (1..).zip(pages).flat_map(|(number, page)| items(page).into_iter().map(move |item| (number, item))).collect();
    let lines = items.iter().map(|(page, item)| (*page, if let Item::Text(line) = item { Some(*line) } else { None }));
    let mut writer = Writer::default();
    for ((page, item), heading) in items.iter().zip(Titles::new(lines).headings()) {
        match item {
            Item::Text(line) => writer.line(*page, line, heading),
            Item::Table(table) => writer.table(*page, table),
            Item::ParagraphBreak => writer.text(*page, ""),
            Item::Note(note) => writer.draft.extend(*page, note),
        }
    }
    writer.doubtful.dedup();
    (writer.draft, writer.doubtful)
}

fn items(page: &Page) -> Vec<Item<'_>> {
    let drop = |pair: &[Block]| match pair {
        [Block::Text(above), Block::Text(below)] => Some((below.baseline - above.baseline).abs()),
        _ => None,
    };
    let drops: Vec<_> = page.blocks.windows(2).map(drop).collect();
    let mut sorted: Vec<_> = drops.iter().flatten().copied().collect();
    sorted.sort_by(f64::total_cmp);
    let mut items = Vec::new();
    for (index, block) in page.blocks.iter().enumerate() {
        items.push(match block {
            Block::Text(line) => Item::Text(line),
            Block::Table(table) => Item::Table(table),
        });
        if drops
            .get(index)
            .is_some_and(|drop| drop.is_none_or(|drop| drop > PARAGRAPH_SCALE * sorted[sorted.len() / 3]))
        {
            items.push(Item::ParagraphBreak);
        }
    }
    items.extend(page.notes.iter().map(|note| Item::Note(note)));
    items
}

#[derive(Default)]
struct Writer {
    draft: UnsplitText,
    trail: Trail,
    mid_sentence: bool,
    /// The last table and its page, while more of it may follow.
    open_table: Option<(u32, Table)>,
    lines_since_table: usize,
    doubtful: Vec<u32>,
}

impl Writer {
    fn line(&mut self, page: u32, line: &TextLine, heading: Option<Heading>) {
        let before = self.open_table.as_ref().filter(|(last, _)| *last < page && self.lines_since_table == 0);
        if let Some(row) = before.and_then(|(_, table)| line.as_row.as_ref()?.continuing(table, true)) {
            return self.table(page, &row);
        }
        if let Some((level, title)) = &heading {
            self.trail.enter_clause(*level, title.as_deref());
        }
        if heading.is_some() || (self.open_table.is_some() && self.lines_since_table == 0) {
            self.draft.head(&self.trail.path(None));
        }
        self.lines_since_table += 1;
        self.open_table.take_if(|_| heading.is_some() || self.lines_since_table > LINES_WITHIN_TABLE);
        self.text(page, &line.text);
    }

    fn text(&mut self, page: u32, text: &str) {
        let add = if self.mid_sentence { UnsplitText::extend } else { UnsplitText::push };
        add(&mut self.draft, page, text);
        self.mid_sentence = !ends_sentence(text);
    }

    fn table(&mut self, page: u32, table: &Table) {
        let earlier = self.open_table.take();
        let over_page = earlier.as_ref().is_some_and(|(last, _)| *last < page && self.lines_since_table == 0);
        let continued = earlier.as_ref().and_then(|(_, earlier)| table.continuing(earlier, over_page));
        let table = continued.unwrap_or_else(|| table.clone());
        let lost_header =
            over_page && table.header().is_none() && earlier.is_some_and(|(_, earlier)| earlier.header().is_some());
        self.doubtful.extend((table.is_doubtful || lost_header).then_some(page));
        self.draft.head_table(&self.trail.path(table.header().as_deref()));
        table.rows().for_each(|row| self.draft.push(page, &row));
        (self.open_table, self.lines_since_table, self.mid_sentence) = (Some((page, table)), 0, false);
    }
}
