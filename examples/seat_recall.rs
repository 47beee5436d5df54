//! Measures how often the text that a question needs is in a seat's prompt, as `ask` writes it.
//!
//!     cargo run --release --example seat_recall -- compact eval/matter/report.jsonl eval/matter/files
//!
//! Each line of the file has a `question`, which is also the seat's sub-question, and the text that it `needs`.
//! Each call is cancelled as it starts.

use std::{fs, io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use council::{Cancel, Chamber, Event, Options, Question};
use serde::Deserialize;
use serde_json::json;

#[derive(Parser)]
struct Arguments {
    cabinet: String,
    questions: PathBuf,
    #[arg(required = true)]
    documents: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Case {
    question: String,
    needs: String,
}

fn main() -> Result<()> {
    let (arguments, mut out) = (Arguments::parse(), std::io::stdout());
    let (lines, documents) = (fs::read_to_string(arguments.questions)?, council::read_documents(&arguments.documents)?);
    let mut chamber = Chamber::open(Options { no_save: true, ..Options::default() })?;
    let unspaced = |text: &str| text.split_whitespace().collect::<String>();
    let (mut found, mut tokens) = (0, 0);
    for line in lines.lines() {
        let Case { question, needs } = serde_json::from_str(line)?;
        let plan = serde_json::from_value(json!({ "routes": ["legal"], "sub_questions": { "legal": question } }))?;
        let (cabinet, cancel) = (Some(arguments.cabinet.clone()), Cancel::default());
        let asked = Question { cabinet, plan: Some(plan), documents: documents.clone(), ..Question::new(question) };
        let run = chamber.ask_with(asked, &cancel, |event| {
            if let Event::Started { .. } = event {
                cancel.set();
            }
        })?;
        let call = run.calls.first().context("no call was begun")?;
        found += usize::from(unspaced(&call.messages[1].content).contains(&unspaced(&needs)));
        tokens += call.tokens.prompt;
    }
    let count = lines.lines().count();
    Ok(writeln!(out, "{found} of {count} reached the seat, in prompts of {} tokens on average", tokens / count.max(1))?)
}
