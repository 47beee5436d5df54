//! Finds warnings that something may be out of date, and wrong claims about a model's own training cutoff.

use std::ops::RangeInclusive;

use super::parse::{Kind, LineKind, ParsedText, Peek, Sentence, Token, month};
use crate::domain::{
    FindingKind::{Caveat, WrongCutoff},
    RawFinding,
};

/// How many months a claim may miss a cutoff by, when that is known only roughly.
const LEEWAY: i32 = 2;

pub fn findings(text: &str, parsed: &ParsedText<'_>, cutoff: Option<&str>) -> Vec<RawFinding> {
    let real = cutoff.and_then(|cutoff| Some((cutoff, months_of(cutoff)?)));
    let mut remarks = Vec::new();
    for sentence in parsed.sentences.iter().filter(|sentence| sentence.block != LineKind::Heading) {
        let words: Vec<_> = sentence
            .tokens
            .iter()
            .filter(|token| matches!(token.kind, Kind::Word | Kind::Figure(_)))
            .copied()
            .collect();
        if words.len() >= 5 && (0..words.len()).any(|at| warns(&words, at)) {
            remarks.push((
                Caveat,
                after_heading(text, sentence),
                "The text warns that this may be out of date.".into(),
            ));
        }
        let Some((cutoff, real)) = &real else { continue };
        let claim = (0..words.len()).find_map(|at| claimed_cutoff(text, &words, at).map(|claim| (at, claim)));
        if let Some((start, (end, claimed))) = claim
            && (claimed.end() < real.start() || claimed.start() > real.end())
        {
            remarks.push((
                WrongCutoff,
                words[start].start..words[end].end(),
                format!("The model's training cutoff is {cutoff}."),
            ));
        }
    }
    remarks
}

/// The sentence without a label such as `**Note**:`.
fn after_heading(text: &str, sentence: &Sentence<'_>) -> std::ops::Range<usize> {
    let colon = sentence.tokens.iter().take(8).position(|token| token.text == ":");
    let start = colon
        .filter(|colon| sentence.tokens.len() > colon + 6)
        .map_or(sentence.at.start, |colon| sentence.tokens[colon].end());
    let written = &text[start..sentence.at.end];
    sentence.at.end - written.trim_start_matches([' ', '*', '_']).len()..sentence.at.end
}

/// Whether a warning starts at `at`.
fn warns(words: &[Token<'_>], at: usize) -> bool {
    let soon = |reach: usize, list: &str| (1..=reach).any(|ahead| words.at(at + ahead).is(list));
    let (word, next) = (words[at], words.at(at + 1));
    if word.is("may might could likely probably possibly") {
        let has_changed = soon(2, "have")
            && soon(4, "changed evolved shifted moved updated revised superseded amended emerged appeared");
        let not_current = soon(2, "not no") && soon(5, "current latest recent newer date");
        has_changed
            || not_current
            || soon(4, "outdated stale obsolete superseded")
            || (soon(3, "out") && soon(5, "date"))
    } else if word.is("training knowledge") {
        next.is("cutoff cutoffs cut")
            || words.before(at).is("my")
            || (words.before(at).is("post") && word.is("training") && soon(2, "changes updates"))
    } else if word.is("verify verified check checked confirm confirmed consult") {
        soon(4, "current latest")
            && soon(
                7,
                "source sources rates prices pricing guidance guidelines rules regulations law figures data resources",
            )
    } else {
        (word.is("my") && next.is("last latest") && soon(2, "update")) || (word.is("i") && soon(2, "trained"))
    }
}

/// If a model starts to date its own training at `at`: where the claim ends, and the months that it allows.
fn claimed_cutoff(text: &str, words: &[Token<'_>], at: usize) -> Option<(usize, RangeInclusive<i32>)> {
    const BETWEEN: &str = "training knowledge data cutoff cut off date last latest update updated is was of in on at up \
        to until till through as ends ended extends goes runs only current about around approximately early mid late \
        the end being which includes information covers trained have a";
    let own = words[at].is("my i")
        || (words[at].is("trained")
            && words[..at].iter().take(2).any(|word| word.is("as"))
            && words.iter().take(40).any(|word| word.is("i")));
    if !own {
        return None;
    }
    let is_day = |word: Token<'_>| word.figure().is_some() && word.text.len() <= 2;
    let end = (at + 1..words.len())
        .take(12)
        .find(|&end| !(words[end].is(BETWEEN) || month(words[end].text).is_some() || is_day(words[end])))?;
    // The date may come first, as in "my 2021 training cutoff".
    let about_training = words[at..end].iter().any(|word| word.is("training knowledge cutoff trained update"))
        || (words[at].is("my") && words.at(end + 1).is("training knowledge cutoff"));
    // In "since my cutoff, the 2021 rule…", the year dates something else.
    let parted = words[at..=end].windows(2).any(|pair| {
        text[pair[0].end()..pair[1].start].contains(',') && pair[0].kind == Kind::Word && !pair[1].is("which")
    });
    months(&words[at..=end]).filter(|_| about_training && !parted).map(|months| (end, months))
}

/// The months, counted from year 0, that free text such as "about late 2023" allows.
fn months_of(cutoff: &str) -> Option<RangeInclusive<i32>> {
    let words: Vec<_> = ParsedText::of(cutoff).sentences.into_iter().flat_map(|sentence| sentence.tokens).collect();
    let leeway = if words.iter().any(|word| word.is("about around roughly approximately")) { LEEWAY } else { 0 };
    months(&words).map(|months| months.start() - leeway..=months.end() + leeway)
}

fn months(words: &[Token<'_>]) -> Option<RangeInclusive<i32>> {
    let year = words
        .iter()
        .find_map(|word| word.text.get(..4)?.parse::<i32>().ok().filter(|year| (1990..2100).contains(year)))?;
    let says = |list: &str| words.iter().any(|word| word.is(list));
    let (first, last) = match words.iter().filter_map(|word| month(word.text)).min() {
        Some(month) => (month, month),
        None if says("early") => (0, 3),
        None if says("mid") => (3, 8),
        None if says("late end") => (8, 11),
        None => (0, 11),
    };
    Some(year * 12 + first..=year * 12 + last)
}

/// Whether claims can be checked against this text: it must have a year.
pub fn is_cutoff(text: &str) -> bool {
    months_of(text).is_some()
}
