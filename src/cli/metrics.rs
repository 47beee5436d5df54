use anyhow::Result;

use super::{Common, Exit, Invocation, output, runs::readable};
use crate::{
    cabinet::Case,
    domain::Run,
    runs::{CONFIDENT, Metrics, ModeMetrics, Rate, Store},
};

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let (store, Common { cabinet, council, .. }) = (Store::new(&invocation.home), &invocation.common);
    let ids = store.ids()?;
    let runs = readable(&store, &ids).filter(|Run { settings, .. }| {
        cabinet.as_ref().is_none_or(|cabinet| settings.cabinet == *cabinet)
            && council
                .as_ref()
                .is_none_or(|name| settings.council.as_ref().is_some_and(|council| council.name == *name))
    });
    let metrics = Metrics::over(runs, &Case::all()?);
    match metrics.runs {
        _ if invocation.common.json => output::json(&metrics)?,
        0 if ids.is_empty() => output::line("No runs are saved yet.")?,
        0 => output::line(format!("None of the {} saved runs used that cabinet and council.", ids.len()))?,
        _ => print(&metrics)?,
    }
    metrics.warnings.iter().for_each(|warning| output::aside(&output::warning_line(warning)));
    Ok(Exit::Complete)
}

fn rate(Rate { count, of, share }: Rate) -> String {
    share.map_or("-".into(), |share| format!("{:.0}% ({count} of {of})", 100.0 * share))
}

fn print(metrics: &Metrics) -> Result<()> {
    let seconds = |time: Option<f64>| time.map_or("-".into(), |time| format!("{time:.1} s"));
    let tokens = |mean: Option<f64>| mean.map_or("-".into(), |mean| format!("{mean:.0}"));
    let row = |mode: &ModeMetrics| {
        let unreadable =
            if mode.keyed_unreadable > 0 { format!(", {} unreadable", mode.keyed_unreadable) } else { String::new() };
        [
            mode.mode.to_string(),
            mode.runs.to_string(),
            mode.answered.to_string(),
            mode.degraded.to_string(),
            seconds(mode.median_seconds),
            seconds(mode.p95_seconds),
            tokens(mode.mean_prompt_tokens),
            tokens(mode.mean_completion_tokens),
            rate(mode.keyed_right) + &unreadable,
        ]
    };
    for modes in metrics.modes.chunk_by(|a, b| a.cabinet == b.cabinet) {
        output::line(format!("Cabinet {}", output::cabinet_label(&modes[0].cabinet, modes[0].cabinet_note.as_ref())))?;
        output::table(
            ["Mode", "Runs", "Answered", "Degraded", "Median", "95th", "Tokens in", "Out", "Keyed cases right"],
            modes.iter().map(row),
        )?;
        output::line("")?;
    }
    let rows = [
        ("Members disagreed".into(), metrics.disagreement),
        ("  and the chairman followed a minority".into(), metrics.minority_followed),
        ("Keyed cases: members' errors corrected".into(), metrics.errors_corrected),
        (format!("  precision of confidence above {CONFIDENT}"), metrics.precision),
        (format!("  recall of confidence above {CONFIDENT}"), metrics.recall),
    ];
    output::table(["Over review and light runs", ""], rows.map(|(name, share)| [name, rate(share)]))
}
