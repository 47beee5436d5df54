//! The figures of the user's sources. These may be millions, so only their amounts are indexed, and a passage is
//! parsed again when one of its figures is asked for.

use std::{borrow::Cow, ops::RangeInclusive, sync::OnceLock};

use rayon::prelude::*;

use super::{
    Basis,
    figure_index::{Figures, IndexedFigure, ends},
};
use crate::{
    checks::parse::{Notation, ParsedText, Usage},
    regex,
};

/// A passage of a document, or something that the user typed.
#[derive(Clone)]
pub struct Source {
    /// Such as "the question" or "lease.pdf, page 8".
    pub place: String,
    pub text: String,
    notation: Notation,
    figures: OnceLock<Vec<IndexedFigure>>,
}

#[derive(Clone, Default)]
pub struct Sources {
    pub all: Vec<Source>,
    index: OnceLock<Index>,
}

#[derive(Clone)]
struct Index {
    /// Sorted: the bits of each end of an amount, the position of its source, and its position among the figures there.
    ends: Vec<(u64, u32, u32)>,
    figures: usize,
}

impl Sources {
    pub fn add(&mut self, place: String, text: String, notation: Notation) {
        self.all.push(Source { place, text, notation, figures: OnceLock::new() });
        self.index.take();
    }

    /// In reading order.
    pub(super) fn figures(&self) -> impl Iterator<Item = &IndexedFigure> {
        (0..self.all.len()).flat_map(|origin| self.figures_of(origin))
    }

    fn figures_of(&self, origin: usize) -> &[IndexedFigure] {
        self.all[origin].figures.get_or_init(|| self.parse(origin))
    }

    fn parse(&self, origin: usize) -> Vec<IndexedFigure> {
        let Source { text, notation, .. } = &self.all[origin];
        let live = without_struck_out(text);
        let parsed = ParsedText::in_notation(&live, *notation);
        let figures = IndexedFigure::all(&parsed, origin, std::iter::repeat(Basis::Bare));
        figures.filter(|entry| entry.figure.role != Usage::Name).collect()
    }

    fn index(&self) -> &Index {
        self.index.get_or_init(|| {
            let of_source = |origin: usize| {
                let figures = self.parse(origin);
                let placed = (0..)
                    .zip(&figures)
                    .flat_map(|(nth, entry)| ends(&entry.figure).map(move |end| (end, origin as u32, nth)));
                (placed.collect::<Vec<_>>(), figures.len())
            };
            let (ends, counts): (Vec<_>, Vec<_>) = (0..self.all.len()).into_par_iter().map(of_source).unzip();
            let mut ends = ends.concat();
            ends.par_sort_unstable();
            Index { ends, figures: counts.iter().sum() }
        })
    }
}

impl Figures for Sources {
    fn count(&self) -> usize {
        self.index().figures
    }

    fn with_end_in(&self, bits: RangeInclusive<u64>) -> impl Iterator<Item = (u64, &IndexedFigure)> {
        let ends = &self.index().ends;
        let first = ends.partition_point(|(end, ..)| end < bits.start());
        let within = ends[first..].iter().take_while(move |(end, ..)| end <= bits.end());
        within.map(|&(end, origin, nth)| (end, &self.figures_of(origin as usize)[nth as usize]))
    }
}

/// A figure that is struck out is no source. The others keep their places.
fn without_struck_out(text: &str) -> Cow<'_, str> {
    regex!("~~[^~]+~~").replace_all(text, |struck: &regex::Captures<'_>| " ".repeat(struck[0].len()))
}
