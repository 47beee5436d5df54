//! What the report's first page shows.

use indexmap::IndexSet;
use minijinja::{Value, context, value::Serde};

use super::cases::{CaseRow, Cell};
use crate::{
    domain::{Pressure, Run},
    runs::{Comparison, FieldFigures, Figures, Measure, Sweep},
    web::{
        chart::{Chart, Datum},
        view,
    },
};

const CHARTED: [Measure; 8] = [
    Measure::Must,
    Measure::KeyedRight,
    Measure::RedFlags,
    Measure::Errors,
    Measure::UnverifiedCitations,
    Measure::Seconds,
    Measure::CompletionTokens,
    Measure::CostUsd,
];

pub fn values(comparison: &Comparison, rows: &[CaseRow<'_>]) -> Value {
    let figures = comparison.figures();
    let ran: Vec<_> = figures.iter().enumerate().filter(|(_, mode)| mode.metrics.runs > 0).collect();
    let modes = ran.iter().map(|(series, figures)| {
        context! { series => *series, figures => Serde(figures), ..Value::from(Serde(&comparison.modes[*series])) }
    });
    let measures = Measure::shown(&figures).map(|measure| {
        let cells: Vec<_> = ran.iter().map(|(_, figures)| Cell::of(figures, measure)).collect();
        context! { name => Serde(measure), title => measure.to_string(), cells => Serde(cells) }
    });
    let fields = comparison.by_field().into_iter().map(|FieldFigures { field, modes }| {
        context! { field, cells => Serde(Vec::from_iter(ran.iter().map(|(series, _)| modes[*series].outline()))) }
    });
    let runs = || comparison.entries.iter().map(|entry| &entry.run);
    let sweep = comparison.sweep.as_ref().map(|sweep @ Sweep { id, seed, repeats, .. }| {
        let saved: IndexSet<_> = runs().map(|run| &run.id).collect();
        let unsaved = sweep.trials.iter().filter(|trial| !trial.run.as_ref().is_some_and(|id| saved.contains(id)));
        let batched = sweep.trials.iter().any(|trial| trial.seconds.is_some());
        let (skips, unmade) = (sweep.skips(), unsaved.filter(|trial| trial.skipped.is_none()).count());
        context! { id => id.as_str(), seed => *seed, repeats => *repeats, skips => Serde(skips), unmade, batched }
    });
    context! {
        sweep,
        modes => modes.collect::<Vec<_>>(),
        measures => measures.collect::<Vec<_>>(),
        charts => Serde(CHARTED.iter().filter_map(|measure| chart(*measure, &ran)).collect::<Vec<_>>()),
        cases => Serde(rows),
        fields => fields.collect::<Vec<_>>(),
        ranking => Serde(comparison.ranking()),
        runs => comparison.entries.len(),
        first => Serde(runs().map(|run| run.created).min()),
        markable => comparison.markable().count(),
        unmarked => comparison.unmarked(),
        marks_after_reveal => comparison.marks_after_reveal(),
        unreadable => comparison.faults.len(),
        hot => runs().filter(|run| ran_hot(run)).count(),
        limits => Serde(runs().filter_map(|run| run.settings.max_tokens).collect::<IndexSet<_>>()),
        cutoffs => Serde(runs().flat_map(view::cutoffs).collect::<IndexSet<_>>()),
        builds => Serde(runs().map(|run| run.build.to_string()).collect::<IndexSet<_>>()),
    }
}

/// None where there is nothing to draw.
fn chart(measure: Measure, modes: &[(usize, &Figures)]) -> Option<Chart> {
    let data = modes.iter().filter_map(|(series, figures)| {
        let spread = figures.measures.get(&measure)?;
        let samples = if spread.repeats.iter().any(|value| *value > 0.0) { &spread.repeats[..] } else { &[] };
        Some(Datum { label: &figures.name, series: *series, value: spread.value, samples })
    });
    let data: Vec<_> = data.collect();
    let worthwhile = data.iter().any(|datum| measure.is_score() || datum.value > 0.0);
    worthwhile.then(|| Chart::new(&measure.to_string(), measure.hint(), measure.unit(), &data))
}

fn ran_hot(run: &Run) -> bool {
    run.pauses.iter().any(|pause| pause.pressure >= Some(Pressure::Heavy))
}
