//! A change to the digits of a drafted figure.

use std::ops::Range;

use super::rounding::{self, Precision};
use crate::checks::{
    figures::expression::Expr,
    parse::{Figure, Notation, Token},
};

/// The right digits for one drafted figure. Places are in bytes.
pub struct Edit {
    pub figure: Range<usize>,
    /// The part of it that `text` replaces, perhaps with the same.
    pub at: Range<usize>,
    pub text: String,
    pub working: String,
    pub operands: Vec<f64>,
}

impl Edit {
    pub(super) fn new(
        text: &str,
        figures: &[Figure],
        token: &Token<'_>,
        working: &Expr,
        value: f64,
        precision: Precision,
    ) -> Option<Self> {
        let (at, written) =
            rounding::rewrite(token.text, &figures[token.figure()?], value, precision, Notation::of(text))?;
        Some(Self {
            figure: token.start..token.end(),
            at: token.start + at.start..token.start + at.end,
            text: written,
            working: working.show(figures),
            operands: working.operands().into_iter().map(|operand| figures[operand].low).collect(),
        })
    }
}
