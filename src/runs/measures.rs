//! What a comparison measures. The terminal, the tables and the charts all read this one list.

use indexmap::IndexMap;
use serde::Serialize;
use strum::{Display, EnumIter, IntoEnumIterator};

use super::{ComparedRun, Comparison, Contender, Level, Mark, Met, ModeMetrics, Rate, metrics::Tally};
use crate::cabinet::Case;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    #[strum(serialize = "Must-have points made")]
    Must,
    #[strum(serialize = "Should-have points made")]
    Should,
    #[strum(serialize = "Red flags per answer")]
    RedFlags,
    #[strum(serialize = "Keyed cases right")]
    KeyedRight,
    #[strum(serialize = "Of those cases, called confident")]
    KeyedConfident,
    #[strum(serialize = "Confident answers right")]
    ConfidentRight,
    #[strum(serialize = "Errors per answer")]
    Errors,
    #[strum(serialize = "Unverified citations per answer")]
    UnverifiedCitations,
    #[strum(serialize = "Unsourced figures per answer")]
    UnsourcedFigures,
    #[strum(serialize = "Median time")]
    Seconds,
    #[strum(serialize = "Mean time")]
    MeanSeconds,
    #[strum(serialize = "Tokens in")]
    PromptTokens,
    #[strum(serialize = "Of those, cached")]
    CachedTokens,
    #[strum(serialize = "Tokens out")]
    CompletionTokens,
    #[strum(serialize = "Cost per answer")]
    CostUsd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MeasureUnit {
    /// From 0 to 1.
    Share,
    PerAnswer,
    Seconds,
    Count,
    Dollars,
}

/// Marks added up, over answers that are marked in full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Score {
    pub marked: usize,
    pub must: Rate,
    pub should: Rate,
    pub red_flags: Rate,
}

/// A measure over all of a mode's runs, and over each repeat alone.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Spread {
    pub value: f64,
    /// Lowest first. Empty unless there are several.
    pub repeats: Vec<f64>,
}

#[derive(Debug, Serialize)]
pub struct Figures {
    pub name: String,
    pub metrics: ModeMetrics,
    pub rubric: Score,
    /// Those that there is something to measure for.
    pub measures: IndexMap<Measure, Spread>,
}

/// The figures for the cases of one field.
#[derive(Debug, Serialize)]
pub struct FieldFigures {
    pub field: String,
    /// For each mode, in order.
    pub modes: Vec<Figures>,
}

impl Measure {
    /// Those that at least one of these modes has.
    pub fn shown(figures: &[Figures]) -> impl Iterator<Item = Self> {
        Self::iter().filter(|measure| figures.iter().any(|mode| mode.measures.contains_key(measure)))
    }

    pub fn unit(self) -> MeasureUnit {
        match self {
            Self::Must | Self::Should | Self::KeyedRight | Self::KeyedConfident | Self::ConfidentRight => {
                MeasureUnit::Share
            }
            Self::RedFlags | Self::Errors | Self::UnverifiedCitations | Self::UnsourcedFigures => {
                MeasureUnit::PerAnswer
            }
            Self::Seconds | Self::MeanSeconds => MeasureUnit::Seconds,
            Self::PromptTokens | Self::CachedTokens | Self::CompletionTokens => MeasureUnit::Count,
            Self::CostUsd => MeasureUnit::Dollars,
        }
    }

    /// Whether more of it is better.
    pub fn is_score(self) -> bool {
        self.unit() == MeasureUnit::Share
    }

    /// How to read a chart of it.
    pub fn hint(self) -> &'static str {
        match self.unit() {
            MeasureUnit::Share => "higher is better",
            MeasureUnit::Count => "mean for each answer",
            MeasureUnit::PerAnswer | MeasureUnit::Seconds | MeasureUnit::Dollars => "lower is better",
        }
    }

    /// None if there is nothing to measure.
    pub fn read(self, metrics: &ModeMetrics, score: &Score) -> Option<f64> {
        match self {
            Self::Must => score.must.share,
            Self::Should => score.should.share,
            Self::RedFlags => (score.red_flags.of > 0).then(|| score.red_flags.count as f64 / score.marked as f64),
            Self::KeyedRight => metrics.keyed_right.share,
            Self::KeyedConfident => metrics.keyed_confident.share,
            Self::ConfidentRight => metrics.confident_right.share,
            Self::MeanSeconds => metrics.mean_seconds,
            Self::Errors => metrics.errors_per_answer,
            Self::UnverifiedCitations => metrics.unverified_citations_per_answer,
            Self::UnsourcedFigures => metrics.unsourced_figures_per_answer,
            Self::Seconds => metrics.median_seconds,
            Self::PromptTokens => metrics.mean_prompt_tokens,
            Self::CachedTokens => metrics.mean_cached_tokens,
            Self::CompletionTokens => metrics.mean_completion_tokens,
            Self::CostUsd => metrics.cost_usd_per_answer,
        }
    }
}

impl MeasureUnit {
    pub fn show(self, value: f64) -> String {
        match self {
            Self::Share => format!("{:.0}%", 100.0 * value),
            // Something rare must not read as nothing.
            Self::PerAnswer if value > 0.0 && value < 0.005 => "<0.01".into(),
            Self::PerAnswer => format!("{value:.2}").trim_end_matches('0').trim_end_matches('.').into(),
            Self::Seconds if value < 59.95 => format!("{value:.1} s"),
            Self::Seconds => format!("{} min {:02} s", value.round() as u64 / 60, value.round() as u64 % 60),
            Self::Count => {
                let digits: Vec<_> = format!("{value:.0}").chars().collect();
                digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
            }
            Self::Dollars if value == 0.0 => "$0".into(),
            Self::Dollars if value < 0.1 => format!("${value:.4}"),
            Self::Dollars => format!("${value:.2}"),
        }
    }
}

impl Spread {
    /// From the lowest repeat to the highest, unless they read the same.
    pub fn range(&self, unit: MeasureUnit) -> Option<String> {
        let (low, high) = (unit.show(*self.repeats.first()?), unit.show(*self.repeats.last()?));
        (low != high).then(|| format!("{low} to {high}"))
    }
}

impl Score {
    pub fn add(&mut self, marks: &[Mark]) {
        if !Mark::complete(marks) {
            return;
        }
        self.marked += 1;
        for Mark { item, met, .. } in marks.iter().filter(|mark| mark.met != Some(Met::NotApplicable)) {
            let rate = match item.level {
                Level::Must => &mut self.must,
                Level::Should => &mut self.should,
                Level::RedFlag => &mut self.red_flags,
            };
            rate.add(*met == Some(Met::Yes));
        }
    }
}

impl Comparison {
    /// For each mode, in order.
    pub fn figures(&self) -> Vec<Figures> {
        self.figures_of(|_| true)
    }

    /// Empty if no case names a field. A field's letter case and outer spaces do not count, and its first spelling is shown.
    pub fn by_field(&self) -> Vec<FieldFigures> {
        let spelling = |case: &Case| case.field.as_deref().unwrap_or_default().trim().to_owned();
        let keys: Vec<_> = self.cases.iter().map(|case| spelling(case).to_lowercase()).collect();
        if keys.iter().all(String::is_empty) {
            return Vec::new();
        }
        let mut fields = IndexMap::new();
        for (key, case) in keys.iter().zip(&self.cases) {
            fields.entry(key).or_insert_with(|| FieldFigures {
                field: if key.is_empty() { "no field".into() } else { spelling(case) },
                modes: self.figures_of(|case| keys[case] == *key),
            });
        }
        fields.into_values().collect()
    }

    /// `wanted` is given a case's place.
    fn figures_of(&self, wanted: impl Fn(usize) -> bool) -> Vec<Figures> {
        let entries = || self.entries.iter().filter(|entry| wanted(entry.case));
        let of_mode = |mode| entries().filter(|entry| entry.mode == mode).collect::<Vec<_>>();
        (0..self.modes.len()).map(|mode| Figures::over(self, mode, &of_mode(mode))).collect()
    }
}

impl Figures {
    /// Right answers, time and tokens, a line each, as far as they were measured.
    pub fn outline(&self) -> Vec<String> {
        let ModeMetrics { keyed_right: Rate { count, of, .. }, mean_seconds, mean_completion_tokens, .. } =
            self.metrics;
        let tokens = mean_completion_tokens.map(|tokens| format!("{} tokens out", MeasureUnit::Count.show(tokens)));
        let seconds = mean_seconds.map(|seconds| MeasureUnit::Seconds.show(seconds));
        [(of > 0).then(|| format!("{count} of {of} right")), seconds, tokens].into_iter().flatten().collect()
    }

    /// Over some of the entries of one mode of a comparison.
    pub fn over(comparison: &Comparison, mode: usize, entries: &[&ComparedRun]) -> Self {
        let Contender { name, mode, cabinet, .. } = &comparison.modes[mode];
        let total = |repeat: Option<usize>| {
            let (mut tally, mut score) = (Tally::default(), Score::default());
            for entry in entries.iter().filter(|entry| repeat.is_none_or(|repeat| entry.repeat == repeat)) {
                tally.add(&entry.summary, comparison.cases[entry.case].key.as_ref());
                score.add(&entry.marks);
            }
            (tally.finish(cabinet.clone(), *mode), score)
        };
        let repeats = comparison.sweep.as_ref().map(|sweep| sweep.repeats).filter(|repeats| *repeats > 1);
        let (whole, parts) = (total(None), (0..repeats.unwrap_or(0)).map(Some).map(total).collect::<Vec<_>>());
        let spread = |measure: Measure| {
            let mut repeats: Vec<_> =
                parts.iter().filter_map(|(metrics, score)| measure.read(metrics, score)).collect();
            repeats.sort_by(f64::total_cmp);
            let repeats = if repeats.len() > 1 { repeats } else { Vec::new() };
            Some((measure, Spread { value: measure.read(&whole.0, &whole.1)?, repeats }))
        };
        let measures = Measure::iter().filter_map(spread).collect();
        Self { name: name.clone(), metrics: whole.0, rubric: whole.1, measures }
    }
}

#[cfg(test)]
mod tests {
    use super::MeasureUnit::*;

    #[test]
    fn figures_read_well_at_their_edges() {
        for (unit, value, shown) in [
            (Seconds, 59.94, "59.9 s"),
            (Seconds, 59.96, "1 min 00 s"),
            (Seconds, 725.0, "12 min 05 s"),
            (Count, 999.5, "1,000"),
            (Count, 1_234_567.0, "1,234,567"),
            (PerAnswer, 0.0, "0"),
            (PerAnswer, 0.001, "<0.01"),
            (PerAnswer, 10.0, "10"),
            (PerAnswer, 1.5, "1.5"),
            (Dollars, 0.0031, "$0.0031"),
            (Dollars, 12.5, "$12.50"),
        ] {
            assert_eq!(unit.show(value), shown);
        }
    }
}
