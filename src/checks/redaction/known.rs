//! Finds values that are known to be private, whatever their case, accents and grouping.

use std::{
    collections::BTreeMap,
    ops::{Bound, Range},
};

use aho_corasick::AhoCorasick;
use jiff::civil::Date;
use unicode_normalization::char::decompose_compatible;

use super::kind::{Kind, Span};
use crate::regex;

/// In bytes of a spelling. A shorter value could be anything, unless it is a name.
const SHORTEST: usize = 4;
/// A value this long is itself even inside a longer word or number.
const UNMISTAKABLE: usize = 9;
/// A shorter word of a listed name may be a common one, as in "Price", so it counts only with its capital.
const RARE_WORD: usize = 6;
const NOT_NAMES: &str = "the and of for van von der de la mr mrs ms miss dr prof jr sr md inc ltd llc llp plc co corp \
    gmbh company group holdings limited partners trust bank clinic hospital health medical services";
const DATE_FORMATS: [&str; 9] = [
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%-d %-m %Y",
    "%-m %-d %Y",
    "%-d %B %Y",
    "%B %-d %Y",
    "%-d %b %Y",
    "%b %-d %Y",
];

/// A text's letters and digits, in lower case and without accents.
#[derive(Default)]
struct Spelling {
    letters: String,
    /// For each byte of them, where its character starts in the text.
    origins: Vec<usize>,
}

impl Spelling {
    fn of(text: &str) -> Self {
        let mut spelling = Self::default();
        for (at, written) in text.char_indices() {
            decompose_compatible(written, |part| {
                spelling.letters.extend(part.to_lowercase().filter(|c| c.is_alphanumeric()));
            });
            spelling.origins.resize(spelling.letters.len(), at);
        }
        spelling
    }

    fn place_in(&self, text: &str, letters: Range<usize>) -> Range<usize> {
        self.origins[letters.start]..text.ceil_char_boundary(self.origins[letters.end - 1] + 1)
    }
}

#[derive(Clone, Copy)]
struct Value {
    kind: Kind,
    needs_capital: bool,
}

/// Private values, by their spelling.
#[derive(Default)]
pub struct Values(BTreeMap<String, Value>);

impl Values {
    /// With the other forms that a model may give it: each word of a name, and a date in any usual format.
    pub fn add(&mut self, value: &str, kind: Kind) {
        match kind {
            Kind::Name => self.add_name(value, usize::MAX),
            Kind::BirthDate => date_forms(value).iter().for_each(|date| self.insert(date, kind, false)),
            // A line may be quoted alone.
            _ => value.lines().for_each(|line| self.insert(line, kind, false)),
        }
    }

    pub fn add_listed_name(&mut self, name: &str) {
        self.insert(name, Kind::Name, false);
        self.add_name(name, RARE_WORD);
    }

    /// Without its separate words, which in "Harbour lease" are no secret.
    pub fn add_whole_name(&mut self, name: &str) {
        // A follow-up's may be masked already.
        if name != Kind::Name.mask() {
            self.insert(name, Kind::Name, words(name).count() == 1 && name.starts_with(char::is_uppercase));
        }
    }

    fn add_name(&mut self, name: &str, rare_word: usize) {
        self.add_whole_name(name);
        let is_telling = |word: &&str| !NOT_NAMES.split(' ').any(|common| word.eq_ignore_ascii_case(common));
        words(name).filter(is_telling).for_each(|word| self.insert(word, Kind::Name, word.len() < rare_word));
    }

    fn insert(&mut self, value: &str, kind: Kind, needs_capital: bool) {
        let spelling = Spelling::of(value).letters;
        if spelling.len() >= if kind == Kind::Name { 2 } else { SHORTEST } {
            self.0.entry(spelling).or_insert(Value { kind, needs_capital }).needs_capital &= needs_capital;
        }
    }
}

fn words(name: &str) -> impl Iterator<Item = &str> {
    regex!(r"[\p{L}\p{M}'’]+").find_iter(name).map(|word| word.as_str())
}

/// As it is written, and in each format. A day and a month that could be swapped are read both ways.
fn date_forms(date: &str) -> Vec<String> {
    let fields = regex!(r"(?i)([0-9]+)(?:st|nd|rd|th)?|(?-u:\b)of(?-u:\b)|([a-z]{3})[a-z]*").captures_iter(date);
    let fields: Vec<_> = fields.filter_map(|field| Some(field.get(1).or(field.get(2))?.as_str())).take(3).collect();
    let fields = fields.join(" ");
    let mut dates: Vec<_> = DATE_FORMATS.iter().filter_map(|format| Date::strptime(format, &fields).ok()).collect();
    dates.retain(|date| date.year() >= 1900);
    dates.sort();
    dates.dedup();
    let forms = dates.iter().flat_map(|date| DATE_FORMATS.map(|format| date.strftime(format).to_string()));
    forms.chain([date.into()]).collect()
}

/// [`Values`], ready to be searched for.
pub struct KnownValues {
    by_spelling: BTreeMap<String, Value>,
    /// In the order of the automaton's patterns.
    values: Vec<Value>,
    automaton: AhoCorasick,
    /// The most bytes of text that a value is taken to cover.
    reach: usize,
}

impl KnownValues {
    pub fn new(Values(by_spelling): Values) -> Self {
        Self {
            automaton: AhoCorasick::new(by_spelling.keys()).expect("the values come from text of a limited size"),
            values: by_spelling.values().copied().collect(),
            reach: 4 * by_spelling.keys().map(String::len).max().unwrap_or(0),
            by_spelling,
        }
    }

    /// Also finds the start of a value at the end of text that was shortened, such as a heading, or that stops with no
    /// punctuation, as a reply does at its token limit.
    pub fn find(&self, text: &str) -> Vec<Span> {
        if self.values.is_empty() {
            return Vec::new();
        }
        let spelling = Spelling::of(text);
        let whole = self.automaton.find_overlapping_iter(&spelling.letters).filter_map(|found| {
            let (value, at) = (self.values[found.pattern()], spelling.place_in(text, found.range()));
            value.stands_at(text, &at, found.len()).then_some((at, value.kind))
        });
        let cut = text.match_indices('…').filter_map(|(end, _)| self.begun(&text[..end], SHORTEST));
        let stops_short = text.contains(' ') && text.trim_end_matches('-').ends_with(char::is_alphanumeric);
        whole.chain(cut).chain(stops_short.then(|| self.begun(text, SHORTEST)).flatten()).collect()
    }

    /// The start of a value with which `text` ends, if that has at least `fewest` letters.
    pub fn begun(&self, text: &str, fewest: usize) -> Option<Span> {
        let near = text.floor_char_boundary(text.len().saturating_sub(self.reach));
        let Spelling { letters, origins } = Spelling::of(&text[near..]);
        letters.char_indices().take_while(|(at, _)| letters.len() - at >= fewest).find_map(|(at, _)| {
            let (start, begun) = (near + origins[at], &letters[at..]);
            let mut later = self.by_spelling.range::<str, _>((Bound::Excluded(begun), Bound::Unbounded));
            let (_, value) = later.next().filter(|(spelling, _)| spelling.starts_with(begun))?;
            is_edge(text, start).then_some((start..text.len(), value.kind))
        })
    }
}

impl Value {
    /// Whether its `length` letters and digits at `at` are this value, and not a chance run of others.
    fn stands_at(self, text: &str, at: &Range<usize>, length: usize) -> bool {
        let (before, found, after) = (&text[..at.start], &text[at.clone()], &text[at.end..]);
        let is_word = is_edge(text, at.start) && is_edge(text, at.end);
        if !is_word && (length < UNMISTAKABLE || self.kind == Kind::Name) {
            return false;
        }
        if !found.contains(char::is_alphabetic) {
            let is_amount = before.ends_with(['$', '€', '£']) || (length < 6 && found.contains(['.', ' ']));
            return !is_amount && regex!(r"^(?:\d[\s\p{Pd}./()]{0,2})+$").is_match(found);
        }
        let in_file_name = before.ends_with(['_', '/']) || regex!(r"^[\w-]*\.[a-z]{2,4}(?-u:\b)|^_").is_match(after);
        !regex!(r"\W{5}").is_match(found)
            && (!self.needs_capital || in_file_name || !found.starts_with(char::is_lowercase))
    }
}

/// Whether a word or a number starts or ends at `at`. In a script without spaces, any place may be such.
fn is_edge(text: &str, at: usize) -> bool {
    let (Some(before), Some(after)) = (text[..at].chars().next_back(), text[at..].chars().next()) else { return true };
    let in_word = (before.is_uppercase() && after.is_uppercase())
        || ((before.is_uppercase() || before.is_lowercase()) && after.is_lowercase());
    !(in_word || (before.is_numeric() && after.is_numeric()))
}
