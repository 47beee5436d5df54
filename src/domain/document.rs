use serde::{Deserialize, Serialize};

use super::is_default;

/// A user's file as text, in passages short enough to quote whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// The file's name, with as much of its folder as tells it from the others. A part of a file is named after it:
    /// "budget.xlsx, sheet Rent".
    pub name: String,
    pub unit: Unit,
    /// How many units it has.
    pub length: u32,
    /// Such as scans. In order, counted from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pages_without_text: Vec<u32>,
    /// Whatever else the file holds that the passages do not show as it is, each a clause for the user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub omissions: Vec<String>,
    /// Why a file in a folder, or an attachment, could not be read. It then has no passages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unreadable: Option<String>,
    /// What parts the cells, if it is a table. Where that is a comma, `10,245` outside quotes is two numbers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub separator: Option<char>,
    /// It is one of a matter's documents, which are read again for each question.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of_matter: bool,
    /// In reading order. Joined end to end they are all of its text, but for long runs of white space.
    pub passages: Vec<Passage>,
}

/// What places in a document are counted in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Unit {
    Page,
    #[default]
    Line,
    Paragraph,
    Row,
    Slide,
}

/// A stretch of a document.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Passage {
    /// The first and last unit that it touches, counted from 1. It never spans two pages or slides.
    pub place: (u32, u32),
    /// What it starts under: a heading, a table's header row, or a diff's file and hunk. May be empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub heading: String,
    /// With the white space that follows it.
    pub text: String,
}

/// A passage among a run's documents, by position. Sorts in reading order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PassageId {
    pub document: usize,
    pub passage: usize,
}

impl Document {
    pub(crate) fn unreadable(name: &str, cause: &anyhow::Error) -> Self {
        Self { name: name.into(), unreadable: Some(format!("{cause:#}")), ..Self::default() }
    }

    /// Such as "cannot read scan.png: it is a picture; run OCR on it first", if it is unreadable.
    pub fn fault(&self) -> Option<String> {
        self.unreadable.as_ref().map(|cause| format!("cannot read {}: {cause}", self.name))
    }

    /// The size of its text.
    pub(crate) fn bytes(&self) -> usize {
        self.passages.iter().map(|passage| passage.text.len()).sum()
    }
}

impl PassageId {
    /// Every passage, in reading order.
    pub fn all(documents: &[Document]) -> impl Iterator<Item = Self> {
        let ids = |(document, whole): (usize, &Document)| {
            (0..whole.passages.len()).map(move |passage| Self { document, passage })
        };
        documents.iter().enumerate().flat_map(ids)
    }

    /// Panics unless these are the documents that the id came from.
    pub fn of(self, documents: &[Document]) -> &Passage {
        &documents[self.document].passages[self.passage]
    }

    /// Such as "contract.pdf, page 87". Panics like [`Self::of`].
    pub fn label(self, documents: &[Document]) -> String {
        let document = &documents[self.document];
        format!("{}, {}", document.name, document.unit.span(self.of(documents).place))
    }
}

impl Unit {
    /// Such as "page 87" or "lines 3–20".
    pub fn span(self, (first, last): (u32, u32)) -> String {
        if first == last { format!("{self} {first}") } else { format!("{self}s {first}–{last}") }
    }
}
