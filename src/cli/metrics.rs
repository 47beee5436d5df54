use anyhow::Result;

use super::{Common, Exit, Invocation, output};
use crate::{
    domain::CONFIDENT,
    runs::{Comparison, MeasureUnit, Metrics, ModeMetrics, Rate, RunSummary},
};

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let (store, Common { cabinet, council, .. }) = (invocation.store()?, &invocation.common);
    let ids = store.ids()?;
    let readable = RunSummary::load_all(&store, &ids)
        .into_iter()
        .filter_map(|run| run.inspect_err(|fault| output::warn(fault)).ok());
    let runs = readable.filter(|run| run.used(cabinet.as_deref(), council.as_deref()));
    let metrics = Metrics::over(runs, &Comparison::known_cases(&invocation.home)?);
    match metrics.runs {
        _ if invocation.common.json => output::json(&metrics)?,
        0 if ids.is_empty() => output::line("No runs are saved yet.")?,
        0 => output::line(format!("None of the {} saved runs used that cabinet and council.", ids.len()))?,
        _ => print(&metrics)?,
    }
    metrics.warnings.iter().for_each(output::warn);
    Ok(Exit::Complete)
}

fn rate(Rate { count, of, share }: Rate) -> String {
    share.map_or("-".into(), |share| format!("{:.0}% ({count} of {of})", 100.0 * share))
}

/// A column for each mode of a cabinet.
fn print_cabinet(modes: &[ModeMetrics]) -> Result<()> {
    let row = |title: &str, cell: &dyn Fn(&ModeMetrics) -> String| -> Vec<String> {
        [title.into()].into_iter().chain(modes.iter().map(cell)).collect()
    };
    let figure = |title, unit: MeasureUnit, read: fn(&ModeMetrics) -> Option<f64>| {
        row(title, &|mode| read(mode).map_or("-".into(), |value| unit.show(value)))
    };
    let rows = [
        row("Runs", &|mode| mode.runs.to_string()),
        row("Answered", &|mode| mode.answered.to_string()),
        row("Degraded", &|mode| mode.degraded.to_string()),
        figure("Median time", MeasureUnit::Seconds, |mode| mode.median_seconds),
        figure("95th percentile", MeasureUnit::Seconds, |mode| mode.p95_seconds),
        figure("Tokens in", MeasureUnit::Count, |mode| mode.mean_prompt_tokens),
        figure("  of those, cached", MeasureUnit::Count, |mode| mode.mean_cached_tokens),
        figure("Tokens out", MeasureUnit::Count, |mode| mode.mean_completion_tokens),
        figure("Cost in all", MeasureUnit::Dollars, |mode| Some(mode.cost_usd)),
        figure("  per answer", MeasureUnit::Dollars, |mode| mode.cost_usd_per_answer),
        figure("Errors per answer", MeasureUnit::PerAnswer, |mode| mode.errors_per_answer),
        figure("Unverified citations per answer", MeasureUnit::PerAnswer, |mode| mode.unverified_citations_per_answer),
        figure("Unsourced figures per answer", MeasureUnit::PerAnswer, |mode| mode.unsourced_figures_per_answer),
        row("Keyed cases right", &|mode| match mode.keyed_unreadable {
            0 => rate(mode.keyed_right),
            unreadable => format!("{}, {unreadable} unreadable", rate(mode.keyed_right)),
        }),
    ];
    output::line(format!("Cabinet {}", output::cabinet_label(&modes[0].cabinet, modes[0].cabinet_note.as_ref())))?;
    output::table(row("Mode", &|mode| mode.mode.to_string()), rows)?;
    output::line("")
}

fn print(metrics: &Metrics) -> Result<()> {
    metrics.modes.chunk_by(|a, b| a.cabinet == b.cabinet).try_for_each(print_cabinet)?;
    let rows = [
        ("Members disagreed".into(), metrics.disagreement),
        ("  and the chairman followed a minority".into(), metrics.minority_followed),
        ("Keyed cases: members' errors corrected".into(), metrics.errors_corrected),
        (format!("  precision of confidence above {CONFIDENT}"), metrics.precision),
        (format!("  recall of confidence above {CONFIDENT}"), metrics.recall),
    ];
    output::table(["Over votes and reviews", ""], rows.map(|(name, share)| [name, rate(share)]))
}
