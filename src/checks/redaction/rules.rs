//! Finds private values by their form, or by the label before them.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    kind::{Kind, Span},
    labels,
};
use crate::regex;

/// What may stand between a label and its value.
const GAP: &str =
    r#"(?:[ \t\u{a0}:#=*|"'`.,(_–—-]|:\**\n|\([^()\n0-9]{0,16}\)|(?i:is|was|on|the|no|number|id)\b){0,12}"#;
const IDENTIFIER: &str =
    r"(?:[A-Z]{1,4}␣)?(?:[A-Za-z]+‐)*[A-Za-z]*[0-9][A-Za-z0-9]*(?:(?:‐|[/.])[A-Za-z0-9]+|␣[A-Z]*[0-9][A-Z0-9]*\b)*";
const DATE: &str = r"(?xi)[0-9]{1,4}(?:‐|[/.])[0-9]{1,2}(?:‐|[/.])[0-9]{1,4} | [0-9]{8}\b
    | [0-9]{1,2}(?:st|nd|rd|th)?(?:␣of)?(?:␣|‐)?MONTH,?(?:␣|‐)?[0-9]{2,4}
    | MONTH␣[0-9]{1,2}(?:st|nd|rd|th)?,?␣[0-9]{4}";
const MONTH: &str = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?";
const NAME_LABEL: &str = r"(?:(?i:\b(?:patient|member|client|full)(?:'s)? name)|\bPatient|(?m:^)\W*Name)\**:[* \t]*";
const NAME: &str = r"\p{Lu}\p{Ll}[\p{L}'’-]*(?:,?␣(?:\p{Lu}\.␣)?\p{Lu}[\p{Ll}'’][\p{L}'’-]*){1,2}";

struct Rule {
    kind: Kind,
    /// A group named `keep` is context that stays before the mask.
    pattern: Regex,
    confirm: fn(&str) -> bool,
}

impl Rule {
    /// In `pattern`, `␣` is any space and `‐` any hyphen.
    fn new((kind, pattern, confirm): (Kind, &str, fn(&str) -> bool)) -> Self {
        // ASCII word edges, so that a number is found in scripts that put no space around it.
        let pattern = pattern
            .replace(r"\b", r"(?-u:\b)")
            .replace('␣', r"[\x20\u{a0}\u{202f}]")
            .replace('‐', r"[-\u{2010}-\u{2013}]");
        Self { kind, pattern: Regex::new(&pattern).expect("the pattern is valid"), confirm }
    }
}

/// No value may hold a line end.
static LABELLED: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let after = |label, value: &str| {
        format!(r"(?<keep>(?:\b|_)(?i:(?:{})s?)(?:\b|[ _]){GAP})(?:{value})", labels::pattern(label))
    };
    let rule = |kind, pattern: String, confirm: fn(&str) -> bool| Rule::new((kind, pattern.as_str(), confirm));
    vec![
        rule(Kind::Name, format!("(?<keep>{NAME_LABEL}){NAME}"), |_| true),
        rule(Kind::BirthDate, after(labels::BIRTH_DATE, &DATE.replace("MONTH", MONTH)), |_| true),
        rule(Kind::RecordNumber, after(labels::RECORD_NUMBER, IDENTIFIER), |value| value.len() >= 3),
        rule(Kind::MemberId, after(labels::MEMBER_ID, IDENTIFIER), |value| value.len() >= 3),
        rule(Kind::MemberId, after(labels::PAYER, IDENTIFIER), |value| value.matches(char::is_numeric).count() >= 9),
        rule(Kind::Account, after(labels::ACCOUNT, IDENTIFIER), |value| value.len() >= 4),
        rule(Kind::Id, after(labels::NATIONAL_ID, IDENTIFIER), |value| value.len() >= 5),
    ]
});

/// No value but a private key may hold a line end, a `。`, or white space after a small letter: [`settled`] relies on
/// that.
static BY_FORM: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let any: fn(&str) -> bool = |_| true;
    [
        (Kind::Key, r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)", any),
        (Kind::Key, r"\b(?:(?:sk|pk|rk)[-_]|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AIza|npm_|AKIA|ASIA)[A-Za-z0-9_-]{16,}", any),
        (Kind::Key, r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*", any),
        (Kind::Key, r#"(?i)(?<keep>(?:(?:api|access|secret|private)[ _-]?key|secret|token|password|passwd)\b(?:: ?[&a-z]{3,8})?(?: is|[\\"'`*:= \t]){1,12}|\bbearer )[^\s。"'`\\*,;()<>\[\]{}]{11,}[A-Za-z0-9=]"#, has_digit),
        (Kind::Email, r"[\p{Latin}\p{Cyrillic}\p{Greek}0-9._%+'-]+@(?:[\p{Latin}\p{Cyrillic}\p{Greek}0-9-]+\.)+[\p{Latin}\p{Cyrillic}\p{Greek}]{2,}", any),
        (Kind::Card, r"\b[0-9]{4}(?:(?:␣|‐)[0-9]{4}){3,}\b|\b3[0-9]{3}(?:␣|‐)[0-9]{6}(?:␣|‐)[0-9]{4,5}\b", is_not_years),
        (Kind::Card, r"\b[2-6][0-9]{12,18}\b", passes_luhn),
        (Kind::Phone, r"\+[1-9](?:(?:␣|‐|[.()]){0,2}[0-9]){7,14}\b", any),
        // US Social Security and UK National Insurance numbers.
        (Kind::Id, r"\b[0-9]{3}‐[0-9]{2}‐[0-9]{4}\b|\b[0-9]{3}␣[0-9]{2}␣[0-9]{4}\b|\b[A-Z]{2}(?:␣?[0-9]{2}){3}␣?[A-D]\b", any),
        (Kind::Id, r"(?<keep>(?:\bSIN\b|(?i:ssn|tfn|nhs|social[ _]security|social[ _]insurance|tax[ _]file))[^0-9\n]{0,16})[0-9](?:(?:␣|‐)?[0-9]){7,10}\b", any),
        // North American numbers, then those that begin with a trunk 0.
        (Kind::Phone, r"(?:\b1(?:␣|‐|\.))?(?:\([0-9]{3}\)(?:␣|‐)?|\b[0-9]{3}(?:␣|‐|\.))[0-9]{3}(?:␣|‐|\.)[0-9]{4}(?:x[0-9]+)?\b", any),
        (Kind::Phone, r"(?<keep>^|[^0-9A-Za-z.,])\(?0[1-9](?:(?:␣|‐|\)){0,2}[0-9]){8,10}\b", any),
        (Kind::Phone, r"(?i)(?<keep>(?:phone|mobile|\b(?:tel|cell|fax|call)\b)[^0-9\n$€£]{0,16})[0-9](?:(?:␣|‐)?[0-9]){6,11}\b", any),
        // Canadian Social Insurance numbers.
        (Kind::Id, r"\b[1-9][0-9]{2}(?:␣|‐)[0-9]{3}(?:␣|‐)[0-9]{3}\b", passes_luhn),
        (Kind::RecordNumber, r"(?<keep>\bMRN)[0-9]{4,}", any),
        // Medicare Beneficiary Identifiers.
        (Kind::MemberId, r"\b[1-9][A-Z][A-Z0-9][0-9]‐?[A-Z][A-Z0-9][0-9]‐?[A-Z]{2}[0-9]{2}\b", any),
    ]
    .map(Rule::new)
    .into()
});

fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}

/// A mistyped card number is still private, so four groups need no checksum. A row of years is not one.
fn is_not_years(text: &str) -> bool {
    !text.split(|c: char| !c.is_ascii_digit()).all(|group| group.starts_with("19") || group.starts_with("20"))
}

fn passes_luhn(text: &str) -> bool {
    let digits = text.chars().rev().filter_map(|c| c.to_digit(10)).zip([1, 2].into_iter().cycle());
    digits.map(|(digit, weight)| digit * weight / 10 + digit * weight % 10).sum::<u32>() % 10 == 0
}

/// Each value, with where the words that give it away begin. Every rule reads the same text, since one that ran on
/// into the next value would hide its rest from the others.
fn matches(text: &str) -> impl Iterator<Item = (usize, Span)> {
    LABELLED.iter().chain(BY_FORM.iter()).flat_map(move |rule| {
        rule.pattern.captures_iter(text).filter_map(|captures| {
            let whole = captures.get_match();
            let at = captures.name("keep").map_or(whole.start(), |keep| keep.end())..whole.end();
            (rule.confirm)(&text[at.clone()]).then_some((whole.start(), (at, rule.kind)))
        })
    })
}

/// In the order of the rules, so that the first to match at a place names its mask.
pub fn find(text: &str) -> Vec<Span> {
    matches(text).map(|(_, span)| span).collect()
}

/// Where the private values in a text stand, with the words that give them away.
pub fn places(text: &str) -> Vec<Range<usize>> {
    matches(text).map(|(start, (at, _))| start..at.end).collect()
}

/// The start of a growing text in which no further text can change what the rules find.
pub fn settled(text: &str) -> &str {
    let end = regex!(r"(?s)^.*(?:\n|。|[\p{Ll}\p{Lo}][,.;:!?]? )").find(text).map_or(0, |found| found.end());
    // A date or a name holds spaces, so what closely follows a label waits.
    let unfinished = regex!(&format!(
        r"(?:(?:(?-u:\b)|_)(?i:{})|(?i:name|patient)\**:)(?:[^\n]{{0,24}}:\**\n)?[^\n。]{{0,60}}$",
        all_labels()
    ));
    &text[..unfinished.find(&text[..end]).map_or(end, |label| label.start())]
}

fn all_labels() -> String {
    use labels::{ACCOUNT, BIRTH_DATE, MEMBER_ID, NATIONAL_ID, PAYER, RECORD_NUMBER};
    labels::pattern(&[BIRTH_DATE, RECORD_NUMBER, MEMBER_ID, PAYER, ACCOUNT, NATIONAL_ID].join("|"))
}
