//! Reads what a text concludes, to score it against a case's key.

use super::{
    parse::{Figure, ParsedText},
    short_answer,
};
use crate::{domain::AnswerKey, regex};

/// What `text` concludes, so that two texts which say the same thing read the same. None if it does not say.
/// The rule is the same for a one-line conclusion and a long answer; docs/reference/comparing.md spells it out.
pub fn concluded(key: &AnswerKey, question: &str, text: &str) -> Option<String> {
    let sentences: Vec<_> = regex!(r"(?m)^\s*(?:Step )?[0-9]+[.):] |[.!?](?:\s|$)|\n")
        .split(text)
        .filter(|sentence| sentence.contains(char::is_alphanumeric))
        .collect();
    let flagged = sentences
        .iter()
        .rev()
        .filter(|sentence| regex!(r"(?i)\b(?:answer|therefore|thus|hence)\b|^\W*so\b").is_match(sentence));
    let opening = sentences
        .first()
        .filter(|sentence| !regex!(r"(?i)^\W*(?:first|to|let|we|if|since|given)\b").is_match(sentence));
    let mut likeliest_first = flagged.chain(opening).chain(sentences.iter().rev());
    match key {
        AnswerKey::Number { number } => {
            // A table may be in thousands, and then so may its key be.
            let scales = [
                (1e3, regex!(r"(?i)\bthousands?\b|[$€£]['’ ]?(?:000|k)\b")),
                (1e6, regex!(r"(?i)\bmillions?\b|[$€£] ?m\b")),
                (1e9, regex!(r"(?i)\bbillions?\b|[$€£] ?bn\b")),
            ];
            let is_named = |scale| scales.iter().any(|(named, words)| *named == scale && words.is_match(question));
            let value = |figure: &Figure| {
                let value = figure.low * if figure.is_share() { 100.0 } else { 1.0 };
                let is_key =
                    rounds_to(value, *number) || (rounds_to(value / figure.scale, *number) && is_named(figure.scale));
                if is_key { *number } else { (value * 1e6).round() / 1e6 }
            };
            // A right answer that happens to be in the question too must stay readable.
            let given: Vec<_> = numbers(question, true, &value).into_iter().filter(|given| given != number).collect();
            let fresh = |sentence: &&str| {
                numbers(sentence.rsplit('=').next()?, false, &value).into_iter().find(|found| !given.contains(found))
            };
            let all = numbers(text, false, &value);
            let only = all.first().copied().filter(|first| all.iter().all(|found| found == first));
            likeliest_first.find_map(fresh).or(only).map(|found| found.to_string())
        }
        AnswerKey::Choice { right, wrong }
            if wrong.iter().chain([right]).all(|choice| regex!("^[A-Za-z]$").is_match(choice)) =>
        {
            likeliest_first.find_map(|sentence| {
                let said = short_answer::after_label(sentence).trim_matches([' ', '*']);
                let letter = short_answer::option(question, said).unwrap_or(said.trim_matches(['(', ')']));
                wrong.iter().chain([right]).find(|choice| choice.eq_ignore_ascii_case(letter)).cloned()
            })
        }
        AnswerKey::Choice { right, wrong } => likeliest_first.find_map(|sentence| {
            let affirmed = regex!(
                r"(?i)\b(?:not|never|than|unlike|before|instead of|followed by|while|whereas)\b.*?(?:\bbut\b|$)"
            )
            .replace_all(sentence, "");
            let words: Vec<_> = affirmed.split(|c: char| !c.is_alphanumeric()).map(AnswerKey::stem).collect();
            let mut named = [right].into_iter().chain(wrong).filter(|choice| words.contains(&AnswerKey::stem(choice)));
            named.next().filter(|_| named.next().is_none()).cloned()
        }),
    }
}

/// An answer may have more decimals than its key, which is taken to have at least two.
fn rounds_to(value: f64, key: f64) -> bool {
    let decimals = key.to_string().split_once('.').map_or(0, |(_, decimals)| decimals.len()).max(2);
    (value - key).abs() <= 0.50001 * 0.1_f64.powi(decimals as i32)
}

/// The numbers in `text`. One in words counts only if `spelt`, since few of those are answers.
fn numbers(text: &str, spelt: bool, value: &dyn Fn(&Figure) -> f64) -> Vec<f64> {
    let is_read = |figure: &&Figure| spelt || text[figure.at.clone()].contains(|c: char| c.is_ascii_digit());

    ParsedText::of(text).figures.iter().filter(is_read).map(value).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_however_it_is_written() {
        let read = |text| {
            concluded(&AnswerKey::Number { number: 240_000.0 }, "$400 a month for 50 members, for one year?", text)
        };
        for text in [
            "$240,000.00",
            "$240K",
            "240.000,00 €",
            "About $0.24 million.\n2. Check it.",
            "It is $240,000 in 1 year. Calculation: 20,000 x 12 months.",
            "First, 400 x 50 = 20,000. Then 20,000 x 12 = 240000 for all 50 members.",
            "A month costs $20,000. Therefore it pays $240,000, or $4,800 each.",
        ] {
            assert_eq!(read(text).as_deref(), Some("240000"), "{text}");
        }
        assert_eq!(
            ["It is $20,000.", "It pays $400.", "It depends."].map(read),
            [Some("20000".into()), Some("400".into()), None]
        );
        assert_eq!(read("It is -$240,000.").as_deref(), Some("-240000"));
        assert_eq!(concluded(&AnswerKey::Number { number: 9.0 }, "", &"9".repeat(400)), None);
    }

    #[test]
    fn a_number_may_have_more_decimals_than_its_key_or_name_its_tables_scale() {
        let is_right =
            |question, text| concluded(&AnswerKey::Number { number: 50.5 }, question, text).unwrap() == "50.5";
        assert!(is_right("", "50.503%") && is_right("| Costs, €m |", "€50.5 million"));
        assert!(
            !is_right("| Costs, €m |", "€50.5 billion") && !is_right("", "50.51") && !is_right("", "€50.5 million")
        );
    }

    #[test]
    fn a_lettered_option_is_not_taken_from_an_ordinary_word() {
        let key = AnswerKey::Choice { right: "E".into(), wrong: ["A", "b"].map(String::from).into() };
        let read = |text| concluded(&key, "Which?\n(A) Rent\n(B) Hire\n(C) Buy\n(D) Sell\n(E) Wait", text);
        let texts =
            ["A delay is best, so the answer is **E**.", "It is (B), a fair deal.", "E", "A lease, e.g. a short one."];
        assert_eq!(texts.map(read), [Some("E".into()), Some("b".into()), Some("E".into()), None]);
    }

    #[test]
    fn a_choice_is_read_past_a_restated_question_or_a_denial() {
        let key = AnswerKey::Choice { right: "viruses".into(), wrong: vec!["bacteria".into(), "fungi".into()] };
        for text in [
            "A virus.",
            "Viruses come first, before bacteria and fungi.",
            "Bacteria, viruses or fungi? Viruses.",
            "It is caused by viruses, not bacteria or fungi.",
            "It is not bacteria, but viruses.",
        ] {
            assert_eq!(concluded(&key, "", text), Some(key.right()), "{text}");
        }
        assert_eq!(
            (concluded(&key, "", "Fungi. Never viruses.").as_deref(), concluded(&key, "", "Bacteria and viruses.")),
            (Some("fungi"), None)
        );
    }
}
