//! Faults a result that prose gives without working, where its terms pose one sum and nothing nearby explains it.

mod rates;
mod shapes;
mod wording;

use shapes::{Sum, verb};
use wording::{Term, TermRole, WordProblem, says, terms};

use super::{Audit, Basis, FigureError, amount::Amount, expression::Expr, sums::unwritten_factors};
use crate::checks::parse::{Denomination, Figure, Kind, LineKind, Op, Peek, Sentence, Token, Usage};

/// A sentence with more figures is a list of data.
const MAX_TERMS: usize = 12;
/// How many figures back an unstated factor is looked for.
const CONTEXT: usize = 24;
/// After a result, these show that more went into it.
const AFTERTHOUGHTS: &str = "after including includes inclusive net once accounting adjusted factoring depending \
    with discount discounted given assuming because due";

impl Audit<'_> {
    /// `above` is the paragraph so far.
    pub(super) fn problem_fault(
        &self,
        index: usize,
        sentence: &Sentence<'_>,
        above: &[Sentence<'_>],
    ) -> Option<FigureError> {
        let problem = self.problem(index, sentence, above)?;
        let Sum { readings, is_sure } = problem.sum()?;
        let result = &self.figures[index];
        let period = result.stated_period().filter(|_| result.is_money());
        if readings.iter().any(|expr| self.could_mean(expr, index, sentence)) {
            return None;
        }
        let in_period = |value: Amount| period.map_or(value, |period| value.per(period));
        let distance = |value: Amount| (in_period(value).high / result.high).abs().ln().abs();
        let valued = readings.iter().filter_map(|expr| Some((expr, expr.value(&|index, _| self.value(index))?)));
        let (expr, value) = match result.is_share() {
            true => valued.into_iter().next()?,
            false => valued.min_by(|a, b| distance(a.1).total_cmp(&distance(b.1)))?,
        };
        // A result that is far out was more likely reached in some other way.
        let near = problem.is_stated || distance(value) < 2.5_f64.ln();
        let alike = value.is_money() == result.is_money() && (value.low != value.high) == result.is_range();
        (alike && (in_period(value).has_slipped_to(result) || (is_sure && near))).then(|| match *expr {
            Expr::Figure { index, .. } => FigureError::of_conversion(&self.figures[index], value, result, period),
            _ => FigureError::of_amount(&expr.show(self.figures), value, result, period),
        })
    }

    fn problem<'a>(
        &'a self,
        index: usize,
        sentence: &'a Sentence<'a>,
        above: &'a [Sentence<'a>],
    ) -> Option<WordProblem<'a>> {
        let all = (sentence.figures.len() <= MAX_TERMS && sentence.block != LineKind::Row)
            .then(|| terms(sentence, self.figures))?;
        let nth = all.iter().position(|term| term.index == index)?;
        let (result, later) = (all[nth], &all[nth + 1..]);
        let afterwards = [result.after, later.first().map_or(&[], Term::name)];
        if result.figure.bound || (!result.is_equated() && afterwards.iter().any(|words| says(words, AFTERTHOUGHTS))) {
            return None;
        }
        let between = |from: usize, to: usize| {
            let place = |byte: usize| sentence.tokens.partition_point(|token| token.start < byte);
            &sentence.tokens[place(from)..place(to)]
        };
        let mut problem = WordProblem {
            terms: self.still_in_play(&all[..nth]),
            result,
            premise: &[],
            claim: [result.lead(), result.trail()].concat(),
            is_offered: result.is_concluded(),
            is_stated: result.is_equated() && nth > 0,
            known: self.known,
        };
        if nth > 0 {
            // A heading such as "Break-even:" says nothing about an equation.
            let heading = all[0].before.iter().find(|token| token.text == ":").filter(|_| problem.is_stated);
            // Nor does the working of a term.
            let worked = problem.terms.first().filter(|term| self.is_worked(term.index));
            let start = worked.map(|term| term.figure.at.start).or(heading.map(Token::end));
            problem.premise = between(start.unwrap_or(0), result.figure.at.start);
            problem.terms.splice(..0, self.carried(&problem, above));
        } else if says(result.lead(), "annualized annualised that's") {
            problem.terms.extend(self.amounts_before(above).pop().filter(|term| term.part == TermRole::Amount));
        } else if let Some(last) = later.last() {
            // "$91,000 (26 sites at $3,500)" or "$91,000 for 26 sites at $3,500".
            let joint = result.after.before(result.after.len());
            problem.is_stated = joint.kind == Kind::Open && last.after.at(last.trail().len()).kind == Kind::Close;
            problem.is_offered = joint.is("for across from");
            problem.claim = [&result.lead()[result.lead().len().saturating_sub(2)..], result.name()].concat();
            problem.claim.retain(|word| word.start != joint.start);
            problem.premise = between(joint.start, usize::MAX);
            let in_one_clause = later.iter().all(|term| term.clause().len() == term.before.len());
            problem.terms = later.iter().copied().filter(|_| in_one_clause).collect();
        } else {
            problem.terms = self.listed(sentence, above)?;
            problem.is_offered = true;
        }
        Some(problem)
    }

    fn is_worked(&self, index: usize) -> bool {
        matches!(self.bases[index], Basis::Calculated(_) | Basis::Wrong(_))
    }

    /// The money in the sentence before.
    fn amounts_before<'a>(&'a self, above: &'a [Sentence<'a>]) -> Vec<Term<'a>> {
        let previous = above.last().filter(|previous| previous.figures.len() <= MAX_TERMS);
        previous
            .into_iter()
            .flat_map(|previous| terms(previous, self.figures))
            .filter(|term| term.figure.is_money())
            .collect()
    }

    /// Without the terms that a later one was worked out from.
    fn still_in_play<'a>(&self, earlier: &[Term<'a>]) -> Vec<Term<'a>> {
        let mut kept: Vec<Term<'_>> = Vec::new();
        for &term in earlier {
            let is_worked = self.is_worked(term.index);
            let explains_share = term.before.before(term.before.len()).kind == Kind::Open;
            match term.part {
                TermRole::Amount if is_worked => kept.clear(),
                TermRole::Price if is_worked => kept.retain(|other| other.part == TermRole::Count),
                TermRole::Count if is_worked => kept.retain(|other| other.figure.is_money()),
                TermRole::Count if explains_share => drop(kept.pop_if(|last| last.part == TermRole::Share)),
                _ => {}
            }
            kept.push(term);
        }
        kept
    }

    /// The term that a sentence takes from the one before: "For 50 users, this yields", or "Subtracting $2M leaves".
    fn carried<'a>(&'a self, problem: &WordProblem<'a>, above: &'a [Sentence<'a>]) -> Option<Term<'a>> {
        let [term] = problem.terms[..] else { return None };
        let mut amounts = self.amounts_before(above);
        let last = amounts.pop()?;
        let follows = match term.part {
            TermRole::Count => says(&problem.claim, "this") || (amounts.is_empty() && last.figure.per.is_some()),
            _ => verb(term.before).is_some() && matches!(self.bases[last.index], Basis::Calculated(_)),
        };
        follows.then_some(last)
    }

    /// The terms of a list of two amounts that `line` closes.
    fn listed<'a>(&'a self, line: &Sentence<'_>, above: &'a [Sentence<'a>]) -> Option<Vec<Term<'a>>> {
        let items: Vec<_> =
            above.iter().rev().take_while(|item| item.block == LineKind::Item).take(MAX_TERMS).collect();
        let is_pair = items.iter().map(|item| item.figures.len()).sum::<usize>() == 2;
        let terms = || items.iter().rev().flat_map(|item| terms(item, self.figures)).collect::<Vec<_>>();
        (line.block == LineKind::Item && is_pair)
            .then(terms)
            .filter(|terms| terms.iter().all(|term| term.is_first && term.figure.is_money()))
    }

    /// Whether the result fairly comes from `expr`, or from it and one more figure that stands nearby.
    fn could_mean(&self, expr: &Expr, index: usize, sentence: &Sentence<'_>) -> bool {
        let (result, operands) = (&self.figures[index], expr.operands());
        let period = result.stated_period();
        let converted = |value: Amount| {
            let factors = unwritten_factors(value, result, period, operands.iter().map(|&at| &self.figures[at]));
            // A result for another period than its working's must have been converted.
            let as_it_is = value.period.zip(period).is_none_or(|(own, claimed)| own == claimed);
            factors.into_iter().chain(as_it_is.then_some(1.0)).map(move |by| value.times(by))
        };
        let values: Vec<_> = self.readings(expr, period).into_iter().flat_map(converted).collect();
        // Prose rounds more freely than an equation does.
        let loosely = Figure { rough: true, ..result.clone() };
        if values.iter().any(|value| value.rounds_to(&loosely)) {
            return true;
        }
        let is_new = |other: &usize| {
            let figure = &self.figures[*other];
            figure.role == Usage::Quantity
                && !operands.iter().chain([&index]).any(|&at| self.figures[at].same_amount(figure))
        };
        let nearby = (index.saturating_sub(CONTEXT)..sentence.figures.end).chain(self.givens.clone());
        nearby.filter(is_new).map(|other| self.value(other)).any(|other| {
            let ops: &[Op] = match other.unit {
                Denomination::Money(_) => &[Op::Add, Op::Subtract],
                Denomination::Plain => &[Op::Multiply, Op::Divide],
                _ => &[Op::Multiply, Op::Add, Op::Subtract],
            };
            let with = |value: Amount| {
                let fits = value.is_money() || !other.is_money();
                ops.iter().filter(move |_| fits).filter_map(move |&op| value.apply(op, other))
            };
            let in_a_term = operands.iter().flat_map(|&changed| {
                let own = self.value(changed);
                let instead = with(own).chain((own.unit == other.unit && own.is_money()).then_some(other));
                instead.filter_map(move |new| expr.value(&|at, _| if at == changed { new } else { self.value(at) }))
            });
            values
                .iter()
                .copied()
                .flat_map(with)
                .chain(in_a_term.flat_map(converted))
                .any(|value| value.matches(result))
        })
    }
}
