//! A figure, what it counts, and how closely it claims to be right.

use std::{fmt, ops::Range};

use super::lexer::among;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Denomination {
    #[default]
    Plain,
    Money(char),
    /// Held as a fraction: 15% is 0.15.
    Percent,
    /// Percentage points, held likewise.
    Points,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Usage {
    #[default]
    Quantity,
    Year,
    /// Part of a name, date or reference, such as `type 2` or `510(k)`.
    Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Period {
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

impl Period {
    pub fn named(word: &str) -> Option<Self> {
        let names = [
            (Self::Day, "day"),
            (Self::Week, "week wk"),
            (Self::Month, "month mo mth"),
            (Self::Quarter, "quarter qtr"),
            (Self::Year, "year yr annum"),
        ];
        names.into_iter().find(|(_, names)| among(word, names)).map(|(period, _)| period)
    }

    /// The period that one word gives, such as `annually` or `PMPM`.
    pub fn implied_by(word: &str) -> Option<Self> {
        let words = [
            (Self::Day, "daily"),
            (Self::Week, "weekly"),
            (Self::Month, "monthly pmpm pepm pppm pcm"),
            (Self::Quarter, "quarterly"),
            (Self::Year, "annual annually annualized annualised yearly pmpy pepy pppy p.a"),
        ];
        words.into_iter().find(|(_, words)| among(word, words)).map(|(period, _)| period)
    }

    /// What an amount for this period is multiplied by to cover `other`.
    pub fn to(self, other: Self) -> f64 {
        let in_a_year = |period| [365.0, 52.0, 12.0, 4.0, 1.0][period as usize];
        in_a_year(self) / in_a_year(other)
    }
}

/// The start of a word, without case or plural: enough to tell that two words name one thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stem([u8; 5]);

impl Stem {
    pub fn of(word: &str) -> Self {
        let mut stem = [0; 5];
        let singular = word.strip_suffix('s').filter(|rest| rest.len() > 1).unwrap_or(word);
        stem.iter_mut().zip(singular.bytes()).for_each(|(slot, byte)| *slot = byte.to_ascii_lowercase());
        Self(stem)
    }
}

/// What kind of thing the word after a number names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Counts {
    /// No word follows.
    #[default]
    Unsaid,
    Things,
    /// Lengths of time, or events that mark them, such as payments.
    Time,
    /// Mass, volume, length or the like.
    Measure,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Figure {
    /// With the period, where that follows.
    pub at: Range<usize>,
    /// Equal, unless it is a range.
    pub low: f64,
    pub high: f64,
    /// The worth of the last written digit.
    pub step: f64,
    /// A million in `$4.5M`.
    pub scale: f64,
    pub unit: Denomination,
    pub role: Usage,
    pub noun: Option<Stem>,
    pub counts: Counts,
    /// What it is for each of, such as a member.
    pub per: Option<Stem>,
    /// From the words after it.
    pub period: Option<Period>,
    /// From the words before it, which may be the heading of a whole sum.
    pub announced: Option<Period>,
    /// Marked as approximate.
    pub rough: bool,
    /// Marked as only a limit, as in `over $5 million`.
    pub bound: bool,
}

impl Figure {
    pub fn is_money(&self) -> bool {
        matches!(self.unit, Denomination::Money(_))
    }

    pub fn is_share(&self) -> bool {
        matches!(self.unit, Denomination::Percent | Denomination::Points)
    }

    /// A number of people or things.
    pub fn is_count(&self) -> bool {
        self.role == Usage::Quantity && self.unit == Denomination::Plain && self.counts == Counts::Things
    }

    pub fn is_range(&self) -> bool {
        self.low != self.high
    }

    /// Whether a reader would want to know where it comes from. Doses, durations and small counts are left alone.
    pub fn is_notable(&self) -> bool {
        let notable = match self.unit {
            Denomination::Money(_) => true,
            Denomination::Percent | Denomination::Points => self.low != 1.0,
            Denomination::Plain if self.counts == Counts::Things => self.high >= 100.0,
            Denomination::Plain => self.counts == Counts::Unsaid && self.high >= 1000.0,
        };
        notable && self.role == Usage::Quantity && self.high != 0.0
    }

    pub fn stated_period(&self) -> Option<Period> {
        self.period.or(self.announced)
    }

    /// Whether it has three significant digits, so that meeting it twice is hardly chance.
    pub fn is_distinctive(&self) -> bool {
        [self.low, self.high].iter().any(|end| end.abs() / self.grain(*end) >= 100.0)
    }

    /// The worth of the last digit of `end` that is not a trailing zero.
    fn grain(&self, end: f64) -> f64 {
        let mut grain = self.step;
        while end != 0.0 && grain < end.abs() && same((end / grain / 10.0).round() * grain * 10.0, end) {
            grain *= 10.0;
        }
        grain
    }

    /// How far a value may be from `end` and still be fairly written so.
    pub fn tolerance(&self, end: f64) -> f64 {
        // "About" does not excuse a figure that goes on to a fourth digit.
        let is_rough = self.rough && end.abs() / self.grain(end) < 1000.0;
        self.rounding(end).max(if is_rough || self.bound { end.abs() * 0.03 } else { 0.0 })
    }

    /// As much of the tolerance as rounding explains.
    pub fn rounding(&self, end: f64) -> f64 {
        let size = end.abs();
        // Trailing zeros may be rounding, but 400 is no fair rounding of 360 unless it says "about".
        let grain = if self.step < self.scale && !self.is_share() { self.step } else { self.grain(end) };
        let zeros = (grain / 2.0).min(size * if self.rough { 0.15 } else { 0.05 });
        // Digits cut off, not rounded.
        let cut = (self.step * 0.999).min(size * 0.02);
        (self.step / 2.0).max(zeros).max(cut) + size * 1e-9
    }

    /// Whether both say the same amount, however they spell it.
    pub fn same_amount(&self, other: &Self) -> bool {
        self.unit == other.unit && same(self.low, other.low) && same(self.high, other.high)
    }

    /// Other values, as this figure would write them.
    pub fn with(&self, low: f64, high: f64) -> Self {
        Self { low, high, ..self.clone() }
    }

    /// Such as `$42 a month`.
    pub fn with_period(&self, period: Option<Period>) -> String {
        period.map_or_else(|| self.to_string(), |period| format!("{self} a {period}"))
    }
}

pub fn same(a: f64, b: f64) -> bool {
    (a - b).abs() <= a.abs() * 1e-12
}

/// Rounded for reading, or under `{:#}` with every decimal that it was written with.
impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = (-(self.step * if self.is_share() { 100.0 } else { 1.0 }).log10()).round() as usize;
        let decimals = if f.alternate() { written } else { 0 };
        let end = |value: f64| {
            let (sign, size) = (if value < 0.0 { "−" } else { "" }, value.abs());
            match self.unit {
                Denomination::Plain => format!("{sign}{}", spell(size, false, decimals)),
                Denomination::Money(symbol) => format!("{sign}{symbol}{}", spell(size, true, decimals)),
                Denomination::Percent => format!("{sign}{}%", spell(size * 100.0, false, decimals)),
                Denomination::Points => format!("{sign}{} points", spell(size * 100.0, false, decimals)),
            }
        };
        if self.is_range() { write!(f, "{}–{}", end(self.low), end(self.high)) } else { f.write_str(&end(self.low)) }
    }
}

/// Digits with `mark` between their thousands.
pub fn grouped(digits: &str, mark: &str) -> String {
    digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(mark)
}

fn spell(size: f64, money: bool, least_decimals: usize) -> String {
    for (scale, name) in [(1e12, "trillion"), (1e9, "billion"), (1e6, "million")] {
        if size >= scale && same((size / scale * 100.0).round(), size / scale * 100.0) {
            return format!("{} {name}", spell(size / scale, false, 0));
        }
    }
    let decimals = match size {
        100_000.0.. => 0,
        _ if size >= 10.0 || (money && size >= 1.0) => 2,
        _ => (3.0 - size.log10().floor()).min(12.0) as usize,
    }
    .max(least_decimals);
    let written = format!("{size:.decimals$}");
    let (whole, fraction) = written.split_once('.').unwrap_or((&written, ""));
    let whole = grouped(whole, ",");
    match fraction.trim_end_matches('0') {
        "" => whole,
        fraction if money => format!("{whole}.{fraction:0<2}"),
        fraction => format!("{whole}.{fraction}"),
    }
}
