//! The XML of office files, by local names, which are the same in the strict and transitional dialects.

use anyhow::{Context, Result, ensure};
use quick_xml::{Reader, events::Event};
use roxmltree::Document;

/// The parser and our readers recurse, and a stack overflow cannot be caught.
const DEEPEST: usize = 200;

pub type Node<'a> = roxmltree::Node<'a, 'a>;

pub fn parse(text: &str) -> Result<Document<'_>> {
    let (mut tokens, mut depth) = (Reader::from_str(text), 0usize);
    loop {
        match tokens.read_event().context("it is corrupt")? {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => break,
            _ => {}
        }
        ensure!(depth <= DEEPEST, "it is corrupt: its XML is nested over {DEEPEST} deep");
    }
    Document::parse(text).context("it is corrupt")
}

pub fn attribute<'a>(node: Node<'a>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

pub fn children<'a>(node: Node<'a>, name: &'static str) -> impl Iterator<Item = Node<'a>> {
    node.children().filter(move |child| child.has_tag_name(name))
}

/// The first element down a path of names.
pub fn find<'a>(node: Node<'a>, path: &[&'static str]) -> Option<Node<'a>> {
    path.iter().try_fold(node, |node, name| children(node, name).next())
}

pub fn value<'a>(node: Node<'a>, path: &[&'static str]) -> Option<&'a str> {
    attribute(find(node, path)?, "val")
}

pub fn number(node: Node, path: &[&'static str]) -> Option<usize> {
    value(node, path)?.parse::<u16>().ok().map(usize::from)
}

/// Whether a switch is there and not turned off.
pub fn is_on(node: Node, path: &[&'static str]) -> bool {
    find(node, path).is_some_and(|switch| !matches!(attribute(switch, "val"), Some("0" | "false" | "off")))
}
