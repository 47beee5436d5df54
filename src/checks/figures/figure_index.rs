//! Finds figures by their amounts.

use std::{
    collections::BTreeSet,
    ops::{Range, RangeInclusive},
};

use super::Basis;
use crate::checks::parse::{Counts, Denomination, Figure, ParsedText, Period, Usage, same};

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
    ends: BTreeSet<(u64, usize)>,
}

impl FigureIndex {
    pub fn extend(&mut self, entries: impl IntoIterator<Item = IndexedFigure>) {
        for entry in entries.into_iter().filter(|entry| entry.figure.role != Usage::Name) {
            self.ends.extend(ends(&entry.figure).map(|end| (end, self.entries.len())));
            self.entries.push(entry);
        }
    }
}

impl Figures for FigureIndex {
    fn count(&self) -> usize {
        self.entries.len()
    }

    fn with_end_in(&self, bits: RangeInclusive<u64>) -> impl Iterator<Item = (u64, &IndexedFigure)> {
        let within = self.ends.range((*bits.start(), 0)..).take_while(move |(end, _)| end <= bits.end());
        within.map(|&(end, index)| (end, &self.entries[index]))
    }
}

/// The bits of the size of each end of an amount, which sort as those sizes do.
pub(super) fn ends(figure: &Figure) -> impl Iterator<Item = u64> + use<> {
    [figure.low].into_iter().chain(figure.is_range().then_some(figure.high)).map(|end| end.abs().to_bits())
}

/// Figures that can be looked up by their amounts.
pub(super) trait Figures {
    fn count(&self) -> usize;

    /// Each with that one of its [`ends`], in their order.
    fn with_end_in(&self, bits: RangeInclusive<u64>) -> impl Iterator<Item = (u64, &IndexedFigure)>;

    /// The entries that `figure` repeats, then those that it fairly rounds.
    fn find(&self, figure: &Figure) -> Vec<&IndexedFigure> {
        let size = figure.low.abs();
        let reach = |end: f64| figure.tolerance(end).min(end.abs() * if figure.rough { 0.1 } else { 0.02 });
        let within = |reach: f64| {
            let entries = self.with_end_in((size - reach).max(0.0).to_bits()..=(size + reach).to_bits());
            entries.take(MAX_MATCHES).map(|(end, entry)| (f64::from_bits(end), entry))
        };
        // 40% is not a rounding of 40.4%, in a long document, so much as another figure.
        let rounds = self.count() <= FEW || figure.rough || figure.is_distinctive();
        let rounded = rounds.then(|| within(reach(size))).into_iter().flatten();
        let rounded =
            rounded.filter(|(end, entry)| !same(*end, size) && entry.figure.step < figure.step.max(size / 1e3) * 1.001);
        let fits = |other: &Figure| {
            are_alike(figure, other) && (!figure.is_range() || (other.high - figure.high).abs() <= reach(figure.high))
        };
        within(size * 1e-12).chain(rounded).map(|(_, entry)| entry).filter(|entry| fits(&entry.figure)).collect()
    }

    /// The one period that the entries give this amount, if they agree and it can hardly be another thing.
    fn period_of(&self, figure: &Figure) -> Option<Period> {
        if !figure.is_distinctive() && self.count() > FEW {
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

/// Whether `figure` may be of the same kind of thing as a `known` one.
fn are_alike(figure: &Figure, known: &Figure) -> bool {
    let (size, is_bare) =
        (figure.low.abs(), |one: &Figure| one.unit == Denomination::Plain && one.counts == Counts::Unsaid);
    // A spreadsheet's cell has no currency, and nor has a formula, as a rule.
    let is_from_cell = figure.is_money()
        && is_bare(known)
        && known.role == Usage::Quantity
        && (size >= 100.0 || figure.is_distinctive());
    let is_in_formula = known.is_money() && is_bare(figure) && size >= 1000.0;
    let same_unit = known.unit == figure.unit || (figure.is_share() && known.is_share());
    let counts_alike = figure.unit != Denomination::Plain
        || known.counts == figure.counts
        || [figure.counts, known.counts].contains(&Counts::Unsaid);
    (same_unit || is_from_cell || is_in_formula) && counts_alike
}
