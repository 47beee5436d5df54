//! The figures that a text can draw on, indexed by value.

use std::{collections::BTreeSet, ops::Range};

use super::Basis;
use crate::checks::parse::{Counts, Denomination, Figure, ParsedText, Period, Usage, same};

/// How many of the user's first figures a text may calculate from without repeating them.
const GIVENS: usize = 6;
/// With more figures than this, a round amount in the sources may be about anything.
const FEW: usize = 60;
/// The most entries of one amount that are looked at.
const MAX_MATCHES: usize = 64;

#[derive(Clone)]
pub struct IndexedFigure {
    pub figure: Figure,
    /// The index of its passage or its contribution.
    pub origin: usize,
    pub basis: Basis,
    /// Where its sentence stands in that text.
    pub sentence: Range<usize>,
}

impl IndexedFigure {
    /// A text's figures, each with its basis.
    pub fn all(
        parsed: &ParsedText<'_>,
        origin: usize,
        bases: impl IntoIterator<Item = Basis>,
    ) -> impl Iterator<Item = Self> {
        let placed = parsed
            .sentences
            .iter()
            .flat_map(|sentence| parsed.figures[sentence.figures.clone()].iter().map(|figure| (figure, &sentence.at)));
        placed.zip(bases).map(move |((figure, at), basis)| Self {
            figure: figure.clone(),
            origin,
            basis,
            sentence: at.clone(),
        })
    }

    /// For an index of the figures of one text.
    pub(super) fn own(figure: &Figure, basis: Basis) -> Self {
        Self { figure: figure.clone(), origin: 0, basis, sentence: figure.at.clone() }
    }
}

/// Entries in order of each end of their amounts.
#[derive(Clone, Default)]
pub struct FigureIndex {
    entries: Vec<IndexedFigure>,
    /// No end is negative, so their bits sort as they do.
    ends: BTreeSet<(u64, usize)>,
}

impl FigureIndex {
    pub fn extend(&mut self, entries: impl IntoIterator<Item = IndexedFigure>) {
        for entry in entries.into_iter().filter(|entry| entry.figure.role != Usage::Name) {
            let (figure, index) = (&entry.figure, self.entries.len());
            self.ends.insert((figure.low.abs().to_bits(), index));
            self.ends.extend(figure.is_range().then_some((figure.high.abs().to_bits(), index)));
            self.entries.push(entry);
        }
    }

    /// The entries that `figure` repeats, then those that it fairly rounds.
    pub fn find(&self, figure: &Figure) -> Vec<&IndexedFigure> {
        let size = figure.low.abs();
        let reach = |end: f64| figure.tolerance(end).min(end.abs() * if figure.rough { 0.1 } else { 0.02 });
        let within = |reach: f64| {
            let ends = self.ends.range(((size - reach).max(0.0).to_bits(), 0)..).take(MAX_MATCHES);
            let ends = ends.map(|&(end, index)| (f64::from_bits(end), &self.entries[index]));
            ends.take_while(move |(end, _)| *end <= size + reach)
        };
        let exact = within(size * 1e-12);
        // 40% is not a rounding of 40.4%, in a long document, so much as another figure.
        let rounds = self.entries.len() <= FEW || figure.rough || figure.is_distinctive();
        let rounded = within(reach(size)).filter(|(end, entry)| {
            rounds && !same(*end, size) && entry.figure.step < figure.step.max(size / 1e3) * 1.001
        });
        let fits = |other: &Figure| {
            // A spreadsheet's cells have no currency.
            let in_a_cell = other.unit == Denomination::Plain
                && other.counts == Counts::Unsaid
                && other.role == Usage::Quantity
                && size >= 100.0;
            let unit = other.unit == figure.unit
                || (figure.is_share() && other.is_share())
                || (figure.is_money() && in_a_cell)
// Nor has a formula, as a rule.
|| (other.is_money() && figure.unit == Denomination::Plain && figure.counts == Counts::Unsaid && size >= 1000.0);
            let counted = figure.unit != Denomination::Plain
                || other.counts == figure.counts
                || [figure.counts, other.counts].contains(&Counts::Unsaid);
            unit && counted && (!figure.is_range() || (other.high - figure.high).abs() <= reach(figure.high))
        };
        exact.chain(rounded).map(|(_, entry)| entry).filter(|entry| fits(&entry.figure)).collect()
    }

    /// The one period that the entries give this amount, if they agree and it can hardly be another thing.
    pub fn period_of(&self, figure: &Figure) -> Option<Period> {
        if self.entries.len() > FEW && !figure.is_distinctive() {
            return None;
        }
        let mut found = self.find(figure);
        found.retain(|entry| entry.figure.same_amount(figure) && !matches!(entry.basis, Basis::Wrong(_)));
        let for_another = |other: &Figure| figure.per.is_some() && other.per.is_some() && figure.per != other.per;
        let mut periods =
            found.iter().filter(|entry| !for_another(&entry.figure)).filter_map(|entry| entry.figure.period);
        periods.next().filter(|first| periods.all(|period| period == *first))
    }
}

#[derive(Clone, Default)]
pub struct KnownFigures {
    pub sources: FigureIndex,
    pub contributions: FigureIndex,
}

impl KnownFigures {
    pub fn is_given(&self, figure: &Figure) -> bool {
        self.sources.find(figure).iter().any(|entry| entry.figure.same_amount(figure))
    }

    /// A text's figures, and then the user's first few, which are the question's.
    pub fn after(&self, text: &ParsedText<'_>) -> Vec<Figure> {
        let figures = self.sources.entries.iter().map(|entry| &entry.figure);
        text.figures
            .iter()
            .chain(figures.filter(|figure| figure.role == Usage::Quantity).take(GIVENS))
            .cloned()
            .collect()
    }
}
