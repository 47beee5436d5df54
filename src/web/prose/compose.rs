//! Puts a document together from plain text and from models' prose.

use pulldown_cmark::{Alignment, Event, HeadingLevel, Tag, TagEnd};

use super::{Piece, Prose};

/// The most that fit across a page.
const MOST_COLUMNS: usize = 6;

/// Words in bold, which may be none, and the words after them.
pub struct Item(pub String, pub String);

impl Item {
    pub fn plain(text: impl Into<String>) -> Self {
        Self(String::new(), text.into())
    }
}

impl Prose<'static> {
    pub fn heading(&mut self, level: usize, text: &str) {
        self.within(heading(level), |heading| heading.lines(text));
    }

    pub fn paragraph(&mut self, item: &Item) {
        self.within(Tag::Paragraph, |paragraph| paragraph.item(item));
    }

    /// A line each.
    pub fn block(&mut self, items: &[Item]) {
        self.within(Tag::Paragraph, |paragraph| {
            for (index, item) in items.iter().enumerate() {
                paragraph.extend((index > 0).then_some(Event::HardBreak));
                paragraph.item(item);
            }
        });
    }

    pub fn quote(&mut self, item: &Item) {
        self.within(Tag::BlockQuote(None), |quote| quote.paragraph(item));
    }

    /// Writes nothing for no items.
    pub fn list(&mut self, items: &[Item]) {
        if !items.is_empty() {
            self.within(Tag::List(None), |list| {
                items.iter().for_each(|one| list.within(Tag::Item, |list| list.item(one)))
            });
        }
    }

    /// The first row is its header.
    pub fn table<const COLUMNS: usize>(&mut self, rows: impl IntoIterator<Item = [String; COLUMNS]>) {
        let cell = |text: String| vec![Event::Text(text.into())];
        self.split_table(&Vec::from_iter(rows.into_iter().map(|row| Vec::from(row.map(cell)))));
    }

    /// Adds `prose` with its headings `deeper` by so many levels.
    pub fn append(&mut self, prose: &Prose<'_>, deeper: usize) {
        let mut events = prose.events().map(Event::into_static);
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::Table(_)) => self.split_table(&take_rows(&mut events)),
                Event::Start(Tag::Heading { level, .. }) => {
                    self.extend([Event::Start(heading(level as usize + deeper))])
                }
                Event::End(TagEnd::Heading(level)) => {
                    self.extend([Event::End(heading(level as usize + deeper).to_end())])
                }
                other => self.extend([other]),
            }
        }
    }

    /// A table that is too wide for a page becomes several, which each begin with its first column.
    fn split_table(&mut self, rows: &[Vec<Vec<Event<'static>>>]) {
        let others: Vec<_> = (1..rows.first().map_or(0, Vec::len)).collect();
        let each = others.len().div_ceil(others.len().div_ceil(MOST_COLUMNS - 1).max(1)).max(1);
        for columns in others.chunks(each).chain(others.is_empty().then_some(&[][..])) {
            self.within(Tag::Table(vec![Alignment::None; 1 + columns.len()]), |table| {
                for (index, row) in rows.iter().enumerate() {
                    table.within(if index == 0 { Tag::TableHead } else { Tag::TableRow }, |line| {
                        for cell in [&0].into_iter().chain(columns).filter_map(|column| row.get(*column)) {
                            line.within(Tag::TableCell, |text| text.extend(cell.clone()));
                        }
                    });
                }
            });
        }
    }

    fn item(&mut self, Item(label, text): &Item) {
        if !label.is_empty() {
            self.within(Tag::Strong, |strong| strong.lines(label));
            self.lines(" ");
        }
        self.lines(text);
    }

    fn lines(&mut self, text: &str) {
        for (index, line) in text.lines().enumerate() {
            self.extend((index > 0).then_some(Event::HardBreak));
            self.extend([Event::Text(line.to_owned().into())]);
        }
    }

    fn within(&mut self, tag: Tag<'static>, write: impl FnOnce(&mut Self)) {
        let end = Event::End(tag.to_end());
        self.extend([Event::Start(tag)]);
        write(self);
        self.extend([end]);
    }

    fn extend(&mut self, events: impl IntoIterator<Item = Event<'static>>) {
        self.pieces.extend(events.into_iter().map(|event| Piece { event, flag: None, ends_flag: false }));
    }
}

fn heading(level: usize) -> Tag<'static> {
    let level = HeadingLevel::try_from(level).unwrap_or(HeadingLevel::H6);
    Tag::Heading { level, id: None, classes: Vec::new(), attrs: Vec::new() }
}

/// The cells of the table that has just begun, row by row.
pub(super) fn take_rows<'a>(events: &mut impl Iterator<Item = Event<'a>>) -> Vec<Vec<Vec<Event<'a>>>> {
    let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), Vec::new());
    for event in events.take_while(|event| *event != Event::End(TagEnd::Table)) {
        match event {
            Event::Start(Tag::TableHead | Tag::TableRow | Tag::TableCell) => {}
            Event::End(TagEnd::TableCell) => row.push(std::mem::take(&mut cell)),
            Event::End(TagEnd::TableHead | TagEnd::TableRow) => rows.push(std::mem::take(&mut row)),
            inline => cell.push(inline),
        }
    }
    rows
}
