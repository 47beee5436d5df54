//! Judges tables and lists: a total under a column, and a row that breaks the rule of the others.

use super::{Audit, Basis, FigureError, amount::Amount, expression::sign};
use crate::checks::parse::{Kind, LineKind, Op, Peek, Period, Sentence, Token, Usage};

/// These widen a total beyond the lines above it.
const WIDER: &str = "with including incl after plus net over";
/// Headings of a column that may be worked out from others.
const OUTCOMES: &str = "total net profit surplus loss margin cost costs spend revenue annual monthly savings";
const MAX_COLUMNS: usize = 10;
const MAX_ROWS: usize = 200;
/// Rows that are not simply added.
const NOT_ADDED: &str = "total subtotal net profit margin per rate price average less minus discount each unit \
    including includes of if scenario low high";

impl Audit<'_> {
    /// The figure in each cell that has just one.
    fn cells(&self, row: &Sentence<'_>) -> Vec<Option<usize>> {
        let lone = |cell: &[Token<'_>]| {
            let mut amounts =
                cell.iter().filter_map(Token::figure).filter(|&at| self.figures[at].role == Usage::Quantity);
            amounts.next().filter(|_| amounts.next().is_none())
        };
        row.tokens.split(|token| token.kind == Kind::Cell).map(lone).collect()
    }

    /// A line that starts with "Total", against the lines above it.
    pub(super) fn judge_total(&mut self, total: &Sentence<'_>, above: &[Sentence<'_>]) {
        let is_total = |row: &Sentence<'_>| {
            row.tokens.iter().find(|token| token.kind == Kind::Word).is_some_and(|word| word.is("total"))
        };
        let Some(last) = above.last().filter(|_| is_total(total)) else { return };
        let in_list = |row: &&Sentence<'_>| row.block == last.block && row.paragraph == last.paragraph;
        // A list's total may stand under it as a line of its own.
        let stands_apart = total.block == LineKind::Prose
            && last.block == LineKind::Item
            && total.tokens.iter().take(6).any(|token| token.text == ":");
        if !(stands_apart || (matches!(total.block, LineKind::Row | LineKind::Item) && in_list(&total))) {
            return;
        }
        let is_part = |row: &&Sentence<'_>| in_list(row) && !row.figures.is_empty() && !is_total(row);
        let count = above.iter().rev().take(MAX_ROWS).take_while(is_part).count();
        let (earlier, rows) = above.split_at(above.len() - count);
        // Whether the total may take in more than these rows.
        let is_heading = |row: &Sentence<'_>| {
            row.tokens.before(row.tokens.len()).text == ":" || row.tokens.iter().all(|token| token.kind != Kind::Word)
        };
        let is_broken = earlier.last().filter(in_list).is_some_and(|row| !is_heading(row) || !row.figures.is_empty());
        let has_amount = |row: &Sentence<'_>| row.figures.clone().any(|at| self.figures[at].is_money());
        let follows_a_list = earlier.iter().rev().take(3).any(|row| row.block == LineKind::Item && has_amount(row));
        let (totals, table): (_, Vec<_>) = (self.cells(total), rows.iter().map(|row| self.cells(row)).collect());
        let last = totals.iter().rposition(Option::is_some);
        // "Total with tax", or "Total savings" under costs.
        let is_mentioned = |word: &Token<'_>| {
            above.iter().rev().take(count + 3).any(|row| row.tokens.iter().any(|token| token.is(word.text)))
        };
        let is_another =
            |word: &Token<'_>| word.is(WIDER) || (word.is("savings revenue benefits budget") && !is_mentioned(word));
        let simple = !is_broken
            && !total.tokens.iter().any(is_another)
            && !follows_a_list
            && !rows.iter().any(|row| row.tokens.iter().take(4).any(|token| token.is(NOT_ADDED)));
        for (column, &index) in totals.iter().enumerate().filter_map(|(column, index)| Some((column, index.as_ref()?)))
        {
            let result = &self.figures[index];
            let parts: Option<Vec<_>> = table.iter().map(|row| *row.get(column)?).collect();
            let alike = |at: &usize| self.figures[*at].unit == result.unit && self.figures[*at].per == result.per;
            let Some(parts) = parts.filter(|parts| parts.len() >= 2 && parts.iter().all(alike)) else { continue };
            let add = |parts: &[usize]| {
                let mut values = parts.iter().map(|&at| {
                    let (figure, value) = (&self.figures[at], self.value(at));
                    let mut value = result.period.map_or(value, |period| value.per(period));
                    value.slack = if figure.step < figure.scale { figure.step / 2.0 } else { value.slack };
                    value
                });
                values.next().and_then(|first| values.try_fold(first, |sum, value| sum.apply(Op::Add, value)))
            };
            let Some(sum) = add(&parts) else { continue };
            let is_part = (1..parts.len()).any(|from| add(&parts[from..]).is_some_and(|sum| sum.matches(result)));
            let less = |&at: &usize| sum.apply(Op::Subtract, self.value(at).times(2.0));
            let is_net = parts.iter().filter_map(less).any(|net| net.times(net.low.signum()).matches(result));
            let period = |at: usize| self.figures[at].stated_period().unwrap_or(Period::Year);
            // Under a column of prices, a "total" may be their average.
            let may_average = Some(column) != last && parts.iter().any(|&at| self.figures[at].high >= result.low);
            let one_period = parts.iter().all(|&at| period(at) == period(parts[0]));
            let same_period =
                one_period && result.stated_period().is_none_or(|period| sum.period.is_none_or(|own| own == period));
            let near = (0.5..2.0).contains(&(sum.high / result.high));
            let working = format!("the sum of the {} lines above", parts.len());
            if sum.rounds_to(result) {
                self.bases[index] = Basis::calculated(working, parts);
            } else if simple && same_period && near && !is_part && !is_net && !result.is_share() && !may_average {
                let fault = FigureError::of_amount(&working.replacen('t', "T", 1), sum, result, None);
                self.bases[index] = Basis::Wrong(fault.at(result.at.clone()));
            }
        }
    }

    /// Finds each column of money that two earlier columns give, in every row but at most one.
    pub(super) fn judge_rows(&mut self, paragraph: &[Sentence<'_>]) {
        let is_data = |row: &&Sentence<'_>| {
            row.block == LineKind::Row && !row.tokens.iter().any(|token| token.is("total average mean cumulative"))
        };
        let rows = paragraph.iter().filter(is_data).take(MAX_ROWS).map(|row| self.cells(row));
        let table: Vec<_> = rows.filter(|cells| cells.iter().flatten().count() >= 3).collect();
        let width = table.first().map_or(0, Vec::len).min(MAX_COLUMNS);
        let header = paragraph.iter().find(|row| row.block == LineKind::Row).map_or(&[][..], |row| &row.tokens);
        for (column, heading) in header.split(|token| token.kind == Kind::Cell).enumerate().take(width) {
            // Years and scenarios side by side follow a rule only by chance.
            let is_one_of_many =
                heading.iter().any(|token| token.figure().is_some() || token.is("low high best worst"));
            if is_one_of_many || !heading.iter().any(|token| token.is(OUTCOMES)) {
                continue;
            }
            let pairs = (0..column).flat_map(|a| (0..column).map(move |b| [a, b, column])).filter(|[a, b, _]| a != b);
            let rules = pairs.flat_map(|columns| RULES.map(|rule| (columns, rule)));
            let tried = rules.filter_map(|(columns, rule)| self.try_rule(&table, columns, rule));
            let kept = |rows: &[RuleTrial]| rows.iter().filter(|row| row.holds).count();
            let Some(rows) = tried.min_by_key(|rows| rows.len() - kept(rows)) else { continue };
            if kept(&rows) < 2 || rows.len() > kept(&rows) + 1 {
                continue;
            }
            for (RuleTrial { figures: [a, b, index], working, value, holds }, cells) in rows.into_iter().zip(&table) {
                let result = &self.figures[index];
                let mut others = cells.iter().flatten().filter(|at| ![a, b, index].contains(at));
                let takes_in = |&other: &usize| {
                    let mut joined = RULES.iter().filter_map(|&(op, _)| value.apply(op, self.value(other)));
                    joined.any(|value| value.rounds_to(result))
                };
                if holds {
                    self.bases[index] = Basis::calculated(working, [a, b]);
                } else if result.noun.is_none() && !others.any(takes_in) {
                    self.bases[index] =
                        Basis::Wrong(FigureError::of_amount(&working, value, result, None).at(result.at.clone()));
                }
            }
        }
    }

    /// None unless the rule gives money in every row.
    fn try_rule(
        &self,
        table: &[Vec<Option<usize>>],
        columns: [usize; 3],
        (op, times): (Op, f64),
    ) -> Option<Vec<RuleTrial>> {
        let trial = |cells: &Vec<Option<usize>>| {
            let [a, b, index] = columns.map(|column| cells.get(column).copied().flatten());
            let figures = [a?, b?, index?];
            let [a, b, result] = figures.map(|at| &self.figures[at]);
            let fits = a.is_money() && b.is_money() == matches!(op, Op::Add | Op::Subtract) && result.is_money();
            let value = self.value(figures[0]).apply(op, self.value(figures[1])).filter(|_| fits)?.times(times);
            let working = format!("{a}{}{b}{}", sign(op), if times == 1.0 { "" } else { " × 12" });
            // Cells are often rounded one by one.
            let rounding = |at: &usize| self.figures[*at].step < self.figures[*at].scale && b.is_money();
            let slack = figures[..2].iter().filter(|at| rounding(at)).map(|&at| self.figures[at].step / 2.0).sum();
            let holds = Amount { slack: value.slack.max(slack), ..value }.rounds_to(result);
            Some(RuleTrial { figures, working, value, holds })
        };
        table.iter().map(trial).collect()
    }
}

/// An operation on two columns, and a factor for months to years.
const RULES: [(Op, f64); 5] =
    [(Op::Multiply, 1.0), (Op::Multiply, 12.0), (Op::Add, 1.0), (Op::Subtract, 1.0), (Op::Divide, 1.0)];

/// A rule, tried on one row.
struct RuleTrial {
    /// The operands, then the result.
    figures: [usize; 3],
    working: String,
    value: Amount,
    holds: bool,
}
