//! Writes the pages out under their headings, and carries a table's header over page breaks.

use super::{
    doubts::{Doubt, Doubts},
    layout::{Block, TextLine},
    table::{Table, ends_like_row},
    titles::{Heading, Titles, ends_sentence},
};
use crate::documents::{headings::Trail, limits::PASSAGE_CHARS, split::UnsplitText};

/// Lines this much further apart than is usual on the page are in different paragraphs.
const PARAGRAPH_SCALE: f64 = 1.3;
/// A table goes on past this many lines of text, such as the label of a group of rows.
const LINES_WITHIN_TABLE: usize = 2;

pub struct Page {
    pub blocks: Vec<Block>,
    /// Comments, fields, and running headers and footers.
    pub notes: Vec<String>,
    pub doubts: Vec<Doubt>,
}

/// The pages in one sequence.
enum Item<'a> {
    Text(&'a TextLine),
    Table(&'a Table),
    ParagraphBreak,
    Note(&'a str),
}

pub fn draft(pages: &[Page]) -> (UnsplitText, Doubts) {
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
    for (number, page) in (1..).zip(pages) {
        writer.doubts.extend(page.doubts.iter().map(|doubt| (*doubt, number)));
    }
    (writer.draft, writer.doubts)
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
    follows_row_of_text: bool,
    doubts: Doubts,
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
        let is_like_row = ends_like_row(&line.text);
        self.doubts.extend((is_like_row && self.follows_row_of_text).then_some((Doubt::Columns, page)));
        self.follows_row_of_text = is_like_row;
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
        let goes_on = continued.is_some();
        let table = continued.unwrap_or_else(|| table.clone());
        let lost_header =
            over_page && table.header().is_none() && earlier.is_some_and(|(_, earlier)| earlier.header().is_some());
        let rows: Vec<_> = table.rows().collect();
        // Only then does a header stand over a passage that lacks that row.
        let repeats_header = goes_on || rows.iter().map(String::len).sum::<usize>() > PASSAGE_CHARS;
        let doubts = [
            (Doubt::Columns, table.is_doubtful || lost_header),
            (Doubt::GuessedHeader, table.has_guessed_header && repeats_header),
            (Doubt::Lists, table.may_be_lists),
        ];
        self.doubts.extend(doubts.into_iter().filter_map(|(doubt, holds)| holds.then_some((doubt, page))));
        self.draft.head_table(&self.trail.path(table.header().as_deref()));
        rows.iter().for_each(|row| self.draft.push(page, row));
        (self.open_table, self.lines_since_table, self.mid_sentence) = (Some((page, table)), 0, false);
    }
}
