//! The command line: parse, call the library, print.

mod ask;
mod bars;
mod batch;
mod bench;
mod cases;
mod chat;
mod check;
mod compare;
mod completions;
mod doctor;
mod explain;
mod export;
mod fetch;
mod interrupt;
mod invocation;
mod matter;
mod mcp;
mod metrics;
mod models;
mod output;
mod piped;
mod progress;
mod prompts;
mod question_options;
#[cfg(test)]
mod reference;
mod report;
mod run_options;
mod runs;
mod score;
mod serve;
mod sweeps;
mod tune;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use self::invocation::{Common, Exit, Invocation};
use crate::{cabinet::Home, refuse};

const EXAMPLES: &str = "Examples:
  council fetch-models                      download the default cabinet, once
  council ask \"Should we self-insure?\"      answer offline
  council ask --model qwen3:8b \"...\"        with a model that Ollama or LM Studio has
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
    /// Answer a question
    Ask(Box<ask::Ask>),
    /// Hold a conversation, keeping the models loaded
    Chat(Box<chat::Chat>),
    /// Keep a client's documents, facts and conversations together
    #[command(subcommand)]
    Matter(matter::MatterCommand),
    /// Serve web pages and an OpenAI-compatible API on 127.0.0.1
    Serve(serve::Serve),
    /// Serve an assistant over MCP, on standard input and output
    Mcp(mcp::Mcp),
    /// Check the sums, figures and citations in any text
    Check(check::CheckArgs),
    /// Download, verify and prepare a cabinet's models
    FetchModels(fetch::Fetch),
    /// List models, cabinets and councils, and what fits in memory
    Models,
    /// Test the build, the machine and each model
    Doctor,
    /// Find and save each model's fastest settings
    Tune(tune::Tune),
    /// Measure speed, and compare modes on your cases
    #[command(subcommand)]
    Bench(bench::BenchCommand),
    /// Write web pages on a sweep or on saved runs
    Report(report::ReportArgs),
    /// Work with saved runs
    #[command(subcommand)]
    Runs(runs::Runs),
    /// Show time, tokens and accuracy over saved runs
    Metrics,
    /// List the built-in cases, or show one
    Cases(cases::Cases),
    /// Print the system prompts
    Prompts(prompts::PromptsArgs),
    /// Print a shell's completion script
    Completions(completions::Completions),
}

impl Command {
    fn takes_matter(&self) -> bool {
        matches!(self, Self::Ask(_) | Self::Chat(_) | Self::Mcp(_) | Self::Runs(_) | Self::Report(_) | Self::Metrics)
    }
}

pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse()).unwrap_or_else(|error| {
        if output::is_broken_pipe(&error) {
            return Exit::Complete;
        }
        if interrupt::happened() {
            return Exit::Interrupted;
        }
        output::error(&format!("{error:#}"));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

fn dispatch(Cli { command, common }: Cli) -> Result<Exit> {
    if common.matter.is_some() && !command.takes_matter() {
        refuse!("--matter does not go with this command");
    }
    let mut invocation = Invocation { common, home: Home::from_env()? };
    // A question that names no cabinet may take an earlier run's.
    if invocation.common.cabinet.is_some() || !matches!(command, Command::Ask(_)) {
        invocation.name_chosen_cabinet()?;
    }
    match command {
        Command::Ask(ask) => ask.run(&invocation),
        Command::Chat(chat) => chat.run(&invocation),
        Command::Serve(serve) => serve.run(&invocation),
        Command::Matter(matter) => matter.run(&invocation),
        Command::Mcp(mcp) => mcp.run(&invocation),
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
        Command::Completions(completions) => completions.run(Cli::command()),
        Command::Prompts(prompts) => prompts.run(&invocation),
    }
}
