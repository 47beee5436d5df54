use std::collections::HashSet;

use serde::{Deserialize, Serialize};

/// The one right answer to a case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a key is a `number`, with no quotes, or a `right` and its `wrong`")]
pub enum AnswerKey {
    Number { number: f64 },
    Choice { right: String, wrong: Vec<String> },
}

impl AnswerKey {
    /// The right answer, spelt as `checks::concluded` spells one.
    pub fn right(&self) -> String {
        match self {
            Self::Number { number } => number.to_string(),
            Self::Choice { right, .. } => right.clone(),
        }
    }

    /// Whether an answer could be told to be the right one: its choices are single words, and differ.
    pub fn is_readable(&self) -> bool {
        match self {
            Self::Number { number } => number.abs() < 1e15 && (number * 1e6).round() / 1e6 == *number,
            Self::Choice { right, wrong } => {
                let is_word = |choice: &&String| !choice.is_empty() && choice.chars().all(char::is_alphanumeric);
                let stems: HashSet<_> =
                    wrong.iter().chain([right]).filter(is_word).map(|word| Self::stem(word)).collect();
                stems.len() > wrong.len()
            }
        }
    }

    /// Makes a singular and its regular plural equal. A lone letter keeps its case, since "a" is no option's.
    pub fn stem(word: &str) -> String {
        if word.chars().count() == 1 { word.into() } else { word.to_lowercase().trim_end_matches(['e', 's']).into() }
    }
}
