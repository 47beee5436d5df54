//! The sums that multiply a rate: by a count, by a length of time, or into another period.

use super::{
    WordProblem,
    shapes::{Sum, join, sure},
    wording::{Flow, Term, TermRole, says},
};
use crate::checks::{
    figures::expression::Expr,
    parse::{Figure, Op, Peek, Period, Stem},
};

impl WordProblem<'_> {
    /// "$90,000 a month comes to", for a year.
    pub fn conversion(&self, rate: Term<'_>) -> Option<Sum> {
        let (from, to) = (rate.figure.stated_period()?, self.result.figure.stated_period()?);
        let exact = from != to && ![from, to].iter().any(|period| matches!(period, Period::Day | Period::Week));
        // A price with no head of its own may be for whichever the result names.
        let same_head = match (rate.part, rate.figure.per) {
            (TermRole::Price, None) => self.result.head().is_some(),
            _ => self.is_for_each(rate),
        };
        let asked = !self.is_stated && self.asks_for("") && self.flows_from(rate);
        (exact && same_head && asked && self.is_simple()).then(|| sure([rate.into()]))
    }

    /// "Over three years, $2M a year comes to".
    pub fn over_time(&self, rate: Term<'_>, span: Term<'_>) -> Option<Sum> {
        let fits =
            rate.figure.period.is_some() && self.is_for_each(rate) && self.lasts(rate, span) && self.flows_from(rate);
        (fits && self.is_simple() && self.asks_for("")).then(|| sure([join(rate, Op::Multiply, span)]))
    }

    /// Whether the result is for all of `span`, which is counted in the rate's own period.
    fn lasts(&self, rate: Term<'_>, span: Term<'_>) -> bool {
        let unit = span.name().iter().find_map(|word| Period::named(word.text.trim_end_matches('s')));
        says(span.clause(), "over for") && unit == rate.figure.period && self.result.figure.stated_period().is_none()
    }

    /// A price times a count, which may be a share of a larger one, or so many for each of another.
    pub fn product(&self, sorted: &[Term<'_>]) -> Option<Sum> {
        let of = |part| sorted.iter().copied().filter(move |term| term.part == part);
        let price = match sorted[..sorted.partition_point(|term| term.figure.is_money())] {
            [rate] if rate.figure.period.is_some() => rate,
            [.., other, _] if other.part == TermRole::Price => return None,
            [.., price] if price.part == TermRole::Price => price,
            _ => return None,
        };
        let counts: Vec<_> = of(TermRole::Count).collect();
        let shares_out =
            |share: &Term<'_>| counts.iter().any(|count| count.index == share.index + 1) && share.after.at(0).is("of");
        let share = of(TermRole::Share).find(shares_out);
        let is_counted = match counts[..] {
            [count] if share.is_some() => count.is_priced_by(price, false),
            [count] => {
                // The user's own count is often of everybody, of whom only some are paid for.
                let is_staff =
                    price.figure.per.is_some_and(|per| per != Stem::of("each")) && says(count.name(), "employees");
                let is_it = |given: &Figure| given.same_amount(count.figure) && given.noun == count.figure.noun;
                let is_population = (is_staff || self.known.givens().any(is_it))
                    && !says(count.clause(), "each all")
                    && !self.is_stated;
                count.is_priced_by(price, is_population)
            }
            [_, each] => (each.figure.per.is_some() || says(each.before, "each")) && each.is_priced_by(price, false),
            _ => false,
        };
        let for_all = self.result.figure.per.is_none() && self.result.head().is_none();
        let asked = for_all && self.asks_for("") && (self.is_stated || self.flows_from(price));
        if !is_counted || !asked || !self.is_simple() {
            return None;
        }
        let span = of(TermRole::Span).find(|span| self.lasts(price, *span));
        let factors: Vec<_> = counts.into_iter().chain(share).chain(span).collect();
        let is_sure = price.part == TermRole::Price && factors.len() + 1 == sorted.len();
        let expr = factors.into_iter().fold(price.into(), |product: Expr, factor| join(product, Op::Multiply, factor));
        Some(Sum { readings: vec![expr], is_sure })
    }

    /// Whether the result is the same kind of money as `source`: a price says nothing of costs or savings.
    pub fn flows_from(&self, source: Term<'_>) -> bool {
        let avoided = self.terms.iter().any(|term| term.part == TermRole::Count && term.flow() == Some(Flow::Saved));
        let own = if avoided { Some(Flow::Saved) } else { source.flow() };
        let is_sold = self.known.is_given(source.figure)
            || says(self.premise, "seat seats subscription pmpm capitated fee priced charge charges");
        match (own, Flow::of(&self.claim)) {
            (_, None) => true,
            (None, Some(Flow::Earned)) => {
                is_sold || says(self.premise, "price pay pays members users clients customers hospitals")
            }
            (None, Some(Flow::Spent)) => {
                let is_verb = self.claim.windows(2).any(|pair| pair[0].is("would will could") && pair[1].is("cost"));
                is_verb || !is_sold
            }
            (own, claimed) => own == claimed,
        }
    }
}
