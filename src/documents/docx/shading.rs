//! What lies behind text, and so whether white text can be seen. Where that is in doubt, it is taken to show.

use std::collections::HashSet;

use crate::documents::xml::{Node, attribute, children};

/// A colour with at least this much in each channel looks white.
const PALEST: u8 = 243;

pub struct Shading<'a> {
    /// The ids of the styles that shade anything, such as a table's first row.
    shaded_styles: HashSet<&'a str>,
    /// The page has a colour, or a picture lies behind some text.
    has_backdrop: bool,
}

impl<'a> Shading<'a> {
    pub fn new(parts: &[Node<'a>]) -> Self {
        let styles = parts.iter().flat_map(|part| children(*part, "style"));
        let shaded = styles.filter(|style| style.descendants().any(is_shade));
        let is_backdrop = |node: Node<'_>| match node.tag_name().name() {
            "background" => !attribute(node, "color").is_some_and(is_white),
            "anchor" => matches!(attribute(node, "behindDoc"), Some("1" | "true")),
            _ => false,
        };
        Self {
            shaded_styles: shaded.filter_map(|style| attribute(style, "styleId")).collect(),
            has_backdrop: parts.iter().flat_map(Node::descendants).any(is_backdrop),
        }
    }

    /// Whether text in this colour is white on white, given the elements and styles that it stands in.
    pub fn hides(&self, colour: &str, mut around: impl Iterator<Item = Node<'a>>) -> bool {
        let is_shaded = |node: Node<'a>| match attribute(node, "styleId") {
            Some(id) => self.shaded_styles.contains(id),
            None => node.has_tag_name("txbxContent") || is_shade(node),
        };
        is_white(colour) && !self.has_backdrop && !around.any(is_shaded)
    }
}

fn is_shade(property: Node<'_>) -> bool {
    let pattern = || attribute(property, "val");
    match property.tag_name().name() {
        "highlight" => !matches!(pattern(), Some("none" | "white")),
        "shd" => {
            let is_filled = attribute(property, "fill").is_some_and(|fill| fill != "auto" && !is_white(fill));
            is_filled || !matches!(pattern(), None | Some("clear" | "nil"))
        }
        _ => false,
    }
}

/// Of a colour such as `FFFFFF`.
fn is_white(colour: &str) -> bool {
    hex::decode(colour).is_ok_and(|channels| channels.len() == 3 && channels.iter().all(|channel| *channel >= PALEST))
}
