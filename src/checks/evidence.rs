//! What a text is checked against.

use csv_core::ReadFieldResult;

use std::borrow::Cow;

use super::{
    citations::{PhraseIndex, prose_of},
    figures::{self, Basis, IndexedFigure, KnownFigures},
    parse::{Notation, ParsedText, Respaced},
};
use crate::{
    domain::{Document, PassageId},
    regex,
};

/// The user's sources, indexed once, and the seats' contributions so far.
#[derive(Clone, Default)]
pub struct Evidence<'a> {
    /// What references to pages and sections are checked against.
    pub(super) documents: &'a [Document],
    /// The place and the text of each passage.
    pub(super) places: Vec<String>,
    pub(super) passages: Vec<String>,
    /// The writer and the text of each contribution.
    pub(super) seats: Vec<String>,
    pub(super) contributions: Vec<String>,
    pub(super) known: KnownFigures,
    pub(super) phrase_index: PhraseIndex,
}

impl<'a> Evidence<'a> {
    /// Takes each passage with its place, which must read well after "From": "the question", "lease.pdf, page 8".
    /// The question goes first, since a text may calculate from the first few figures without repeating them.
    pub fn new(sources: impl IntoIterator<Item = (impl Into<String>, impl AsRef<str>)>) -> Self {
        let mut evidence = Self::default();
        for (place, text) in sources {
            evidence.add_source(place.into(), text.as_ref().into(), Notation::of(text.as_ref()));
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
        self.documents = documents;
        let mut read = vec![None; documents.len()];
        for id in passages {
            let (texts, notation) = read[id.document].get_or_insert_with(|| {
                let texts = passage_texts(&documents[id.document]);
                let notation = Notation::of(&texts.concat());
                (texts, notation)
            });
            self.add_source(id.label(documents), texts[id.passage].clone(), *notation);
        }
        self
    }

    fn add_source(&mut self, place: String, text: String, notation: Notation) {
        let live = without_struck_out(&text);
        let parsed = ParsedText::in_notation(&live, notation);
        self.known.sources.extend(IndexedFigure::all(&parsed, self.places.len(), std::iter::repeat(Basis::Bare)));
        self.phrase_index.add_passage(&text);
        self.places.push(place);
        self.passages.push(text);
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

/// A figure that is struck out is no source. The others keep their places.
fn without_struck_out(text: &str) -> Cow<'_, str> {
    regex!("~~[^~]+~~").replace_all(text, |struck: &regex::Captures<'_>| " ".repeat(struck[0].len()))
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
    let documents = documents.iter().filter_map(|document| note(&document.name, &passage_texts(document).concat()));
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
