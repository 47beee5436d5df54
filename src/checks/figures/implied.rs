//! Follows sums that prose makes without operators: "50 users at $1,300 a month cost $65,000 a month".

use super::{Audit, Basis, amount::Amount, expression::sign};
use crate::checks::parse::{Counts, Denomination, Figure, Kind, Op, Peek, Period, Sentence, Token, Usage};

/// How many figures back a result may reach.
const REACH: usize = 8;
const RESULT_CUES: &str = "yield yields yielding generate generates generating total totals totaling totalling \
    equal equals equates equating translates translating amounts amounting comes produces produce gives giving \
    results resulting implies implying represents representing reach reaches that's means brings cost costs costing";

/// A way to reach a figure from others.
struct Derivation {
    value: Amount,
    operands: [Option<usize>; 3],
    ops: [Op; 2],
}

impl Audit<'_> {
    pub(super) fn judge_implied(&mut self, sentence: &Sentence<'_>, above: &[Sentence<'_>]) {
        let paragraph_start = above.first().unwrap_or(sentence).figures.start;
        for (at, token) in sentence.tokens.iter().enumerate() {
            let Some(index) = token.figure() else { continue };
            let figure = &self.figures[index];
            let is_payback = figure.counts == Counts::Time
                && sentence.tokens[at.saturating_sub(6)..at].iter().any(|token| token.is("payback"));
            let open = matches!(self.bases[index], Basis::Bare | Basis::Assumed) && !self.is_operand[index];
            if !open
                || self.searches_left == 0
                || !(figure.is_notable() || figure.is_count() || is_payback)
                || self.known.is_given(figure)
            {
                continue;
            }
            self.searches_left -= 1;
            // An equals sign points at its own sentence.
            let equated = sentence.tokens.before(at).kind == Kind::Equals;
            let pool = self.pool(index, sentence, if equated { sentence.figures.start } else { paragraph_start });
            let lead_in = &sentence.tokens[at.saturating_sub(12)..at];
            let lead_in = lead_in.rsplit(|token| token.figure().is_some()).next().unwrap_or_default();
            if let Some(basis) = self.implied_basis(index, sentence, &pool, lead_in) {
                self.bases[index] = basis;
            }
        }
    }

    /// The figures that the one at `index` may come from, nearest first.
    fn pool(&self, index: usize, sentence: &Sentence<'_>, paragraph_start: usize) -> Vec<usize> {
        let earlier = (paragraph_start..index).rev().take(REACH);
        // A later amount is more likely to come from this one.
        let is_factor = |other: &usize| !self.figures[*other].is_money() || self.figures[*other].per.is_some();
        let later = (index + 1..sentence.figures.end).take(3).filter(is_factor);
        let mut pool: Vec<usize> = Vec::new();
        for other in earlier.chain(later).chain(self.givens.clone()) {
            let figure = &self.figures[other];
            let usable = figure.role == Usage::Quantity && figure.low > 0.0 && figure.low != 1.0;
            let wrong = matches!(self.bases[other], Basis::Wrong(_));
            if usable && !wrong && !pool.iter().any(|&kept| self.figures[kept].same_amount(figure)) {
                pool.push(other);
            }
        }
        pool
    }

    fn implied_basis(
        &self,
        index: usize,
        sentence: &Sentence<'_>,
        pool: &[usize],
        lead_in: &[Token<'_>],
    ) -> Option<Basis> {
        let result = &self.figures[index];
        let period = result.stated_period();
        let in_period = |value: Amount| period.map_or(value, |period| value.per(period));
        let fits = |value: Amount| {
            let unit = if result.is_share() { !value.is_money() } else { value.unit == result.unit };
            let yearly = period.is_none() && value.per(Period::Year).matches(result);
            unit && (in_period(value).matches(result) || yearly)
        };
        let is_own = |other: &usize| sentence.figures.contains(other);
        let found = self
            .derive(pool, result, &fits)
            .filter(|found| !found.operands.iter().flatten().any(|&other| self.figures[other].same_amount(result)));
        if let Some(found) = found {
            let mut operands = found.operands.iter().flatten();
            let (count, near) = (operands.clone().count(), operands.all(is_own));
            let any = |test: &dyn Fn(usize) -> bool| found.operands.iter().flatten().any(|&other| test(other));
            let priced = found.ops[0] == Op::Multiply
                && any(&|other| self.figures[other].per.is_some())
                && any(&|other| is_own(&other));
            let telling = match count {
                _ if result.is_share() => near && count == 2,
                1 => found.operands[0].is_some_and(|from| from < index || self.givens.contains(&from)),
                2 => result.is_distinctive() || lead_in.iter().any(is_cue) || near || priced,
                _ => result.is_distinctive() || near,
            };
            let operands: Vec<_> = found.operands.into_iter().flatten().collect();
            let labelled = matches!(self.bases[index], Basis::Assumed) && !result.is_distinctive();
            return (telling && !labelled).then(|| Basis::calculated(self.show(&found, result), operands));
        }
        if pool
            .iter()
            .any(|&other| self.figures[other].same_amount(result) && is_own(&other) && self.periods[other] == period)
        {
            return None;
        }
        let of_period =
            || self.period_fault(index, sentence, pool).or_else(|| self.restatement_fault(index, sentence, lead_in));
        result.is_money().then(of_period)?.map(|fault| Basis::Wrong(fault.at(result.at.clone())))
    }

    /// The simplest derivation whose value `fits`.
    fn derive(&self, pool: &[usize], result: &Figure, fits: &impl Fn(Amount) -> bool) -> Option<Derivation> {
        let values: Vec<_> = pool.iter().map(|&index| (index, self.value(index))).collect();
        let alone = values.iter().find(|(_, value)| value.period.is_some() && fits(*value));
        if let Some(&(index, value)) = alone {
            return Some(Derivation { value, operands: [Some(index), None, None], ops: [Op::Multiply; 2] });
        }
        let mut pairs = Vec::new();
        for (&(a, left), &(b, right)) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
            for op in [Op::Multiply, Op::Divide, Op::Add, Op::Subtract] {
                if let Some(value) = left.apply(op, right).filter(|_| a != b && makes_sense(left, op, right)) {
                    pairs.push(Derivation { value, operands: [Some(a), Some(b), None], ops: [op; 2] });
                }
            }
        }
        if let Some(at) = pairs.iter().position(|pair| fits(pair.value)) {
            return Some(pairs.swap_remove(at));
        }
        let products = pairs.iter().filter(|pair| pair.ops[0] == Op::Multiply && pair.value.is_money());
        products.flat_map(|pair| values.iter().map(move |third| (pair, third))).find_map(|(pair, &(c, third))| {
            let op = if third.is_money() { Op::Add } else { Op::Multiply };
            let value =
                pair.value.apply(op, third).filter(|value| !pair.operands.contains(&Some(c)) && fits(*value))?;
            // There are so many triples that one comes close to almost any figure.
            let is_exact = |value: Amount| (value.low - result.low).abs() <= result.step / 2.0;
            (is_exact(value) || is_exact(value.per(result.stated_period().unwrap_or(Period::Year)))).then_some(())?;
            Some(Derivation { value, operands: [pair.operands[0], pair.operands[1], Some(c)], ops: [Op::Multiply, op] })
        })
    }

    fn show(&self, found: &Derivation, result: &Figure) -> String {
        let signs = ["", sign(found.ops[0]), sign(found.ops[1])];
        let terms = found.operands.iter().flatten().zip(signs);
        let working: String = terms.map(|(&index, sign)| format!("{sign}{:#}", self.figures[index])).collect();
        match found.value.period.filter(|_| !found.value.matches(result)) {
            Some(period) => format!("{working} a {period}, over a {}", result.stated_period().unwrap_or(Period::Year)),
            None => working,
        }
    }
}

/// Whether it announces a result.
fn is_cue(token: &Token<'_>) -> bool {
    token.is(RESULT_CUES) || matches!(token.kind, Kind::Equals | Kind::Arrow)
}

fn makes_sense(left: Amount, op: Op, right: Amount) -> bool {
    match op {
        Op::Multiply => !right.is_money() && left.unit != Denomination::Percent,
        Op::Divide => {
            left.unit != Denomination::Percent
                && right.unit != Denomination::Percent
                && (left.is_money() || !right.is_money())
        }
        _ => left.is_money() && (left.unit == right.unit || right.unit == Denomination::Percent),
    }
}
