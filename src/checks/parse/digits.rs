//! A number as it is written, in digits or in words.

use super::notation::Notation;
use crate::regex;

/// A float holds no more digits than this, and a longer run is an identifier.
const MAX_DIGITS: usize = 15;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    pub value: f64,
    /// The worth of the last digit: 0.01 in `4.50`.
    pub step: f64,
    /// Whether it has no separator or point, as a year or a section number has none.
    pub bare: bool,
}

impl Digits {
    pub fn whole(value: f64) -> Self {
        Self { value, step: 1.0, bare: true }
    }

    /// The number that starts `text`, and its length. Versions, identifiers and stray decimal commas have only a length.
    pub fn read(text: &str, notation: Notation, after_currency: bool) -> (Option<Self>, usize) {
        // Some numbers show their own notation, whatever the text's is.
        let point = match notation {
            _ if regex!(r"^[0-9]{1,3}(?:[. \u{a0}\u{202f}][0-9]{3})+,[0-9]{1,2}(?-u:\b)").is_match(text) => ',',
            Notation::Comma
                if !regex!(r"^[0-9,]+\.(?:[0-9]{1,2}|[0-9]{4,})(?-u:\b)|^0?\.|^[0-9]+,[0-9]{3}[.,][0-9]")
                    .is_match(text) =>
            {
                ','
            }
            _ => '.',
        };
        // An ordinary space more often parts two numbers, except in an amount of money.
        let spaces_group = regex!(r"^[0-9]{1,3}(?: [0-9]{3})+(?:,[0-9]{1,2}(?-u:\b)|\s?(?:[€£]|EUR)(?:[^0-9]|$))")
            .is_match(text)
            || (after_currency && point == ',');
        let run = |from: usize| text[from..].bytes().take_while(u8::is_ascii_digit).count();
        let (first, mut end) = (run(0), run(0));
        while (1..=3).contains(&first)
            && let Some(length) = separator(&text[end..], point, spaces_group)
        {
            end += length + run(end + length);
        }
        let mut decimals = 0;
        if text[end..].starts_with(point) && run(end + 1) > 0 {
            decimals = run(end + 1);
            end += 1 + decimals;
        }
        let written = &text[..end];
        let goes_on = |at: usize| text[at..].starts_with(['.', ',']) && run(at + 1) > 0;
        let decimal_comma = first <= 3 && goes_on(end) && run(end + 1) <= 2 && !goes_on(end + 1 + run(end + 1));
        if goes_on(end) && (decimal_comma || text[end..].starts_with('.')) {
            while goes_on(end) {
                end += 1 + run(end + 1);
            }
            return (None, end);
        }
        let digits = || written.bytes().filter(u8::is_ascii_digit);
        if digits().count() > MAX_DIGITS || (first > 1 && written.starts_with('0')) {
            return (None, end);
        }
        let (power, length) = exponent(&text[end..]).unwrap_or_default();
        let (places, end) = (decimals as i32 - power, end + length);
        // Whole powers of ten are exact, and their reciprocals are not.
        let shifted = |value: f64| value * 10f64.powi(-places.min(0)) / 10f64.powi(places.max(0));
        let value = digits().fold(0.0, |value, digit| value * 10.0 + f64::from(digit - b'0'));
        (Some(Self { value: shifted(value), step: shifted(1.0), bare: end == first }), end)
    }

    pub fn spelled(word: &str) -> Option<Self> {
        const SMALL: &str = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
            sixteen seventeen eighteen nineteen";
        const TENS: &str = "twenty thirty forty fifty sixty seventy eighty ninety";
        // Most words are turned away by their start.
        let start = word.as_bytes().first_chunk::<2>()?.map(|byte| byte.to_ascii_lowercase());
        if !matches!(&start, b"on" | b"tw" | b"th" | b"fo" | b"fi" | b"si" | b"se" | b"ei" | b"ni" | b"te" | b"el")
            || matches!(word, "the" | "The" | "for" | "on" | "that" | "this")
        {
            return None;
        }
        let find =
            |list: &str| list.as_bytes().split(|&b| b == b' ').position(|n| n.eq_ignore_ascii_case(word.as_bytes()));
        let value = find(SMALL).map(|index| index + 1).or_else(|| find(TENS).map(|index| 10 * index + 20))?;
        Some(Self::whole(value as f64))
    }
}

/// The power of ten that starts `text`, as a spreadsheet writes it, and its length.
fn exponent(text: &str) -> Option<(i32, usize)> {
    let written = regex!(r"^[eE][+-][0-9]{1,2}(?-u:\b)").find(text)?.as_str();
    Some((written[1..].parse().ok()?, written.len()))
}

/// The length of the mark between groups of digits that starts `text`.
fn separator(text: &str, point: char, spaces_group: bool) -> Option<usize> {
    let mark = [if point == '.' { "," } else { "." }, "{,}", "\\,", "\u{a0}", "\u{202f}", "\u{2009}", "'", " "]
        .into_iter()
        .find(|m| text.starts_with(m))?;
    let group = |text: &str| text.bytes().take(4).take_while(u8::is_ascii_digit).count();
    let rest = &text[mark.len()..];
    let grouped = match group(rest) {
        3 => mark != " " || spaces_group || rest.starts_with('0'),
        // Lakhs, as in 1,50,000.
        2 => mark == "," && rest[2..].strip_prefix(',').is_some_and(|rest| group(rest) == 3),
        _ => false,
    };
    grouped.then_some(mark.len())
}
