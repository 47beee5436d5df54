//! The sums that a set of terms can pose. Each must use every term, and the result must be worded as its answer.

use super::wording::{Flow, Term, TermRole, WordProblem, is_plain, says};
use crate::checks::{
    figures::expression::{Expr, operator},
    parse::{Counts, Kind, Op, Peek, Period, Stem, Token},
};

/// Words that show that a result is more than a price times a count.
const COMPLICATIONS: &str = "net profit profits loss losses margin after additional extra including include includes \
    plus excluding less minus times only remaining fixed discount discounts discounted rebates half some most \
    increase increases reduce reduces upfront setup budget cap capped against versus vs compared while whereas but \
    not than break breakeven another also growth growing inflation partial adherence tiered list";
const NET: &str = "net profit surplus loss deficit shortfall margin leave leaves leaving";

/// The sum that a problem poses.
pub struct Sum {
    /// More than one, where the words leave it open.
    pub readings: Vec<Expr>,
    /// If not, only a slipped decimal point is a fault.
    pub is_sure: bool,
}

pub fn sure(readings: impl Into<Vec<Expr>>) -> Sum {
    Sum { readings: readings.into(), is_sure: true }
}

impl From<Term<'_>> for Expr {
    fn from(term: Term<'_>) -> Self {
        Self::Figure { index: term.index, aside: None }
    }
}

pub fn join(left: impl Into<Expr>, op: Op, right: impl Into<Expr>) -> Expr {
    Expr::Binary(left.into().into(), op, right.into().into())
}

/// The operation that a verb such as "subtracting" names.
pub fn verb(tokens: &[Token<'_>]) -> Option<Op> {
    let verbs = [
        (Op::Add, "adding"),
        (Op::Subtract, "subtracting deducting"),
        (Op::Multiply, "multiplying"),
        (Op::Divide, "dividing"),
    ];
    verbs.into_iter().find(|(_, verbs)| says(tokens, verbs)).map(|(op, _)| op)
}

impl WordProblem<'_> {
    pub fn sum(&self) -> Option<Sum> {
        let mut sorted = self.terms.clone();
        sorted.sort_by_key(|term| term.part);
        let parts: Vec<_> = sorted.iter().map(|term| term.part).collect();
        let by_parts = || match parts[..] {
            [TermRole::Amount | TermRole::Price] => self.conversion(sorted[0]),
            [TermRole::Amount, TermRole::Amount] if self.result.part == TermRole::Span => {
                self.payback(sorted[0], sorted[1])
            }
            [TermRole::Amount, TermRole::Amount] | [TermRole::Price, TermRole::Price] => {
                self.difference(sorted[0], sorted[1])
            }
            [TermRole::Amount, TermRole::Price] => self.break_even(sorted[0], sorted[1]),
            [TermRole::Amount, TermRole::Count] => self.per_head(sorted[0], sorted[1]),
            [TermRole::Amount | TermRole::Price, TermRole::Share] => self.share(sorted[0], sorted[1]),
            [TermRole::Amount, TermRole::Span] => self.over_time(sorted[0], sorted[1]),
            _ => None,
        };
        self.instruction().or_else(|| self.steps()).or_else(by_parts).or_else(|| self.product(&sorted))
    }

    /// Whether the result is offered as the answer, with no subject of its own but those in `also`.
    pub fn asks_for(&self, also: &str) -> bool {
        let head = self.result.head().map_or("", |word| word.text);
        self.is_stated
            || (self.is_offered
                && is_plain(&self.claim[usize::from(self.claim.at(0).is("for"))..], &format!("{also} {head}")))
    }

    /// Whether the result is for each of whatever `term` is for.
    pub fn is_for_each(&self, term: Term<'_>) -> bool {
        self.result.figure.per.or(self.result.head().map(|word| Stem::of(word.text))) == term.figure.per
    }

    pub fn is_simple(&self) -> bool {
        !says(self.premise, COMPLICATIONS) && !self.premise.iter().any(|token| matches!(token.kind, Kind::Op(_)))
    }

    /// "Dividing $9M by 12 sites gives".
    fn instruction(&self) -> Option<Sum> {
        let [first, second] = self.terms[..] else { return None };
        let op = verb(first.before)?;
        let joint = ["to and", "from", "by", "by among across"][op as usize];
        let (left, right) = if op == Op::Subtract { (second, first) } else { (first, second) };
        let has_more = says(second.after, "and then") || second.before.iter().any(|token| token.kind == Kind::Comma);
        (says(second.before, joint) && !has_more && self.is_offered).then(|| sure([join(left, op, right)]))
    }

    /// Working that carries on from an amount: "$6M, plus $200K in fees, for a total of".
    fn steps(&self) -> Option<Sum> {
        let operators = |tokens: &[Token<'_>]| -> Vec<Op> {
            let is_hyphen = |at: &usize| tokens[*at].kind == Kind::Dash && !tokens[*at].spaced;
            let found = (0..tokens.len()).filter(|at| !is_hyphen(at)).filter_map(|at| operator(tokens, at));
            found.map(|(op, _)| op).chain(verb(tokens)).collect()
        };
        let (&first, rest) =
            self.terms.split_first().filter(|(first, rest)| first.figure.is_money() && !rest.is_empty())?;
        let mut expr = Expr::from(first);
        for term in rest {
            let [op] = operators(term.before)[..] else { return None };
            let fits = match op {
                // A single payment and a yearly one may be summed over any number of years.
                Op::Add | Op::Subtract => {
                    is_like(&first, term)
                        && (first.figure.period == term.figure.period || self.result.figure.stated_period().is_some())
                }
                _ => term.before.iter().any(|token| token.kind == Kind::Comma) && !term.figure.is_money(),
            };
            if !fits || term.before.iter().any(|token| token.kind == Kind::Dash && token.spaced) {
                return None;
            }
            expr = join(expr, op, *term);
        }
        let is_whole = operators(first.clause()).is_empty() && operators(self.result.before).is_empty();

        (is_whole && self.is_for_each(first) && self.asks_for(NET)).then(|| sure([expr]))
    }

    /// What comes in against what goes out, as an amount or a margin.
    fn difference(&self, a: Term<'_>, b: Term<'_>) -> Option<Sum> {
        let opposed = (a.flow()? == Flow::Spent) != (b.flow()? == Flow::Spent);
        if !opposed || !is_like(&a, &b) || !says(&self.claim, NET) || !self.asks_for(NET) {
            return None;
        }
        let (more, less) = if a.figure.high < b.figure.high { (b, a) } else { (a, b) };
        let gap = || join(more, Op::Subtract, less);
        if self.result.figure.is_share() {
            let bases = if a.flow() == Some(Flow::Spent) { [b, a] } else { [a, b] };
            return Some(sure(bases.map(|base| join(gap(), Op::Divide, base))));
        }
        self.is_for_each(a).then(|| sure([gap()]))
    }

    fn break_even(&self, costs: Term<'_>, price: Term<'_>) -> Option<Sum> {
        let also = format!("break even breakeven point occurs requires {}", self.result.name().at(0).text);
        let asked = says(&self.claim, "break breakeven") && self.asks_for(&also);
        let counted = matches!(self.result.figure.counts, Counts::Things) && self.result.is_priced_by(price, false);
        let is_margin = price.flow() != Some(Flow::Spent) && costs.flow() == Some(Flow::Spent);
        (asked && counted && is_margin).then(|| sure([join(costs, Op::Divide, price)]))
    }

    fn payback(&self, a: Term<'_>, b: Term<'_>) -> Option<Sum> {
        let (outlay, gain) = if a.figure.stated_period().is_some() { (b, a) } else { (a, b) };
        let is_yearly = outlay.figure.stated_period().is_none() && gain.figure.stated_period() == Some(Period::Year);
        let asked = says(self.result.name(), "years") && self.asks_for("payback period years");
        (is_yearly && asked && gain.flow() == Some(Flow::Saved)).then(|| sure([join(outlay, Op::Divide, gain)]))
    }

    /// "$9M across 12 sites is $750K per site".
    fn per_head(&self, amount: Term<'_>, count: Term<'_>) -> Option<Sum> {
        self.result.head().filter(|word| Some(Stem::of(word.text)) == count.figure.noun)?;
        let spread = says(count.before, "across among over between") && self.flows_from(amount);
        (spread && self.is_simple() && self.asks_for("")).then(|| sure([join(amount, Op::Divide, count)]))
    }

    /// "A 30% rebate on $900" may lead to the rebate or to what is left.
    fn share(&self, base: Term<'_>, share: Term<'_>) -> Option<Sum> {
        let applies = share.index + 1 == base.index && base.before.len() <= 5 && says(base.before, "on to off");
        let op = if says(base.before, "discount rebate reduction cut off withhold") { Op::Subtract } else { Op::Add };
        let asked = self.asks_for("net price") && (base.figure.per.is_none() || self.is_for_each(base));
        (applies && asked).then(|| sure([join(base, Op::Multiply, share), join(base, op, share)]))
    }
}

/// Whether they can be added as they stand.
fn is_like(a: &Term<'_>, b: &Term<'_>) -> bool {
    let periods = a.figure.stated_period().zip(b.figure.stated_period());
    a.figure.unit == b.figure.unit && a.figure.per == b.figure.per && periods.is_none_or(|(a, b)| a == b)
}
