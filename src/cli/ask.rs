use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::{Args, builder::RangedU64ValueParser};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Exit, Invocation, explain, interrupt, output, watch::Watch};
use crate::{
    cabinet::Case,
    checks::redaction::Redactor,
    domain::{Mode, Plan, Refusal, Run, Settings, Stakes, Status, text},
    driver, protocol, refuse,
    runs::Store,
};

const EXAMPLES: &str = "Examples:
  council ask \"Should our clinic lease or buy an MRI scanner?\"
  council ask --case glp1-cover --seats healthcare,finance
  council ask --council code --explain < payments.py
  council ask --plan-only < question.txt > plan.json     then edit it, and:
  council ask --plan plan.json < question.txt";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Ask {
    /// The question. Anything piped to standard input is added to it, or is the whole question
    question: Option<String>,
    /// Ask a built-in case's question
    #[arg(long, value_name = "ID", conflicts_with = "question")]
    case: Option<String>,
    /// How to answer [default: experts; review with --council; auto with --stakes]
    #[arg(long)]
    mode: Option<Mode>,
    /// Skip the triage of auto mode: low is single, medium is light, high is review
    #[arg(long)]
    stakes: Option<Stakes>,
    /// After a review's verdict, show the answers, critiques, ranking and the chairman's reasons
    #[arg(long)]
    explain: bool,
    /// Mask e-mail addresses, phone, card and ID numbers and API keys in the output and the record
    #[arg(long)]
    redact: bool,
    /// Consult exactly these seats. The Lead still writes their sub-questions
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    seats: Option<Vec<String>>,
    /// Print the plan as JSON, and stop
    #[arg(long)]
    plan_only: bool,
    /// Follow this plan instead of the Lead's
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seats", "plan_only"])]
    plan: Option<PathBuf>,
    /// The most tokens in each seat's answer and in the final one
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1_000_000))]
    max_tokens: Option<usize>,
    /// The same seed gives the same answer on the same machine [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Keep no record of this run
    #[arg(long)]
    no_save: bool,
}

impl Ask {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        self.answer(invocation).map_err(|error| match error.downcast_ref() {
            // A refusal may quote the input that it refuses.
            Some(Refusal(reason)) if self.redact => Refusal(Redactor::default().mask(reason)).into(),
            _ => error,
        })
    }

    fn answer(&self, invocation: &Invocation) -> Result<Exit> {
        let mode = self.mode(invocation.common.council.is_some())?;
        let cabinet = invocation.cabinet_with_council(mode.may_review())?;
        let run =
            Run { case: self.case.clone(), ..Run::new(mode, &self.question()?, self.settings(cabinet.settings())?) };
        protocol::validate(&run)?;
        let cancel = interrupt::listen()?;
        let mut engine = invocation.engine_for(&cabinet, &run)?;
        output::note(&format!(
            "Cabinet {} on {}",
            output::cabinet_label(&cabinet.name, cabinet.note.as_ref()),
            engine.hardware()
        ));

        let store = (!self.no_save).then(|| Store::new(&invocation.home));
        let mut watch = Watch::new(!invocation.common.json);
        let run = driver::drive(run, &mut engine, store.as_ref(), &cancel, &mut |event| {
            watch.show(event);
            // A closed pipe means that nobody wants the rest. After any other failure the record still gets it.
            if watch.failure.as_ref().is_some_and(|failure| failure.kind() == io::ErrorKind::BrokenPipe) {
                cancel.set();
            }
        })?;
        let failure = watch.failure.take();
        drop(watch);

        let printed = failure
            .map_or(Ok(()), Err)
            .context("cannot print the answer")
            .and_then(|()| self.print(&run, invocation.common.json));
        summarise(&run, store.is_some());
        // A failed run is a failure whether or not it could be printed.
        if run.status == Status::Failed { Ok(Exit::Failed) } else { printed.map(|()| run.status.into()) }
    }

    fn mode(&self, council_given: bool) -> Result<Mode> {
        let implied = if self.stakes.is_some() {
            Mode::Auto
        } else if council_given {
            Mode::Review
        } else {
            Mode::Experts
        };
        let mode = self.mode.unwrap_or(implied);
        if !mode.may_review() && (council_given || self.explain) {
            refuse!("--council and --explain go with --mode review, light or auto, not {mode}");
        }
        Ok(mode)
    }

    /// What follows the streamed answer, or takes its place.
    fn print(&self, run: &Run, json: bool) -> Result<()> {
        if json {
            return output::json(run);
        }
        if let Some(plan) = run.plan.as_ref().filter(|_| self.plan_only) {
            return output::pretty_json(plan);
        }
        explain::confidence(run).map_or(Ok(()), |line| output::line(format!("\n{line}")))?;
        if self.explain { explain::print(run) } else { Ok(()) }
    }

    fn question(&self) -> Result<String> {
        match (self.case.as_deref(), self.question.as_deref()) {
            (Some(case), _) => Ok(Case::find(case)?.question),
            (None, None) if io::stdin().is_terminal() => {
                refuse!("give a question, as an argument, on standard input or with --case")
            }
            (None, None | Some("-")) => read_stdin(),
            (None, Some(question)) => {
                let piped = if stdin_is_offering() { read_stdin()? } else { String::new() };
                if !piped.trim().is_empty() {
                    output::note(&format!("Adding {} lines of standard input to the question", piped.lines().count()));
                }
                Ok(format!("{question}\n\n{piped}"))
            }
        }
    }

    fn settings(&self, usual: Settings) -> Result<Settings> {
        Ok(Settings {
            seed: self.seed.unwrap_or(usual.seed),
            max_tokens: self.max_tokens,
            routes: self.seats.as_ref().map(|seats| seats.iter().map(|seat| seat.trim().to_owned()).collect()),
            plan: self.plan.as_deref().map(read_plan).transpose().map_err(Refusal::of)?,
            plan_only: self.plan_only,
            stakes: self.stakes,
            redact: self.redact,
            ..usual
        })
    }
}

fn read_stdin() -> Result<String> {
    text::read(io::stdin()).context("cannot read the question").map_err(Refusal::of)
}

/// Whether there is something to read on stdin, or its end. A parent program may leave a pipe open and never use it,
/// so a silent one is waited for only briefly.
fn stdin_is_offering() -> bool {
    let stdin = io::stdin();
    if stdin.is_terminal() {
        return false;
    }
    let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&Timespec { tv_sec: 1, tv_nsec: 0 }))
        .is_ok_and(|ready| ready > 0);
    if !ready {
        output::note("Standard input was silent for a second, so it is not part of the question");
    }
    ready
}

/// Takes a plan as `--plan-only` prints it, or a whole run record that holds one.
fn read_plan(path: &Path) -> Result<Plan> {
    let json = text::read_file(path)?;
    let plan = match serde_json::from_str::<Run>(&json) {
        Ok(run) if run.settings.redact => Err(anyhow::anyhow!("that run is redacted, so its plan is incomplete")),
        Ok(run) => run.plan.context("that run has no plan"),
        Err(_) => serde_json::from_str(&json).map_err(Into::into),
    };
    plan.with_context(|| format!("bad plan {}", path.display()))
}

fn summarise(run: &Run, saved: bool) {
    if let Some(error) = &run.error {
        output::error(error);
    }
    let outcome = match run.status {
        Status::Complete => "Done in",
        Status::Degraded => "Done, but degraded as warned above, in",
        Status::Interrupted => "Interrupted after",
        Status::Failed | Status::Running => "Failed after",
    };
    let record = if saved { format!(" See it again with: council runs show {}", run.id) } else { String::new() };
    output::note(&format!("{outcome} {:.1} s.{record}", run.seconds));
}
