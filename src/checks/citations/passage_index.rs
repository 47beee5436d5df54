//! Finds the passage that a quotation is from, and those that a claim could rest on.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use super::alignment::{Alignment, align, margins};
use crate::{
    domain::{CitablePassage, PassageId},
    regex,
};

/// Words are compared by this many of their first letters, which stands in for stemming in any language.
const STEM: usize = 5;
/// A quotation is aligned with this many of the passages that have most of its words.
const CANDIDATES: usize = 4;

/// Passages are known by their position in `passages`, which are in reading order.
pub struct PassageIndex {
    pub passages: Vec<CitablePassage>,
    /// For each term, the passages that have it.
    postings: HashMap<String, Vec<usize>>,
}

/// The source's words that are nearest to a quotation.
pub struct Located {
    pub text: String,
    /// Each passage that they touch, with their place in it.
    pub places: Vec<(usize, Range<usize>)>,
    pub alignment: Alignment,
}

impl PassageIndex {
    pub fn new(passages: Vec<CitablePassage>) -> Self {
        let mut postings = HashMap::<_, Vec<_>>::new();
        for (position, passage) in passages.iter().enumerate() {
            terms(&passage.text).into_iter().for_each(|term| postings.entry(term).or_default().push(position));
        }
        Self { passages, postings }
    }

    /// For each passage, the share of a claim's words that it has, weighted by their rarity.
    pub fn support(&self, claim: &str) -> Vec<f32> {
        let (mut support, mut total) = (vec![0.0; self.passages.len()], f32::EPSILON);
        for term in terms(claim) {
            let weight = self.weight(&term);
            self.postings.get(&term).into_iter().flatten().for_each(|passage| support[*passage] += weight);
            total += weight;
        }
        support.into_iter().map(|weight| weight / total).collect()
    }

    /// A passage with a number of the claim's that none of `cited` has. Single digits are too common to tell by.
    pub fn number_elsewhere(&self, claim: &str, cited: &[usize]) -> Option<usize> {
        let numbers =
            terms(claim).into_iter().filter(|term| term.len() > 1 && term.bytes().all(|byte| byte.is_ascii_digit()));
        let mut having = numbers.filter_map(|number| self.postings.get(&number));
        having.find(|passages| !passages.iter().any(|passage| cited.contains(passage))).map(|passages| passages[0])
    }

    /// The sentence of a passage that has most of a claim's words. A table's sentences are its rows.
    pub fn nearest_sentence(&self, passage: usize, claim: &str) -> Range<usize> {
        let (text, wanted) = (&self.passages[passage].text, terms(claim));
        let ends = regex!(r#"[^0-9][.!?]["”)]*\s+|[0-9)]\.\n|。|\n\s*\n|\|\n"#).find_iter(text).map(|end| end.end());
        let mut ends: Vec<_> = ends.chain([text.len()]).collect();
        if ends.len() < 3 && text.lines().filter(|line| line.contains([',', ';', '\t'])).count() > 8 {
            ends = text.match_indices('\n').map(|(at, _)| at + 1).chain([text.len()]).collect();
        }
        let sentences = [0].into_iter().chain(ends.iter().copied()).zip(&ends).map(|(start, end)| start..*end);
        let weight = |sentence: &Range<usize>| -> f32 {
            terms(&text[sentence.clone()]).intersection(&wanted).map(|term| self.weight(term)).sum()
        };
        let weighed = sentences.map(|sentence| (weight(&sentence), sentence));
        let best = weighed.reduce(|best, next| if next.0 > best.0 { next } else { best });
        best.map_or(0..0, |(_, at)| at.start..at.start + text[at].trim_end().len())
    }

    /// Where the same words stand twice, a place among `preferred` is taken.
    pub fn locate(&self, quotation: &str, preferred: &[usize]) -> Option<Located> {
        let support = self.support(quotation);
        let mut likely: Vec<_> = (0..support.len()).filter(|passage| support[*passage] > 0.0).collect();
        likely.sort_by(|a, b| support[*b].total_cmp(&support[*a]));
        let candidates = preferred.iter().chain(likely.iter().take(CANDIDATES));
        let merit = |found: &Located| {
            let is_preferred = found.places.iter().any(|(passage, _)| preferred.contains(passage));
            (found.alignment.is_exact, found.alignment.share, is_preferred)
        };
        // Alone first, or a neighbour with the same words could be taken for the passage.
        let windows = candidates.flat_map(|passage| [*passage..passage + 1, self.with_neighbours(*passage)]);
        let found = windows.filter_map(|window| self.align_in(window, quotation));
        found.reduce(|best, next| if merit(&next) > merit(&best) { next } else { best })
    }

    /// A quotation may run over a cut between passages.
    fn with_neighbours(&self, passage: usize) -> Range<usize> {
        let follows = |first: usize| {
            let PassageId { document, passage } = self.passages[first].id;
            self.passages.get(first + 1).is_some_and(|next| next.id == PassageId { document, passage: passage + 1 })
        };
        passage.checked_sub(1).filter(|before| follows(*before)).unwrap_or(passage)
            ..passage + 1 + usize::from(follows(passage))
    }

    fn align_in(&self, window: Range<usize>, quotation: &str) -> Option<Located> {
        let source: String = self.passages[window.clone()].iter().map(|passage| passage.text.as_str()).collect();
        let alignment = align(quotation, &source)?;
        let (mut places, mut start) = (Vec::new(), 0);
        for passage in window {
            let end = start + self.passages[passage].text.len();
            let shared = alignment.at.start.max(start)..alignment.at.end.min(end);
            places.extend((!shared.is_empty()).then(|| (passage, shared.start - start..shared.end - start)));
            start = end;
        }
        Some(Located { text: with_strikes(&source, alignment.at.clone()), places, alignment })
    }

    /// A word that no passage has counts too, so that a claim from elsewhere has little support anywhere.
    fn weight(&self, term: &str) -> f32 {
        let count = self.passages.len() as f32;
        self.postings.get(term).map_or(1.0, |having| (1.0 + count / having.len() as f32).ln().powi(2).min(9.0))
    }
}

/// A stretch of `source`, still marked as struck out wherever it is.
fn with_strikes(source: &str, at: Range<usize>) -> String {
    let mark = |end: usize| if source[..end].matches("~~").count() % 2 == 1 { "~~" } else { "" };
    [mark(at.start), &margins().replace_all(&source[at.clone()], ""), mark(at.end)].concat()
}

/// Numbers without their separators, and the stems of words that are not short.
fn terms(text: &str) -> BTreeSet<String> {
    let term = |word: regex::Match<'_>| match word.as_str() {
        number if number.starts_with(|c: char| c.is_ascii_digit()) => number.trim_end_matches(".00").replace(',', ""),
        word => word.chars().take(STEM).flat_map(char::to_lowercase).collect(),
    };
    regex!(r"[0-9]+(?:[.,][0-9]+)*|\p{Han}|[\p{L}--\p{Han}]{4,}").find_iter(text).map(term).collect()
}
