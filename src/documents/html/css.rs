//! What a page's style sheets say of each element, as far as that changes its meaning.

use std::{cell::Cell, collections::HashSet};

use simplecss::{AttributeOperator, Declaration, Element, PseudoClass, StyleSheet};

use super::dom::Node;
use crate::{documents::symbols::SymbolFont, regex};

const STRUCK: &str = "line-through";
/// Matching selectors stops after this many steps, since a large page and a large sheet multiply.
const MOST_STEPS: usize = 20_000_000;

pub struct Css<'a> {
    sheet: StyleSheet<'a>,
    /// A rule that strikes text out could not be parsed, or may be in another file.
    lacks_rules: bool,
    steps: Cell<usize>,
}

/// The text of all of a page's `style` elements, with each link to a sheet as an `@import`.
pub fn sheets(document: &Node) -> String {
    let sheet = |node: Node| match node.name() {
        "style" => Some(node.children().iter().filter_map(Node::text).collect::<String>()),
        "link" if node.attribute("rel")?.eq_ignore_ascii_case("stylesheet") => {
            Some(format!("@import '{}';", node.attribute("href")?.replace([';', '{'], "")))
        }
        _ => None,
    };
    // Word and Outlook wrap a sheet in the marks of an HTML comment.
    document.descendants().filter_map(sheet).collect::<String>().replace("<!--", "").replace("-->", "")
}

impl<'a> Css<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut sheet = StyleSheet::parse(text);
        sheet.rules.iter_mut().for_each(|rule| rule.declarations.retain(bears_on_meaning));
        sheet.rules.retain(|rule| !rule.declarations.is_empty());
        // A declaration is copied to each selector of its list.
        let values = sheet.rules.iter().flat_map(|rule| &rule.declarations).map(|declaration| declaration.value);
        let strikes: HashSet<_> = values.filter(|value| value.contains(STRUCK)).map(str::as_ptr).collect();
        let imports = regex!("@import[^;]*").find_iter(text).any(|import| !import.as_str().contains("font"));
        Self { lacks_rules: imports || strikes.len() < text.matches(STRUCK).count(), sheet, steps: Cell::new(0) }
    }

    /// An element's declarations in lower case, as in a `style` attribute, with the strongest last.
    pub fn of(&self, node: &Node) -> String {
        let element = Matched { node: node.clone(), css: self };
        let rules =
            self.sheet.rules.iter().take_while(|_| self.spend(1)).filter(|rule| rule.selector.matches(&element));
        let declarations = rules.flat_map(|rule| &rule.declarations);
        let mut css: String = declarations.flat_map(|one| [one.name, ":", one.value, ";"]).collect();
        css.extend(node.attribute("style"));
        css.to_lowercase()
    }

    /// Whether a browser may apply a rule that [`Self::of`] has not.
    pub fn is_incomplete(&self) -> bool {
        self.lacks_rules || self.steps.get() > MOST_STEPS
    }

    /// False once all steps are spent.
    fn spend(&self, steps: usize) -> bool {
        self.steps.update(|spent| spent + steps);
        self.steps.get() <= MOST_STEPS
    }
}

/// The last value that declarations give a property, without `!important`.
pub fn value<'a>(declarations: &'a str, property: &str) -> Option<&'a str> {
    let mut pairs = declarations.rsplit(';').filter_map(|declaration| declaration.split_once(':'));
    let (_, value) = pairs.find(|(name, _)| name.trim() == property)?;
    value.split('!').next().map(str::trim)
}

pub fn is_struck(declarations: &str) -> bool {
    ["text-decoration", "text-decoration-line"]
        .iter()
        .any(|name| value(declarations, name).is_some_and(|line| line.contains(STRUCK)))
}

/// The symbol font that a list of families starts with.
pub fn symbol_font(families: &str) -> Option<SymbolFont> {
    SymbolFont::named(families.split(',').next()?.trim_matches([' ', '"', '\'']))
}

fn bears_on_meaning(Declaration { name, value, .. }: &Declaration) -> bool {
    let names =
        ["text-decoration", "text-decoration-line", "vertical-align", "display", "visibility", "list-style-type"];
    names.contains(name) || (*name == "font-family" && symbol_font(value).is_some())
}

/// An element, as a selector sees it.
struct Matched<'a> {
    node: Node,
    css: &'a Css<'a>,
}

impl Element for Matched<'_> {
    fn parent_element(&self) -> Option<Self> {
        let node = self.node.parent().filter(|_| self.css.spend(1))?;
        Some(Self { node, css: self.css })
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        let siblings = self.parent_element()?.node.children();
        self.css.spend(siblings.len());
        let before = siblings.into_iter().take_while(|sibling| *sibling != self.node);
        Some(Self { node: before.filter(|sibling| !sibling.name().is_empty()).last()?, css: self.css })
    }

    fn has_local_name(&self, name: &str) -> bool {
        self.node.name().eq_ignore_ascii_case(name)
    }

    fn attribute_matches(&self, name: &str, operator: AttributeOperator<'_>) -> bool {
        self.node.attribute(name).is_some_and(|value| operator.matches(&value))
    }

    fn pseudo_class_matches(&self, class: PseudoClass<'_>) -> bool {
        class == PseudoClass::FirstChild && self.prev_sibling_element().is_none()
    }
}
