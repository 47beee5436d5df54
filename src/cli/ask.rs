use std::{
    io::{self, IsTerminal},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::{Args, builder::RangedU64ValueParser};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{Exit, Invocation, batch, conduct::Conduct, output};
use crate::{
    cabinet::Case,
    checks::redaction::Redactor,
    documents,
    domain::{Mode, Plan, Refusal, Run, Settings, Stakes, text},
    protocol::sequel,
    refuse,
    runs::Store,
};

const EXAMPLES: &str = "Examples:
  council ask \"Should our clinic lease or buy an MRI scanner?\"
  council ask --case glp1-cover --seats healthcare,finance
  council ask -f lease.pdf -f costs.csv \"Can we leave this lease early, and at what cost?\"
  council ask --follow-up last \"What if rates rise by two points?\"
  council ask --council code --explain -f payments.py \"Review this.\"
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
    /// A document to answer from: PDF, DOCX, or any text, such as Markdown, CSV, code or a diff. Repeatable
    #[arg(short, long = "file", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Ask with an earlier run's question, answer, documents and cabinet
    #[arg(long, value_name = "ID", conflicts_with = "batch")]
    follow_up: Option<String>,
    /// Ask each line of this file, loading each model once for them all
    #[arg(long, value_name = "FILE", conflicts_with_all = ["question", "case", "plan"])]
    batch: Option<PathBuf>,
    /// Write the parts of each answer at the same time. Faster, and less joined up
    #[arg(long)]
    fast: bool,
    /// How to answer [default: experts; review with --council; auto with --stakes]
    #[arg(long)]
    mode: Option<Mode>,
    /// Skip the triage of auto mode: low is single, medium is light, high is review
    #[arg(long)]
    stakes: Option<Stakes>,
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
    #[command(flatten)]
    conduct: Conduct,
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
        let store = Store::new(&invocation.home);
        let earlier = self.follow_up.as_ref().map(|id| store.load(&store.resolve(id)?)).transpose()?;
        let usual = earlier.as_ref().map(|earlier| earlier.settings.cabinet.as_str());
        let cabinet = invocation.cabinet_with_council(usual, mode.may_review())?;
        let (settings, store) = (self.settings(cabinet.settings())?, Some(&store).filter(|_| !self.no_save));
        if let Some(path) = &self.batch {
            let new_run = |question: &str| Run::new(mode, question, settings.clone());
            return batch::drive(invocation, &self.conduct, &cabinet, &batch::questions(path)?, new_run, store);
        }
        let run = match earlier {
            Some(earlier) => sequel::follow_up(earlier, mode, &self.question()?, settings)?,
            None => Run { case: self.case.clone(), ..Run::new(mode, &self.question()?, settings) },
        };
        self.conduct.drive(invocation, &cabinet, run, store)
    }

    fn mode(&self, council_given: bool) -> Result<Mode> {
        let mode = self.mode.unwrap_or(Mode::implied(self.stakes.is_some(), council_given));
        if !mode.may_review() && (council_given || self.conduct.explain) {
            refuse!("--council and --explain go with --mode review, light or auto, not {mode}");
        }
        Ok(mode)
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
            fast: self.fast,
            documents: documents::read(&self.files)?,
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
