//! Finds phrases in the user's sources, whatever their case, punctuation and line breaks.

use std::collections::HashMap;

/// How many words apart the parts of one citation may stand.
const NEAR: usize = 80;
/// The most occurrences of a phrase's rarest word that are tried.
const MAX_TRIES: usize = 20_000;

#[derive(Clone, Default)]
pub struct PhraseIndex {
    ids: HashMap<Box<str>, u32>,
    /// Where each word occurs in `words`, by its id.
    positions: Vec<Vec<u32>>,
    /// Every word of every passage, and whether it starts with a capital.
    words: Vec<(u32, bool)>,
    /// Where each passage starts in `words`.
    starts: Vec<usize>,
}

impl PhraseIndex {
    pub fn of<'a>(passages: impl Iterator<Item = &'a str>) -> Self {
        let mut index = Self::default();
        passages.for_each(|text| index.add_passage(text));
        index
    }

    fn add_passage(&mut self, text: &str) {
        self.starts.push(self.words.len());
        for_each_word(text, |word, capital| {
            let id = self.ids.get(word).copied().unwrap_or_else(|| {
                self.ids.insert(word.into(), self.positions.len() as u32);
                self.positions.push(Vec::new());
                self.positions.len() as u32 - 1
            });
            self.positions[id as usize].push(self.words.len() as u32);
            self.words.push((id, capital));
        });
    }

    /// The first passage with the first phrase in it and the others near. With `capitals`, a word in capitals
    /// matches only another, so that "step 1" is not the STEP 1 trial.
    pub fn find(&self, phrases: &[impl AsRef<str>], capitals: bool) -> Option<usize> {
        let mut found = phrases.iter().map(|phrase| self.occurrences(phrase.as_ref(), capitals));
        let (first, others): (_, Vec<_>) = (found.next()?, found.collect());
        let is_near = |at: usize, other: &Vec<usize>| {
            other.get(other.partition_point(|&start| start + NEAR < at)).is_some_and(|&start| start <= at + NEAR)
        };
        let at = first.into_iter().find(|&at| others.iter().all(|other| is_near(at, other)))?;
        Some(self.starts.partition_point(|&start| start <= at) - 1)
    }

    fn occurrences(&self, phrase: &str, capitals: bool) -> Vec<usize> {
        let mut wanted = Vec::new();
        for_each_word(phrase, |word, capital| wanted.push(self.ids.get(word).map(|&id| (id, capital && capitals))));
        let wanted: Vec<_> = wanted.into_iter().collect::<Option<_>>().unwrap_or_default();
        let lists = wanted.iter().map(|(id, _)| &self.positions[*id as usize]).enumerate();
        let Some((offset, rarest)) = lists.min_by_key(|(_, positions)| positions.len()) else { return Vec::new() };
        let matches = |start: &usize| {
            let words = self.words.get(*start..start + wanted.len());
            words.is_some_and(|words| {
                words.iter().zip(&wanted).all(|(word, want)| word.0 == want.0 && (word.1 || !want.1))
            })
        };
        rarest.iter().take(MAX_TRIES).filter_map(|&at| (at as usize).checked_sub(offset)).filter(matches).collect()
    }
}

/// Gives each run of letters or of digits in lower case, and whether it was all in capitals. `U.S.C.` is `usc`.
fn for_each_word(text: &str, mut each: impl FnMut(&str, bool)) {
    let (mut word, mut capitals, mut digits) = (String::new(), true, false);
    let mut chars = text.chars().chain([' ']).peekable();
    let mut run = 0;
    while let Some(c) = chars.next() {
        let initial = c == '.' && run == 1 && !digits && chars.peek().is_some_and(|next| next.is_alphabetic());
        if initial || c == '\u{ad}' {
            run = 0;
            continue;
        }
        // Scripts without spaces are matched by the character.
        let ends = !c.is_alphanumeric() || c.is_numeric() != digits || c >= '\u{2e80}';
        if ends && !word.is_empty() {
            match word.as_str() {
                "section" | "sec" | "part" | "www" | "http" | "https" => {}
                "vs" | "versus" => each("v", false),
                word => each(word, capitals && !digits),
            }
            word.clear();
            (capitals, run) = (true, 0);
        }
        if c.is_alphanumeric() {
            if c.is_ascii() {
                word.push(c.to_ascii_lowercase())
            } else {
                word.extend(c.to_lowercase())
            }
            (capitals, digits, run) = (capitals && c.is_uppercase(), c.is_numeric(), run + 1);
        }
    }
}
