use serde::{Deserialize, Serialize};

use crate::regex;

/// The one right answer to a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum AnswerKey {
    Number { number: f64 },
    Choice { right: String, wrong: Vec<String> },
}

impl AnswerKey {
    /// The right answer, spelt as [`Self::read`] spells one.
    pub fn right(&self) -> String {
        match self {
            Self::Number { number } => number.to_string(),
            Self::Choice { right, .. } => right.clone(),
        }
    }

    /// Whether an answer that is just the right one would be read as right, and each wrong one as itself.
    pub fn is_readable(&self) -> bool {
        let wrong = if let Self::Choice { wrong, .. } = self { &wrong[..] } else { &[] };
        [&self.right()].into_iter().chain(wrong).all(|answer| self.read("", answer).as_ref() == Some(answer))
    }

    /// What `text` concludes, so that two texts which say the same thing read the same. None if it does not say.
    /// The rule is the same for a one-line conclusion and a long answer; docs/metrics.md spells it out.
    pub fn read(&self, question: &str, text: &str) -> Option<String> {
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
        match self {
            Self::Number { number } => {
                // A right answer that happens to be in the question too must stay readable.
                let given: Vec<_> =
                    numbers(question).chain(spelt_numbers(question)).filter(|given| given != number).collect();
                let fresh =
                    |sentence: &&str| numbers(sentence.rsplit('=').next()?).find(|found| !given.contains(found));
                let only = || numbers(text).next().filter(|first| numbers(text).all(|found| found == *first));
                likeliest_first.find_map(fresh).or_else(only).map(|found| found.to_string())
            }
            Self::Choice { right, wrong } => likeliest_first.find_map(|sentence| {
                let affirmed = regex!(
                    r"(?i)\b(?:not|never|than|unlike|before|instead of|followed by|while|whereas)\b.*?(?:\bbut\b|$)"
                )
                .replace_all(sentence, "");
                let words: Vec<_> = affirmed.split(|c: char| !c.is_alphanumeric()).map(stem).collect();
                let mut named = [right].into_iter().chain(wrong).filter(|choice| words.contains(&stem(choice)));
                named.next().filter(|_| named.next().is_none()).cloned()
            }),
        }
    }
}

fn spelt_numbers(text: &str) -> impl Iterator<Item = f64> {
    let words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
    text.split_whitespace().filter_map(move |word| Some(words.iter().position(|known| *known == word)? as f64 + 1.0))
}

/// Makes a singular and its regular plural equal.
fn stem(word: &str) -> String {
    word.to_lowercase().trim_end_matches(['e', 's']).into()
}

/// Numbers as people write them.
fn numbers(text: &str) -> impl Iterator<Item = f64> {
    regex!(r"([0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)( thousand| million)?").captures_iter(text).filter_map(|found| {
        let scale = found.get(2).map_or(1.0, |word| if word.as_str() == " million" { 1e6 } else { 1e3 });
        let number = (found.get(1)?.as_str().replace(',', "").parse::<f64>().ok()? * scale * 1e6).round() / 1e6;
        // A model that loops on a digit has given no number.
        number.is_finite().then_some(number)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_however_it_is_written() {
        let read =
            |text| AnswerKey::Number { number: 240_000.0 }.read("$400 a month for 50 members, for one year?", text);
        for text in [
            "$240,000.00",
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
        assert_eq!(AnswerKey::Number { number: 9.0 }.read("", &"9".repeat(400)), None);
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
            assert_eq!(key.read("", text), Some(key.right()), "{text}");
        }
        assert_eq!(
            (key.read("", "Fungi. Never viruses.").as_deref(), key.read("", "Bacteria and viruses.")),
            (Some("fungi"), None)
        );
    }
}
