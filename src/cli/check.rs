use std::{
    io,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use clap::Args;
use serde_json::json;

use super::{Exit, Invocation, output};
use crate::{
    checks::{self, Author, Evidence},
    documents,
    domain::{Finding, FindingKind, PassageId, Refusal, Unit, text},
    refuse,
};

const EXAMPLES: &str = "Examples:
  council check memo.md                          recompute its sums
  council check memo.md --source contract.txt    and look for its figures and citations in a source
  pbpaste | council check - --json               check standard input";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The text, PDF or DOCX to check, or - for standard input
    file: PathBuf,
    /// A file that its figures and citations may come from; can be repeated
    #[arg(long = "source", value_name = "FILE")]
    sources: Vec<PathBuf>,
    /// The training cutoff of the model that wrote it, such as "June 2024"
    #[arg(long, value_name = "DATE")]
    cutoff: Option<String>,
}

impl Check {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        if self.sources.iter().chain([&self.file]).filter(|path| is_stdin(path)).count() > 1 {
            refuse!("standard input can be read only once; give the other text as a file");
        }
        if let Some(cutoff) = self.cutoff.as_ref().filter(|cutoff| !checks::is_cutoff(cutoff)) {
            refuse!("--cutoff `{cutoff}` has no year; give one such as \"June 2024\"");
        }
        let checked = passages(&self.file)?;
        let text: String = checked.iter().map(|passage| passage.text.as_str()).collect();
        let sources = self.sources.iter().map(|path| passages(path)).collect::<Result<Vec<_>>>()?;
        let evidence = Evidence::new(sources.into_iter().flatten().map(|passage| (passage.place, passage.text)));
        let findings = checks::check(&text, &evidence, Author { seat: None, cutoff: self.cutoff.as_deref() });
        if invocation.common.json {
            output::json(&json!({ "findings": findings }))?;
        } else {
            print(&checked, &text, &findings)?;
        }
        Ok(Exit::Complete)
    }
}

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

struct Placed {
    place: String,
    text: String,
    /// Its page or paragraphs, in a file whose lines are not the user's own.
    span: Option<String>,
}

/// Together they are the file's whole text.
fn passages(path: &Path) -> Result<Vec<Placed>> {
    if is_stdin(path) {
        let text = text::read(io::stdin()).context("cannot read standard input").map_err(Refusal::of)?;
        return Ok(vec![Placed { place: "standard input".into(), text, span: None }]);
    }
    // `ask` refuses an empty document, but here it only means that there is nothing to find. A pipe is read once.
    if path.is_file() && text::read_file(path).is_ok_and(|text| text.trim().is_empty()) {
        output::aside(&output::warning_line(&format!("{} is empty", path.display())));
        return Ok(Vec::new());
    }
    let documents = documents::read(&[path])?;
    documents::omissions(&documents).iter().for_each(|omission| output::aside(&output::warning_line(omission)));
    let placed = |id: PassageId| {
        let (passage, unit) = (id.of(&documents), documents[0].unit);
        Placed {
            place: id.label(&documents),
            text: passage.text.clone(),
            span: (unit != Unit::Line).then(|| unit.span(passage.place)),
        }
    };
    Ok(PassageId::all(&documents).map(placed).collect())
}

fn print(passages: &[Placed], text: &str, findings: &[Finding]) -> Result<()> {
    let grow = |end: &mut usize, passage: &Placed| {
        *end += passage.text.len();
        Some(*end)
    };
    let passage_ends: Vec<_> = passages.iter().scan(0, grow).collect();
    let line_ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    for group in findings.chunk_by(|a, b| a.kind == b.kind) {
        let heading = match group[0].kind {
            FindingKind::WrongFigure => "Wrong figures",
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
            let line = line_ends.partition_point(|&end| end < start) + 1;
            let span =
                passages.get(passage_ends.partition_point(|&end| end <= start)).and_then(|found| found.span.clone());
            let place = span.unwrap_or_else(|| format!("line {line}"));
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
