//! The figures that a text can draw on: the user's and the seats'.

use super::{
    figure_index::{FigureIndex, Figures},
    sources::Sources,
};
use crate::checks::parse::{Figure, ParsedText, Usage};

/// How many of the user's first figures a text may calculate from without repeating them.
const GIVENS: usize = 6;

#[derive(Clone, Default)]
pub struct KnownFigures {
    pub sources: Sources,
    pub contributions: FigureIndex,
}

impl KnownFigures {
    pub fn is_given(&self, figure: &Figure) -> bool {
        self.sources.find(figure).iter().any(|entry| entry.figure.same_amount(figure))
    }

    /// A text's figures, and then the user's first few, which are the question's.
    pub fn after(&self, text: &ParsedText<'_>) -> Vec<Figure> {
        let figures = self.sources.figures().map(|entry| &entry.figure);
        text.figures
            .iter()
            .chain(figures.filter(|figure| figure.role == Usage::Quantity).take(GIVENS))
            .cloned()
            .collect()
    }
}
