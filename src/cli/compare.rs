use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indexmap::IndexSet;
use serde_json::json;

use super::{Common, Exit, Invocation, bench::count, interrupt, output, watch::Watch};
use crate::{
    bench::compare::{Design, Progress, Setup, Sweeper, USUAL_MODES},
    cabinet::Case,
    domain::{Backend, Run, Status, text},
    refuse,
    runs::{Comparison, Figures, Marks, Measure, Skip, Store, Sweeps as Folder, Unit},
};

const EXAMPLES: &str = "Examples:
  council bench compare --modes local-council,local-single --repeat 3
  council bench compare --cases our-cases --modes experts:experts,review:experts
  council bench compare --keyed --modes single:small,light:small
  BENCH_BUDGET_USD=5 council bench compare --modes local-council,opus-single

The same command again resumes a sweep that did not finish.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Compare {
    /// Run only this case; repeatable [default: the five professional cases, or all of --cases]
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    case: Vec<String>,
    /// A folder of your own cases, in .toml and .txt files
    #[arg(long, value_name = "DIR")]
    cases: Option<PathBuf>,
    /// Run the cases that have one right answer, which code scores
    #[arg(long, conflicts_with = "case")]
    keyed: bool,
    /// local-, gptoss- or opus- with council or single, or any MODE:CABINET [default: all but opus]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    modes: Vec<String>,
    /// Runs of each case in each mode
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1))]
    repeat: usize,
    /// The most tokens in each seat's answer and in the final one
    #[arg(long, value_name = "N", value_parser = count(1))]
    max_tokens: Option<usize>,
    /// The first repeat's seed, the same in every mode [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Begin a new sweep even if one like it is unfinished
    #[arg(long)]
    fresh: bool,
}

#[derive(Args)]
pub struct Sweeps {
    /// Show this sweep's results: an id, its start or end, or `last`
    id: Option<String>,
    /// Delete it instead, with its runs and marks
    #[arg(long, requires = "id")]
    delete: bool,
}

impl Compare {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (cases, modes) = (self.cases()?, self.modes(invocation)?);
        let design = Design { cases, modes, repeats: self.repeat, seed: self.seed, max_tokens: self.max_tokens };
        let (cancel, mut watch) = (interrupt::listen()?, Watch::new(false));
        let sweeper = Sweeper::open(design, &invocation.home, self.fresh)?;
        output::note(&match (&sweeper.sweep.id, sweeper.resumed) {
            (id, true) => format!("Resuming sweep {id}. To begin again instead, add --fresh."),
            (id, false) => format!("Sweep {id}. If it stops, the same command resumes it."),
        });
        let mut open = |setup: &Setup, run: &Run| backend(invocation, setup, run);
        let sweep = sweeper.run(&mut open, &cancel, &mut |progress| show(progress, &mut watch))?;
        drop(watch);

        let lacks_named_mode = !self.modes.is_empty() && !sweep.finished;
        let comparison = Comparison::of_sweep(sweep, &invocation.home);
        print(&comparison, invocation.common.json)?;
        let any = |wanted: fn(&Run) -> bool| comparison.entries.iter().any(|entry| wanted(&entry.run));
        Ok(if cancel.is_set() {
            output::note("Interrupted. The same command resumes the sweep.");
            Exit::Interrupted
        } else if !any(|run| run.answer.is_some()) {
            output::error("no mode gave an answer");
            Exit::Failed
        } else if lacks_named_mode || any(|run| run.status == Status::Failed) {
            Exit::Degraded
        } else {
            Exit::Complete
        })
    }

    fn cases(&self) -> Result<Vec<Case>> {
        let (mut cases, others) = match &self.cases {
            Some(folder) => Case::in_folder(folder)?,
            None => (Case::all()?, Vec::new()),
        };
        if !others.is_empty() {
            output::note(&format!("Not read, since a case is a .toml or .txt file: {}", text::list(others)));
        }
        let wanted: Vec<_> = self.case.iter().map(|id| id.trim()).collect();
        if let Some(unknown) = wanted.iter().find(|id| cases.iter().all(|case| case.id != **id)) {
            refuse!("there is no case `{unknown}`; choose from {}", text::list(cases.iter().map(|case| &case.id)));
        }
        cases.retain(|case| match wanted.is_empty() {
            false => wanted.contains(&case.id.as_str()),
            true if self.keyed => case.key.is_some(),
            true => self.cases.is_some() || case.needs_seats(),
        });
        if cases.is_empty() {
            refuse!("none of these cases has a `key`");
        }
        Ok(cases)
    }

    fn modes(&self, invocation: &Invocation) -> Result<Vec<Setup>> {
        let (config, Common { cabinet, council, .. }) = (invocation.config()?, &invocation.common);
        let given: IndexSet<_> = self.modes.iter().map(|name| name.trim()).collect();
        let names = if given.is_empty() { USUAL_MODES.into() } else { given };
        let named = |name| Setup::named(name, &config, cabinet.as_deref(), council.as_deref());
        let modes = names.into_iter().map(named).collect::<Result<Vec<_>>>()?;
        if council.is_some() && !modes.iter().any(|setup| setup.mode.may_review()) {
            refuse!("--council goes with a mode that reviews, such as --modes review:experts");
        }
        Ok(modes)
    }
}

fn backend(invocation: &Invocation, setup: &Setup, run: &Run) -> Result<Box<dyn Backend>> {
    Ok(Box::new(invocation.engine_for(&setup.cabinet, run)?))
}

/// No answer is shown, so that whoever watches can still mark blind.
fn show(progress: Progress<'_>, watch: &mut Watch) {
    match progress {
        Progress::Began { trial, done, of } => output::note(&format!(
            "\n[{}/{of}] {} in {}, repeat {}",
            done + 1,
            trial.case,
            trial.mode,
            trial.repeat + 1
        )),
        Progress::Event(event) => watch.show(event),
        Progress::Ended(run) => {
            let cause = run.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            output::note(&format!("Run {} is {} after {}{cause}", run.id, run.status, Unit::Seconds.show(run.seconds)));
        }
        Progress::Skipped { what, reason } => {
            output::aside(&output::warning_line(&format!("Skipping {what}: {reason}")))
        }
    }
}

impl Sweeps {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (home, json) = (&invocation.home, invocation.common.json);
        let folder = Folder::new(home);
        match self.id.map(|id| folder.resolve(&id)).transpose()? {
            Some(id) if self.delete => {
                folder.delete(&id, &Store::new(home), &Marks::new(home))?;
                output::note(&format!("Deleted sweep {id}, with its runs and marks"));
                if json { output::json(&json!({ "deleted": [id] })) } else { Ok(()) }
            }
            Some(id) => print(&Comparison::of_sweep(folder.load(&id)?, home), json),
            None => list(&folder, json),
        }?;
        Ok(Exit::Complete)
    }
}

fn list(folder: &Folder, json: bool) -> Result<()> {
    let sweeps: Vec<_> = folder.ids()?.iter().filter_map(|id| folder.load(id).inspect_err(warn).ok()).collect();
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

/// Tells of a file that is left out because it would not open.
pub fn warn(fault: &anyhow::Error) {
    output::aside(&output::warning_line(&format!("{fault:#}")));
}

/// A sweep's results, mode beside mode.
pub fn print(comparison: &Comparison, json: bool) -> Result<()> {
    comparison.faults.iter().for_each(warn);
    let (Some(sweep), mut figures) = (&comparison.sweep, comparison.figures()) else { return Ok(()) };
    if json {
        let unmarked = comparison.unmarked();
        return output::json(
            &json!({ "sweep": sweep, "modes": figures, "skipped": sweep.skips(), "unmarked": unmarked }),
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
            let range = spread.range(measure.unit()).map(|range| format!(" ({range})"));
            measure.unit().show(spread.value) + &range.unwrap_or_default()
        })
    }));
    output::table(row("", &|mode| mode.name.clone()), rows)
}
