//! Writes out paragraphs, tables and notes, as they stand with every tracked change accepted.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{math, numbering::Numbering, styles::Styles, table::Grid};
use crate::{
    documents::{
        headings::{self, Trail},
        limits,
        notation::{Style, StyledText},
        split::UnsplitText,
        symbols::{SymbolDecoder, SymbolFont},
        xml::{Node, attribute, find, is_on},
    },
    domain::{Document, Unit, text::list},
};

/// A paragraph or row with its asides, and what it does to the headings in force.
struct Block {
    text: String,
    role: Role,
}

enum Role {
    Text,
    /// Its level and title.
    Heading(usize, Option<String>),
    /// The first row of a table, with the rows that head the rest.
    TableStart(String),
    Row,
}

pub struct Reader<'s, 'a> {
    styles: &'s Styles<'a>,
    numbering: Numbering<'a>,
    /// Footnotes, endnotes and comments not yet referred to, by kind and id.
    notes: HashMap<(&'a str, &'a str), Node<'a>>,
    /// How many of each kind have been.
    note_counts: HashMap<&'a str, usize>,
    /// Notes and text boxes to write after the paragraph in hand.
    asides: Vec<String>,
    in_note: bool,
    symbols: SymbolDecoder,
    blocks: Vec<Block>,
    bytes: usize,
    /// Merged cells repeat their text, so the rows of a table within a cell are counted as they are made.
    row_bytes: usize,
    has_pictures: bool,
    has_deletions: bool,
}

impl<'s, 'a> Reader<'s, 'a> {
    pub fn new(styles: &'s Styles<'a>, numbering: Numbering<'a>, parts: &[Node<'a>]) -> Self {
        let nodes = parts.iter().flat_map(|part| part.children());
        Self {
            styles,
            numbering,
            notes: nodes.filter_map(|node| Some(((node.tag_name().name(), attribute(node, "id")?), node))).collect(),
            note_counts: HashMap::new(),
            asides: Vec::new(),
            in_note: false,
            symbols: SymbolDecoder::default(),
            blocks: Vec::new(),
            bytes: 0,
            row_bytes: 0,
            has_pictures: false,
            has_deletions: false,
        }
    }

    pub fn body(&mut self, root: Node<'a>) -> Result<()> {
        for block in self.live(root, &["p", "tbl"]) {
            if block.has_tag_name("tbl") {
                self.table(block)?;
            } else {
                let text = self.paragraph(block);
                let heading = self.styles.heading(block, &text);
                let role = heading.map_or(Role::Text, |(level, title)| Role::Heading(level, title.map(str::to_owned)));
                self.add(text, role)?;
            }
        }
        Ok(())
    }

    /// Adds each different header and footer.
    pub fn margins(&mut self, parts: &[Node<'a>]) -> Result<()> {
        let mut seen = HashSet::new();
        for (name, label) in [("hdr", "Header"), ("ftr", "Footer")] {
            for part in parts.iter().filter(|part| part.has_tag_name(name)) {
                let text = self.flat(*part);
                let is_new = !text.is_empty() && seen.insert(text.clone());
                let role = Role::Heading(0, Some("Headers and footers".to_owned()));
                self.add(if is_new { format!("[{label}: {text}]") } else { String::new() }, role)?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Document {
        let formats = self.numbering.unknown_formats;
        let omissions = [
            self.has_pictures.then(|| "its pictures, charts and embedded files were not read".to_owned()),
            self.has_deletions.then(|| "it was read with its tracked changes accepted".to_owned()),
            (!formats.is_empty()).then(|| format!("numbers in the format {} are shown as digits", list(formats))),
        ];
        let omissions = omissions.into_iter().flatten().chain(self.symbols.notes().map(String::from)).collect();
        Document { omissions, ..draft(&self.blocks).finish(Unit::Paragraph, self.blocks.len() as u32) }
    }

    /// Keeps a paragraph or row with its asides, unless it is empty.
    fn add(&mut self, text: String, role: Role) -> Result<()> {
        let lines: Vec<_> = [text].into_iter().chain(self.asides.drain(..)).filter(|line| !line.is_empty()).collect();
        let text = lines.join("\n");
        self.bytes += text.len();
        self.blocks.extend((!text.is_empty()).then_some(Block { text, role }));
        limits::check_text(self.bytes.max(self.row_bytes))
    }

    fn table(&mut self, table: Node<'a>) -> Result<()> {
        let (mut grid, start) = (Grid::default(), self.blocks.len());
        for row in self.live(table, &["tr"]) {
            let text = self.row(row, &mut grid);
            self.add(text, Role::Row)?;
        }
        if let Some(first) = self.blocks.get_mut(start) {
            first.role = Role::TableStart(grid.header());
        }
        Ok(())
    }

    fn row(&mut self, row: Node<'a>, grid: &mut Grid) -> String {
        let cells = self.live(row, &["tc"]).into_iter().map(|cell| (cell, self.flat(cell))).collect();
        let text = if self.row_bytes > limits::TEXT_BYTES { String::new() } else { grid.row(row, cells) };
        self.row_bytes += text.len();
        text
    }

    /// All of a cell, note or box, on one line.
    fn flat(&mut self, node: Node<'a>) -> String {
        let mut grid = Grid::default();
        let blocks = self.live(node, &["p", "tr"]).into_iter();
        let texts = blocks
            .map(|block| if block.has_tag_name("p") { self.paragraph(block) } else { self.row(block, &mut grid) });
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ").replace('\n', " ")
    }

    fn paragraph(&mut self, paragraph: Node<'a>) -> String {
        let gone = ["del", "moveFrom"].iter().any(|change| find(paragraph, &["pPr", "rPr", change]).is_some());
        let label = if gone { None } else { self.numbering.next(paragraph, self.styles) };
        let mut text = StyledText::default();
        text.push(Style::default(), &label.map(|label| label + " ").unwrap_or_default());
        self.inline(paragraph, Default::default(), &mut text);
        text.finish().trim().to_owned()
    }

    fn inline(&mut self, parent: Node<'a>, (style, font): (Style, Option<SymbolFont>), text: &mut StyledText) {
        for node in parent.children().filter(Node::is_element) {
            match node.tag_name().name() {
                _ if !self.is_live(node) => {}
                "pPr" | "rPr" | "sdtPr" | "rt" => {}
                "r" => self.inline(node, self.styles.of_run(node), text),
                "t" => {
                    for stored in node.children().filter_map(|part| part.text()) {
                        text.push(style, &self.symbols.decode_all(stored, font));
                    }
                }
                "sym" => text.push(style, &self.symbol(node).to_string()),
                "tab" | "ptab" => text.push(style, "\t"),
                "br" | "cr" => text.push(Style::default(), "\n"),
                "noBreakHyphen" => text.push(style, "-"),
                "checkBox" => {
                    let state = if find(node, &["checked"]).is_some() { "checked" } else { "default" };
                    text.push(style, if is_on(node, &[state]) { "☒" } else { "☐" });
                }
                "oMath" => {
                    let is_displayed = parent.has_tag_name("oMathPara");
                    text.push(style, &math::linear(node, &mut |run| self.math_run(run)));
                    text.push(style, if is_displayed { "\n" } else { "" });
                }
                "footnoteReference" => self.note(node, "footnote", text),
                "endnoteReference" => self.note(node, "endnote", text),
                "commentReference" => self.note(node, "comment", text),
                "txbxContent" => {
                    let content = self.flat(node);
                    self.asides.extend((!content.is_empty()).then(|| format!("[Text box: {content}]")));
                }
                "textpath" => {
                    self.asides.extend(attribute(node, "string").map(|words| format!("[Watermark: {words}]")))
                }
                _ => self.inline(node, (style, font), text),
            }
        }
    }

    /// A run of a formula, or nothing for a deletion in one.
    fn math_run(&mut self, run: Node<'a>) -> String {
        let mut text = StyledText::default();
        if self.is_live(run) {
            self.inline(run, self.styles.of_run(run), &mut text);
        }
        text.finish()
    }

    fn symbol(&mut self, symbol: Node<'a>) -> char {
        let code = attribute(symbol, "char").and_then(|code| char::from_u32(u32::from_str_radix(code, 16).ok()?));
        let font = attribute(symbol, "font").and_then(SymbolFont::named);
        // A private code in any other font could be anything.
        let is_readable = |c: &char| font.is_some() || !(c.is_control() || ('\u{e000}'..='\u{f8ff}').contains(c));
        self.symbols.decode(code.filter(is_readable).unwrap_or(char::REPLACEMENT_CHARACTER), font)
    }

    /// Marks the place, and sets the note aside so that it does not break the sentence.
    fn note(&mut self, reference: Node<'a>, kind: &'static str, text: &mut StyledText) {
        // Notes that refer to notes could recurse without limit.
        let id = attribute(reference, "id").filter(|_| !self.in_note);
        let Some(note) = id.and_then(|id| self.notes.remove(&(kind, id))) else { return };
        self.in_note = true;
        let content = self.flat(note);
        self.in_note = false;
        if kind == "comment" {
            let author = attribute(note, "author").filter(|author| !author.is_empty());
            self.asides
                .push(format!("[Comment{}: {content}]", author.map(|name| format!(" by {name}")).unwrap_or_default()));
        } else {
            let count = self.note_counts.entry(kind).and_modify(|count| *count += 1).or_insert(1);
            text.push(Style::default(), &format!("[{kind} {count}]"));
            self.asides.push(format!("[{kind} {count}: {content}]"));
        }
    }

    /// The outermost elements with these names below a node, through content controls and other wrappers.
    fn live(&mut self, parent: Node<'a>, names: &[&str]) -> Vec<Node<'a>> {
        let mut found = Vec::new();
        for node in parent.children() {
            match node.tag_name().name() {
                _ if !self.is_live(node) => {}
                name if names.contains(&name) => found.push(node),
                _ => found.extend(self.live(node, names)),
            }
        }
        found
    }

    /// Whether a node is part of the text. Keeps track of what is left out.
    fn is_live(&mut self, node: Node<'a>) -> bool {
        let name = node.tag_name().name();
        let deleted = matches!(name, "del" | "moveFrom") || (name == "tr" && find(node, &["trPr", "del"]).is_some());
        self.has_deletions |= deleted;
        self.has_pictures |= matches!(name, "blip" | "imagedata" | "chart" | "relIds" | "OLEObject" | "altChunk");
        // A fallback repeats the choice before it, for older programs.
        !deleted && name != "Fallback"
    }
}

/// Puts each block under its headings.
fn draft(blocks: &[Block]) -> UnsplitText {
    let lines: Vec<_> =
        blocks.iter().map(|block| (&*block.text, matches!(block.role, Role::Heading(_, Some(_))))).collect();
    let (mut draft, mut trail, mut in_table) = (UnsplitText::default(), Trail::default(), false);
    for ((number, block), is_listed) in (1..).zip(blocks).zip(headings::contents(&lines)) {
        match &block.role {
            Role::TableStart(header) => draft.head_table(&trail.path(Some(header))),
            Role::Heading(level, title) if !is_listed => {
                trail.enter_clause(*level, title.as_deref());
                draft.head(&trail.path(None));
            }
            Role::Text | Role::Heading(..) if in_table => draft.head(&trail.path(None)),
            _ => {}
        }
        in_table = matches!(block.role, Role::TableStart(_) | Role::Row);
        draft.push(number, &block.text);
    }
    draft
}
