use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::{Exit, Invocation, output};
use crate::{
    checks::{self, Author, Evidence},
    documents,
    domain::{Document, Finding, FindingKind},
    refuse,
};

const EXAMPLES: &str = "Examples:
  council check memo.md                          recompute its sums
  council check memo.md --source contract.txt    and look for its figures and citations in a source
  pbpaste | council check - --json               check standard input";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckArgs {
    /// The file to check; - is standard input
    file: PathBuf,
    /// A file that its figures and citations may come from. Repeatable
    #[arg(long = "source", value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// Its author's training cutoff, such as "June 2024"
    #[arg(long, value_name = "DATE")]
    cutoff: Option<String>,
    /// Exit 4 if the checks prove an error
    #[arg(long)]
    strict: bool,
}

impl CheckArgs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        if self.sources.iter().chain([&self.file]).filter(|path| documents::is_stdin(path)).count() > 1 {
            refuse!("standard input can be read only once; give the other text as a file");
        }
        if let Some(cutoff) = self.cutoff.as_ref().filter(|cutoff| !checks::is_cutoff(cutoff)) {
            refuse!("--cutoff `{cutoff}` has no year; give one such as \"June 2024\"");
        }
        let (text, document) = documents::read_whole(&self.file)?;
        let sources = documents::read_even_empty(&self.sources)?;
        // `ask` refuses an empty document, but here it only means that there is nothing to find.
        let empty = sources
            .iter()
            .filter(|source| source.passages.is_empty() && source.unreadable.is_none())
            .map(|source| source.name.as_str());
        let empty = text.trim().is_empty().then_some("the text to check").into_iter().chain(empty);
        let omissions = [document.as_slice(), &sources].into_iter().flat_map(documents::omissions);
        let faults = sources.iter().filter_map(Document::fault);
        let doubts = checks::notation_notes(("the text to check", &text), &sources);
        empty
            .map(|name| format!("{name} is empty"))
            .chain(faults)
            .chain(omissions)
            .chain(doubts)
            .for_each(output::warn);
        let evidence = Evidence::of_documents(&sources);
        let findings = checks::check(&text, &evidence, Author { seat: None, cutoff: self.cutoff.as_deref() });
        if invocation.common.json {
            output::json(&json!({ "findings": findings }))?;
        } else {
            print(&text, document.as_ref(), &findings)?;
        }
        Ok(if self.strict && findings.iter().any(|finding| finding.kind.is_error()) {
            Exit::Wrong
        } else {
            Exit::Complete
        })
    }
}

/// Where each place in the text ends: its lines, or the passages of a file whose lines are not the user's own.
fn place_ends(text: &str, document: Option<&Document>) -> Vec<usize> {
    let grow = |end: &mut usize, length| {
        *end += length;
        Some(*end)
    };
    match document {
        Some(document) => document.passages.iter().map(|passage| passage.text.len()).scan(0, grow).collect(),
        None => text.split_inclusive('\n').map(str::len).scan(0, grow).collect(),
    }
}

fn print(text: &str, document: Option<&Document>, findings: &[Finding]) -> Result<()> {
    let ends = place_ends(text, document);
    for group in findings.chunk_by(|a, b| a.kind == b.kind) {
        let heading = match group[0].kind {
            FindingKind::WrongFigure => "Wrong figures",
            FindingKind::WrongCitation => "Wrong citations",
            FindingKind::WrongCutoff => "Wrong claims about the training cutoff",
            FindingKind::UnverifiedCitation => "Unverified citations",
            FindingKind::UnsourcedFigure => "Figures with no source",
            FindingKind::Caveat => "Warnings that something may be out of date",
            FindingKind::VerifiedCitation => "Citations found in your sources",
            FindingKind::TracedFigure => "Traced figures",
        };
        output::line(format!("{heading} ({})", group.len()))?;
        for finding in group {
            let start = finding.at.as_ref().map_or(0, |at| at.start);
            let index = ends.partition_point(|&end| end <= start);
            let span = document.and_then(|document| Some(document.unit.span(document.passages.get(index)?.place)));
            let place = span.unwrap_or_else(|| format!("line {}", index + 1));
            output::line(format!("  {place}: {}", checks::brief(&finding.text, 300)))?;
            if finding.kind != FindingKind::Caveat {
                output::line(format!("    {}", finding.message))?;
            }
        }
        output::line("")?;
    }
    let errors = findings.iter().any(|finding| finding.kind.is_error());
    let outcome = if errors { "There may be other errors" } else { "No error was found, but there may be some" };
    output::line(format!("{outcome}: only arithmetic and sources are checked, not reasoning."))
}
