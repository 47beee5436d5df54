//! What text takes from its styles: its place in the outline and in a numbered list, its font and its form.

use std::collections::HashMap;

use super::shading::Shading;
use crate::documents::{
    headings::{CAPITALS_DEPTH, clause_depth, depth, is_title, run_in},
    notation::{Script, Style},
    symbols::SymbolFont,
    xml::{Node, attribute, children, find, is_on, number, value},
};

/// Styles may be based on each other in a ring.
const LONGEST_CHAIN: usize = 20;
/// The outline level of ordinary text.
const BODY_LEVEL: usize = 9;
/// In half points. Text that is moved further than this off its line is a superscript or subscript.
const NUDGE: i32 = 4;

pub struct Styles<'a> {
    by_id: HashMap<&'a str, Node<'a>>,
    shading: Shading<'a>,
}

impl<'a> Styles<'a> {
    pub fn new(parts: &[Node<'a>]) -> Self {
        let styles = parts.iter().flat_map(|part| children(*part, "style"));
        let by_id = styles.filter_map(|style| Some((attribute(style, "styleId")?, style))).collect();
        Self { by_id, shading: Shading::new(parts) }
    }

    pub fn get(&self, id: &str) -> Option<Node<'a>> {
        self.by_id.get(id).copied()
    }

    /// A paragraph or run, its style, and the styles that it is based on.
    pub fn chain(&self, node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let links: [&[_]; 3] = [&["pPr", "pStyle"], &["rPr", "rStyle"], &["basedOn"]];
        let next = move |node: &Node<'a>| self.get(links.iter().find_map(|link| value(*node, link))?);
        std::iter::successors(Some(node), next).take(LONGEST_CHAIN)
    }

    /// The properties that bear on a run, the strongest first.
    fn properties(&self, run: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let paragraph = run.ancestors().find(|node| node.has_tag_name("p"));
        // A paragraph's properties come first. A search of all its children for each run would be quadratic.
        let own = paragraph.and_then(|paragraph| paragraph.first_element_child());
        let style = own.and_then(|own| self.get(value(own, &["pStyle"])?));
        self.chain(run)
            .chain(style.into_iter().flat_map(|style| self.chain(style)))
            .flat_map(|node| children(node, "rPr"))
    }

    /// A run and all that holds it, such as its paragraph, cell and table, with their properties and styles.
    fn around(&self, run: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        let firsts = run.ancestors().filter_map(|node| node.first_element_child());
        let properties = firsts.filter(|first| first.tag_name().name().ends_with("Pr")).flat_map(|all| all.children());
        let named = properties.clone().filter(|property| property.tag_name().name().ends_with("Style"));
        let styles = named.filter_map(|name| self.get(attribute(name, "val")?)).flat_map(|style| self.chain(style));
        run.ancestors().chain(properties).chain(styles)
    }

    pub fn of_run(&self, run: Node<'a>) -> (Style, Option<SymbolFont>) {
        let all: Vec<_> = self.properties(run).collect();
        let setting = |name| all.iter().find_map(|properties| find(*properties, &[name]));
        let setting_value = |name| attribute(setting(name)?, "val");
        let is_set = |name| setting(name).is_some_and(|node| is_on(node, &[]));
        let rise: i32 = setting_value("position").and_then(|rise| rise.parse().ok()).unwrap_or(0);
        let script = match setting_value("vertAlign") {
            Some("superscript") => Script::Raised,
            Some("subscript") => Script::Lowered,
            _ if rise > NUDGE => Script::Raised,
            _ if rise < -NUDGE => Script::Lowered,
            _ => Script::Normal,
        };
        let hidden = is_set("vanish")
            || setting_value("color").is_some_and(|colour| self.shading.hides(colour, self.around(run)));
        let style = Style { struck: is_set("strike") || is_set("dstrike"), hidden, script };
        (style, all.iter().find_map(|properties| font(*properties)).and_then(SymbolFont::named))
    }

    /// A heading's level, from 0 for the outermost, and its title. A clause with no title gives only its level.
    pub fn heading<'t>(&self, paragraph: Node<'a>, text: &'t str) -> Option<(usize, Option<&'t str>)> {
        let name = |style| value(style, &["name"]).map(str::to_lowercase);
        if text.is_empty() || self.chain(paragraph).filter_map(name).any(|name| name.starts_with("toc")) {
            return None;
        }
        let by_name = |style| match name(style)?.as_str() {
            "title" => Some(0),
            name => name.strip_prefix("heading ")?.parse::<usize>().ok()?.checked_sub(1),
        };
        let level =
            self.chain(paragraph).find_map(|node| number(node, &["pPr", "outlineLvl"]).or_else(|| by_name(node)));
        if let Some(level) = level.filter(|level| *level < BODY_LEVEL) {
            return Some((level, run_in(text).or(Some(text))));
        }
        // Many contracts make their headings by hand. A short numbered item is one only if it stands out.
        let is_bold = || paragraph.descendants().chain(self.chain(paragraph)).any(|node| is_on(node, &["rPr", "b"]));
        let stands_out = || !text.starts_with(char::is_numeric) || !text.contains(char::is_lowercase) || is_bold();
        let title = run_in(text).or_else(|| (is_title(text) && stands_out()).then_some(text));
        let depth = match title {
            Some(title) => depth(title).unwrap_or(CAPITALS_DEPTH),
            None => clause_depth(text)?,
        };
        Some((BODY_LEVEL + depth, title))
    }
}

/// The font that a run's properties name for Latin text.
pub fn font(properties: Node<'_>) -> Option<&str> {
    let fonts = find(properties, &["rFonts"])?;
    ["asciiTheme", "ascii", "hAnsi"].into_iter().find_map(|name| attribute(fonts, name))
}
