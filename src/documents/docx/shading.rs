//! What lies behind text, and so whether white text can be seen. Where that is in doubt, it is taken to show.

use std::{cell::OnceCell, collections::HashSet};

use crate::documents::{
    colour::{PAPER, look_alike},
    xml::{Node, attribute, children},
};

pub struct Shading<'a> {
    parts: Vec<Node<'a>>,
    /// The ids of the styles that shade anything, such as a table's first row.
    shaded_styles: HashSet<&'a str>,
    has_backdrop: OnceCell<bool>,
}

impl<'a> Shading<'a> {
    pub fn new(parts: &[Node<'a>]) -> Self {
        let styles = parts.iter().flat_map(|part| children(*part, "style"));
        let shaded = styles.filter(|style| style.descendants().any(is_shade));
        let shaded_styles = shaded.filter_map(|style| attribute(style, "styleId")).collect();
        Self { parts: parts.into(), shaded_styles, has_backdrop: OnceCell::new() }
    }

    /// Whether text in this colour is white on white, given the elements and styles that it stands in.
    pub fn hides(&self, colour: &str, mut around: impl Iterator<Item = Node<'a>>) -> bool {
        let is_shaded = |node: Node<'a>| match attribute(node, "styleId") {
            Some(id) => self.shaded_styles.contains(id),
            None => node.has_tag_name("txbxContent") || is_shade(node),
        };
        is_white(colour) && !self.has_backdrop() && !around.any(is_shaded)
    }

    /// The page has a colour, or a picture lies behind some text.
    fn has_backdrop(&self) -> bool {
        let is_backdrop = |node: Node<'_>| match node.tag_name().name() {
            "background" => !attribute(node, "color").is_some_and(is_white),
            "anchor" => matches!(attribute(node, "behindDoc"), Some("1" | "true")),
            _ => false,
        };
        *self.has_backdrop.get_or_init(|| self.parts.iter().flat_map(Node::descendants).any(is_backdrop))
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
    hex::FromHex::from_hex(colour).is_ok_and(|colour| look_alike(colour, PAPER))
}
