//! Computes the parts of a calculation that a step of its working has worked out.

use super::result::{NEAR, miss};
use crate::checks::figures::{Audit, amount::Amount, expression::Expr, links::Link};

/// Two steps agree if they differ by less than this share.
const AGREED: f64 = 2e-5;
/// The most new figures in one step that are computed.
const MAX_NEW_FIGURES: usize = 6;

impl Audit<'_> {
    /// For `a × b^n = a × c`: each figure that is new in the `step`, and the part of `working` that it stands for.
    /// They are given only if they make the two sides equal, which nothing but a step of that working would be.
    pub(super) fn step_values<'e>(
        &self,
        working: &'e Expr,
        step: &Expr,
        link: Link,
    ) -> Option<Vec<(usize, &'e Expr, f64)>> {
        let value = |expr: &Expr| Some(expr.value(&|index, _| self.value(index))?.low);
        let (whole, old) = (value(working)?, working.operands());
        let is_new =
            |index: &usize| !old.iter().any(|&at| miss(self.figures[at].low, self.figures[*index].low) < 1e-12);
        let new: Vec<_> = step.operands().into_iter().filter(is_new).collect();
        if !(1..=MAX_NEW_FIGURES).contains(&new.len()) {
            return None;
        }
        let agrees = |choice: &[(usize, &Expr, f64)]| {
            let leaf = |index: usize, _| match choice.iter().find(|(at, ..)| *at == index) {
                Some(&(.., low)) => Amount { low, high: low, ..self.value(index) },
                None => self.value(index),
            };
            step.value(&leaf).is_some_and(|value| (value.low - whole).abs() <= whole.abs() * AGREED)
        };
        let parts: Vec<_> = working.parts().into_iter().filter_map(|part| Some((part, value(part)?))).collect();
        // With several new figures, each may be only one of the two parts that are nearest to it.
        let candidates = |&index: &usize| {
            let gap = |value: f64| miss(value, self.figures[index].low);
            let mut near: Vec<_> =
                parts.iter().map(|&(part, value)| (index, part, value.copysign(self.figures[index].low))).collect();
            near.retain(|(.., value)| link == Link::Sign || gap(*value) <= NEAR);
            near.sort_by(|a, b| gap(a.2).total_cmp(&gap(b.2)));
            near.truncate(if new.len() == 1 { usize::MAX } else { 2 });
            near
        };
        let choices = new.iter().map(candidates).fold(vec![Vec::new()], |choices: Vec<Vec<_>>, next| {
            choices.iter().flat_map(|choice| next.iter().map(|one| [&choice[..], &[*one]].concat())).collect()
        });
        // `a × b × c = a × d`, where no one part is `d`.
        let solved = || {
            let (&[index], drafted) = (&new[..], value(step)?) else { return None };
            let own = self.figures[index].low;
            let values = [own * whole / drafted, own * drafted / whole, own + whole - drafted, own - whole + drafted];
            let shortens = link == Link::Sign && step.operands().len() < old.len();
            let near = values.into_iter().filter(|value| shortens && miss(*value, own) <= NEAR);
            near.map(|value| vec![(index, working, value)]).find(|choice| agrees(choice))
        };
        choices.into_iter().find(|choice| agrees(choice)).or_else(solved)
    }
}
