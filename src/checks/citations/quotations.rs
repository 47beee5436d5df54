//! Finds quotations, and the sentences around them.

use std::ops::Range;

use super::forms::{Citation, cite};
use crate::{checks::parse::among, regex};

/// Fewer words in quotation marks are a term.
pub const FEWEST_WORDS: usize = 5;

/// Words before a quotation that make it the writer's own proposal.
const SUGGESTING: &str = "such e.g like add ask asking try example suggest suggested draft propose proposed insert use titled \
     should could replace rewrite revise revised reword";

/// A stretch in double quotation marks. It lies on one line.
pub struct Quotation<'a> {
    /// With its marks.
    pub at: Range<usize>,
    pub words: &'a str,
    /// If not, it runs to the end of its line.
    pub is_closed: bool,
    /// What is on its line before it, after any other quotation.
    lead_in: &'a str,
}

impl Quotation<'_> {
    pub fn length(&self) -> usize {
        self.words.split_whitespace().count()
    }

    pub fn is_suggested(&self) -> bool {
        self.follows(8, SUGGESTING)
    }

    /// Whether one of `words` is among the last few before it.
    pub fn follows(&self, few: usize, words: &str) -> bool {
        let before = self.lead_in.split_whitespace().rev().take(few);
        before.map(|word| word.trim_matches(|c: char| !c.is_alphabetic())).any(|word| among(word, words))
    }

    /// The stretches between its ellipses.
    pub fn parts(&self) -> Vec<&str> {
        let parts = regex!(r"\[?(?:\.\.\.|\. \. \.|…)\]?").split(self.words);
        parts.filter(|part| part.contains(char::is_alphanumeric)).collect()
    }
}

/// The outermost ones, in order. A straight mark opens only where a word could begin, so `24"` does not.
pub fn find(text: &str) -> Vec<Quotation<'_>> {
    let (mut found, mut lead_in) = (Vec::new(), 0);
    // The start of each mark that is open, and of what follows it.
    let mut open = Vec::<(usize, usize)>::new();
    for (at, mark) in text.match_indices(['"', '“', '”', '\n']).chain([(text.len(), "")]) {
        let (before, end) = (&text[..at], at + mark.len());
        let is_mark = !mark.trim().is_empty();
        let may_open = before.is_empty() || before.ends_with([' ', '\n', '(', '[']) || {
            open.is_empty() && before.ends_with(['*', '_', ':', '—', '–'])
        };
        if mark == "“" || (mark == "\"" && may_open && !text[end..].starts_with([' ', ',', ':', '\n'])) {
            open.push((at, end));
        } else if is_mark && open.len() > 1 {
            open.pop();
        } else if let Some((start, first)) = open.drain(..).next() {
            let whole = start..if is_mark { end } else { at };
            found.push(Quotation {
                at: whole,
                words: &text[first..at],
                is_closed: is_mark,
                lead_in: &text[lead_in..start],
            });
            lead_in = end;
        } else if !is_mark {
            lead_in = end;
        }
    }
    found
}

/// Those that a source must bear out.
pub fn citations(text: &str) -> Vec<Citation> {
    let is_cited = |quotation: &Quotation<'_>| {
        let is_title = quotation.words.split(' ').all(|word| word.len() <= 3 || word.starts_with(char::is_uppercase))
            && quotation.follows(3, "guidance guideline report paper article");
        quotation.is_closed
            && quotation.length() >= if is_title { 3 } else { FEWEST_WORDS }
            && !quotation.is_suggested()
    };
    find(text).into_iter().filter(is_cited).map(|found| cite("quotation", found.at.clone(), &found.parts())).collect()
}

/// Where each sentence of one line starts, but the first. A sentence takes in its quotations and its last citations.
pub fn sentence_starts(line: &str) -> Vec<usize> {
    let boundary = regex!(r#"[.!?。]["”’*]*(?:\s*(?:\[[^\]]*\]|\([^)]*\))\.?)*\s+(["“*]*\p{Lu})"#);
    let (quotations, starts) = (find(line), boundary.captures_iter(line).filter_map(|found| found.get(1)));
    let is_quoted =
        |start: usize| quotations.iter().any(|quotation| quotation.at.start < start && start < quotation.at.end);
    starts.map(|start| start.start()).filter(|start| !is_quoted(*start)).collect()
}

/// The sentence that holds the byte `at`, looking no further than a long paragraph's length either way.
pub fn sentence_at(text: &str, at: usize) -> Range<usize> {
    const REACH: usize = 2000;
    let (from, to) = (text.ceil_char_boundary(at.saturating_sub(REACH)), text.floor_char_boundary(at + REACH));
    let start = text[from..at].rfind('\n').map_or(from, |end| from + end + 1);
    let end = text[at..to].find('\n').map_or(to, |end| at + end);
    let starts: Vec<_> = sentence_starts(&text[start..end]).into_iter().map(|offset| start + offset).collect();
    let next = starts.partition_point(|start| *start <= at);
    starts[..next].last().copied().unwrap_or(start)..starts.get(next).copied().unwrap_or(end)
}

/// What the citation at `at` vouches for: its sentence since the citation before it or, if that says too little,
/// the rest of its sentence too. `citations` are all of them, in order.
pub fn claim_of(text: &str, at: &Range<usize>, citations: &[Range<usize>]) -> String {
    let sentence = sentence_at(text, at.start);
    let before = citations[..citations.partition_point(|other| other.end <= at.start)].last();
    let claim = &text[before.map_or(0, |other| other.end).max(sentence.start)..at.start];
    match claim.split_whitespace().count() {
        6.. => claim.into(),
        _ => [&text[sentence.start..at.start], &text[at.end..sentence.end.max(at.end)]].concat(),
    }
}
