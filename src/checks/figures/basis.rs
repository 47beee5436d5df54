//! What each figure of a text rests on, or what is wrong with it.

use std::ops::Range;

use super::amount::Amount;
use crate::checks::parse::{Figure, Period};

/// What a text itself offers for one of its figures.
#[derive(Clone, Debug)]
pub enum Basis {
    Bare,
    Assumed,
    Calculated(Working),
    /// Its working gives its digits, but leaves this doubt.
    Unproven(String),
    Wrong(Box<FigureError>),
    /// Rightly calculated from a figure with this fault.
    Unsound(Box<FigureError>),
}

#[derive(Clone, Debug)]
pub struct Working {
    pub shown: String,
    /// Indices into the figures of its own text.
    pub operands: Vec<usize>,
}

impl Basis {
    pub fn calculated(shown: String, operands: impl Into<Vec<usize>>) -> Self {
        Self::Calculated(Working { shown, operands: operands.into() })
    }

    pub fn fault(&self) -> Option<&FigureError> {
        if let Self::Wrong(fault) | Self::Unsound(fault) = self { Some(fault) } else { None }
    }
}

#[derive(Clone, Debug)]
pub struct FigureError {
    /// The working and its result.
    pub at: Range<usize>,
    pub message: String,
    /// What the result should have been.
    pub due: Figure,
    /// The period claimed, where only that is wrong.
    pub period: Option<Period>,
}

impl FigureError {
    pub fn of_amount(working: &str, value: Amount, result: &Figure, period: Option<Period>) -> Self {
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
    pub fn of_conversion(rate: &Figure, value: Amount, result: &Figure, period: Option<Period>) -> Self {
        let due = period.map_or(value, |period| value.per(period));
        Self::of_amount(&rate.with_period(value.period), due, result, period)
    }

    /// For a result with the right digits. A daily rate is often a price, paid for days that are counted otherwise.
    pub fn of_period(working: &str, value: Amount, result: &Figure, period: Option<Period>) -> Option<Self> {
        let (own, claimed) = value.period.zip(period).filter(|(own, claimed)| own != claimed && *own != Period::Day)?;
        let due = value.per(claimed).written_as(result);
        let amount = value.written_as(result);
        let message = format!("{working} is {amount} a {own}, not a {claimed}; a {claimed} is {due}.");
        Some(Self { at: result.at.clone(), message, due, period })
    }

    pub fn at(self, at: Range<usize>) -> Box<Self> {
        Box::new(Self { at, ..self })
    }
}
