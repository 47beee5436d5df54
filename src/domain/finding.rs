use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Something that a check noticed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// The words concerned.
    pub text: String,
    pub message: String,
    /// The seat or member in whose text it was found. None for the final answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seat: Option<String>,
    /// Where `text` stands in the checked text, in bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Range<usize>>,
}

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    WrongFigure,
    WrongCutoff,
    UnverifiedCitation,
    UnsourcedFigure,
    /// A warning that something may be out of date.
    Caveat,
    VerifiedCitation,
    /// A figure that comes from the question, a document, a stated assumption or a calculation.
    TracedFigure,
}

impl FindingKind {
    /// Whether the text is shown to be wrong, and not only unproven.
    pub fn is_error(self) -> bool {
        self <= Self::WrongCutoff
    }
}

/// A finding's kind, place and message.
pub type RawFinding = (FindingKind, Range<usize>, String);
