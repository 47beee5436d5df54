//! What a paragraph takes from its style: its place in the outline and in a numbered list.

use std::collections::HashMap;

use super::xml::{Node, attribute, children, is_on, number, value};
use crate::documents::headings::is_title;

/// Styles may be based on each other in a ring.
const LONGEST_CHAIN: usize = 20;
/// The outline level of ordinary text.
const BODY_LEVEL: usize = 9;

pub struct Styles<'a>(HashMap<&'a str, Node<'a>>);

impl<'a> Styles<'a> {
    pub fn new(root: Option<Node<'a>>) -> Self {
        let styles = root.into_iter().flat_map(|root| children(root, "style"));
        Self(styles.filter_map(|style| Some((attribute(style, "styleId")?, style))).collect())
    }

    pub fn get(&self, id: &str) -> Option<Node<'a>> {
        self.0.get(id).copied()
    }

    /// The paragraph, its style, and the styles that it is based on.
    pub fn chain(&self, paragraph: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let next = |node: &Node<'a>| self.get(value(*node, &["pPr", "pStyle"]).or(value(*node, &["basedOn"]))?);
        std::iter::successors(Some(paragraph), next).take(LONGEST_CHAIN)
    }

    /// 0 for the outermost headings, and None for what is not one.
    pub fn heading_level(&self, paragraph: Node<'a>, text: &str) -> Option<usize> {
        let by_name = |style| match value(style, &["name"])?.to_lowercase().as_str() {
            "title" => Some(0),
            name => name.strip_prefix("heading ")?.parse::<usize>().ok()?.checked_sub(1),
        };
        let level =
            self.chain(paragraph).find_map(|node| number(node, &["pPr", "outlineLvl"]).or_else(|| by_name(node)));
        // Many contracts make their headings by hand. A short numbered item is one only if it stands out.
        let is_bold = || paragraph.descendants().chain(self.chain(paragraph)).any(|node| is_on(node, &["rPr", "b"]));
        let stands_out = || !text.starts_with(char::is_numeric) || !text.contains(char::is_lowercase) || is_bold();
        let by_hand = || (is_title(text) && stands_out()).then_some(BODY_LEVEL);
        level.filter(|level| *level < BODY_LEVEL && !text.is_empty()).or_else(by_hand)
    }
}
