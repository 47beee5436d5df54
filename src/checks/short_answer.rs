//! Reads a conclusion as a choice, a number or a few words, so that code can tell whether two agree.

use std::{collections::BTreeSet, fmt};

use super::parse::{Denomination, Figure, ParsedText};
use crate::{
    domain::{Call, Stop},
    regex,
};

/// More words than this are no short answer.
const MOST_WORDS: usize = 8;
/// Two roundings of one number are never further apart than this share of it.
const ROUNDING: f64 = 0.005;

#[derive(Clone, Debug)]
pub enum ShortAnswer {
    /// Yes, No, or the letter of one of the question's options.
    Choice(String),
    Number(String, Figure),
    Words(String),
}

/// The letters and texts of options such as `(A) Lease` or `B. Buy`, which must run from A.
fn options(question: &str) -> Vec<(&str, &str)> {
    let marks = regex!(r"(?m)(?:^[ \t]*\(?|\s\()([A-Z])[).:]\s").captures_iter(question);
    let mut expected = ('A'..='Z').peekable();
    let marks: Vec<_> =
        marks.filter(|mark| expected.next_if(|letter| mark[1].starts_with(*letter)).is_some()).collect();
    let ends = marks.iter().skip(1).map(|mark| mark.get_match().start()).chain([question.len()]);
    let options = marks.iter().zip(ends).map(|(mark, end)| {
        let (_, [letter]) = mark.extract();
        (letter, question[mark.get_match().end()..end].lines().next().unwrap_or_default().trim())
    });
    options.filter(|_| marks.len() > 1).collect()
}

/// What follows the last label such as "Conclusion:", or else the last line.
pub fn concluding_line(reply: &str) -> &str {
    let label = regex!(r"(?i)(?:^|\n|\. )[#* ]*(?:conclusion|(?:final |short )?answer)[* ]*(?::|\n)[*\s]*(.+)");
    let labelled = label.captures_iter(reply).last().map(|found| found.extract::<1>().1[0]);
    labelled.or(reply.trim_end().lines().last()).unwrap_or_default().trim_matches([' ', '*'])
}

/// What follows the last "the answer is" or the like in one line, or else all of it.
pub(super) fn after_label(line: &str) -> &str {
    regex!(r"(?i)\b(?:answer|conclusion)(?: is|:)[:* ]*").split(line).last().unwrap_or(line)
}

impl ShortAnswer {
    /// Of a whole call: what was drawn out of it, or from a server, its concluding line.
    pub fn of(call: &Call, question: &str) -> Option<Self> {
        let drawn = call.conclusion.as_ref().and_then(|drawn| Self::read(question, drawn));
        let written = || Self::read(question, concluding_line(call.usable().ok().filter(|_| call.stop == Stop::End)?));
        match drawn {
            None | Some(Self::Words(_)) => written().filter(|written| drawn.is_none() || written.is_exact()).or(drawn),
            exact => exact,
        }
    }

    pub fn read(question: &str, line: &str) -> Option<Self> {
        let said = after_label(line).trim_matches([' ', '*', '"', '`']).trim_end_matches('.');
        if let Some(letter) = option(question, said) {
            return Some(Self::Choice(letter.into()));
        } else if let Some(found) = regex!(r"(?i)^(?:(yes)|no)(?:$|[,.;:!*]| [-–—(])").captures(said) {
            return Some(Self::Choice(if found.get(1).is_some() { "Yes" } else { "No" }.into()));
        }
        let result = said.rsplit(['=', '≈']).next()?.trim();
        if result.split_whitespace().count() > MOST_WORDS || !result.contains(char::is_alphanumeric) {
            return None;
        }
        // Words that come before a number may be the decision itself, as in "Lease for 5 years".
        let leads = |figure: &Figure| {
            regex!(r"(?i)^(?:it is |about |approximately |roughly )?\W*$").is_match(&result[..figure.at.start])
        };
        Some(match &ParsedText::of(result).figures[..] {
            [figure] if !figure.is_range() && leads(figure) => Self::Number(result.into(), figure.clone()),
            _ => Self::Words(result.into()),
        })
    }

    /// Whether a different answer is a different conclusion, and not perhaps the same one in other words.
    pub fn is_exact(&self) -> bool {
        !matches!(self, Self::Words(_))
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Choice(a), Self::Choice(b)) => a == b,
            (Self::Number(x, a), Self::Number(y, b)) => is_same_number(a, b) && is_same_unit([x, y]),
            (Self::Words(a), Self::Words(b)) => words(a) == words(b),
            _ => false,
        }
    }
}

/// One may be rounded further, or leave out a scale or a percent sign that the other writes.
fn is_same_number(a: &Figure, b: &Figure) -> bool {
    let written = |figure: &Figure| if figure.is_share() { 0.01 } else { figure.scale };
    let is_close = |(x, y): (f64, f64)| {
        let (gap, step) = ((a.low / x - b.low / y).abs(), (a.step / x).max(b.step / y));
        gap <= (step * 0.5001).min(ROUNDING * (a.low / x).abs())
    };
    let units = (written(a), written(b));
    let clash = a.stated_period().zip(b.stated_period()).is_some_and(|(x, y)| x != y)
        || (a.unit != b.unit && ![a.unit, b.unit].contains(&Denomination::Plain));
    !clash && (is_close((1.0, 1.0)) || ((units.0 == 1.0 || units.1 == 1.0) && is_close(units)))
}

/// The words after two numbers, such as "mg" or "increase", differ only in that one has more of them.
fn is_same_unit(numbers: [&str; 2]) -> bool {
    let [a, b] = numbers.map(|text| {
        let after = regex!(r"(?i)^.*[0-9](?: ?(?:[km]|bn|thousand|[mb]illion)\b)?").replace(text, "");
        BTreeSet::from_iter(words(&after).split_whitespace().map(|word| word.trim_end_matches('s').to_owned()))
    });
    a.is_subset(&b) || b.is_subset(&a)
}

/// The letter of the one option that `said` names, by that letter or in its words.
pub(super) fn option<'a>(question: &'a str, said: &str) -> Option<&'a str> {
    if regex!(r"^\(?[A-Z]\)?(?:,| and| or) \(?[A-Z](?:$|[).,])").is_match(said) {
        return None;
    }
    let options = options(question);
    let letter = regex!(r"^(?:(?i:option|choice) )?([A-Z])(?:$|[).:,*]| [-–(])|\(([A-Z])\)").captures_iter(said);
    let letters: Vec<_> = letter.map(|found| found.extract::<1>().1[0]).collect();
    let spoken = format!(" {} ", words(said));
    let is_named = |(letter, text): &&(&str, &str)| match letters.is_empty() {
        true => spoken
            .split_once(&format!(" {} ", words(text)))
            .is_some_and(|(before, _)| !regex!(r"\b(?:not|never|than)\b").is_match(before)),
        false => letters.contains(letter),
    };
    let mut named = options.iter().filter(is_named);
    named.next().filter(|_| named.next().is_none()).map(|(letter, _)| *letter)
}

fn words(text: &str) -> String {
    let text = text.to_lowercase();
    let all = regex!(r"-?[0-9]+(?:[.,][0-9]+)*|\w+")
        .find_iter(&text)
        .map(|word| word.as_str())
        .filter(|word| !["a", "an", "the"].contains(word));
    all.collect::<Vec<_>>().join(" ")
}

impl fmt::Display for ShortAnswer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Choice(text) | Self::Number(text, _) | Self::Words(text)) = self;
        f.write_str(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OPTIONS: &str = "Which is cheapest?\n(A) A lease\n(B) Hire purchase\n(C) A loan";

    #[test]
    fn conclusions_agree_however_they_are_written() {
        let agree = |question, a, b| {
            let [a, b] = [a, b].map(|line| ShortAnswer::read(question, line).expect(line));
            assert_eq!(a.agrees_with(&b), b.agrees_with(&a));
            a.agrees_with(&b)
        };
        for (a, b) in [
            ("$240,000.00", "$240K"),
            ("35.47%", "35.5"),
            ("256,648 thousand", "$256,648"),
            ("The answer is 12 × 4 = 48 days.", "48"),
            ("Yes, it may.", "**yes**"),
            ("The Hague", "the hague."),
        ] {
            assert!(agree("", a, b), "{a}, {b}");
        }
        for (a, b) in [
            ("3", "3.4"),
            ("1,000", "1,001"),
            ("$240,000", "-$240,000"),
            ("$5 million", "$5 billion"),
            ("$500", "€500"),
            ("500 mg", "500 mcg"),
            ("30 days", "30 months"),
            ("5% increase", "5% decrease"),
            ("5%", "$5"),
            ("$900 a month", "$900 a year"),
            ("Lease for 5 years", "Buy in 5 years"),
            ("No", "No one knows"),
        ] {
            assert!(!agree("", a, b), "{a}, {b}");
        }
        assert!(agree(OPTIONS, "B", "Hire purchase") && agree(OPTIONS, "(C) A loan", "A loan is cheapest"));
    }

    #[test]
    fn a_long_conclusion_is_no_short_answer_and_only_listed_options_are_choices() {
        assert!(ShortAnswer::read("", "It depends on how long you keep it, and on 3 other things").is_none());
        let unchosen = [("Fee?\n(A) $500\n(B) $750", "$1,500"), (OPTIONS, "Not a lease"), (OPTIONS, "A, C")];
        assert_eq!(unchosen.map(|(question, said)| option(question, said)), [None; 3]);
        assert!(options("Is Exhibit (B) due?").is_empty() && options("A. Smith owes $5. How much is that?").is_empty());
    }

    #[test]
    fn the_concluding_line_is_the_last_labelled_one() {
        let replies =
            ["Answer: 3\nNo, wait.\n**Conclusion:** 4\nConfidence: 0.9", "So.\n## Conclusion\n\n4", "Hm.\n4\n"];
        assert_eq!(replies.map(concluding_line), ["4"; 3]);
    }
}
