//! What a question comes with from before it: its matter, and the earlier turns of its conversation.

use serde::{Deserialize, Serialize};

use super::{Message, is_default};

/// What came before a follow-up question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Earlier {
    /// Oldest first.
    pub questions: Vec<String>,
    /// To the last of them.
    pub answer: String,
    /// The errors that the checks found in that answer, each with its correction.
    #[serde(default, skip_serializing_if = "is_default")]
    pub errors: Vec<String>,
    /// They and their documents are known only with their private details masked.
    pub masked: bool,
    /// The answers before that one, oldest first. Those of a conversation that 0.1.0 began are missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub older: Vec<EarlierAnswer>,
    /// The run of each turn, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub runs: Vec<String>,
    /// A sentence for each of the matter's documents that has changed or gone since the last turn.
    #[serde(default, skip_serializing_if = "is_default")]
    pub document_changes: Vec<String>,
    /// The Lead answers alone, unless it finds that the council is needed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lead_first: bool,
    /// The Lead's last prompt, followed by its answer, if the documents and facts are still the same. A prompt that
    /// begins so is found in the prefix cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lead_context: Vec<Message>,
}

/// An answer, with the corrections of its wrong figures.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct EarlierAnswer {
    pub answer: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub errors: Vec<String>,
}

impl Earlier {
    /// Each question, oldest first, with its answer where that is known.
    pub fn turns(&self) -> Vec<(&str, Option<EarlierAnswer>)> {
        let last = EarlierAnswer { answer: self.answer.clone(), errors: self.errors.clone() };
        let answers = self.older.iter().cloned().chain([last]);
        let unknown = std::iter::repeat_n(None, self.questions.len().saturating_sub(self.older.len() + 1));
        self.questions.iter().map(String::as_str).zip(unknown.chain(answers.map(Some))).collect()
    }
}

/// A client's matter, as it stood when a question was asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MatterContext {
    pub name: String,
    /// Every question of the matter comes with these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub facts: Vec<String>,
    /// To be masked under `--redact`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub private_names: Vec<String>,
}
