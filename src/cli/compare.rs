use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use indexmap::IndexSet;

use super::{
    Common, Exit, Invocation,
    batch::{self, BatchView},
    interrupt,
    invocation::count,
    output, sweeps,
};
use crate::{
    bench::{
        anthropic::{Anthropic, Ledger, Totals},
        compare::{Design, ModeSetup, SweepEvent, Sweeper, USUAL_MODES},
    },
    cabinet::Case,
    documents,
    domain::{Backend, Refusal, Run, Status, text},
    engine::Optimizations,
    refuse,
    runs::{Comparison, MeasureUnit},
};

const BATCH: usize = 64;

const EXAMPLES: &str = "Examples:
  council bench compare --modes local-council,local-single --repeat 3
  council bench compare --cases our-cases --modes experts:experts,review:experts
  council bench compare --cases keyed.jsonl --modes single,vote --cabinet compact
  council bench compare --cases keyed.jsonl --modes single,vote -f contracts
  council bench compare --keyed --modes single:small,light:small
  BENCH_BUDGET_USD=5 council bench compare --modes local-council,opus-single

The same command again resumes a sweep that did not finish.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Compare {
    /// Run only this case. Repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    case: Vec<String>,
    /// Your own cases: a .jsonl, .toml or .txt file, or a folder of them
    #[arg(long, value_name = "PATH")]
    cases: Option<PathBuf>,
    /// Files or folders that every case is asked about
    #[arg(short, long = "file", value_name = "PATH")]
    files: Vec<PathBuf>,
    /// Run the cases that have one right answer
    #[arg(long, conflicts_with = "case")]
    keyed: bool,
    /// Each is MODE, MODE:CABINET, {local,gptoss,opus}-{council,single}, local-plain or local-thinking
    /// [default: {local,gptoss}-{council,single}]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    modes: Vec<String>,
    /// Runs of each case in each mode
    #[arg(long, value_name = "N", default_value = "1", value_parser = count(1))]
    repeat: usize,
    /// The most tokens in each answer
    #[arg(long, value_name = "N", value_parser = count(1))]
    max_tokens: Option<usize>,
    /// The first repeat's seed [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Cases to answer together [default: 64 for .jsonl, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=100))]
    batch: Option<u8>,
    /// Start again instead of resuming
    #[arg(long)]
    fresh: bool,
}

impl Compare {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (cases, modes) = (self.cases()?, self.modes(invocation)?);
        let config = invocation.config()?;
        let (prices, paid) = (config.prices(), modes.iter().any(|setup| setup.paid.is_some()));
        if paid && !self.files.is_empty() {
            refuse!("-f goes with no `opus` mode, since that would send your files to Anthropic");
        }
        let anthropic = || Anthropic::from_env(&invocation.home, prices.clone());
        // A budget of 0 or an absent key only skips the mode, but a mistyped variable should be put right first.
        if let Some(Err(fault)) = paid.then(anthropic)
            && fault.is::<Refusal>()
        {
            return Err(fault);
        }
        let usual = if self.cases.as_deref().is_some_and(Case::is_json_lines) { BATCH } else { 1 };
        let documents = documents::read(&self.files)?;
        let (repeats, batch) = (self.repeat, self.batch.map_or(usual.min(batch::at_once(&documents)), usize::from));
        let design = Design { cases, documents, modes, repeats, seed: self.seed, max_tokens: self.max_tokens, batch };
        let (cancel, mut view) = (interrupt::listen()?, BatchView::default());
        let sweeper = Sweeper::open(design, &invocation.home, self.fresh)?;
        output::note(&match (&sweeper.sweep.id, sweeper.resumed) {
            (id, true) => format!("Resuming sweep {id}. To begin again instead, add --fresh."),
            (id, false) => format!("Sweep {id}. If it stops, the same command resumes it."),
        });
        let mut open = |setup: &ModeSetup, run: &Run| -> Result<Box<dyn Backend>> {
            Ok(if setup.paid.is_some() {
                Box::new(anthropic()?)
            } else {
                let mut router = invocation.router(Optimizations::default());
                router.open(&config, &[run])?;
                Box::new(router)
            })
        };
        let sweep = sweeper.run(&mut open, &cancel, &mut |progress| show(progress, &mut view, batch > 1))?;
        drop(view);
        if let Some(Ok(Totals { spent, reserved })) = paid.then(|| Ledger::new(&invocation.home).totals()) {
            output::note(&format!("\nThe ledger holds {spent} spent and {reserved} reserved, over all sweeps."));
        }

        let lacks_named_mode = !self.modes.is_empty() && !sweep.finished;
        let comparison = Comparison::of_sweep(sweep, &invocation.home);
        sweeps::print(&comparison, invocation.common.json)?;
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
            Some(path) => Case::read_all(path)?,
            None => (Case::built_in().into(), Vec::new()),
        };
        if !others.is_empty() {
            output::note(&format!("Not read, since cases are .jsonl, .toml or .txt files: {}", text::list(others)));
        }
        let wanted: Vec<_> = self.case.iter().map(|id| text::normalised(id.trim()).into_owned()).collect();
        if let Some(unknown) = wanted.iter().find(|id| cases.iter().all(|case| case.id != **id)) {
            refuse!("there is no case `{unknown}`; choose from {}", text::list(cases.iter().map(|case| &case.id)));
        }
        cases.retain(|case| match wanted.is_empty() {
            false => wanted.contains(&case.id),
            true if self.keyed => case.key.is_some(),
            true => self.cases.is_some() || case.needs_seats(),
        });
        if cases.is_empty() {
            refuse!("none of these cases has a `key`");
        }
        Ok(cases)
    }

    fn modes(&self, invocation: &Invocation) -> Result<Vec<ModeSetup>> {
        let (config, Common { cabinet, council, .. }) = (invocation.config()?, &invocation.common);
        let given: IndexSet<_> = self.modes.iter().map(|name| name.trim()).collect();
        let names = if given.is_empty() { USUAL_MODES.into() } else { given };
        let named = |name| ModeSetup::named(name, &config, cabinet.as_deref(), council.as_deref());
        let modes = names.into_iter().map(named).collect::<Result<Vec<_>>>()?;
        if council.is_some() && !modes.iter().any(|setup| setup.mode.needs_council()) {
            refuse!("--council goes with a mode that has members, such as --modes review:experts");
        }
        Ok(modes)
    }
}

/// No answer is shown, so that whoever watches can still mark blind.
fn show(progress: SweepEvent<'_>, view: &mut BatchView, is_batched: bool) {
    match progress {
        SweepEvent::Began { trial, count, done, of } if is_batched => output::note(&format!(
            "\n[{} to {}/{of}] {}, repeat {}",
            done + 1,
            done + count,
            trial.mode,
            trial.repeat + 1
        )),
        SweepEvent::Began { trial, done, of, .. } => output::note(&format!(
            "\n[{}/{of}] {} in {}, repeat {}",
            done + 1,
            trial.case,
            trial.mode,
            trial.repeat + 1
        )),
        SweepEvent::Event(place, event) => view.show(event, is_batched.then_some(place + 1)),
        SweepEvent::Ended(run) if run.untimed && run.status == Status::Complete => {}
        SweepEvent::Ended(run) => {
            let cause = run.error.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
            output::note(&format!(
                "Run {} is {} after {}{cause}",
                run.id,
                run.status,
                MeasureUnit::Seconds.show(run.seconds)
            ));
        }
        SweepEvent::Skipped { what, reason } => output::warn(format!("Skipping {what}: {reason}")),
    }
}
