//! HTML as the text that a browser would show: for saved pages, e-mail and slides.

mod css;
mod dom;

use anyhow::{Result, ensure};

use self::{css::Css, dom::Node};
use super::{
    docx::spell,
    headings::Trail,
    limits,
    notation::{self, Script, Style, StyledText},
    plain,
    split::UnsplitText,
    symbols::{SymbolDecoder, SymbolFont},
};
use crate::{
    domain::{Document, Unit},
    regex,
};

pub const PICTURES_UNREAD: &str = "its pictures were not read";
const STYLES_UNREAD: &str = "not all of its styles could be read, so struck-out or hidden text may not be marked";
const UNSEEN: [&str; 5] = ["head", "script", "style", "template", "noscript"];
const PICTURES: [&str; 5] = ["img", "svg", "canvas", "iframe", "embed"];
const BLOCKS: &str = "^(?:address|article|aside|blockquote|br|caption|center|dd|details|div|dl|dt|fieldset|figcaption|figure|\
    footer|form|header|hr|li|main|nav|ol|option|p|pre|section|summary|table|td|th|tr|ul)$";
/// Browsers allow no wider span.
const MOST_COLUMNS: usize = 1_000;

pub fn read(bytes: &[u8]) -> Result<Document> {
    let (html, encoding_note) = plain::decode(bytes)?;
    let (page, mut draft, mut length) = (parse(&html)?, UnsplitText::default(), 0);
    page.write(&mut draft, || {
        length += 1;
        length
    });
    let omissions = encoding_note.into_iter().chain(page.omissions()).collect();
    Ok(Document { omissions, ..draft.finish(Unit::Paragraph, length) })
}

pub fn parse(html: &str) -> Result<Page> {
    let mut page = Page::default();
    dom::parse(html, |document| {
        let sheets = css::sheets(document);
        let css = Css::parse(&sheets);
        page.children(document, Inherited::new(&css))?;
        page.lacks_styles = css.is_incomplete();
        Ok(())
    })?;
    page.end_paragraph();
    Ok(page)
}

#[derive(Default)]
pub struct Page {
    /// Paragraphs and table rows, each with the heading that comes into force there, if any.
    paragraphs: Vec<(Option<String>, String)>,
    has_pictures: bool,
    lacks_styles: bool,
    symbols: SymbolDecoder,
    trail: Trail,
    /// For the next paragraph.
    heading: Option<String>,
    marker: String,
    text: StyledText,
    /// Of all rows, which spans can make longer than their source.
    table_bytes: usize,
}

/// What an element passes down to its children.
#[derive(Clone, Copy)]
struct Inherited<'a> {
    css: &'a Css<'a>,
    style: Style,
    font: Option<SymbolFont>,
    /// Of its own items, if it is a list.
    numerals: &'static str,
    keeps_lines: bool,
    depth: usize,
}

impl Page {
    /// `place` is asked once for each paragraph.
    pub fn write(&self, draft: &mut UnsplitText, mut place: impl FnMut() -> u32) {
        draft.head("");
        for (heading, text) in &self.paragraphs {
            if let Some(heading) = heading {
                draft.head_table(heading);
            }
            draft.push(place(), text);
        }
    }

    pub fn omissions(&self) -> impl Iterator<Item = String> {
        let own = [self.has_pictures.then_some(PICTURES_UNREAD), self.lacks_styles.then_some(STYLES_UNREAD)];
        own.into_iter().flatten().chain(self.symbols.notes()).map(String::from)
    }

    fn element(&mut self, element: &Node, outer: Inherited) -> Result<()> {
        let (name, inherited) = (element.name(), outer.within(element));
        dom::check_depth(inherited.depth)?;
        let level = name.strip_prefix('h').and_then(|level| level.parse().ok());
        let is_block = level.is_some() || regex!(BLOCKS).is_match(name);
        if is_block {
            self.end_paragraph();
        }
        let first = self.paragraphs.len();
        match name {
            _ if PICTURES.contains(&name) => self.has_pictures = true,
            "input" => self.text.push(inherited.style, &field_value(element)),
            "table" if is_data_table(element) => self.table(element, inherited)?,
            _ if UNSEEN.contains(&name) => {}
            _ => self.children(element, inherited)?,
        }
        if is_block {
            self.end_paragraph();
        }
        if let (Some(level), Some((heading, title))) = (level, self.paragraphs.get_mut(first)) {
            self.trail.enter(level, title);
            *heading = Some(self.trail.path(None));
        }
        Ok(())
    }

    fn children(&mut self, parent: &Node, inherited: Inherited) -> Result<()> {
        let mut next_item = parent.number("start").unwrap_or(1);
        for child in &parent.children() {
            if child.name() == "li" {
                let item = child.number("value").unwrap_or(next_item);
                self.end_paragraph();
                (self.marker, next_item) = (marker(parent, item, inherited.numerals), item + 1);
            }
            match child.text() {
                Some(text) => self.words(&text, inherited),
                None => self.element(child, inherited)?,
            }
        }
        if parent.name() == "li" {
            self.end_paragraph();
            self.marker.clear();
        }
        Ok(())
    }

    fn words(&mut self, text: &str, inherited: Inherited) {
        for line in text.split_inclusive('\n') {
            self.text.push(inherited.style, &self.symbols.decode_all(line, inherited.font));
            if inherited.keeps_lines && line.ends_with('\n') {
                self.end_paragraph();
            }
        }
    }

    fn end_paragraph(&mut self) {
        let text = std::mem::take(&mut self.text).finish();
        if !text.trim().is_empty() {
            let words = text.trim().split_ascii_whitespace().collect::<Vec<_>>().join(" ");
            self.paragraphs.push((self.heading.take(), std::mem::take(&mut self.marker) + &words));
        }
    }

    /// A cell that spans rows is repeated in each, and one that spans columns leaves the later ones empty.
    fn table(&mut self, table: &Node, inherited: Inherited) -> Result<()> {
        for caption in &table.children_named(&["caption"]) {
            self.element(caption, inherited)?;
        }
        // For each column, its last cell and how many rows that still covers.
        let mut columns: Vec<(String, usize)> = Vec::new();
        for (index, row) in rows(table).iter().enumerate() {
            let (inherited, mut column) = (inherited.within(row), 0);
            for cell in &cells(row) {
                column += columns.iter().skip(column).take_while(|(_, rows)| *rows > 0).count();
                let end = column + cell.number("colspan").unwrap_or(1).clamp(1, MOST_COLUMNS);
                ensure!(end <= MOST_COLUMNS, "it has a table of over {MOST_COLUMNS} columns");
                columns.resize(columns.len().max(end), Default::default());
                columns[column..end].fill((String::new(), cell.number("rowspan").unwrap_or(1).max(1)));
                columns[column].0 = self.cell(cell, inherited)?;
                column = end;
            }
            let texts: Vec<_> = columns.iter().map(|(text, rows)| if *rows > 0 { text } else { "" }).collect();
            let text = notation::row(&texts);
            self.table_bytes += text.len();
            limits::check_text(self.table_bytes)?;
            if index == 0 {
                self.heading = Some(self.trail.path(Some(&text)));
            }
            if texts.iter().any(|text| !text.is_empty()) {
                self.paragraphs.push((self.heading.take(), text));
            }
            columns.iter_mut().for_each(|(_, rows)| *rows = rows.saturating_sub(1));
        }
        self.heading = Some(self.trail.path(None));
        Ok(())
    }

    fn cell(&mut self, cell: &Node, inherited: Inherited) -> Result<String> {
        let mut inner = Self { symbols: self.symbols, ..Self::default() };
        inner.element(cell, inherited)?;
        (self.has_pictures, self.symbols) = (self.has_pictures || inner.has_pictures, inner.symbols);
        Ok(inner.paragraphs.into_iter().map(|(_, text)| text).collect::<Vec<_>>().join(" / "))
    }
}

impl<'a> Inherited<'a> {
    fn new(css: &'a Css<'a>) -> Self {
        Self { css, style: Style::default(), font: None, numerals: "decimal", keeps_lines: false, depth: 0 }
    }

    fn within(self, element: &Node) -> Self {
        let (name, declarations) = (element.name(), &self.css.of(element));
        let value = |property| css::value(declarations, property);
        let script = match (name, value("vertical-align")) {
            ("sup", _) | (_, Some("super")) => Script::Raised,
            ("sub", _) | (_, Some("sub")) => Script::Lowered,
            _ => self.style.script,
        };
        let struck = self.style.struck || matches!(name, "del" | "s" | "strike") || css::is_struck(declarations);
        let hidden = self.style.hidden
            || value("display") == Some("none")
            || value("visibility") == Some("hidden")
            || element.attribute("hidden").is_some();
        let face = element.attribute("face");
        let kind = element.attribute("type");
        Self {
            css: self.css,
            style: Style { struck, hidden, script },
            font: value("font-family").or(face.as_deref()).map_or(self.font, css::symbol_font),
            numerals: numerals(value("list-style-type").or(kind.as_deref()).unwrap_or_default()),
            keeps_lines: self.keeps_lines || name == "pre",
            depth: self.depth + 1,
        }
    }
}

/// Not one that only lays out a page, as most in e-mail do.
fn is_data_table(table: &Node) -> bool {
    !table.descendants().any(|node| node.name() == "table") && rows(table).iter().any(|row| cells(row).len() > 1)
}

fn rows(table: &Node) -> Vec<Node> {
    table.children().iter().flat_map(|group| group.children_named(&["tr"])).collect()
}

fn cells(row: &Node) -> Vec<Node> {
    row.children_named(&["td", "th"])
}

fn field_value(input: &Node) -> String {
    match input.attribute("type").as_deref() {
        Some("checkbox" | "radio") => if input.attribute("checked").is_some() { "☑ " } else { "☐ " }.into(),
        Some("hidden" | "password") => String::new(),
        _ => input.attribute("value").unwrap_or_default(),
    }
}

/// Word's name for a list's `type` or `list-style-type`.
fn numerals(kind: &str) -> &'static str {
    match kind {
        "a" | "lower-alpha" | "lower-latin" => "lowerLetter",
        "A" | "upper-alpha" | "upper-latin" => "upperLetter",
        "i" | "lower-roman" => "lowerRoman",
        "I" | "upper-roman" => "upperRoman",
        _ => "decimal",
    }
}

fn marker(list: &Node, item: usize, numerals: &str) -> String {
    if list.name() == "ol" { format!("{}. ", spell(item, numerals).unwrap_or(item.to_string())) } else { "- ".into() }
}
