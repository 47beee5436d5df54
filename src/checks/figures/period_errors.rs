//! Faults a figure that prose gives for the wrong period, or converts wrongly from one period to another.

use super::{Audit, Basis, FigureError, amount::Amount};
use crate::checks::parse::{Counts, Denomination, Figure, JOINING, Kind, Op, Period, Sentence, Token};

impl Audit<'_> {
    /// A result that is a price times a count, but for another period than the price's.
    pub(super) fn period_fault(&self, index: usize, sentence: &Sentence<'_>, pool: &[usize]) -> Option<FigureError> {
        let (figures, result) = (self.figures, &self.figures[index]);
        let is_price = |at: &&usize| figures[**at].is_money() && self.periods[**at].is_some();
        let is_count = |at: &&usize| {
            let figure = &figures[**at];
            let bare = figure.unit == Denomination::Plain && figure.counts == Counts::Unsaid && figure.low >= 100.0;
            (figure.is_count() || bare) && !self.may_count_periods(**at)
        };
        let counts: Vec<_> = pool.iter().filter(is_count).collect();
        let mut pairs =
            pool.iter().filter(is_price).flat_map(|&price| counts.iter().map(move |&&count| [price, count]));
        pairs.find_map(|[price, count]| {
            let together = [price, count].iter().all(|at| (sentence.figures.start..index).contains(at));
            let value = self.value(price).apply(Op::Multiply, self.value(count))?;
            let working = || format!("{} × {}", figures[price], figures[count]);
            (value.matches(result) && (together || result.is_distinctive()))
                .then(|| FigureError::of_period(&working(), value, result, result.stated_period()))?
        })
    }

    /// "$300 a month, or $36,000 a year".
    pub(super) fn restatement_fault(
        &self,
        index: usize,
        sentence: &Sentence<'_>,
        lead_in: &[Token<'_>],
    ) -> Option<FigureError> {
        let earlier = index.checked_sub(1).filter(|earlier| sentence.figures.contains(earlier))?;
        let (rate, result) = (&self.figures[earlier], &self.figures[index]);
        let is_total = matches!(self.bases[earlier], Basis::Calculated(_));
        let (from, to) = (rate.stated_period().or(self.periods[earlier].filter(|_| is_total))?, result.period?);
        let link: Vec<_> = lead_in.iter().filter(|token| token.start >= rate.at.end).collect();
        let joins = |token: &&Token<'_>| {
            token.kind != Kind::Word || token.is("or about roughly approximately which is i.e that that's equals")
        };
        let says_equal = result.rough
            || link
                .iter()
                .any(|token| matches!(token.kind, Kind::Equals | Kind::Arrow) || token.is("is i.e that's equals"));
        let linked = link.iter().all(joins)
            && (says_equal || link.iter().any(|token| token.kind == Kind::Open || token.is("or")));
        let due = Amount::of(rate, Some(from)).per(to);
        let slipped = due.has_slipped_to(result) || rate.same_amount(result);
        // "$5 per member per month ($6,000 a year)" may be for all the members.
        let same_head = rate.per == result.per || (result.per.is_none() && from.to(to) < 1.0);
        let alike = rate.unit == result.unit && same_head && rate.is_range() == result.is_range();
        // "$10 a month or $100 a year" is a choice of plans.
        let is_aside = link.iter().any(|token| token.kind == Kind::Open)
            && (rate.high.max(result.high) >= 10_000.0 || !link.iter().any(|token| token.is("or")));
        let is_a_choice = !says_equal && !is_total && !is_aside;
        // "$2M a year ($9,000 a month for support)" is about a part.
        let next = sentence.tokens.iter().find(|token| token.start >= result.at.end);
        let is_qualified = !says_equal && next.is_some_and(|next| next.kind == Kind::Word && !next.is(JOINING));
        let miscounted = !is_a_choice && (0.5..2.0).contains(&(due.high / result.high));
        let exact_periods = from != to && ![from, to].iter().any(|period| matches!(period, Period::Day | Period::Week));
        let wrong =
            linked && !is_qualified && alike && exact_periods && !due.rounds_to(result) && (slipped || miscounted);
        wrong.then(|| FigureError::of_conversion(rate, Amount::of(rate, Some(from)), result, Some(to)))
    }

    /// Whether a bare number may be, say, member-months: twelve times a count that is known.
    pub(super) fn may_count_periods(&self, index: usize) -> bool {
        let figure = &self.figures[index];
        let twelfth = figure.with(figure.low / 12.0, figure.high / 12.0);
        let mut known = self.figures[index.saturating_sub(40)..index].iter().chain(&self.figures[self.givens.clone()]);
        let is_time = |other: &Figure| {
            figure.counts == Counts::Unsaid && other.counts == Counts::Time && other.same_amount(figure)
        };
        figure.unit == Denomination::Plain
            && known.any(|other| (other.is_count() && other.same_amount(&twelfth)) || is_time(other))
    }
}
