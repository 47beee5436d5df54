//! Finds the stretch of a source that a quotation is nearest to, by Smith-Waterman alignment of their words.

use std::ops::Range;

use crate::regex;

const MATCH: i32 = 2;
const MISMATCH_OR_GAP: i32 = -1;

pub struct Alignment {
    /// In the source.
    pub at: Range<usize>,
    /// The share of the quotation's words that stand there, in order.
    pub share: f32,
    /// All of them do, with nothing between. Case and punctuation may differ, but not a decimal point.
    pub is_exact: bool,
}

/// The best alignment that ends at a pair of words.
#[derive(Clone, Copy, Default)]
struct Cell {
    score: i32,
    matches: usize,
    /// Where it starts, in the source's words and in the quotation's.
    start: (usize, usize),
}

pub fn align(quotation: &str, source: &str) -> Option<Alignment> {
    let (wanted, found) = (words(quotation), words(source));
    let mut row = vec![Cell::default(); wanted.len() + 1];
    let (mut best, mut end) = (Cell::default(), (0, 0));
    for (i, (word, _)) in found.iter().enumerate() {
        let mut diagonal = Cell::default();
        for (j, (other, _)) in wanted.iter().enumerate() {
            let mut cell = [diagonal, row[j], row[j + 1]].into_iter().max_by_key(|cell| cell.score).unwrap_or_default();
            cell.score = (cell.score + MISMATCH_OR_GAP).max(0);
            if word == other && diagonal.score + MATCH >= cell.score {
                let before = if diagonal.score > 0 { diagonal } else { Cell { start: (i, j), ..Cell::default() } };
                cell = Cell { score: before.score + MATCH, matches: before.matches + 1, ..before };
            }
            if cell.score > best.score {
                (best, end) = (cell, (i, j));
            }
            diagonal = std::mem::replace(&mut row[j + 1], cell);
        }
    }
    if best.matches == 0 {
        return None;
    }
    // A wrong word at either end has the source's own word in its place.
    let (first, last) = (best.start.0.saturating_sub(best.start.1), end.0 + wanted.len() - 1 - end.1);
    let ends_sentence = |word: &usize| source[found[*word].1.clone()].ends_with(['.', ':', ';']);
    let first = (first..best.start.0).rfind(ends_sentence).map_or(first, |word| word + 1);
    let last = last.min(found.len() - 1);
    let last = (end.0..last).find(ends_sentence).unwrap_or(last);
    Some(Alignment {
        at: found[first].1.start..found[last].1.end,
        share: best.matches as f32 / wanted.len() as f32,
        is_exact: best.matches == wanted.len() && last + 1 - first == wanted.len(),
    })
}

/// A PDF page's running header or footer, which a sentence may run past.
pub fn margins() -> &'static regex::Regex {
    regex!(r"(?m)^\[(?:Header|Footer): .*\]$")
}

/// Each word's letters and digits in lower case, with its place. A script without spaces goes by the character.
fn words(text: &str) -> Vec<(String, Range<usize>)> {
    let word =
        regex!(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]|(?:-\n|[^\s—\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])+");
    let margins: Vec<_> = margins().find_iter(text).map(|margin| margin.range()).collect();
    let words = word
        .find_iter(text)
        .filter(|word| !margins.iter().any(|margin| margin.contains(&word.start())))
        .map(|found| (spelling(found.as_str()), found.range()));
    words.filter(|(spelling, _): &(String, _)| !spelling.is_empty()).collect()
}

/// A point or comma counts only where it may mark decimals, so that 1.5% is not 15%, and 1,500 is 1500.
fn spelling(word: &str) -> String {
    let digits = |from: usize| word[from..].bytes().take_while(u8::is_ascii_digit).count();
    let is_decimal = |at: usize, mark: char| {
        word[..at].ends_with(|c: char| c.is_ascii_digit()) && digits(at + 1) > 0 && (mark == '.' || digits(at + 1) != 3)
    };
    let kept =
        word.char_indices().filter(|&(at, c)| c.is_alphanumeric() || (matches!(c, '.' | ',') && is_decimal(at, c)));
    kept.flat_map(|(_, c)| c.to_lowercase()).collect()
}
