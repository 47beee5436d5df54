//! Writes prose as a Word document. All of it goes into runs of text: none becomes a field or a link.

use std::io::Cursor;

use anyhow::Result;
use docx_rs::{
    AbstractNumbering, AlignmentType, BreakType, Docx, Footer, IndentLevel, Level, LevelJc, LevelText, LineSpacing,
    NumberFormat, Numbering, NumberingId, PageMargin, PageNum, Paragraph, Run, RunFonts, Shading, SpecialIndentType,
    Start, Style, StyleType, Table, TableCell, TableCellMargins, TableLayoutType, TableRow, WidthType,
};
use jiff::Timestamp;
use pulldown_cmark::{Event, Tag, TagEnd};

use super::{Prose, compose::take_rows};
use crate::regex;

/// In twentieths of a point, on A4.
const MARGIN: i32 = 1300;
const TEXT_WIDTH: usize = 11906 - 2 * MARGIN as usize;
const INDENT: i32 = 400;
/// Deeper text would have no room.
const MOST_INDENTS: usize = 8;
/// In half points, by level.
const HEADING_SIZES: [usize; 6] = [40, 28, 24, 22, 22, 22];

impl Prose<'_> {
    pub fn docx(&self) -> Result<Vec<u8>> {
        let (mut writer, mut events) = (Writer { docx: blank_document(), ..Writer::default() }, self.events());
        while let Some(event) = events.next() {
            match event {
                Event::Start(Tag::Table(_)) => writer.table(take_rows(&mut events)),
                other => writer.take(other),
            }
        }
        let mut file = Cursor::new(Vec::new());
        writer.docx.build().pack(&mut file)?;
        Ok(file.into_inner())
    }
}

#[derive(Default)]
struct Writer<'a> {
    docx: Docx,
    /// The text of the paragraph so far.
    line: Line<'a>,
    /// The style of the heading or the code that is being written.
    style: Option<String>,
    quotes: usize,
    /// The numbering of each open list.
    lists: Vec<usize>,
    numberings: usize,
    /// The next paragraph begins an item, and so has its bullet or number.
    begins_item: bool,
}

#[derive(Default)]
struct Line<'a> {
    runs: Vec<Run>,
    open: Vec<Tag<'a>>,
}

impl<'a> Writer<'a> {
    fn take(&mut self, event: Event<'a>) {
        let Some(block) = self.line.take(event) else { return };
        self.end_paragraph();
        match block {
            Event::Start(Tag::Heading { level, .. }) => self.style = Some(format!("Heading{}", level as usize)),
            Event::Start(Tag::CodeBlock(_)) => self.style = Some("Code".into()),
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock) => self.style = None,
            Event::Start(Tag::BlockQuote(_)) => self.quotes += 1,
            Event::End(TagEnd::BlockQuote(_)) => self.quotes -= 1,
            Event::Start(Tag::List(first)) => self.begin_list(first),
            Event::End(TagEnd::List(_)) => _ = self.lists.pop(),
            Event::Start(Tag::Item) => self.begins_item = true,
            _ => {}
        }
    }

    fn indent(&self) -> i32 {
        INDENT * (self.lists.len() + self.quotes).min(MOST_INDENTS) as i32
    }

    fn edit(&mut self, change: impl FnOnce(Docx) -> Docx) {
        self.docx = change(std::mem::take(&mut self.docx));
    }

    fn end_paragraph(&mut self) {
        if self.line.runs.is_empty() {
            return;
        }
        let style = self.style.as_deref().unwrap_or(if self.quotes > 0 { "Quote" } else { "Normal" });
        let paragraph = std::mem::take(&mut self.line).finish(style);
        let paragraph = match self.lists.last().filter(|_| std::mem::take(&mut self.begins_item)) {
            Some(list) => paragraph.numbering(NumberingId::new(*list), IndentLevel::new(0)),
            None => paragraph.indent(Some(self.indent()), None, None, None),
        };
        self.edit(|docx| docx.add_paragraph(paragraph));
    }

    /// Each list has a numbering of its own, so that it starts where the text says.
    fn begin_list(&mut self, first: Option<u64>) {
        self.numberings += 1;
        // The library has taken the first.
        let id = self.numberings + 1;
        self.lists.push(id);
        let (format, marker) = if first.is_some() { ("decimal", "%1.") } else { ("bullet", "•") };
        let start = Start::new(first.unwrap_or(1) as usize);
        let level = Level::new(0, start, NumberFormat::new(format), LevelText::new(marker), LevelJc::new("left"))
            .indent(Some(self.indent()), Some(SpecialIndentType::Hanging(INDENT)), None, None);
        let numbering = AbstractNumbering::new(id).add_level(level);
        self.edit(|docx| docx.add_abstract_numbering(numbering).add_numbering(Numbering::new(id, id)));
    }

    fn table(&mut self, rows: Vec<Vec<Vec<Event<'a>>>>) {
        self.end_paragraph();
        let widths = column_widths(&rows);
        let cell = |is_header: bool, events: Vec<Event<'a>>, width: usize| {
            let mut line = Line { open: Vec::from_iter(is_header.then_some(Tag::Strong)), ..Line::default() };
            events.into_iter().for_each(|event| _ = line.take(event));
            let text = line.finish("TableText").keep_next(is_header);
            let cell = TableCell::new().add_paragraph(text).width(width, WidthType::Dxa);
            if is_header { cell.shading(Shading::new().fill("EEEEEE")) } else { cell }
        };
        let row = |(index, cells): (usize, Vec<_>)| {
            let cells = cells.into_iter().zip(&widths).map(|(events, width)| cell(index == 0, events, *width));
            TableRow::new(cells.collect()).cant_split()
        };
        let table = Table::new(rows.into_iter().enumerate().map(row).collect())
            .set_grid(widths.clone())
            .layout(TableLayoutType::Fixed)
            .width(TEXT_WIDTH, WidthType::Dxa)
            .margins(TableCellMargins::new().margin(40, 80, 40, 80));
        // Word joins tables that have no paragraph between them.
        self.edit(|docx| docx.add_table(table).add_paragraph(Paragraph::new().style("TableText")));
    }
}

impl<'a> Line<'a> {
    /// Gives back an event that begins or ends a block.
    fn take(&mut self, event: Event<'a>) -> Option<Event<'a>> {
        match event {
            Event::Text(text) => self.write(&text, Run::new()),
            Event::Code(text) => self.write(&text, Run::new().fonts(font("Courier New"))),
            Event::HardBreak => self.write("\n", Run::new()),
            Event::Start(tag @ (Tag::Emphasis | Tag::Strong | Tag::Link { .. })) => self.open.push(tag),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Link) => {
                if let Some(Tag::Link { dest_url, link_type, .. }) = self.open.pop()
                    && link_type != pulldown_cmark::LinkType::Autolink
                {
                    self.write(&format!(" ({dest_url})"), Run::new());
                }
            }
            block => return Some(block),
        }
        None
    }

    fn write(&mut self, text: &str, run: Run) {
        let run = self.open.iter().fold(run, |run, tag| match tag {
            Tag::Strong => run.bold(),
            Tag::Emphasis => run.italic(),
            _ => run,
        });
        // XML cannot hold these, and Word would refuse the file.
        let text = regex!(r"[\p{Cc}\u{fffe}\u{ffff}&&[^\n\t]]").replace_all(text, "\u{fffd}");
        self.runs.push(regex!(r"[\n\t]|[^\n\t]+").find_iter(&text).fold(run, |run, piece| match piece.as_str() {
            "\n" => run.add_break(BreakType::TextWrapping),
            "\t" => run.add_tab(),
            words => run.add_text(words),
        }));
    }

    fn finish(self, style: &str) -> Paragraph {
        self.runs.into_iter().fold(Paragraph::new().style(style), Paragraph::add_run)
    }
}

/// The page's width, shared out by the length of each column's longest cell.
fn column_widths(rows: &[Vec<Vec<Event<'_>>>]) -> Vec<usize> {
    let length = |cell: &Vec<Event<'_>>| -> usize {
        cell.iter().map(|event| if let Event::Text(text) | Event::Code(text) = event { text.len() } else { 0 }).sum()
    };
    let share = |column| rows.iter().filter_map(|row| row.get(column)).map(length).max().unwrap_or(0).clamp(16, 32);
    let shares: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(share).collect();
    shares.iter().map(|share| TEXT_WIDTH * share / shares.iter().sum::<usize>()).collect()
}

fn font(name: &str) -> RunFonts {
    RunFonts::new().ascii(name).hi_ansi(name).cs(name)
}

fn blank_document() -> Docx {
    let style = |id: &str, name: &str| Style::new(id, StyleType::Paragraph).name(name).based_on("Normal");
    let heading = |(level, size): (usize, usize)| {
        let mut heading = style(&format!("Heading{level}"), &format!("heading {level}"))
            .size(size)
            .bold()
            .outline_lvl(level - 1)
            .line_spacing(LineSpacing::new().before(280).after(100));
        heading.paragraph_property = heading.paragraph_property.keep_next(true);
        heading
    };
    let styles = (1..).zip(HEADING_SIZES).map(heading).chain([
        style("Quote", "Quote").color("444444"),
        style("Code", "Code").fonts(font("Courier New")).size(18),
        style("TableText", "Table Text").size(19).line_spacing(LineSpacing::new().after(0)),
    ]);
    let page_number = Paragraph::new().align(AlignmentType::Center).add_page_num(PageNum::new());
    let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    styles
        .fold(Docx::new(), Docx::add_style)
        .default_fonts(font("Calibri"))
        .default_size(22)
        .default_line_spacing(LineSpacing::new().after(120))
        .page_margin(PageMargin::new().top(MARGIN).bottom(MARGIN).left(MARGIN).right(MARGIN).footer(600))
        .footer(Footer::new().add_paragraph(page_number))
        .created_at(&now)
        .updated_at(&now)
}
