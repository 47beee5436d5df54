//! Judges working that is written out: `a × b = c`, `c (a × b)`, `a times b is c`, and neighbouring cells.

use super::{
    Audit, Basis, FigureError,
    amount::Amount,
    expression::{self, Expr, Side},
    links::{Link, ends_cleanly, is_bracketed, link_after, result_before, span, starts_cleanly},
};
use crate::checks::parse::{Counts, Denomination, Figure, Kind, Op, Peek, Period, Sentence, Usage};

/// Longer sentences are data, not working.
const MAX_TOKENS: usize = 600;

pub(super) struct Equation<'a> {
    pub working: &'a Side,
    pub result: usize,
    pub link: Link,
    /// Whether the working is all there is, so that a mismatch is the writer's.
    pub complete: bool,
}

impl Audit<'_> {
    pub(super) fn judge_sums(&mut self, sentence: &Sentence<'_>) {
        let tokens = &sentence.tokens[..];
        if sentence.figures.len() < 3 || tokens.len() > MAX_TOKENS {
            return;
        }
        let sides = expression::sides(tokens, self.figures);
        for working in sides.iter().filter(|side| !matches!(side.expr, Expr::Figure { .. })) {
            working.expr.operands().into_iter().for_each(|operand| self.is_operand[operand] = true);
            let complete = starts_cleanly(tokens, working.tokens.start) && ends_cleanly(tokens, working.tokens.end);
            let after = link_after(tokens, working.tokens.end)
                .and_then(|(link, start)| Some((link, sides.iter().find(|side| side.tokens.start == start)?)));
            match after {
                Some((link, next)) => {
                    let complete = complete && ends_cleanly(tokens, next.tokens.end);
                    match next.expr {
                        Expr::Figure { index, .. } => {
                            self.judge(sentence, Equation { working, result: index, link, complete })
                        }
                        _ if link == Link::Sign && complete => self.judge_step(sentence, working, next),
                        _ => {}
                    }
                }
                None => {
                    if let Some(result) = result_before(tokens, &working.tokens) {
                        let complete = complete || is_bracketed(tokens, &working.tokens);
                        self.judge(sentence, Equation { working, result, link: Link::Loose, complete });
                    }
                }
            }
        }
    }

    /// Each way that `expr` may fairly be read, the literal one first.
    pub(super) fn readings(&self, expr: &Expr, period: Option<Period>) -> Vec<Amount> {
        let largest = expr.operands().into_iter().map(|index| self.figures[index].scale).fold(1.0, f64::max);
        // "$1.2 + $0.8 million".
        let scaled = |index: usize| {
            let figure = &self.figures[index];
            self.value(index).times(if figure.is_money() && figure.scale == 1.0 && figure.high < 1e3 {
                largest
            } else {
                1.0
            })
        };
        let is_total = matches!(expr, Expr::Binary(_, Op::Add | Op::Subtract, _));
        let Some(literal) = expr.value(&|index, _| self.value(index)) else { return Vec::new() };
        let others = [
            expr.value(&|index, aside| self.value(aside.unwrap_or(index))),
            expr.value(&|index, _| self.value(index).per(period.unwrap_or(Period::Year))).filter(|_| !literal.timed),
            expr.value(&|index, _| scaled(index)).filter(|_| is_total),
            // In "0.75% / 100" the working does what the sign has done already.
            expr.value(&|index, _| self.value(index).times(if self.figures[index].is_share() { 100.0 } else { 1.0 }))
                .filter(|_| divides_by_100(expr, self.figures)),
        ];
        std::iter::once(literal).chain(others.into_iter().flatten()).collect()
    }

    pub(super) fn claimed_period(&self, sentence: &Sentence<'_>, working: &Side, result: &Figure) -> Option<Period> {
        let first = &self.figures[working.expr.operands()[0]];
        // "Annual revenue = …" describes the result, not the first operand.
        let heading = first.announced.filter(|_| !sentence.tokens.before(working.tokens.start).is("of at"));
        result.stated_period().or(heading).filter(|_| !result.is_share())
    }

    fn judge(&mut self, sentence: &Sentence<'_>, equation: Equation<'_>) {
        let (figures, expr) = (self.figures, &equation.working.expr);
        let (result, operands) = (&figures[equation.result], expr.operands());
        let period = self.claimed_period(sentence, equation.working, result);
        let readings = self.readings(expr, period);
        let Some(&value) = readings.first().filter(|_| result.role != Usage::Name) else { return };
        let working = expr.show(figures);
        let at = span(&sentence.tokens, &equation.working.tokens, figures, &operands, result);

        if value.rounds_to(result) {
            let counts_periods = operands.iter().any(|&index| self.may_count_periods(index));
            self.bases[equation.result] = match FigureError::of_period(&working, value, result, period) {
                Some(fault) if equation.complete && !counts_periods => Basis::Wrong(fault.at(at)),
                _ if let Some(period) =
                    period.filter(|period| self.may_be_of_another_period(value, *period, &operands)) =>
                {
                    Basis::Unproven(format!("{working} gives this, but nothing shows that it is for a {period}."))
                }
                _ => Basis::calculated(working, operands),
            };
            self.periods[equation.result] = period.or(value.period);
            return;
        }
        let factors = unwritten_factors(value, result, period, operands.iter().map(|&index| &figures[index]));
        if readings.iter().any(|value| value.rounds_to(result))
            || factors.iter().any(|&by| value.times(by).rounds_to(result))
        {
            self.bases[equation.result] = Basis::calculated(working, operands);
            return;
        }
        let others: Vec<_> =
            sentence.figures.clone().filter(|index| !operands.contains(index) && *index != equation.result).collect();
        if equation.link == Link::Loose
            && let Some(&other) =
                others.iter().find(|&&index| figures[index].unit == value.unit && value.rounds_to(&figures[index]))
        {
            self.bases[other] = Basis::calculated(working, operands);
        } else if equation.complete
            && self.is_about(sentence, &equation, value, &operands)
            && !self.is_explained_by(&others, &operands, value, result, &factors)
        {
            self.bases[equation.result] = Basis::Wrong(FigureError::of_amount(&working, value, result, period).at(at));
        }
    }

    /// Whether a price that has no period follows one for another period, which it may be worked out from.
    fn may_be_of_another_period(&self, value: Amount, claimed: Period, operands: &[usize]) -> bool {
        let is_bare_price = |index: &&usize| self.figures[**index].is_money() && self.periods[**index].is_none();
        let before = self.figures[..operands[0]].iter().rev().take(4);
        let latest = before
            .filter(|figure| figure.is_money())
            .filter_map(|figure| figure.period)
            .find(|period| *period != claimed);
        let is_new = |&index: &usize| {
            !self.known.is_given(&self.figures[index])
                && !self.figures[..index].iter().any(|other| other.same_amount(&self.figures[index]))
        };
        value.period.is_none() && !value.timed && latest.is_some() && operands.iter().filter(is_bare_price).any(is_new)
    }

    /// Whether the result is meant as the value of the working, and does not merely stand beside it.
    pub(super) fn is_about(
        &self,
        sentence: &Sentence<'_>,
        equation: &Equation<'_>,
        value: Amount,
        operands: &[usize],
    ) -> bool {
        let result = &self.figures[equation.result];
        let tokens = &sentence.tokens[equation.working.tokens.clone()];
        let operands = || operands.iter().map(|&index| &self.figures[index]);

        let has_sign = tokens.iter().any(|token| matches!(token.kind, Kind::Op(_)));
        let units_fit = match result.unit {
            Denomination::Money(_) => {
                value.is_money() || (equation.link == Link::Sign && has_sign && operands().all(|o| o.noun.is_none()))
            }
            Denomination::Percent | Denomination::Points => {
                !value.is_money() && (equation.link == Link::Sign || value.high.abs() <= 10.0)
            }
            Denomination::Plain => {
                !value.is_money() || (equation.link == Link::Sign && result.counts == Counts::Unsaid)
            }
        };
        // A dash that gives a loss where the text has a gain was probably no minus.
        let dash = value.high < 0.0
            && result.low > 0.0
            && tokens.iter().any(|token| token.kind == Kind::Dash && !(token.spaced && equation.link == Link::Sign));
        let spaced_range = !result.is_range() && tokens.iter().any(|t| t.figure().is_some() && t.text.contains(" - "));
        let coincidental = self.is_idiom(sentence, equation.working)
            || result.role == Usage::Year
            || operands().any(|operand| operand.same_amount(result) || operand.role == Usage::Year)
            || (matches!(result.counts, Counts::Time | Counts::Measure)
                && !has_sign
                && operands().any(Figure::is_share));
        let within_bound = result.bound && (0.5..2.0).contains(&(value.high / result.high));
        units_fit && !dash && !spaced_range && !within_bound && (equation.link == Link::Sign || !coincidental)
    }

    /// Such as 24/7, 2x2 or a fall of 10-5.
    pub(super) fn is_idiom(&self, sentence: &Sentence<'_>, working: &Side) -> bool {
        let is_small =
            |figure: &Figure| figure.unit == Denomination::Plain && figure.high <= 365.0 && figure.step >= 1.0;
        let mut signs = sentence.tokens[working.tokens.clone()].iter().skip(1);
        working.expr.operands().into_iter().all(|index| is_small(&self.figures[index]))
            && signs.any(|token| matches!(token.text, "/" | "-" | "–" | "x") && !token.spaced)
    }

    /// Whether the result also takes in another figure of the sentence, which the working left out.
    fn is_explained_by(
        &self,
        others: &[usize],
        operands: &[usize],
        value: Amount,
        result: &Figure,
        factors: &[f64],
    ) -> bool {
        let is_new = |index: &&usize| {
            let figure = &self.figures[**index];
            let repeats = operands.iter().any(|&operand| self.figures[operand].same_amount(figure));
            figure.role == Usage::Quantity && !repeats && !self.is_operand[**index] && figure.at.start < result.at.start
        };
        others.iter().filter(is_new).any(|&index| {
            let other = self.value(index);
            let ops = [Op::Multiply, Op::Divide, Op::Add, Op::Subtract];
            let mut joined = ops.into_iter().flat_map(|op| [value.apply(op, other), other.apply(op, value)]).flatten();
            joined.any(|value| factors.iter().chain(&[1.0]).any(|&by| value.times(by).matches(result)))
        })
    }

    /// `a × b = c × d`. The right side may instead carry on from the result: `2 × 3 = 6 × 12 = 72`.
    fn judge_step(&mut self, sentence: &Sentence<'_>, left: &Side, right: &Side) {
        let (before, after) = (self.readings(&left.expr, None), self.readings(&right.expr, None));
        let (Some(&from), Some(&to)) = (before.first(), after.first()) else { return };
        let operands = right.expr.operands();
        let next = &self.figures[operands[0]];
        if before.iter().any(|value| value.rounds_to(next)) {
            self.bases[operands[0]] = Basis::calculated(left.expr.show(self.figures), left.expr.operands());
            return;
        }
        let close = |a: &Amount, b: &Amount| {
            [1.0, 100.0, 0.01, 1e3, 1e-3, 1e6, 1e-6]
                .iter()
                .any(|by| (a.high * by - b.high).abs() <= b.high.abs() * 0.01 + a.slack * by + b.slack)
        };
        let has_sign = sentence.tokens[left.tokens.clone()].iter().any(|token| matches!(token.kind, Kind::Op(_)));
        if has_sign && from.unit == to.unit && !before.iter().any(|a| after.iter().any(|b| close(a, b))) {
            let show = |side: &Side, value: Amount| {
                let amount = Figure { unit: value.unit, ..value.written_as(next) };
                format!("{} is {amount}", side.expr.show(self.figures))
            };
            let last = &self.figures[operands[operands.len() - 1]];
            let at = span(&sentence.tokens, &(left.tokens.start..right.tokens.end), self.figures, &operands, last);
            let message = format!("{}, but {}.", show(left, from), show(right, to));
            // Any of the step's new figures may be the wrong one, so nothing is traced to them.
            let fault =
                FigureError { at: at.clone(), message: message.clone(), due: from.written_as(next), period: None };
            let is_new = |index: &usize| {
                !left.expr.operands().iter().any(|&old| self.figures[old].same_amount(&self.figures[*index]))
            };
            for index in operands.into_iter().filter(is_new).collect::<Vec<_>>() {
                self.bases[index] = Basis::Unsound(Box::new(fault.clone()));
            }
            self.other_faults.push((at, message));
        }
    }
}

fn divides_by_100(expr: &Expr, figures: &[Figure]) -> bool {
    let is_100 = |divisor: &Expr| matches!(divisor, Expr::Figure { index, .. } if figures[*index].low == 100.0);
    expr.parts().into_iter().any(|part| matches!(part, Expr::Binary(_, Op::Divide, divisor) if is_100(divisor)))
}

/// Conversions that writers make without showing them.
pub fn unwritten_factors<'a>(
    value: Amount,
    result: &Figure,
    period: Option<Period>,
    operands: impl Iterator<Item = &'a Figure> + Clone,
) -> Vec<f64> {
    let mut factors = match (value.period, period) {
        (Some(Period::Day), Some(Period::Year)) => vec![365.0, 360.0, 260.0, 250.0],
        (Some(Period::Day), Some(Period::Month)) => vec![30.0],
        (Some(Period::Week), Some(Period::Month)) => vec![4.0, 4.33],
        (Some(from), to) => vec![from.to(to.unwrap_or(Period::Year))],
        (None, Some(Period::Year)) if !value.timed => vec![12.0, 52.0, 365.0],
        (None, Some(Period::Month)) if !value.timed => vec![1.0 / 12.0],
        _ => Vec::new(),
    };
    let any = |test: &dyn Fn(&Figure) -> bool| operands.clone().any(test);
    if result.is_share() && !any(&Figure::is_share) {
        factors.push(0.01);
    }
    // Working in millions, with the scale on one side only.
    if result.scale > 1.0 && !any(&|operand| operand.scale > 1.0 || operand.high >= 1e3) {
        factors.push(result.scale);
    }
    if result.scale == 1.0 && result.unit == Denomination::Plain && value.is_money() {
        factors.extend(operands.clone().filter(|operand| operand.scale > 1.0).map(|operand| 1.0 / operand.scale));
    }
    if matches!(result.counts, Counts::Time | Counts::Measure) && !any(&|operand| operand.noun == result.noun) {
        let time = [7.0, 12.0, 24.0, 30.0, 52.0, 60.0, 365.0, 3600.0];
        let steps: &[f64] = if result.counts == Counts::Time { &time } else { &[100.0, 1e3, 1024.0, 1e6] };
        factors.extend(steps.iter().flat_map(|&step| [step, 1.0 / step]));
    }
    factors
}
