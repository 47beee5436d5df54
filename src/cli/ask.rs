use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::{Exit, Invocation, batch, piped::Piped, question_options::QuestionOptions, run_options::RunOptions};
use crate::{
    documents,
    domain::{Plan, Refusal, Run, Stakes, text},
    driver::{self, Question, RunService},
    refuse,
};

const EXAMPLES: &str = "Examples:
  council ask \"Should our clinic lease or buy an MRI scanner?\"
  council ask --case glp1-cover --seats healthcare,finance
  council ask -f lease.pdf costs.xlsx mail/ \"Can we leave the lease early, and at what cost?\"
  council ask --follow-up last \"What if rates rise by two points?\"
  council ask --council code --explain -f payments.py \"Review this.\"
  council ask --plan-only < question.txt > plan.json     then edit it, and:
  council ask --plan plan.json < question.txt";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Ask {
    /// The question. Piped text is added to it, or takes its place
    #[arg(value_name = "QUESTION")]
    arguments: Vec<String>,
    #[arg(skip)]
    question: Option<String>,
    /// Ask a built-in case's question
    #[arg(long, value_name = "ID")]
    case: Option<String>,
    #[command(flatten)]
    asking: QuestionOptions,
    /// Ask each line of this file as a question
    #[arg(long, value_name = "FILE", conflicts_with_all = ["case", "plan", "follow_up"])]
    batch: Option<PathBuf>,
    /// Pick the mode by what is at stake: low is single, medium light, high review
    #[arg(long)]
    stakes: Option<Stakes>,
    /// Consult exactly these seats
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    seats: Option<Vec<String>>,
    /// Print the plan as JSON, and stop
    #[arg(long)]
    plan_only: bool,
    /// Follow this plan instead of the Lead's
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seats", "plan_only"])]
    plan: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
}

impl Ask {
    pub fn run(mut self, invocation: &Invocation) -> Result<Exit> {
        let answered = self.sort_arguments().and_then(|()| self.answer(invocation));
        answered.map_err(|error| driver::mask_refusal(self.asking.redact, error))
    }

    /// `-f` takes several paths and the question may stand on either side of them, so only the disk tells them apart.
    fn sort_arguments(&mut self) -> Result<()> {
        let is_path = |argument: &String| !self.asking.files.is_empty() && Path::new(argument).exists();
        let (paths, mut others): (Vec<_>, Vec<_>) = self.arguments.iter().cloned().partition(is_path);
        if others.len() > 1 {
            let shown = text::list(others.iter().take(4).map(|other| format!("`{}`", text::shorten(other, 40))));
            refuse!("only one of {shown} can be the question; put a question in quotes, and check each file's name");
        }
        self.asking.files.extend(paths.into_iter().map(PathBuf::from));
        self.question = others.pop();
        if let Some(question) = self.question.as_ref().filter(|_| self.case.is_some() || self.batch.is_some()) {
            refuse!("the question `{}` cannot be used with --case or --batch", text::shorten(question, 40));
        }
        Ok(())
    }

    fn answer(&self, invocation: &Invocation) -> Result<Exit> {
        if self.asks_from_stdin() && self.asking.files.iter().any(|path| documents::is_stdin(path)) {
            refuse!("standard input can be read only once; with `-f -`, give the question as an argument");
        }
        let (config, service) = (invocation.config()?, RunService::new(&invocation.home));
        let (plan, plan_source) = self.plan.as_deref().map(read_plan).transpose().map_err(Refusal::of)?.unzip();
        let mut question = Question { plan, ..self.question(invocation)? };
        if self.options.explain && !question.mode().needs_council() {
            refuse!("--explain goes with --mode review, light, vote or auto, not {}", question.mode());
        }
        if let Some(path) = &self.batch {
            let create =
                |text: &str, saved| service.create(&config, Question { text: text.into(), ..question.clone() }, saved);
            return batch::drive(
                invocation,
                &config,
                &self.options,
                &batch::questions(path)?,
                create,
                !self.asking.no_save,
            );
        }
        let mut piped = if self.case.is_some() { Piped::default() } else { Piped::read(self.question.as_deref())? };
        question.documents.append(&mut piped.documents);
        let mut job =
            service.create(&config, Question { text: piped.question.clone(), ..question }, !self.asking.no_save)?;
        plan_source.flatten().map_or(Ok(()), |source| service.derive_from(&mut job, source))?;
        let (id, store) = (job.run.id.clone(), service.matters.store(job.run.settings.matter_name())?);
        let exit = self.options.drive(invocation, &config, job, || !self.asking.no_save && !piped.came_late());
        if !piped.came_late() {
            return exit;
        } else if !self.asking.no_save {
            // Resuming it would answer without the text.
            service.within(store).delete(vec![id], false, |_| {})?;
        }
        Ok(Exit::Refused)
    }

    fn asks_from_stdin(&self) -> bool {
        match &self.batch {
            Some(path) => documents::is_stdin(path),
            None => self.case.is_none() && self.question.as_ref().is_none_or(|question| question == "-"),
        }
    }

    /// With no text or plan yet.
    fn question(&self, invocation: &Invocation) -> Result<Question> {
        let (case, seats) = (self.case.clone(), self.seats.clone());
        Ok(Question {
            case,
            seats,
            stakes: self.stakes,
            plan_only: self.plan_only,
            ..self.asking.question(invocation)?
        })
    }
}

/// Takes a plan as `--plan-only` prints it, or a whole run record that holds one, which is then given too.
fn read_plan(path: &Path) -> Result<(Plan, Option<Run>)> {
    let json = text::read_json(path)?;
    let parse = || {
        let fields: std::collections::HashMap<String, serde::de::IgnoredAny> = text::parse_json(&json)?;
        if fields.contains_key("format") {
            let run = text::parse_json(&json)?;
            driver::plan_of(&run).map(|plan| (plan, Some(run)))
        } else {
            Ok((text::parse_json(&json)?, None))
        }
    };
    parse().with_context(|| format!("bad plan {}", path.display()))
}
