use std::ops::Range;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::{Document, PassageId};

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
    /// For a citation of the user's documents, the words there that it points to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceSpan>,
}

/// Some words of a passage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceSpan {
    pub passage: PassageId,
    /// In bytes.
    pub at: Range<usize>,
    /// The passages of other documents that say they change a section with the number or title of these words' own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub amended_by: Vec<PassageId>,
}

impl SourceSpan {
    /// Such as "lease.pdf, page 6 (may be amended by addendum.pdf, page 1)".
    pub fn label(&self, documents: &[Document]) -> String {
        let place = self.passage.label(documents);
        match self.amendments(documents) {
            Some(amendments) => format!("{place} (may be amended by {amendments})"),
            None => place,
        }
    }

    /// The places of `amended_by`, if there are any.
    pub(crate) fn amendments(&self, documents: &[Document]) -> Option<String> {
        let places: IndexSet<_> = self.amended_by.iter().map(|id| id.label(documents)).collect();
        (!places.is_empty()).then(|| Vec::from_iter(places).join("; "))
    }

    /// Empty if these are not the documents that it came from.
    pub fn words<'a>(&self, documents: &'a [Document]) -> &'a str {
        let passage =
            documents.get(self.passage.document).and_then(|document| document.passages.get(self.passage.passage));
        passage.and_then(|passage| passage.text.get(self.at.clone())).unwrap_or_default()
    }
}

/// Gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    WrongFigure,
    /// A page or section that does not exist, or does not hold what is cited.
    WrongCitation,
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
