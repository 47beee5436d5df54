//! Cuts passages into the windows that are embedded.
//!
//! One vector blurs a passage's several clauses, so each paragraph has its own. Embedding takes time for each token,
//! so a window holds only the words that carry meaning, each once.

use std::collections::HashSet;

use super::terms::{is_stop_word, words};
use crate::{domain::Document, regex};

/// A paragraph with fewer words than this, such as a heading, joins the next.
const FEWEST_WORDS: usize = 8;
/// One with more is cut evenly.
const MOST_WORDS: usize = 50;
/// About what two cores embed in a minute.
const WORD_BUDGET: usize = 120_000;

pub struct Windows {
    /// Those of each passage, in reading order.
    pub by_passage: Vec<Vec<String>>,
    /// The documents are over the budget, so each window has only its first words.
    pub are_shortened: bool,
}

impl Windows {
    pub fn of(documents: &[Document]) -> Self {
        let passages = documents.iter().flat_map(|document| &document.passages);
        let whole: Vec<_> = passages.map(|passage| split(&passage.text)).collect();
        let eighths = eighths_kept(whole.iter().flatten().map(Vec::len).sum());
        let text = |words: &Vec<&str>| words[..(words.len() * eighths).div_ceil(8)].join(" ");
        Self {
            by_passage: whole.iter().map(|windows| windows.iter().map(text).collect()).collect(),
            are_shortened: eighths < 8,
        }
    }
}

/// How many eighths of each window fit the budget, but three at least. The steps are coarse, so that a change to the
/// documents seldom changes every window.
fn eighths_kept(words: usize) -> usize {
    (8 * WORD_BUDGET / words.max(1)).clamp(3, 8)
}

fn split(text: &str) -> Vec<Vec<&str>> {
    let mut paragraphs: Vec<Vec<_>> = Vec::new();
    // Not every format marks its paragraphs, but a sentence that ends with its line usually ends one.
    for paragraph in regex!(r"[.?!。] *\n|\n\s*\n").split(text) {
        match paragraphs.last_mut() {
            Some(last) if last.len() < FEWEST_WORDS => last.extend(content_words(paragraph)),
            _ => paragraphs.push(content_words(paragraph).collect()),
        }
    }
    paragraphs.iter().flat_map(|words| even_chunks(words)).map(distinct).collect()
}

/// Figures are left to BM25: they take many tokens, and an embedding hardly tells them apart.
fn content_words(text: &str) -> impl Iterator<Item = &str> {
    words(text).filter(|word| word.contains(char::is_alphabetic) && !is_stop_word(word))
}

fn even_chunks<T>(items: &[T]) -> impl Iterator<Item = &[T]> {
    let count = items.len().div_ceil(MOST_WORDS).max(1);
    items.chunks(items.len().div_ceil(count).max(1))
}

fn distinct<'a>(words: &[&'a str]) -> Vec<&'a str> {
    let mut seen = HashSet::with_capacity(words.len());
    words.iter().copied().filter(|word| seen.insert(word.to_lowercase())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_a_paragraph_with_its_heading_and_without_stop_words_figures_or_repeats() {
        let text = "4. PETS\n\nThe Tenant shall keep no dog, cat or bird\nin the flat, and the tenant pays $1,200 for any.\n\
                    Rent is due monthly.\n";
        let windows: Vec<_> = split(text).iter().map(|words| words.join(" ")).collect();
        assert_eq!(windows, ["PETS Tenant keep dog cat bird flat pays", "Rent due monthly"]);
        assert!(split("12, 13 and 14.\n").is_empty());
    }

    #[test]
    fn a_long_paragraph_is_cut_evenly_and_loses_no_word() {
        let words: Vec<_> = (0..102).map(|number| format!("w{number}")).collect();
        let text = words.join(" ");
        assert_eq!(split(&text).iter().map(Vec::len).collect::<Vec<_>>(), [34; 3]);
        assert_eq!(split(&text).concat(), words);
    }

    #[test]
    fn windows_are_shortened_only_over_the_budget_and_never_below_three_eighths() {
        assert_eq!([0, WORD_BUDGET, WORD_BUDGET + 1, 100 * WORD_BUDGET].map(eighths_kept), [8, 8, 7, 3]);
    }
}
