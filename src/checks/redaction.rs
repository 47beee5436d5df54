//! Masks e-mail addresses, phone, card and national ID numbers, and API keys. docs/privacy.md says what it misses.

use std::{collections::BTreeMap, ops::Range, sync::LazyLock};

use indexmap::IndexSet;
use regex::{Regex, RegexBuilder};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{domain::Run, regex};

/// More than any value on one line takes.
const SEAM_BYTES: usize = 200;
/// A part of a value with fewer letters and digits could be anything.
const FEWEST_CHARS: usize = 4;

struct Rule {
    mask: &'static str,
    /// A group named `keep` is context that stays before the mask.
    pattern: Regex,
    confirm: fn(&str) -> bool,
}

/// The first to match at a place names the mask. No value but a private key may hold a line end, a `。`, or white
/// space after a small letter: [`settled`] relies on that.
static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let any: fn(&str) -> bool = |_| true;
    let rule = |(mask, pattern, confirm): (_, &str, _)| {
        // ASCII word edges, so that a number is found in scripts that put no space around it.
        let pattern = pattern
            .replace(r"\b", r"(?-u:\b)")
            .replace('␣', r"[ \u{a0}\u{202f}]")
            .replace('‐', r"[-\u{2010}-\u{2013}]");
        Rule { mask, pattern: Regex::new(&pattern).expect("the pattern is valid"), confirm }
    };
    [
        ("[key]", r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)", any),
        ("[key]", r"\b(?:(?:sk|pk|rk)[-_]|gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|AIza|npm_|AKIA|ASIA)[A-Za-z0-9_-]{16,}", any),
        ("[key]", r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*", any),
        ("[key]", r#"(?i)(?<keep>(?:(?:api|access|secret|private)[ _-]?key|secret|token|password|passwd)\b(?:: ?[&a-z]{3,8})?(?: is|[\\"'`*:= \t]){1,12}|\bbearer )[^\s。"'`\\*,;()<>\[\]{}]{11,}[A-Za-z0-9=]"#, has_digit),
        ("[email]", r"[\p{Latin}\p{Cyrillic}\p{Greek}0-9._%+'-]+@(?:[\p{Latin}\p{Cyrillic}\p{Greek}0-9-]+\.)+[\p{Latin}\p{Cyrillic}\p{Greek}]{2,}", any),
        ("[card]", r"\b[0-9]{4}(?:(?:␣|‐)[0-9]{4}){3,}\b|\b3[0-9]{3}(?:␣|‐)[0-9]{6}(?:␣|‐)[0-9]{4,5}\b", is_not_years),
        ("[card]", r"\b[2-6][0-9]{12,18}\b", passes_luhn),
        ("[phone]", r"\+[1-9](?:(?:␣|‐|[.()]){0,2}[0-9]){7,14}\b", any),
        // US Social Security and UK National Insurance numbers.
        ("[id]", r"\b[0-9]{3}‐[0-9]{2}‐[0-9]{4}\b|\b[0-9]{3}␣[0-9]{2}␣[0-9]{4}\b|\b[A-Z]{2}(?:␣?[0-9]{2}){3}␣?[A-D]\b", any),
        ("[id]", r"(?<keep>(?:\bSIN\b|(?i:ssn|tfn|nhs|social[ _]security|social[ _]insurance|tax[ _]file))[^0-9\n]{0,16})[0-9](?:(?:␣|‐)?[0-9]){7,10}\b", any),
        // North American numbers, then those that begin with a trunk 0.
        ("[phone]", r"(?:\b1(?:␣|‐|\.))?(?:\([0-9]{3}\)(?:␣|‐)?|\b[0-9]{3}(?:␣|‐|\.))[0-9]{3}(?:␣|‐|\.)[0-9]{4}(?:x[0-9]+)?\b", any),
        ("[phone]", r"(?<keep>^|[^0-9A-Za-z.,])\(?0[1-9](?:(?:␣|‐|\)){0,2}[0-9]){8,10}\b", any),
        ("[phone]", r"(?i)(?<keep>(?:phone|mobile|\b(?:tel|cell|fax|call)\b)[^0-9\n$€£]{0,16})[0-9](?:(?:␣|‐)?[0-9]){6,11}\b", any),
        // Canadian Social Insurance numbers.
        ("[id]", r"\b[1-9][0-9]{2}(?:␣|‐)[0-9]{3}(?:␣|‐)[0-9]{3}\b", passes_luhn),
    ]
    .map(rule)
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

/// Masks a run's text. It knows the private values of the run's inputs, so it also finds them where a model has
/// repeated one without the words that gave it away.
#[derive(Default)]
pub struct Redactor {
    known: Vec<(Regex, &'static str)>,
    /// The same values by their letters and digits, in order, so that one can be found from its start.
    spellings: BTreeMap<String, &'static str>,
}

impl Redactor {
    /// Knows all that the user wrote or gave.
    pub fn of(run: &Run) -> Self {
        let (settings, mut values) = (&run.settings, IndexSet::new());
        let sub_questions = settings.plan.iter().flat_map(|plan| plan.sub_questions.values());
        let earlier = settings.earlier.iter().flat_map(|earlier| &earlier.questions);
        for typed in [&run.question].into_iter().chain(sub_questions).chain(earlier) {
            note_values(&[typed], &mut values);
        }
        for document in &settings.documents {
            note_values(
                &document.passages.iter().map(|passage| passage.text.as_str()).collect::<Vec<_>>(),
                &mut values,
            );
        }
        Self::from_values(values)
    }

    fn from_values(values: Values) -> Self {
        let spellings = values.iter().map(|(value, mask)| (spelling(value), *mask)).collect();
        let mut values: IndexSet<_> = values.iter().map(|(value, mask)| (pattern_for(value), *mask)).collect();
        // One pattern for each mask, the longest values first.
        values.sort_by_key(|(pattern, mask)| (*mask, std::cmp::Reverse(pattern.len())));
        let values: Vec<_> = values.into_iter().collect();
        let compile = |same: &[(String, &'static str)]| {
            let any = same.iter().map(|(pattern, _)| pattern.as_str()).collect::<Vec<_>>().join("|");
            (RegexBuilder::new(&any).size_limit(usize::MAX).build().expect("the values are escaped"), same[0].1)
        };
        Self { known: values.chunk_by(|a, b| a.1 == b.1).map(compile).collect(), spellings }
    }

    pub fn mask(&self, text: &str) -> String {
        let masked = self.known.iter().fold(apply_rules(text, &mut |_, _| {}), |text, (pattern, mask)| {
            pattern.replace_all(&text, *mask).into_owned()
        });
        masked.split_inclusive('…').map(|piece| self.mask_cut(piece).unwrap_or_else(|| piece.into())).collect()
    }

    /// Masks the start of a known value at the end of text that was shortened, such as a heading.
    fn mask_cut(&self, text: &str) -> Option<String> {
        let kept = text.strip_suffix('…')?;
        // No value spans a place where a stream settles, and what is before that may have gone out.
        let near = kept.floor_char_boundary(kept.len().saturating_sub(SEAM_BYTES)).max(settled(kept).len());
        let starts = kept[near..].match_indices(char::is_alphanumeric).map(|(at, _)| near + at);
        starts.filter(|&at| !kept[..at].ends_with(|c: char| c.is_ascii_alphanumeric())).find_map(|at| {
            let start = spelling(&kept[at..]);
            let (value, mask) = self.spellings.range(start.clone()..).next()?;
            (start.chars().count() >= FEWEST_CHARS && value.starts_with(&start))
                .then(|| format!("{}{mask}…", &kept[..at]))
        })
    }

    /// Masks every string in a value, except in the fields that say what it is.
    pub fn mask_all<T: Serialize + DeserializeOwned>(&self, value: &T) -> T {
        let mut json = serde_json::to_value(value).expect("a record is plain data");
        self.walk(&mut json);
        serde_json::from_value(json).expect("masking keeps a record's shape")
    }

    fn walk(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.walk(item)),
            Value::Object(fields) => {
                // A seat may have any name, so only a record's or a model's own fields are spared.
                let has = |names: [&str; 2]| names.iter().all(|name| fields.contains_key(*name));
                let is_ours = has(["created", "format"]) || has(["sha256", "path"]);
                let spared = |name: &str| is_ours && ["id", "ancestors", "created", "sha256", "build"].contains(&name);
                fields.iter_mut().filter(|(name, _)| !spared(name)).for_each(|(_, field)| self.walk(field));
            }
            _ => {}
        }
    }
}

/// Private values with their masks.
type Values = IndexSet<(String, &'static str)>;

/// Finds the private values in a text that is kept in `pieces`. Each line of a value is known by itself,
/// and so is each side of one that spans two pieces, since a piece is quoted alone.
fn note_values(pieces: &[&str], values: &mut Values) {
    let mut note = |value: &str, mask| {
        let lines = value.lines().flat_map(unbroken).filter(|line| spelling(line).chars().count() >= FEWEST_CHARS);
        values.extend(lines.map(|line| (line.to_owned(), mask)));
    };
    apply_rules(&pieces.concat(), &mut note);
    for [before, after] in pieces.array_windows() {
        let tail = &before[before.floor_char_boundary(before.len().saturating_sub(SEAM_BYTES))..];
        apply_rules(&format!("{tail}{}", &after[..after.floor_char_boundary(SEAM_BYTES)]), &mut |value, mask| {
            let mut sides = value.char_indices().skip(1).map(|(at, _)| value.split_at(at));
            if let Some((start, end)) = sides.find(|(start, end)| before.ends_with(start) && after.starts_with(end)) {
                [start, end].into_iter().for_each(|side| note(side, mask));
            }
        });
    }
}

/// A line of a value or, if a stream could settle inside it, its long words. A private key's block may hold anything.
fn unbroken(line: &str) -> Vec<&str> {
    match line.trim() {
        line if settled(line).is_empty() => vec![line],
        line => line.split([' ', '。']).filter(|word| word.len() >= 16).collect(),
    }
}

/// Masks what the rules match, and tells `found` of each value and its mask.
fn apply_rules(text: &str, found: &mut dyn FnMut(&str, &'static str)) -> String {
    let masked = mask_matches(text, found);
    // A mask gives a word's edge to a value that was joined to the one masked.
    if masked == text { masked } else { mask_matches(&masked, found) }
}

/// Every rule reads the same text, since one that ran on into the next value would hide its rest from the others.
fn mask_matches(text: &str, found: &mut dyn FnMut(&str, &'static str)) -> String {
    let mut values = Vec::new();
    for rule in RULES.iter() {
        for captures in rule.pattern.captures_iter(text) {
            let whole = captures.get_match();
            let at = captures.name("keep").map_or(whole.start(), |keep| keep.end())..whole.end();
            values.extend((rule.confirm)(&text[at.clone()]).then_some((at, rule.mask)));
        }
    }
    values.sort_by_key(|(at, _)| at.start);
    let (mut masked, mut end) = (String::new(), 0);
    for (at, mask) in values {
        if at.start >= end {
            masked.extend([&text[end..at.start], mask]);
        }
        if at.end > end {
            end = at.end;
            found(&text[at], mask);
        }
    }
    masked + &text[end..]
}

/// Where the private values in a text stand, with the words that give them away.
pub(super) fn places(text: &str) -> Vec<Range<usize>> {
    let found =
        RULES.iter().flat_map(|rule| rule.pattern.find_iter(text).filter(|found| (rule.confirm)(found.as_str())));
    found.map(|found| found.range()).collect()
}

fn spelling(value: &str) -> String {
    value.matches(char::is_alphanumeric).collect()
}

/// A number matches however it is grouped.
fn pattern_for(value: &str) -> String {
    if value.contains(char::is_alphabetic) {
        return regex::escape(value);
    }
    value.matches(|c: char| c.is_ascii_digit()).collect::<Vec<_>>().join("[ .()-]{0,2}")
}

/// The start of a growing text whose masking no further text can change.
pub fn settled(text: &str) -> &str {
    let end = regex!(r"(?s)^.*(?:\n|。|[\p{Ll}\p{Lo}][,.;:!?]? )").find(text).map_or(0, |found| found.end());
    &text[..end]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(input: &str) -> Redactor {
        let mut values = Values::new();
        note_values(&[input], &mut values);
        Redactor::from_values(values)
    }

    fn mask(text: &str) -> String {
        Redactor::default().mask(text)
    }

    const PRIVATE: [(&str, &str); 30] = [
        ("const API_KEY: &str = \"0123456789abcdef\"", "const API_KEY: &str = \"[key]\""),
        ("apiKey := `0123456789abcdef`", "apiKey := `[key]`"),
        ("**API key:** 0123456789abcdef", "**API key:** [key]"),
        ("password = 'abcdef123456!rest'", "password = '[key]'"),
        ("user_ssn = \"078051120\"", "user_ssn = \"[id]\""),
        ("\"phone_number\": \"2025550142\"", "\"phone_number\": \"[phone]\""),
        ("(202)-555-0142x12", "[phone]"),
        ("请联系a@example.com获取", "请联系[email]获取"),
        ("billing.o'dept+x@mail.example.co.uk", "[email]"),
        ("büro@beispiel.example", "[email]"),
        ("(202) 555-0142", "[phone]"),
        ("1-202-555-0142", "[phone]"),
        ("202.555.0142", "[phone]"),
        ("+44 (0)20 7946 0958", "[phone]"),
        ("+12025550142", "[phone]"),
        ("07700\u{a0}900123", "[phone]"),
        ("phone: 2025550142", "phone: [phone]"),
        ("4111 1111 1111 1112", "[card]"),
        ("4111111111111111", "[card]"),
        ("3782-822463-10005", "[card]"),
        ("078\u{2011}05\u{2011}1120", "[id]"),
        ("SSN is 078051120", "SSN is [id]"),
        ("QQ 12 34 56 C", "[id]"),
        ("130 692 544", "[id]"),
        ("sk-test-abcdefghijklmnop0123", "[key]"),
        ("AKIAABCDEFGHIJKLMNOP", "[key]"),
        ("API_KEY = \"0123456789abcdef\"", "API_KEY = \"[key]\""),
        ("Bearer abc123abc123abc123", "Bearer [key]"),
        ("eyJhbGciOiJub25l.eyJzdWIiOiJ4In0.c2ln", "[key]"),
        ("-----BEGIN RSA PRIVATE KEY-----\nbm90IGEga2V5\nbm90\n-----END RSA PRIVATE KEY-----", "[key]"),
    ];

    const PUBLIC: [&str; 8] = [
        "$1,234,567.89 on 2031-04-05 at 10:30",
        "2021 2022 2023 2024",
        "14000 x 1050 x 12 = 176400000",
        "42 U.S.C. § 1320a-7b(b)",
        "a rate of 0.0123456789",
        "token = read_the_next_token()",
        "@decorator and a@b",
        "1 000 000 000 euros",
    ];

    #[test]
    fn each_kind_is_masked_and_ordinary_figures_are_not() {
        for (private, masked) in PRIVATE {
            assert_eq!(mask(&format!("See {private}, then.")), format!("See {masked}, then."));
        }
        assert_eq!(mask("電話は202-555-0142です"), "電話は[phone]です");
        assert_eq!(PUBLIC.map(mask), PUBLIC);
    }

    #[test]
    fn a_value_is_masked_whole_whatever_stands_beside_it() {
        for (private, masked) in [
            ("2027 4111 1111 1111 1111", "[card]"),
            ("+1 202 555 0142 078-05-1120", "[phone]"),
            ("202-555-0142 4111 1111 1111 1111", "[phone]"),
            ("ann@example.com202-555-0142", "[email][phone]"),
        ] {
            assert_eq!(mask(private), masked);
        }
    }

    #[test]
    fn a_value_from_the_question_is_masked_however_a_model_repeats_it() {
        let redactor = knowing("token = 'a1b2c3d4e5f6g7', SSN 078051120, phone: 2025550142");
        assert_eq!(
            redactor.mask("Rotate a1b2c3d4e5f6g7; 078 051 120 is hers; try 2025550142."),
            "Rotate [key]; [id] is hers; try [phone]."
        );
    }

    #[test]
    fn a_known_value_is_masked_wherever_it_was_cut() {
        let redactor = knowing("4111\u{a0}1111\u{a0}1111\u{a0}1111, ann.lee@example.com");
        assert_eq!(
            redactor.mask("Card 4111 1111 1111… > id,ann.lee@exa… and so on…"),
            "Card [card]… > id,[email]… and so on…"
        );
        assert_eq!(redactor.mask("Ask ann lee…"), "Ask ann lee…");
    }

    #[test]
    fn no_known_value_spans_a_place_where_a_stream_settles() {
        let redactor = knowing("-----BEGIN PRIVATE KEY-----\nreturn the total\nsee bm90IGEga2V5bm90");
        assert_eq!(redactor.mask("return the total, see bm90IGEga2V5bm90"), "return the total, see [key]");
    }

    #[test]
    fn what_is_settled_in_a_stream_never_changes() {
        let pieces: Vec<_> =
            PRIVATE.iter().map(|(private, _)| *private).chain(PUBLIC).chain(["and so", "Call", "the SSN"]).collect();
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..150 {
            let text: String = (0..4)
                .flat_map(|_| [random.choice(&pieces).unwrap(), random.choice([" ", "\n", ", ", ""]).unwrap()])
                .collect();
            let whole = mask(&text);
            for (end, _) in text.char_indices() {
                let shown = mask(settled(&text[..end]));
                assert!(whole.starts_with(shown.trim_end()), "{shown:?} was shown of {whole:?}");
            }
        }
        assert_eq!(settled("Ring them on 202 555"), "Ring them on ");
        assert_eq!(mask("token: abc123abc123。期限は2031"), "token: [key]。期限は2031");
    }
}
