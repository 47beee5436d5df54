//! Where a PDF's text cannot be trusted, and how the user is told.

use std::collections::BTreeSet;

use crate::documents::places;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    Pictures,
    Garbled,
    UnknownSymbols,
    GuessedSymbols,
    Formula,
    CrossedText,
    HiddenText,
    Columns,
    TurnedHeaders,
    GuessedHeader,
    Lists,
}

impl Doubt {
    fn note(self, pages: &str) -> String {
        match self {
            Self::Pictures => format!("the pictures on {pages} were not read"),
            Self::Garbled => format!("some text on {pages} could not be decoded"),
            Self::UnknownSymbols => format!("some symbols on {pages} could not be decoded, and are shown as �"),
            Self::GuessedSymbols => format!("some symbols on {pages} do not name their font, and may be misread"),
            Self::Formula => format!("formulas on {pages} may have lost their layout"),
            Self::CrossedText => format!("text that a line crosses on {pages} may be struck out"),
            Self::HiddenText => format!("white or covered text on {pages} was read, and marked as hidden"),
            Self::Columns => format!("a table on {pages} may have figures in the wrong columns"),
            Self::TurnedHeaders => format!("turned headings on {pages} were read apart from their columns"),
            Self::GuessedHeader => format!("a table on {pages} may have no header, and was given its first row as one"),
            Self::Lists => format!("text side by side on {pages} was read as a table, and may be separate lists"),
        }
    }
}

/// Each with its page.
pub type Doubts = BTreeSet<(Doubt, u32)>;

/// One for each kind of doubt, with all of its pages.
pub fn notes(doubts: Doubts) -> Vec<String> {
    let note = |kind: &[(Doubt, u32)]| {
        let pages: Vec<_> = kind.iter().map(|(_, page)| *page).collect();
        kind[0].0.note(&places::pages(&pages))
    };
    Vec::from_iter(doubts).chunk_by(|a, b| a.0 == b.0).map(note).collect()
}
