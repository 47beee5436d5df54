use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Exit, Invocation, output};
use crate::{
    domain::text,
    driver::{Deletion, RunService},
    runs::{Comparison, FieldFigures, Figures, Measure, Ranking, Skip, Sweeps},
};

#[derive(Args)]
pub struct SweepsArgs {
    /// Show this sweep's results
    id: Option<String>,
    /// Delete it instead, with its runs and marks
    #[arg(long, requires = "id")]
    delete: bool,
}

impl SweepsArgs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (home, json) = (&invocation.home, invocation.common.json);
        let folder = Sweeps::new(home);
        match self.id.map(|id| folder.resolve(&id)).transpose()? {
            Some(id) if self.delete => {
                let deletion = RunService::new(home).delete_sweep(&id)?;
                output::note(&format!("Deleted sweep {id}, with its runs and marks"));
                warn_of_copies(&deletion);
                if json { output::json(&json!({ "deleted": [id], "derived": deletion.derived })) } else { Ok(()) }
            }
            Some(id) => print(&Comparison::of_sweep(folder.load(&id)?, home), json),
            None => list(&folder, json),
        }?;
        Ok(Exit::Complete)
    }
}

fn list(folder: &Sweeps, json: bool) -> Result<()> {
    let sweeps: Vec<_> =
        folder.ids()?.iter().filter_map(|id| folder.load(id).inspect_err(|fault| output::warn(fault)).ok()).collect();
    if json {
        return output::json(&json!({ "sweeps": sweeps }));
    }
    if sweeps.is_empty() {
        return output::line("No sweeps are saved yet.");
    }
    let rows = sweeps.into_iter().map(|sweep| {
        let state = if sweep.finished { "finished" } else { "unfinished" };
        let modes = text::list(sweep.modes.iter().map(|mode| &mode.name));
        [sweep.id, state.into(), sweep.cases.len().to_string(), sweep.repeats.to_string(), modes]
    });
    output::table(["Id", "State", "Cases", "Repeats", "Modes"], rows)
}

/// Names each place where the text of deleted runs stays.
pub fn warn_of_copies(Deletion { derived, sweeps, .. }: &Deletion) {
    let runs = (!derived.is_empty()).then(|| derived.join(" ")).map(|ids| {
        format!(
            "Runs that came from what you deleted still hold its text. To delete them too: council runs delete {ids}"
        )
    });
    let sweeps = sweeps.iter().map(|id| {
        format!(
            "A sweep still holds the question. To delete it with its other runs: council bench sweeps {id} --delete"
        )
    });
    runs.into_iter().chain(sweeps).for_each(output::warn);
}

/// A sweep's results, mode beside mode.
pub fn print(comparison: &Comparison, json: bool) -> Result<()> {
    comparison.faults.iter().for_each(output::warn);
    let (Some(sweep), mut figures) = (&comparison.sweep, comparison.figures()) else { return Ok(()) };
    let (fields, ranking) = (comparison.by_field(), comparison.ranking());
    if json {
        let unmarked = comparison.unmarked();
        return output::json(
            &json!({ "sweep": sweep, "modes": figures, "fields": fields, "ranking": ranking, "skipped": sweep.skips(), "unmarked": unmarked }),
        );
    }
    output::line(format!("\nSweep {}, with seed {}\n", sweep.id, sweep.seed))?;
    for mode in &comparison.modes {
        output::line(format!("{}: {}", mode.name, output::cabinet_label(&mode.about, mode.note.as_ref())))?;
    }
    figures.retain(|mode| mode.metrics.runs > 0);
    if !figures.is_empty() {
        output::line("")?;
        table(&figures)?;
    }
    if figures.iter().flat_map(|mode| mode.measures.values()).any(|spread| !spread.repeats.is_empty()) {
        output::line("\nIn brackets: from the lowest repeat to the highest.")?;
    }
    if !fields.is_empty() && !figures.is_empty() {
        output::line("\nBy field, with the mean time and tokens for an answer:\n")?;
        field_table(&fields, &figures)?;
    }
    if sweep.trials.iter().any(|trial| trial.seconds.is_some()) {
        output::line("\nRuns were made in batches, so a time is a run's share of its batch.")?;
    }
    if let Some(Ranking { summary, differences, .. }) = ranking {
        output::line(format!("\n{summary}"))?;
        differences.iter().try_for_each(|difference| output::line(format!("- {}", difference.summary)))?;
    }
    for Skip { mode, reason, trials } in sweep.skips() {
        output::line(format!("\nSkipped {trials} of {} in {mode}: {reason}", sweep.cases.len() * sweep.repeats))?;
    }
    if comparison.unmarked() > 0 {
        output::note(&format!(
            "\nAnswers to mark: {}. Run: council bench score --sweep {}",
            comparison.unmarked(),
            sweep.id
        ));
    }
    if !figures.is_empty() {
        output::note(&format!("For the full report: council report --sweep {} --out DIR", sweep.id));
    }
    Ok(())
}

fn table(figures: &[Figures]) -> Result<()> {
    let row = |title: &str, cell: &dyn Fn(&Figures) -> String| -> Vec<String> {
        [title.into()].into_iter().chain(figures.iter().map(cell)).collect()
    };
    let mut rows = vec![
        row("Answered", &|mode| format!("{} of {}", mode.metrics.answered, mode.metrics.runs)),
        row("Of those, degraded", &|mode| mode.metrics.degraded.to_string()),
    ];
    if figures.iter().any(|mode| mode.rubric.marked > 0) {
        rows.push(row("Marked", &|mode| mode.rubric.marked.to_string()));
    }
    rows.extend(Measure::shown(figures).map(|measure| {
        row(&measure.to_string(), &|mode| {
            let Some(spread) = mode.measures.get(&measure) else { return "-".into() };
            let range = spread.range(measure.unit()).map(|range| format!("\n({range})"));
            measure.unit().show(spread.value) + &range.unwrap_or_default()
        })
    }));
    output::table(row("", &|mode| mode.name.clone()), rows)
}

fn field_table(fields: &[FieldFigures], shown: &[Figures]) -> Result<()> {
    let names: Vec<_> = shown.iter().map(|mode| mode.name.as_str()).collect();
    let row = |FieldFigures { field, modes }: &FieldFigures| {
        let modes = modes.iter().filter(|mode| names.contains(&mode.name.as_str()));
        Vec::from_iter([field.clone()].into_iter().chain(modes.map(|mode| mode.outline().join("\n"))))
    };
    output::table([&[""], &names[..]].concat(), fields.iter().map(row))
}
