//! Bar charts, as data for the `bars` macro. Lengths are percentages, so that a chart fits any width.

use serde::Serialize;

use crate::runs::MeasureUnit;

#[derive(Debug, Serialize)]
pub struct Chart {
    pub title: String,
    /// How to read it, such as which way is better.
    pub hint: &'static str,
    pub bars: Vec<Bar>,
}

#[derive(Debug, Serialize)]
pub struct Bar {
    pub label: String,
    /// Picks the colour.
    pub series: usize,
    pub shown: String,
    pub length: f64,
    /// Where each of the values behind the bar falls.
    pub dots: Vec<f64>,
}

/// A bar before it is scaled.
pub struct Datum<'a> {
    pub label: &'a str,
    pub series: usize,
    pub value: f64,
    pub samples: &'a [f64],
}

impl Chart {
    /// Bars start at zero. Shares are drawn out of 100%, and anything else out of the largest value.
    pub fn new(title: &str, hint: &'static str, unit: MeasureUnit, data: &[Datum<'_>]) -> Self {
        let values = data.iter().flat_map(|datum| datum.samples.iter().chain([&datum.value]));
        let whole = if unit == MeasureUnit::Share { 1.0 } else { values.copied().fold(0.0, f64::max) };
        let bar = |datum: &Datum<'_>| Bar {
            label: datum.label.into(),
            series: datum.series,
            shown: unit.show(datum.value),
            length: percent(datum.value, whole),
            dots: datum.samples.iter().map(|sample| percent(*sample, whole)).collect(),
        };
        Self { title: title.into(), hint, bars: data.iter().map(bar).collect() }
    }
}

pub(super) fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (10_000.0 * part / whole).round() / 100.0 } else { 0.0 }
}
