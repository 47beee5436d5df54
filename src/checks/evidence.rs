//! What a text is checked against.

use std::sync::OnceLock;

use csv_core::ReadFieldResult;

use super::{
    citations::{DocumentIndex, PhraseIndex, prose_of},
    figures::{self, IndexedFigure, KnownFigures, Source},
    parse::{Notation, ParsedText, Respaced, names_euros, with_ascii_digits},
};
use crate::domain::{Document, PassageId};

/// The user's sources, indexed when they are first searched, and the seats' contributions so far.
#[derive(Default)]
pub struct Evidence<'a> {
    /// What references to pages and sections are checked against.
    pub(super) documents: DocumentIndex<'a>,
    /// The writer and the text of each contribution.
    pub(super) seats: Vec<String>,
    pub(super) contributions: Vec<String>,
    pub(super) known: KnownFigures,
    phrases: OnceLock<PhraseIndex>,
}

impl<'a> Evidence<'a> {
    /// Takes each passage with its place, which must read well after "From": "the question", "lease.pdf, page 8".
    /// The question goes first, since a text may calculate from the first few figures without repeating them.
    pub fn new(sources: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let mut evidence = Self::default();
        for (place, text) in sources {
            evidence.add_source(place.into(), text.as_ref(), Notation::of(text.as_ref()));
        }
        evidence
    }

    /// All of these documents.
    pub fn of_documents(documents: &'a [Document]) -> Self {
        Self::default().with_passages(documents, PassageId::all(documents))
    }

    pub(super) fn with_passages(
        mut self,
        documents: &'a [Document],
        passages: impl IntoIterator<Item = PassageId>,
    ) -> Self {
        self.documents = DocumentIndex::new(documents);
        let mut read = vec![None; documents.len()];
        for id in passages {
            let (texts, notation) = read[id.document].get_or_insert_with(|| {
                let texts = passage_texts(&documents[id.document]);
                let notation = Notation::of(&texts.concat());
                (texts, notation)
            });
            self.add_source(id.label(documents), &texts[id.passage], *notation);
        }
        self
    }

    fn add_source(&mut self, place: String, text: &str, notation: Notation) {
        self.known.sources.add(place, with_ascii_digits(text).into(), notation);
    }

    pub(super) fn sources(&self) -> &[Source] {
        &self.known.sources.all
    }

    /// The place of the first source that has these phrases, as [`PhraseIndex::find`] takes them.
    pub(super) fn place_of(&self, phrases: &[String], capitals: bool) -> Option<&str> {
        let index = self.phrases.get_or_init(|| PhraseIndex::of(self.sources().iter().map(|source| &*source.text)));
        index.find(phrases, capitals).map(|source| &*self.sources()[source].place)
    }

    /// Lets an answer's figures be traced to this text's assumptions and calculations, and to its errors.
    pub fn add_contribution(&mut self, seat: &str, text: &str) {
        let respaced = Respaced::of(text);
        let (prose, _) = prose_of(&respaced);
        let parsed = ParsedText::of(&prose);
        let bases = figures::audit(&parsed, &self.known).bases;
        self.known.contributions.extend(IndexedFigure::all(&parsed, self.seats.len(), bases));
        self.seats.push(seat.into());
        self.contributions.push(respaced.text);
    }
}

/// Says how it was read, for a named text and each document whose numbers could be read in two ways.
pub fn notation_notes(text: (&str, &str), documents: &[Document]) -> Vec<String> {
    let note = |name: &str, text: &str| {
        let amount = Notation::doubt(text)?;
        let read = ParsedText::in_notation(amount, Notation::of(text)).figures.pop()?;
        Some(format!(
            "It is not clear whether a point marks thousands or decimals in {name}: “{amount}” was read as {read:#}."
        ))
    };
    let has_euros = |document: &&Document| document.passages.iter().any(|passage| names_euros(&passage.text));
    let documents = documents
        .iter()
        .filter(has_euros)
        .filter_map(|document| note(&document.name, &passage_texts(document).concat()));
    note(text.0, text.1).into_iter().chain(documents).collect()
}

fn passage_texts(document: &Document) -> Vec<String> {
    match document.separator {
        Some(separator) => with_cells_apart(document, separator),
        None => document.passages.iter().map(|passage| passage.text.clone()).collect(),
    }
}

/// Each passage with its cells as a list and its rows as paragraphs, so that no figure takes in its neighbour.
/// A quoted cell may run over several passages.
fn with_cells_apart(table: &Document, separator: char) -> Vec<String> {
    let mut reader = csv_core::ReaderBuilder::new().delimiter(separator as u8).build();
    let apart = |text: &str| {
        let (mut rest, mut cell, mut spaced) = (text.as_bytes(), vec![0; text.len()], Vec::new());
        while !rest.is_empty() {
            let (ending, read, written) = reader.read_field(rest, &mut cell);
            spaced.extend(&cell[..written]);
            rest = &rest[read..];
            if let ReadFieldResult::Field { record_end } = ending {
                spaced.extend(if record_end { b"\n\n" } else { b", " });
                // A quote after a space still opens its cell.
                rest = &rest[rest.iter().take_while(|byte| **byte == b' ').count()..];
            }
        }
        String::from_utf8_lossy(&spaced).into_owned()
    };
    table.passages.iter().map(|passage| passage.text.as_str()).map(apart).collect()
}
