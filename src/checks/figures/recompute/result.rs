//! Decides what a drafted result was an attempt at.

use super::working::OpenWorking;
use crate::checks::{
    figures::{
        Audit,
        amount::Amount,
        links::Link,
        sums::{Equation, unwritten_factors},
    },
    parse::{Counts, Denomination, Figure, Op, Usage},
};

/// A draft within this share of a value is an attempt at it.
pub const NEAR: f64 = 0.1;
/// The same, where the text only implies the link or a conversion.
const CLOSE: f64 = 0.025;
/// Within this share it is a slip in the last digits, and no other sum is looked for.
const SLIP: f64 = 0.005;

/// How far apart two sizes are, as a share.
pub fn miss(value: f64, drafted: f64) -> f64 {
    if value == drafted { 0.0 } else { (value / drafted).abs().ln().abs() }
}

impl Audit<'_> {
    /// The value of the working, in the fair reading that the figure at `index` is an attempt at.
    pub(super) fn result_value(&self, open: &OpenWorking<'_>, index: usize) -> Option<f64> {
        let (expr, drafted) = (&open.side.expr, &self.figures[index]);
        let (operands, period) = (expr.operands(), self.claimed_period(open.sentence, &open.side, drafted));
        let readings = self.readings(expr, period);
        let literal = *readings.first().filter(|_| drafted.role != Usage::Name)?;
        let factors = unwritten_factors(literal, drafted, period, operands.iter().map(|&at| &self.figures[at]));
        // With so many conversions, one is near almost any draft.
        let converted = factors.iter().map(|by| literal.low * by).filter(|value| miss(*value, drafted.low) <= CLOSE);
        let values = readings.iter().map(|value| value.low).chain(converted);
        let nearest = values.min_by(|a, b| miss(*a, drafted.low).total_cmp(&miss(*b, drafted.low)))?;
        let gap = miss(nearest, drafted.low);
        // A loss may be written without its sign.
        let attempted = nearest.abs().copysign(if nearest > 0.0 { 1.0 } else { drafted.low });
        if gap <= SLIP || (gap <= NEAR && Amount { low: nearest, high: nearest, ..literal }.rounds_to(drafted)) {
            return Some(attempted);
        }

        let equation = Equation { working: &open.side, result: index, link: open.link, complete: true };
        if !self.is_about(open.sentence, &equation, literal, &operands)
            || self.is_converted(&operands, drafted)
            || self.leaves_out_a_term(literal, &operands, index, gap)
        {
            None
        } else if gap <= NEAR {
            (open.link == Link::Sign || gap <= CLOSE).then_some(attempted)
        } else {
            // The draft is no guide, so the value follows the text's period and its way with percentages.
            let value = period.filter(|_| !literal.timed).map_or(literal, |period| literal.per(period)).low;
            let is_times_100 = drafted.is_share() && miss(value / 100.0, drafted.low) < miss(value, drafted.low);
            (open.link == Link::Sign && !self.is_idiom(open.sentence, &open.side))
                .then_some(if is_times_100 && factors.contains(&0.01) { value / 100.0 } else { value })
        }
    }

    /// Whether the draft is in a currency or measure that the working has neither used nor given a rate for.
    fn is_converted(&self, operands: &[usize], drafted: &Figure) -> bool {
        let any = |test: &dyn Fn(&Figure) -> bool| operands.iter().any(|&index| test(&self.figures[index]));
        let currency = drafted.is_money() && any(&Figure::is_money) && !any(&|one| one.unit == drafted.unit);
        let measure = drafted.counts == Counts::Measure && !any(&|one| one.noun == drafted.noun);
        (currency || measure) && !any(&|one| one.unit == Denomination::Plain && one.step < 1.0)
    }

    /// Whether the draft is right for the working and one more figure: a unit of time, or one that is at hand.
    fn leaves_out_a_term(&self, value: Amount, operands: &[usize], index: usize, gap: f64) -> bool {
        let drafted = &self.figures[index];
        // Any looser match would be chance. Beside a near miss, the draft's zeros are not taken for rounding.
        let rounding = if gap <= NEAR { 0.0 } else { drafted.rounding(drafted.low).min(drafted.low.abs() * SLIP) };
        let fits = |whole: f64| (whole - drafted.low).abs() <= rounding.max(drafted.step / 2.0);
        let is_other = |other: &&Figure| {
            other.role == Usage::Quantity && !operands.iter().any(|&operand| self.figures[operand].same_amount(other))
        };
        let at_hand = self.figures[index.saturating_sub(12)..index].iter().chain(&self.figures[self.givens.clone()]);
        let mut wholes = at_hand.filter(is_other).flat_map(|other| {
            // A slip of one digit is far likelier than a bare number added to money.
            let may_add = gap > CLOSE || other.unit == drafted.unit || other.is_share();
            let ops = [Op::Multiply, Op::Divide]
                .into_iter()
                .chain([Op::Add, Op::Subtract].into_iter().filter(move |_| may_add));
            ops.filter_map(move |op| value.apply(op, Amount::of(other, None)))
        });
        [4.0, 12.0, 52.0, 365.0].into_iter().any(|by| fits(value.low * by) || fits(value.low / by))
            || wholes.any(|whole| fits(whole.low))
    }
}
