//! The command line: parse, call the library, print.

mod ask;
mod backend;
mod bars;
mod batch;
mod bench;
mod cases;
mod check;
mod compare;
mod completions;
mod conduct;
mod doctor;
mod explain;
mod export;
mod fetch;
mod interrupt;
mod metrics;
mod models;
mod output;
mod piped;
mod prompts;
mod report;
mod runs;
mod score;
mod serve;
mod sweeps;
mod tune;
mod watch;

use std::{io::ErrorKind, path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{Args, Parser, Subcommand};

use crate::{
    cabinet::{Cabinet, Config, Home},
    domain::{Mode, Refusal, Status},
};

const EXAMPLES: &str = "Examples:
  council fetch-models                      download the default cabinet, once
  council ask \"Should we self-insure?\"      answer offline
  council bench speed                       tokens per second for each seat";

/// Answers hard questions with a council of local models, fully offline
#[derive(Parser)]
#[command(name = "council", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// Put a question to the council
    Ask(Box<ask::Ask>),
    /// Serve web pages and an OpenAI-compatible API on 127.0.0.1
    Serve(serve::Serve),
    /// Check the sums, figures and citations in any text
    Check(check::Check),
    /// Download, verify and prepare a cabinet's models
    FetchModels(fetch::Fetch),
    /// Show a cabinet's models and its memory plan
    Models,
    /// Test the build, the machine and each model
    Doctor,
    /// Find each model's fastest settings on this machine, and save them
    Tune(tune::Tune),
    /// Measure speed, and compare modes on your cases
    #[command(subcommand)]
    Bench(bench::Bench),
    /// Write a static site from a sweep or from saved runs
    Report(report::Report),
    /// List, search, show, resume, redo, export or delete saved runs
    #[command(subcommand)]
    Runs(runs::Runs),
    /// Time, tokens, disagreement and accuracy over saved runs
    Metrics,
    /// List the built-in cases, or show one
    Cases(cases::Cases),
    /// Print the system prompts
    Prompts(prompts::Prompts),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
struct Common {
    /// The Lead and seats to use: experts, resident, gpt-oss, small, tiny, or your own
    #[arg(long, global = true, value_name = "NAME")]
    cabinet: Option<String>,
    /// The members of a review: resample, mixed, roles, code, contract, architecture, or your own
    #[arg(long, global = true, value_name = "NAME")]
    council: Option<String>,
    /// A models.toml to lay over the built-in one
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The most memory to use, such as 20GB
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    memory_budget: Option<u64>,
    /// Let text go to an `endpoint` that is off this machine
    #[arg(long, global = true)]
    allow_remote: bool,
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

/// What every command gets.
struct Invocation {
    common: Common,
    home: Home,
}

#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Complete = 0,
    Failed = 1,
    Refused = 2,
    Degraded = 3,
    Interrupted = 130,
}

pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        // The reader has all that it wanted.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return Exit::Complete;
        }
        if interrupt::happened() {
            return Exit::Interrupted;
        }
        output::error(&format!("{error:#}"));
        if error.is::<Refusal>() { Exit::Refused } else { Exit::Failed }
    });
    ExitCode::from(exit as u8)
}

fn dispatch(Cli { command, common }: Cli) -> Result<Exit> {
    let invocation = Invocation { common, home: Home::from_env()? };
    match command {
        Command::Ask(ask) => ask.run(&invocation),
        Command::Serve(serve) => serve.run(&invocation),
        Command::FetchModels(fetch) => fetch.run(&invocation),
        Command::Check(check) => check.run(&invocation),
        Command::Models => models::run(&invocation),
        Command::Doctor => doctor::run(&invocation),
        Command::Tune(tune) => tune.run(&invocation),
        Command::Bench(bench) => bench.run(&invocation),
        Command::Report(report) => report.run(&invocation),
        Command::Runs(runs) => runs.run(&invocation),
        Command::Metrics => metrics::run(&invocation),
        Command::Cases(cases) => cases.run(&invocation),
        Command::Completions(completions) => completions.run(),
        Command::Prompts(prompts) => prompts.run(&invocation),
    }
}

impl Invocation {
    fn config(&self) -> Result<Config> {
        Config::load(&self.home, self.common.config.as_deref())
    }

    fn cabinet(&self) -> Result<Cabinet> {
        self.cabinet_in(&self.config()?)
    }

    /// With the council that `--council` names, if any.
    fn cabinet_in(&self, config: &Config) -> Result<Cabinet> {
        let Common { cabinet, council, .. } = &self.common;
        config.cabinet_for(Mode::implied(false, council.is_some()), cabinet.as_deref(), council.as_deref())
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Complete => Self::Complete,
            Status::Degraded => Self::Degraded,
            Status::Interrupted => Self::Interrupted,
            Status::Failed | Status::Running => Self::Failed,
        }
    }
}

/// A bare number is refused: nobody means `20` as bytes.
fn parse_size(given: &str) -> Result<u64, String> {
    let size = given.trim().parse::<bytesize::ByteSize>().ok().filter(|_| given.contains(char::is_alphabetic));
    size.map(|size| size.0).ok_or_else(|| "give a number and a unit, such as 20GB or 900MB".into())
}
