//! Judges what a text says about figures side by side: a change, growth, a comparison.

use super::{Audit, Basis, FigureError, amount::Amount};
use crate::checks::parse::{Denomination, Figure, JOINING, Kind, Op, Peek, Period, Sentence, Token, Usage};

const CHANGES: &str = "increase increases increased decrease decreases decreased rise rises rose fall falls fell drop \
    drops dropped reduction growth gain cut decline jump up down by";

impl Audit<'_> {
    pub(super) fn judge_relations(&mut self, sentence: &Sentence<'_>) {
        let tokens = &sentence.tokens[..];
        let placed: Vec<_> = tokens.iter().enumerate().filter_map(|(at, token)| Some((at, token.figure()?))).collect();
        for (nth, pair) in placed.windows(2).enumerate() {
            let ((a_at, a), (b_at, b)) = (pair[0], pair[1]);
            let (from, to) = (&self.figures[a], &self.figures[b]);
            if from.unit != to.unit
                || [from, to].iter().any(|figure| figure.role != Usage::Quantity || figure.is_range())
            {
                continue;
            }
            if tokens.before(a_at).is("from") && tokens.before(b_at).is("to") && b_at - a_at <= 5 && from.low > 0.0 {
                let before = nth.checked_sub(1).map(|nth| (placed[nth], placed[nth].0 + 1..a_at - 1));
                let after = placed.get(nth + 2).map(|&next| (next, b_at + 1..next.0));
                for ((at, change), gap) in before.into_iter().chain(after) {
                    self.judge_change(tokens, at, &tokens[gap], [a, b, change]);
                }
            }
        }
        for (nth, &(at, index)) in placed.iter().enumerate() {
            if self.figures[index].is_money() && !self.is_operand[index] {
                let end = placed.get(nth + 1).map_or(tokens.len(), |next| next.0);
                self.judge_comparison(sentence, &tokens[at.saturating_sub(12)..at], &tokens[at + 1..end], index);
            }
        }
        self.judge_growth(tokens, &placed);
    }

    /// "$2M grows to $3.2M in five years at 10%", however the growth is compounded or the years are counted.
    fn judge_growth(&mut self, tokens: &[Token<'_>], placed: &[(usize, usize)]) -> Option<()> {
        let verb = tokens.iter().position(|token| token.is("grow grows growing compounds compounding"))?;
        let figures = self.figures;
        let of = |test: fn(&Figure) -> bool| placed.iter().filter(move |placed| test(&figures[placed.1]));
        let &(_, start) = of(Figure::is_money).rfind(|(at, _)| *at < verb)?;
        let &(_, end) =
            of(Figure::is_money).find(|(at, _)| *at > verb).filter(|(at, _)| tokens.before(*at).is("to"))?;
        let &(_, rate) = of(Figure::is_share).next().filter(|_| of(Figure::is_share).count() == 1)?;
        let in_years = |&&(at, index): &&(usize, usize)| {
            tokens.before(at).is("year")
                || (tokens.at(at + 1).is("years") && self.figures[index].unit == Denomination::Plain)
        };
        let years = self.figures[placed.iter().rfind(in_years)?.1].low;
        let (from, to, rate) = (&self.figures[start], &self.figures[end], &self.figures[rate]);
        let yearly = rate.period.is_none_or(|period| period == Period::Year) && from.period == to.period;
        let added_to =
            tokens.iter().any(|token| token.is("plus adding contributions deposits invested saved total cumulative"));
        if !yearly
            || added_to
            || !(2.0..100.0).contains(&years)
            || [from, to, rate].iter().any(|figure| figure.is_range() || figure.low <= 0.0)
        {
            return None;
        }
        let (low, high) = (from.low * (1.0 + rate.low * (years - 1.0)), from.low * (rate.low * years).exp());
        if matches!(self.bases[end], Basis::Bare) && !(Amount { low, high, ..self.value(start) }).rounds_to(to) {
            let due = Amount::of(from, None).times((1.0 + rate.low).powf(years));
            let working = format!("{from} after {years} years of {rate} growth");
            self.bases[end] = Basis::Wrong(FigureError::of_amount(&working, due, to, None).at(to.at.clone()));
        }
        Some(())
    }

    /// "From $80 to $100, a 25% rise".
    fn judge_change(&mut self, tokens: &[Token<'_>], at: usize, gap: &[Token<'_>], [a, b, index]: [usize; 3]) {
        let (from, to, change) = (&self.figures[a], &self.figures[b], &self.figures[index]);
        let joins = |token: &Token<'_>| {
            matches!(token.kind, Kind::Comma | Kind::Open | Kind::Pause | Kind::Roughly)
                || token.end() <= to.at.end && token.start >= to.at.start
                || token.is(CHANGES)
                || token.is("a an of or is which that about roughly representing relative absolute")
        };
        let named = (at.saturating_sub(2)..=at + 1).any(|near| tokens.at(near).is(CHANGES));
        let of_another_thing = index > b && (tokens.at(at + 1).is("in of") || tokens.at(at + 2).is("in"));
        let comparable = change.is_share() && change.period.is_none() && !change.is_range() && from.period == to.period;
        // "A 10% rise in unit costs (from…".
        let names_it = index < a
            && gap.at(0).is("increase rise growth gain jump") == (to.low > from.low)
            && gap.at(1).is("in")
            && gap.before(gap.len()).kind == Kind::Open
            && !gap.iter().any(|token| token.is(JOINING))
            && gap.len() <= 5;
        if !comparable || !named || of_another_thing || !(names_it || gap.iter().all(joins)) {
            return;
        }
        let Some(difference) = self.value(b).apply(Op::Subtract, Amount { unit: Denomination::Plain, ..self.value(a) })
        else {
            return;
        };
        let difference = difference.times(difference.low.signum());
        let relative = difference.times(1.0 / from.low);
        let working = format!("{from} to {to}");
        let due = if change.unit == Denomination::Points { difference } else { relative };
        self.bases[index] = if due.rounds_to(change) || (from.is_share() && difference.rounds_to(change)) {
            Basis::calculated(format!("the change from {working}"), [a, b])
        } else {
            let at = from.at.start.min(change.at.start)..to.at.end.max(change.at.end);
            Basis::Wrong(
                FigureError::of_amount(
                    &format!("The change from {working}"),
                    Amount { period: None, ..due },
                    change,
                    None,
                )
                .at(at),
            )
        };
    }

    /// "The rate of $900 is lower than the cost of $100", or "…is below this cost", which the sentence before gave.
    fn judge_comparison(&mut self, sentence: &Sentence<'_>, before: &[Token<'_>], after: &[Token<'_>], a: usize) {
        const LOWER: &str = "lower less smaller cheaper below";
        let compares = |token: &Token<'_>| token.is(LOWER) || token.is("higher greater larger more above exceeds");
        let Some(at) = after.iter().take(12).position(compares) else { return };
        let stated = after[at].is("exceeds") || after[at.saturating_sub(2)..at].iter().any(|token| token.is("is are"));
        let object = at + 1 + usize::from(after.at(at + 1).is("than"));
        let refers_back = after.at(object).is("this") && a == sentence.figures.start;
        let (b, between) = if refers_back { (a.wrapping_sub(1), &after[..=object]) } else { (a + 1, after) };
        let in_reach = |second: &&Figure| match refers_back {
            true => sentence.at.start - second.at.end.min(sentence.at.start) < 12,
            false => sentence.figures.contains(&b) && between.len() <= 20,
        };
        let (first, Some(second)) = (&self.figures[a], self.figures.get(b).filter(in_reach)) else { return };
        let complete = after[at].is("below above exceeds") || object > at + 1;
        let hedged =
            before.iter().chain(between).any(|token| token.is("if unless when whether not never no until once by"))
                || between.iter().any(|token| {
                    matches!(token.kind, Kind::Pause | Kind::Cell | Kind::Comma) || token.is("and but or so while")
                });
        let alike = first.unit == second.unit && self.periods[a] == self.periods[b] && !self.is_operand[b];
        let apart = first.high < second.low || second.high < first.low;
        let says_lower = after[at].is(LOWER);
        let bracketed = between.iter().any(|token| token.kind == Kind::Open);
        let per_head = refers_back || first.per.is_some() == second.per.is_some();
        if stated
            && complete
            && !hedged
            && !bracketed
            && alike
            && per_head
            && apart
            && says_lower != (first.low < second.low)
        {
            let (is, is_not) = if says_lower { ("more", "less") } else { ("less", "more") };
            let end = if refers_back { after.at(object + 1).end().max(after[object].end()) } else { second.at.end };
            let [first_text, second_text] = [a, b].map(|index| self.figures[index].with_period(self.periods[index]));
            self.other_faults
                .push((first.at.start..end, format!("{first_text} is {is} than {second_text}, not {is_not}.")));
        }
    }
}
