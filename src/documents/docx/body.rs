//! Writes out paragraphs, tables and notes, as they stand with every tracked change accepted.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::{
    numbering::Numbering,
    styles::Styles,
    xml::{Node, attribute, find, is_on, number, value},
};
use crate::{
    documents::{headings::Trail, limits, split::UnsplitText},
    domain::{Document, Unit, text::list},
};

/// The most columns that a table has in Word.
const WIDEST: usize = 63;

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
    trail: Trail,
    draft: UnsplitText,
    paragraphs: u32,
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
            trail: Trail::default(),
            draft: UnsplitText::default(),
            paragraphs: 0,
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
                if let Some(level) = self.styles.heading_level(block, &text) {
                    self.trail.enter(level, &text);
                    self.draft.head(&self.trail.path(None));
                }
                self.add(text);
            }
            limits::check_text(self.draft.bytes())?;
        }
        Ok(())
    }

    /// Adds each different header and footer.
    pub fn margins(&mut self, parts: &[Node<'a>]) {
        self.draft.head("Headers and footers");
        let mut seen = HashSet::new();
        for (name, label) in [("hdr", "Header"), ("ftr", "Footer")] {
            for part in parts.iter().filter(|part| part.has_tag_name(name)) {
                let text = self.flat(*part);
                let is_new = !text.is_empty() && seen.insert(text.clone());
                self.add(if is_new { format!("[{label}: {text}]") } else { String::new() });
            }
        }
    }

    pub fn finish(self) -> Document {
        let formats = self.numbering.unknown_formats;
        let omissions = [
            self.has_pictures.then(|| "its pictures, charts and embedded files were not read".to_owned()),
            self.has_deletions.then(|| "it was read with its tracked changes accepted".to_owned()),
            (!formats.is_empty()).then(|| format!("numbers in the format {} are shown as digits", list(formats))),
        ];
        let omissions = omissions.into_iter().flatten().collect();
        Document { omissions, ..self.draft.finish(Unit::Paragraph, self.paragraphs) }
    }

    /// Counts and writes a paragraph or row with its asides, unless it is empty.
    fn add(&mut self, text: String) {
        let lines: Vec<_> = [text].into_iter().chain(self.asides.drain(..)).filter(|line| !line.is_empty()).collect();
        if !lines.is_empty() {
            self.paragraphs += 1;
            self.draft.push(self.paragraphs, &lines.join("\n"));
        }
    }

    /// Its first row heads the rest.
    fn table(&mut self, table: Node<'a>) -> Result<()> {
        for (index, row) in self.live(table, &["tr"]).into_iter().enumerate() {
            let text = self.row(row);
            if index == 0 {
                self.draft.head(&self.trail.path(Some(&text)));
            }
            self.add(text);
            limits::check_text(self.draft.bytes())?;
        }
        self.draft.head(&self.trail.path(None));
        Ok(())
    }

    fn row(&mut self, row: Node<'a>) -> String {
        let mut text = "|".repeat(1 + number(row, &["trPr", "gridBefore"]).unwrap_or(0).min(WIDEST));
        for cell in self.live(row, &["tc"]) {
            let columns = number(cell, &["tcPr", "gridSpan"]).unwrap_or(1).min(WIDEST);
            text += &format!(" {} {}", self.flat(cell), "|".repeat(columns));
        }
        if text.trim_matches([' ', '|']).is_empty() { String::new() } else { text }
    }

    /// All of a cell, note or box, on one line.
    fn flat(&mut self, node: Node<'a>) -> String {
        let blocks = self.live(node, &["p", "tr"]).into_iter();
        let texts = blocks.map(|block| if block.has_tag_name("p") { self.paragraph(block) } else { self.row(block) });
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ").replace('\n', " ")
    }

    fn paragraph(&mut self, paragraph: Node<'a>) -> String {
        let gone = ["del", "moveFrom"].iter().any(|change| find(paragraph, &["pPr", "rPr", change]).is_some());
        let label = if gone { None } else { self.numbering.next(paragraph, self.styles) };
        let mut text = label.map(|label| label + " ").unwrap_or_default();
        self.inline(paragraph, &mut text);
        // Struck-out runs that touch are one.
        text.replace("~~~~", "").trim().to_owned()
    }

    fn inline(&mut self, parent: Node<'a>, text: &mut String) {
        for node in parent.children().filter(Node::is_element) {
            match node.tag_name().name() {
                _ if !self.is_live(node) => {}
                "pPr" | "rPr" | "sdtPr" | "rt" => {}
                "t" => text.extend(node.children().filter_map(|part| part.text())),
                "tab" | "ptab" => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                "sym" => text.push(char::REPLACEMENT_CHARACTER),
                "checkBox" => {
                    let state = if find(node, &["checked"]).is_some() { "checked" } else { "default" };
                    text.push(if is_on(node, &[state]) { '☒' } else { '☐' });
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
                _ => {
                    let (before, after) = brackets(node, text);
                    let start = text.len();
                    self.inline(node, text);
                    if text.len() > start {
                        text.insert_str(start, before);
                        text.push_str(after);
                    }
                }
            }
        }
    }

    /// Marks the place, and sets the note aside so that it does not break the sentence.
    fn note(&mut self, reference: Node<'a>, kind: &'static str, text: &mut String) {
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
            *text += &format!("[{kind} {count}]");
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

/// What keeps the meaning of struck-out words, raised digits and formulas once they are plain text.
fn brackets(node: Node, before: &str) -> (&'static str, &'static str) {
    match node.tag_name().name() {
        "r" if is_on(node, &["rPr", "strike"]) || is_on(node, &["rPr", "dstrike"]) => ("~~", "~~"),
        "r" if value(node, &["rPr", "vertAlign"]) == Some("superscript")
            && before.ends_with(char::is_numeric)
            && find(node, &["t"]).and_then(|t| t.text()).is_some_and(|text| text.starts_with(char::is_numeric)) =>
        {
            ("^", "")
        }
        "num" | "d" => ("(", ")"),
        "den" => ("/(", ")"),
        "sup" => ("^(", ")"),
        "sub" => ("_(", ")"),
        "rad" => ("√(", ")"),
        _ => ("", ""),
    }
}
