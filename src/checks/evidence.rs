//! What a text is checked against.

use std::borrow::Cow;

use super::{
    citations::{PhraseIndex, prose_of},
    figures::{self, Basis, IndexedFigure, KnownFigures},
    parse::{ParsedText, Respaced},
};
use crate::domain::{Document, PassageId};

/// The user's sources, indexed once, and the seats' contributions so far.
#[derive(Clone, Default)]
pub struct Evidence {
    /// Of each passage.
    pub(super) places: Vec<String>,
    /// Of each contribution.
    pub(super) seats: Vec<String>,
    pub(super) known: KnownFigures,
    pub(super) phrase_index: PhraseIndex,
}

impl Evidence {
    /// Takes each passage with its place, which must read well after "From": "the question", "lease.pdf, page 8".
    /// The question goes first, since a text may calculate from the first few figures without repeating them.
    pub fn new(sources: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let (mut evidence, mut entries) = (Self::default(), Vec::new());
        for (origin, (place, text)) in sources.into_iter().enumerate() {
            evidence.places.push(place.into());
            evidence.phrase_index.add_passage(text.as_ref());
            let figures = ParsedText::of(text.as_ref()).figures;
            entries.extend(figures.into_iter().map(|figure| IndexedFigure { figure, origin, basis: Basis::Bare }));
        }
        evidence.known.sources.extend(entries);
        evidence
    }

    /// All of these documents.
    pub fn of_documents(documents: &[Document]) -> Self {
        Self::new(sources(documents, PassageId::all(documents)))
    }

    /// Lets an answer's figures be traced to this text's assumptions and calculations, and to its errors.
    pub fn add_contribution(&mut self, seat: &str, text: &str) {
        let (prose, _) = prose_of(&Respaced::of(text));
        let parsed = ParsedText::of(&prose);
        let bases = figures::audit(&parsed, &self.known).bases;
        let origin = self.seats.len();
        self.seats.push(seat.into());
        let entries =
            parsed.figures.into_iter().zip(bases).map(|(figure, basis)| IndexedFigure { figure, origin, basis });
        self.known.contributions.extend(entries);
    }
}

/// These passages, as [`Evidence::new`] takes them.
pub(super) fn sources(
    documents: &[Document],
    passages: impl IntoIterator<Item = PassageId>,
) -> impl Iterator<Item = (String, Cow<'_, str>)> {
    let mut tables = vec![None; documents.len()];
    passages.into_iter().map(move |id| {
        let document = &documents[id.document];
        let text = match document.separator {
            Some(separator) => {
                let passages = tables[id.document].get_or_insert_with(|| with_cells_apart(document, separator));
                passages[id.passage].clone().into()
            }
            None => id.of(documents).text.as_str().into(),
        };
        (id.label(documents), text)
    })
}

/// Each passage with its cells as a list and its rows as paragraphs, so that no figure takes in its neighbour.
/// A quoted cell may run over several passages.
fn with_cells_apart(table: &Document, separator: char) -> Vec<String> {
    // A quote opens only at the start of a cell, or as the second of a pair: `24" screen` has none.
    let (mut quoted, mut may_open) = (false, true);
    let apart = |text: &str| {
        let mut spaced = String::with_capacity(text.len());
        for c in text.chars() {
            match c {
                '"' if quoted || may_open => (quoted, may_open) = (!quoted, true),
                ' ' => {}
                _ => may_open = c == separator || c == '\n',
            }
            match c {
                '\n' if !quoted => spaced.push_str("\n\n"),
                _ if c == separator && !quoted => spaced.push_str(", "),
                _ => spaced.push(c),
            }
        }
        spaced
    };
    table.passages.iter().map(|passage| passage.text.as_str()).map(apart).collect()
}
