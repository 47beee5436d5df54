//! Works out automatic clause numbers, which a DOCX does not store.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::styles::{Styles, font};
use crate::{
    documents::{
        symbols::{SymbolDecoder, SymbolFont, is_tick_box},
        xml::{Node, attribute, children, find, is_on, number, value},
    },
    regex,
};

const LEVELS: usize = 9;
/// A label is written for each paragraph, so a long one would make much text from a small file.
const LABEL_BYTES: usize = 200;

#[derive(Default)]
pub struct Numbering<'a> {
    lists: HashMap<&'a str, List<'a>>,
    /// The last number given at each level. Lists with one definition count together.
    counters: HashMap<&'a str, [Option<usize>; LEVELS]>,
    /// The levels of lists that have been used.
    begun: HashSet<(&'a str, usize)>,
    /// Formats that were shown as plain digits.
    pub unknown_formats: BTreeSet<&'a str>,
}

#[derive(Clone, Copy)]
struct List<'a> {
    instance: Node<'a>,
    definition: Node<'a>,
}

impl<'a> List<'a> {
    fn overridden(self, level: usize) -> Option<Node<'a>> {
        at_level(self.instance, "lvlOverride", level)
    }

    fn level(self, level: usize) -> Option<Node<'a>> {
        self.overridden(level).and_then(|node| find(node, &["lvl"])).or(at_level(self.definition, "lvl", level))
    }

    fn restart(self, level: usize) -> Option<usize> {
        number(self.overridden(level)?, &["startOverride"])
    }

    fn start(self, level: usize) -> usize {
        self.restart(level).or_else(|| number(self.level(level)?, &["start"])).unwrap_or(0)
    }
}

fn at_level<'a>(parent: Node<'a>, name: &'static str, level: usize) -> Option<Node<'a>> {
    children(parent, name).find(|child| attribute(*child, "ilvl").and_then(|text| text.parse().ok()) == Some(level))
}

impl<'a> Numbering<'a> {
    pub fn new(root: Option<Node<'a>>, styles: &Styles<'a>) -> Self {
        let by_id = |name, id| -> HashMap<_, _> {
            let nodes = root.into_iter().flat_map(|root| children(root, name));
            nodes.filter_map(|node| Some((attribute(node, id)?, node))).collect()
        };
        let (definitions, instances) = (by_id("abstractNum", "abstractNumId"), by_id("num", "numId"));
        let definition = |instance: Node<'a>| definitions.get(value(instance, &["abstractNumId"])?).copied();
        let linked = |own: Node<'a>| {
            let style = styles.get(value(own, &["numStyleLink"])?)?;
            definition(*instances.get(value(style, &["pPr", "numPr", "numId"])?)?)
        };
        let list = |(id, instance): (&&'a str, &Node<'a>)| {
            let own = definition(*instance)?;
            Some((*id, List { instance: *instance, definition: linked(own).unwrap_or(own) }))
        };
        Self { lists: instances.iter().filter_map(list).collect(), ..Self::default() }
    }

    /// Counts a paragraph, and gives its number or bullet if it has one.
    pub fn next(&mut self, paragraph: Node<'a>, styles: &Styles<'a>) -> Option<String> {
        let id = styles.chain(paragraph).find_map(|node| value(node, &["pPr", "numPr", "numId"]))?;
        let list = *self.lists.get(id)?;
        let tied_to = |style: Node<'a>| {
            let id = attribute(style, "styleId")?;
            (0..LEVELS).find(|level| list.level(*level).and_then(|node| value(node, &["pStyle"])) == Some(id))
        };
        let level =
            styles.chain(paragraph).find_map(|node| number(node, &["pPr", "numPr", "ilvl"]).or_else(|| tied_to(node)));
        let level = level.unwrap_or(0).min(LEVELS - 1);
        let shape = list.level(level)?;
        let counters = self.count(id, list, level)?;
        if value(shape, &["numFmt"]) == Some("bullet") {
            return Some(bullet(shape).to_string());
        }
        let label = regex!("%([1-9])").replace_all(cut(value(shape, &["lvlText"])?), |found: &regex::Captures| {
            let level = usize::from(found[1].as_bytes()[0] - b'1');
            let format =
                list.level(level).and_then(|node| value(node, &["numFmt"])).filter(|_| !is_on(shape, &["isLgl"]));
            let (count, format) = (counters[level].unwrap_or(list.start(level)), format.unwrap_or("decimal"));
            spell(count, format).unwrap_or_else(|| {
                self.unknown_formats.insert(format);
                count.to_string()
            })
        });
        Some(cut(&label).to_owned())
    }

    fn count(&mut self, id: &'a str, list: List<'a>, level: usize) -> Option<[Option<usize>; LEVELS]> {
        let counters = self.counters.entry(attribute(list.definition, "abstractNumId")?).or_default();
        if self.begun.insert((id, level)) && list.restart(level).is_some() {
            counters[level] = None;
        }
        counters[level] = Some(counters[level].map_or(list.start(level), |count| count + 1));
        for (other, counter) in counters.iter_mut().enumerate() {
            let restarts_after = list.level(other).and_then(|node| number(node, &["lvlRestart"])).unwrap_or(other);
            if other < level {
                counter.get_or_insert(list.start(other));
            } else if other > level && level < restarts_after {
                *counter = None;
            }
        }
        Some(*counters)
    }
}

/// The shape of a bullet matters only if it is a box or a tick.
fn bullet(level: Node) -> char {
    let font = find(level, &["rPr"]).and_then(font).and_then(SymbolFont::named);
    let stored = value(level, &["lvlText"]).and_then(|text| text.chars().next());
    stored.map(|c| SymbolDecoder::default().decode(c, font)).filter(|c| is_tick_box(*c)).unwrap_or('•')
}

fn cut(label: &str) -> &str {
    &label[..label.floor_char_boundary(LABEL_BYTES)]
}

pub fn spell(count: usize, format: &str) -> Option<String> {
    Some(match format {
        "none" => String::new(),
        "decimal" => count.to_string(),
        "decimalZero" => format!("{count:02}"),
        // After z come aa, bb and cc.
        "lowerLetter" => char::from(b'a' + (count.checked_sub(1)? % 26) as u8).to_string().repeat(count.div_ceil(26)),
        "lowerRoman" => roman(count),
        "upperLetter" => spell(count, "lowerLetter")?.to_uppercase(),
        "upperRoman" => roman(count).to_uppercase(),
        _ => return None,
    })
}

fn roman(mut count: usize) -> String {
    let values = [1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1];
    let mut text = String::new();
    for (value, numeral) in values.into_iter().zip("m cm d cd c xc l xl x ix v iv i".split(' ')) {
        text += &numeral.repeat(count / value);
        count %= value;
    }
    text
}
