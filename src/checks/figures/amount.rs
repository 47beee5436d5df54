//! Arithmetic on amounts that may be ranges, may be rounded, and may be for a period.

use crate::checks::parse::{Counts, Denomination, Figure, Op, Period, Stem, same};

/// Numbers that may turn one period into another, with no word to say so.
const CONVERSIONS: [f64; 17] = [3., 4., 6., 7., 12., 13., 18., 24., 26., 30., 36., 48., 52., 60., 250., 260., 365.];

#[derive(Clone, Copy, Debug)]
pub struct Amount {
    pub low: f64,
    pub high: f64,
    /// How far off it may be because its operands were rounded.
    pub slack: f64,
    pub unit: Denomination,
    pub period: Option<Period>,
    /// Whether a length of time may have gone into it, so that its period is no longer known.
    pub timed: bool,
    /// Whether it is "12 months".
    pub is_a_year: bool,
    /// Such as hours or milligrams, which add only to their like.
    pub measure: Option<Stem>,
}

impl Amount {
    pub fn of(figure: &Figure, period: Option<Period>) -> Self {
        let rounded = figure.rough || (figure.step < figure.scale && figure.is_distinctive());
        let plain = figure.unit == Denomination::Plain;
        let converts = figure.counts == Counts::Unsaid && CONVERSIONS.contains(&figure.low);
        Self {
            low: figure.low,
            high: figure.high,
            slack: if rounded { (figure.step / 2.0).min(figure.high.abs() * 0.05) } else { 0.0 },
            unit: figure.unit,
            period: period.filter(|_| !figure.is_share()),
            timed: plain && (converts || figure.counts == Counts::Time),
            is_a_year: plain && figure.low == 12.0 && figure.noun == Some(Stem::of("months")),
            measure: figure.noun.filter(|_| plain && matches!(figure.counts, Counts::Time | Counts::Measure)),
        }
    }

    pub fn is_money(&self) -> bool {
        matches!(self.unit, Denomination::Money(_))
    }

    fn is_share(&self) -> bool {
        matches!(self.unit, Denomination::Percent | Denomination::Points)
    }

    fn size(&self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn times(self, factor: f64) -> Self {
        let (a, b) = (self.low * factor, self.high * factor);
        Self { low: a.min(b), high: a.max(b), slack: self.slack * factor.abs(), ..self }
    }

    /// The same rate over another period.
    pub fn per(self, period: Period) -> Self {
        self.period.map_or(self, |own| Self { period: Some(period), ..self.times(own.to(period)) })
    }

    /// None where the result is not finite, or readers could differ on what is meant.
    pub fn apply(self, op: Op, mut other: Self) -> Option<Self> {
        let additive = matches!(op, Op::Add | Op::Subtract);
        if additive && other.unit == Denomination::Percent && !self.is_share() {
            // "$200 + 10%" is $220.
            let one = Self { low: 1.0, high: 1.0, slack: 0.0, ..other };
            return self.apply(Op::Multiply, Self { unit: Denomination::Plain, ..one.apply(op, other)? });
        }
        let differ = |a: Option<Stem>, b: Option<Stem>| a.is_some() && b.is_some() && a != b;
        let unlike =
            differ(self.measure, other.measure) || (self.is_money() && other.is_money() && self.unit != other.unit);
        let two_ranges = self.low != self.high && other.low != other.high;
        if (additive && unlike) || (two_ranges && matches!(op, Op::Subtract | Op::Divide)) {
            return None;
        }
        if op == Op::Power {
            other.timed = false;
        }
        let each = |a: f64, b: f64| match op {
            Op::Add => a + b,
            Op::Subtract => a - b,
            Op::Multiply => a * b,
            Op::Divide => a / b,
            Op::Power => a.powf(b),
        };
        let ends = [
            each(self.low, other.low),
            each(self.low, other.high),
            each(self.high, other.low),
            each(self.high, other.high),
        ];
        if !ends.iter().all(|end| end.abs() < 1e30) {
            return None;
        }
        let (low, high) = ends.iter().fold((ends[0], ends[0]), |(low, high), &end| (low.min(end), high.max(end)));
        let size = low.abs().max(high.abs());
        let slack = match op {
            Op::Add | Op::Subtract => self.slack + other.slack,
            Op::Multiply => self.slack * other.size() + other.slack * self.size(),
            Op::Divide => (self.slack + size * other.slack) / other.size(),
            // People round a growth factor before they use it.
            Op::Power if self.low.fract() != 0.0 => size * 0.004,
            Op::Power => 0.0,
        };
        let (unit, period) = (self.unit_after(op, &other), self.period_after(op, &other));
        let measure = self.measure.or(other.measure).filter(|_| additive);
        Some(Self { low, high, slack, unit, period, timed: self.timed || other.timed, is_a_year: false, measure })
    }

    fn unit_after(&self, op: Op, other: &Self) -> Denomination {
        match op {
            Op::Divide if other.is_money() => Denomination::Plain,
            _ if self.is_money() => self.unit,
            _ if other.is_money() || (self.is_share() && other.is_share()) => other.unit,
            _ => Denomination::Plain,
        }
    }

    fn period_after(&self, op: Op, other: &Self) -> Option<Period> {
        match (op, self.period, other.period) {
            (Op::Add | Op::Subtract, a, b) => a.filter(|_| a == b),
            (Op::Multiply, Some(Period::Month), _) if other.is_a_year => Some(Period::Year),
            (Op::Multiply | Op::Divide, Some(period), None) if !other.timed => Some(period),
            (Op::Multiply, None, Some(period)) if !self.timed => Some(period),
            _ => None,
        }
    }

    /// Whether `figure` is a fair way to write it. A loss may be written without its sign.
    pub fn rounds_to(&self, figure: &Figure) -> bool {
        let near = |value: f64, end: f64| (value - end).abs() <= figure.tolerance(end) + self.slack;
        let agrees = |low: f64, high: f64| match (figure.is_range(), low != high) {
            (true, true) => near(low, figure.low) && near(high, figure.high),
            (true, false) => near(low, low.clamp(figure.low, figure.high)),
            (false, _) => near(figure.low.clamp(low, high), figure.low),
        };
        // 7.2 hospitals to break even is 8 hospitals, and 7.8 affordable ones are 7.
        let whole = figure.unit == Denomination::Plain && figure.step == 1.0 && (self.low - figure.low).abs() < 0.999;
        agrees(self.low, self.high) || agrees(-self.high, -self.low) || (whole && !figure.is_range())
    }

    /// As [`Self::rounds_to`], but closely enough that a search among many values seldom finds one by chance.
    pub fn matches(&self, figure: &Figure) -> bool {
        let share = if figure.rough { 0.03 } else { 0.006 };
        let near = |value: f64, end: f64| {
            let gap = (value - end).abs();
            same(value, end) || (gap <= end.abs() * share && gap <= figure.rounding(end))
        };
        near(self.low, figure.low) && near(self.high, figure.high)
    }

    /// Whether `figure` has its digits, with the point in the wrong place.
    pub fn has_slipped_to(&self, figure: &Figure) -> bool {
        [1e-3, 1e-2, 0.1, 10.0, 1e2, 1e3].iter().any(|&by| self.times(by).matches(figure))
    }

    /// In the unit of `figure`, and with few enough digits to be written in millions if that is.
    pub fn written_as(&self, figure: &Figure) -> Figure {
        let round = |end: f64| if figure.scale >= 1e6 && end.abs() >= 1e7 { (end / 1e4).round() * 1e4 } else { end };
        figure.with(round(self.low), round(self.high))
    }
}
