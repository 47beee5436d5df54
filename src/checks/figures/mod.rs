//! Recomputes a text's arithmetic, and traces its figures.

mod assumptions;
mod errors;
mod expression;
mod implied;
mod ledger;
mod links;
mod problems;
mod relations;
mod slips;
mod sums;
mod tables;
mod trace;
mod value;

use std::ops::Range;

pub use errors::RESTS_ON_ERROR;
use ledger::Book;
pub use ledger::{Entry, Ledger};
pub use trace::findings;
use value::Value;

use super::reading::{Counts, Figure, Period, Reading, Unit};

/// How many figures of one text are searched for working that is not shown.
const MAX_SEARCHES: usize = 1_000;

/// What a text itself offers for one of its figures.
#[derive(Clone, Debug)]
pub enum Basis {
    Bare,
    Assumed,
    Calculated(Working),
    Wrong(Box<Fault>),
    /// Rightly calculated from a figure with this fault.
    Unsound(Box<Fault>),
}

#[derive(Clone, Debug)]
pub struct Working {
    shown: String,
    /// Indices into the figures of its own text.
    operands: Vec<usize>,
}

impl Basis {
    fn calculated(shown: String, operands: impl Into<Vec<usize>>) -> Self {
        Self::Calculated(Working { shown, operands: operands.into() })
    }

    fn fault(&self) -> Option<&Fault> {
        if let Self::Wrong(fault) | Self::Unsound(fault) = self { Some(fault) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct Fault {
    /// The working and its result.
    at: Range<usize>,
    message: String,
    /// What the result should have been.
    due: Figure,
    /// The period claimed, where only that is wrong.
    period: Option<Period>,
}

impl Fault {
    fn of_amount(working: &str, value: Value, result: &Figure, period: Option<Period>) -> Self {
        let due = period.map_or(value, |period| value.per(period)).written_as(result);
        let message = match value.period.filter(|own| period.is_some_and(|period| period != *own)) {
            Some(own) => {
                let first = value.written_as(result).with_period(Some(own));
                format!("{working} is {first}, which is {}, not {result}.", due.with_period(period))
            }
            None => format!("{working} is {}, not {result}.", due.with_period(period)),
        };
        Self { at: result.at.clone(), message, due, period: None }
    }

    /// For a result that is only `rate`, of this `value`, over another period.
    fn of_conversion(rate: &Figure, value: Value, result: &Figure, period: Option<Period>) -> Self {
        let due = period.map_or(value, |period| value.per(period));
        Self::of_amount(&rate.with_period(value.period), due, result, period)
    }

    /// For a result with the right digits. A daily rate is often a price, paid for days that are counted otherwise.
    fn of_period(working: &str, value: Value, result: &Figure, period: Option<Period>) -> Option<Self> {
        let (own, claimed) = value.period.zip(period).filter(|(own, claimed)| own != claimed && *own != Period::Day)?;
        let due = value.per(claimed).written_as(result);
        let amount = value.written_as(result);
        let message = format!("{working} is {amount} a {own}, not a {claimed}; a {claimed} is {due}.");
        Some(Self { at: result.at.clone(), message, due, period })
    }

    fn at(self, at: Range<usize>) -> Box<Self> {
        Box::new(Self { at, ..self })
    }
}

/// The verdict on each figure of a text.
pub struct Verdicts {
    pub bases: Vec<Basis>,
    /// Errors that belong to no one result, each with its message.
    other_faults: Vec<(Range<usize>, String)>,
}

/// The state of one pass over a text. Its vectors run beside `figures`.
struct Audit<'a> {
    /// The text's, then the user's first few.
    figures: &'a [Figure],
    givens: Range<usize>,
    ledger: &'a Ledger,
    /// As written, or as known from another mention.
    periods: Vec<Option<Period>>,
    bases: Vec<Basis>,
    is_operand: Vec<bool>,
    other_faults: Vec<(Range<usize>, String)>,
    searches_left: usize,
}

impl Audit<'_> {
    fn value(&self, index: usize) -> Value {
        Value::of(&self.figures[index], self.periods[index])
    }
}

pub fn audit(reading: &Reading<'_>, ledger: &Ledger) -> Verdicts {
    let figures: Vec<_> = reading.figures.iter().chain(ledger.givens()).cloned().collect();
    let mut audit = Audit {
        figures: &figures,
        givens: reading.figures.len()..figures.len(),
        ledger,
        periods: periods(&figures, ledger),
        bases: vec![Basis::Bare; figures.len()],
        is_operand: vec![false; figures.len()],
        other_faults: Vec::new(),
        searches_left: MAX_SEARCHES,
    };
    assumptions::assumed(&reading.sentences).into_iter().for_each(|index| audit.bases[index] = Basis::Assumed);
    let mut start = 0;
    for paragraph in reading.sentences.chunk_by(|a, b| a.paragraph == b.paragraph) {
        for (nth, sentence) in paragraph.iter().enumerate().filter(|(_, sentence)| !sentence.figures.is_empty()) {
            audit.judge_total(sentence, &reading.sentences[..start + nth]);
            audit.judge_sums(sentence);
            audit.judge_relations(sentence);
            audit.judge_implied(sentence, &paragraph[..nth]);
        }
        audit.judge_rows(paragraph);
        start += paragraph.len();
    }
    audit.follow_errors();
    audit.bases.truncate(reading.figures.len());
    Verdicts { bases: audit.bases, other_faults: audit.other_faults }
}

fn periods(figures: &[Figure], ledger: &Ledger) -> Vec<Option<Period>> {
    let mut own = Book::default();
    let rates = figures.iter().filter(|figure| figure.is_money() && figure.period.is_some());
    own.extend(rates.map(|figure| Entry { figure: figure.clone(), origin: 0, basis: Basis::Bare }));
    let known =
        |figure: &Figure| [&own, &ledger.sources, &ledger.contributions].iter().find_map(|book| book.period_of(figure));
    let currency = figures.iter().find(|figure| figure.is_money()).map(|figure| figure.unit);
    let inferred = |figure: &Figure| match figure.unit {
        Unit::Money(_) => known(figure).or(figure.announced),
        // LaTeX often leaves the currency out.
        Unit::Plain if figure.counts == Counts::Unsaid && figure.is_distinctive() => {
            known(&Figure { unit: currency?, ..figure.clone() })
        }
        _ => None,
    };
    figures.iter().map(|figure| figure.period.or_else(|| inferred(figure))).collect()
}
