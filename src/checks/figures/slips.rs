//! Faults a figure that prose implies, where nothing derives it and there is only one thing that it can have meant.

use super::{
    Audit, Basis, Fault,
    implied::{REACH, is_cue},
    value::Value,
};
use crate::checks::reading::{Counts, Figure, Kind, Op, Period, Role, Sentence, Token, Unit};

/// Words that show that a result is more than a price times a count.
const COMPLICATIONS: &str = "saving savings save saves net profit profits loss losses margin after additional extra \
    including include includes plus excluding less minus only remaining fixed overhead discount discounts rebates \
    half some most increase increases reduce reduces reduction upfront setup budget cap capped against versus vs \
    compared while whereas but not than break breakeven another also";
/// Subjects that stand for the product itself: "the annual cost is", but not "training costs".
const PRODUCT: &str = "the a this that it which we they annual annualized annualised monthly yearly total direct \
    gross revenue spend would will could";

impl Audit<'_> {
    /// A price times a count that has the wrong period, has slipped a power of ten, or can be nothing else.
    pub(super) fn product_fault(
        &self,
        index: usize,
        sentence: &Sentence<'_>,
        pool: &[usize],
        lead_in: &[Token<'_>],
    ) -> Option<Fault> {
        let (figures, result) = (self.figures, &self.figures[index]);
        let period = result.stated_period();
        let is_price =
            |at: &usize| figures[*at].is_money() && (self.periods[*at].is_some() || figures[*at].per.is_some());
        let is_count = |at: &usize| {
            let bare =
                figures[*at].unit == Unit::Plain && figures[*at].counts == Counts::Unsaid && figures[*at].low >= 100.0;
            (figures[*at].is_count() || bare) && !self.may_count_periods(*at)
        };
        // Where an equals sign follows, a heading such as "Break-even:" says nothing about the sum.
        let equated = lead_in.last().is_some_and(|token| token.kind == Kind::Equals);
        let heading = sentence
            .tokens
            .iter()
            .take_while(|token| token.figure().is_none())
            .take(8)
            .position(|token| token.text == ":");
        let says = |words| {
            sentence.tokens[heading.filter(|_| equated).unwrap_or(0)..].iter().take(120).any(|token| token.is(words))
        };
        let plain = is_about_the_product(lead_in) && !says(COMPLICATIONS) && !result.bound && result.per.is_none();
        // In "10% uptake (500 staff)" the share is already in the count.
        let is_factor = |at: &usize| {
            figures[*at].role == Role::Quantity
                && !(figures[*at].is_share()
                    && is_count(&(at + 1))
                    && says("uptake utilization utilisation adoption of"))
        };
        let earlier: Vec<_> = (sentence.figures.start..index).rev().take(REACH).filter(is_factor).collect();
        let counts: Vec<_> = earlier.iter().copied().filter(is_count).collect();
        let product = |factors: &[usize]| {
            let mut values = factors.iter().map(|&at| self.value(at));
            values.next().and_then(|first| values.try_fold(first, |product, value| product.apply(Op::Multiply, value)))
        };
        let working =
            |factors: &[usize]| factors.iter().map(|&at| figures[at].to_string()).collect::<Vec<_>>().join(" × ");

        for price in pool.iter().copied().filter(is_price) {
            for count in pool.iter().copied().filter(is_count) {
                let together = earlier.contains(&price) && earlier.contains(&count);
                let value = self.value(price).apply(Op::Multiply, self.value(count));
                if let Some(value) =
                    value.filter(|value| value.matches(result) && (together || result.is_distinctive()))
                {
                    return Fault::of_period(&working(&[price, count]), value, result, period);
                }
            }
        }
        // "For 50 users, this yields…" takes its price from the sentence before.
        let refers_back = lead_in.windows(2).any(|pair| pair[0].is("this") && is_cue(&pair[1]));
        let carried = pool.iter().copied().find(|&at| figures[at].is_money()).filter(|at| refers_back && is_price(at));
        let price = earlier.iter().copied().find(is_price).filter(|_| plain).or(carried)?;
        if counts.len() != 1 && !(counts.len() == 2 && says("each")) {
            return None;
        }
        let factors = [&[price], &counts[..]].concat();
        let value = product(&factors)?;
        let due = period.map_or(value, |period| value.per(period));
        let for_each = figures[price].per.is_some() || says("at each");
        let comparable = period.is_some() == value.period.is_some() && result.is_range() == figures[price].is_range();
        let only_reading = plain
            && earlier.contains(&price)
            && for_each
            && comparable
            && earlier.len() == factors.len()
            && sentence.figures.end == index + 1;
        let agrees = due.rounds_to(result) || value.per(Period::Year).rounds_to(result);
        (!agrees && (due.has_slipped_to(result) || only_reading))
            .then(|| Fault::of_amount(&working(&factors), value, result, period))
    }

    /// "$300 a month, or $36,000 a year".
    pub(super) fn restatement_fault(
        &self,
        index: usize,
        sentence: &Sentence<'_>,
        lead_in: &[Token<'_>],
    ) -> Option<Fault> {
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
        let due = Value::of(rate, Some(from)).per(to);
        let slipped = due.has_slipped_to(result) || rate.same_amount(result);
        // "$5 per member per month ($6,000 a year)" may be for all the members.
        let same_head = rate.per == result.per || (result.per.is_none() && from.to(to) < 1.0);
        let alike = rate.unit == result.unit && same_head && rate.is_range() == result.is_range();
        // "$10 a month or $100 a year" is a choice of plans.
        let miscounted = (says_equal || is_total) && (0.5..2.0).contains(&(due.high / result.high));
        let exact_periods = from != to && ![from, to].iter().any(|period| matches!(period, Period::Day | Period::Week));
        let wrong = linked && alike && exact_periods && !due.rounds_to(result) && (slipped || miscounted);
        wrong.then(|| Fault::of_amount(&rate.with_period(Some(from)), Value { period: None, ..due }, result, Some(to)))
    }

    /// Whether a bare number may be, say, member-months: twelve times a count that is known.
    pub(super) fn may_count_periods(&self, index: usize) -> bool {
        let figure = &self.figures[index];
        let twelfth = figure.with(figure.low / 12.0, figure.high / 12.0);
        let mut known = self.figures[index.saturating_sub(40)..index].iter().chain(&self.figures[self.givens.clone()]);
        let is_time = |other: &Figure| {
            figure.counts == Counts::Unsaid && other.counts == Counts::Time && other.same_amount(figure)
        };
        figure.unit == Unit::Plain
            && known.any(|other| (other.is_count() && other.same_amount(&twelfth)) || is_time(other))
    }
}

/// Whether the words before a figure give it as a result, and bring in no new subject.
fn is_about_the_product(lead_in: &[Token<'_>]) -> bool {
    let Some(cue) = lead_in.iter().position(is_cue) else { return false };
    let clause =
        lead_in[..cue].iter().rposition(|token| matches!(token.kind, Kind::Comma | Kind::Pause) || token.is("and"));
    clause.is_none_or(|start| lead_in[start + 1..cue].iter().all(|token| token.is(PRODUCT)))
}
