//! Follows an error into the figures that are calculated from it.

use super::{
    Audit, Basis, FigureError, IndexedFigure,
    figure_index::{FigureIndex, Figures},
};
use crate::checks::parse::Figure;

/// How the message on such a figure starts.
pub const RESTS_ON_ERROR: &str = "Calculated from a wrong figure";

impl Audit<'_> {
    /// Takes the figures in order, so that an error passes down a chain of sums.
    pub(super) fn follow_errors(&mut self) {
        let mut unsound = FigureIndex::default();
        let entry = |audit: &Self, index: usize| IndexedFigure::own(&audit.figures[index], audit.bases[index].clone());
        let wrong = (0..self.givens.start).filter(|&index| matches!(self.bases[index], Basis::Wrong(_)));
        unsound.extend(wrong.map(|index| entry(self, index)));
        for index in 0..self.givens.start {
            let Basis::Calculated(working) = &self.bases[index] else { continue };
            let is_timed = working.operands.iter().any(|&operand| self.value(operand).timed);
            let fault = working.operands.iter().find_map(|&operand| {
                let (used, result) = (&self.figures[operand], &self.figures[index]);
                let fault = self.fault_behind(operand, &unsound)?;
                // An amount with only its period wrong is sound for the right period.
                let period = used.stated_period().or(result.stated_period().filter(|_| !is_timed));
                (fault.period.is_none() || fault.period == period).then_some(fault)
            });
            if let Some(fault) = fault {
                self.bases[index] = Basis::Unsound(Box::new(FigureError { period: None, ..fault.clone() }));
                unsound.extend([entry(self, index)]);
            }
        }
    }

    /// The error that an operand is, or repeats from this text or a seat's.
    fn fault_behind<'a>(&'a self, operand: usize, unsound: &'a FigureIndex) -> Option<&'a FigureError> {
        let (figure, basis): (&Figure, _) = (&self.figures[operand], &self.bases[operand]);
        if basis.fault().is_some() || matches!(basis, Basis::Calculated(_)) || self.known.is_given(figure) {
            return basis.fault();
        }
        let earlier = unsound.find(figure).into_iter().filter(|entry| entry.figure.at.start < figure.at.start);
        let mut mentions = earlier.chain(self.known.contributions.find(figure));
        mentions.find_map(|entry| entry.basis.fault().filter(|_| figure.is_notable()))
    }
}
