use serde::{Deserialize, Serialize};

use crate::regex;

/// The one right answer to a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Key {
    Number { number: f64 },
    Choice { right: String, wrong: Vec<String> },
}

impl Key {
    /// The right answer, spelt as [`Self::read`] spells one.
    pub fn right(&self) -> String {
        match self {
            Self::Number { number } => number.to_string(),
            Self::Choice { right, .. } => right.clone(),
        }
    }

    /// What `text` concludes, so that two texts which say the same thing read the same. None if it does not say.
    ///
    /// A number is the last one that the question did not supply. A choice is that of the first sentence to name just one.
    pub fn read(&self, question: &str, text: &str) -> Option<String> {
        match self {
            Self::Number { number } => {
                // A right answer that happens to be in the question too must stay readable.
                let given: Vec<_> = numbers(question).filter(|given| given != number).collect();
                numbers(text).filter(|found| !given.contains(found)).last().map(|found| found.to_string())
            }
            Self::Choice { right, wrong } => {
                regex!(r"[.!?;\n]|(?i),? (?:not|rather than|unlike) [^,.;\n]*").split(text).find_map(|sentence| {
                    let words: Vec<_> = sentence.split(|c: char| !c.is_alphanumeric()).map(stem).collect();
                    let mut named = [right].into_iter().chain(wrong).filter(|choice| words.contains(&stem(choice)));
                    named.next().filter(|_| named.next().is_none()).cloned()
                })
            }
        }
    }
}

/// Makes a singular and its regular plural equal.
fn stem(word: &str) -> String {
    word.to_lowercase().trim_end_matches(['e', 's']).into()
}

/// Numbers as people write them, leaving out the numbers of a list's items.
fn numbers(text: &str) -> impl Iterator<Item = f64> {
    let pattern = regex!(r"(?m)^\s*[0-9]+[.)] |([0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)( thousand| million)?");
    pattern.captures_iter(text).filter_map(|found| {
        let scale = found.get(2).map_or(1.0, |word| if word.as_str() == " million" { 1e6 } else { 1e3 });
        Some((found.get(1)?.as_str().replace(',', "").parse::<f64>().ok()? * scale * 1e6).round() / 1e6)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_however_it_is_written() {
        let read = |text| Key::Number { number: 240_000.0 }.read("$400 a month for 50 members?", text);
        for text in
            ["$240,000.00", "400 x 50 = 20,000, so 240000 for all 50 members.", "About $0.24 million.\n2. Check it."]
        {
            assert_eq!(read(text).as_deref(), Some("240000"), "{text}");
        }
        assert_eq!((read("It is $20,000.").as_deref(), read("It pays $400.")), (Some("20000"), None));
    }

    #[test]
    fn a_choice_is_read_past_a_restated_question_or_a_denial() {
        let key = Key::Choice { right: "viruses".into(), wrong: vec!["bacteria".into(), "fungi".into()] };
        for text in [
            "A virus.",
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
