//! Checks on text, made by code: text in, findings out. docs/reference/checks.md says what they catch and miss.

mod answer_key;
mod calculator;
mod caveats;
mod changes;
mod citations;
mod evidence;
mod facts;
mod figures;
mod notes;
mod parse;
pub mod redaction;
mod reviser;
mod run;
mod short_answer;
mod tensions;
#[cfg(test)]
mod tests;
mod worked_conclusion;

use std::collections::HashSet;

pub use answer_key::concluded;
#[cfg(test)]
pub use calculator::Calculator;
pub use caveats::is_cutoff;
use citations::SourcedFinding;
pub use evidence::{Evidence, notation_notes};
pub use facts::{Route, facts};
pub use notes::{brief, notes};
use parse::{Notation, ParsedText, Respaced};
pub use reviser::reviser_for;
pub use run::{corrections, of_run};
pub use short_answer::{ShortAnswer, concluding_line};

use crate::domain::{Finding, RawFinding};

/// Who wrote a text. The default is the writer of a final answer, with no known cutoff.
#[derive(Clone, Copy, Default)]
pub struct Author<'a> {
    /// The seat or member, for a contribution. Only a final answer's figures are traced.
    pub seat: Option<&'a str>,
    /// The model's real training cutoff, such as "about December 2023".
    pub cutoff: Option<&'a str>,
}

/// The findings in `text`, gravest first, then in order of place. When unsure, a check says nothing.
pub fn check(text: &str, evidence: &Evidence, author: Author<'_>) -> Vec<Finding> {
    let respaced = Respaced::of(text);
    let (prose, cited) = citations::prose_of(&respaced);
    let parsed = ParsedText::of(&prose);
    let mut remarks = figure_remarks(&prose, &parsed, evidence, author);
    remarks
        .extend(citations::findings(&respaced.text, &cited, |phrases, capitals| evidence.place_of(phrases, capitals)));
    remarks.extend(caveats::findings(&prose, &parsed, author.cutoff));
    let laws: Vec<_> = cited.iter().filter(|cited| cited.what != "quotation").map(|cited| cited.at.clone()).collect();
    let references = citations::check_references(&respaced.text, &laws, &evidence.documents);
    // The digits in a file's name are no figure.
    remarks.retain(|(_, at, _)| !references.iter().any(|((_, reference, _), _)| reference.contains(&at.start)));
    let remarks = remarks.into_iter().map(|remark| (remark, None)).chain(references);
    in_order(text, &respaced, remarks.collect(), author)
}

/// Those about figures alone, which need no index of the documents' words or sections.
fn check_figures(text: &str, evidence: &Evidence, author: Author<'_>) -> Vec<Finding> {
    let respaced = Respaced::of(text);
    let (prose, _) = citations::prose_of(&respaced);
    let remarks = figure_remarks(&prose, &ParsedText::of(&prose), evidence, author);
    in_order(text, &respaced, remarks.into_iter().map(|remark| (remark, None)).collect(), author)
}

fn figure_remarks(prose: &str, parsed: &ParsedText<'_>, evidence: &Evidence, author: Author<'_>) -> Vec<RawFinding> {
    let judge = |parsed: &ParsedText<'_>| {
        figures::findings(prose, parsed, figures::audit(parsed, &evidence.known), evidence, author.seat.is_none())
    };
    let mut remarks = judge(parsed);
    if Notation::doubt(prose).is_some() {
        // Only what is wrong in both notations is proved so.
        let otherwise = judge(&ParsedText::in_notation(prose, Notation::of(prose).other()));
        let wrong: HashSet<_> =
            otherwise.iter().filter(|(kind, ..)| kind.is_error()).map(|(_, at, _)| at.start).collect();
        remarks.retain(|(kind, at, _)| !kind.is_error() || wrong.contains(&at.start));
    }
    remarks
}

/// Sorts remarks on the `respaced` text, and places them in `text` itself.
fn in_order(text: &str, respaced: &Respaced, mut remarks: Vec<SourcedFinding>, author: Author<'_>) -> Vec<Finding> {
    remarks.sort_by_key(|((kind, at, _), _)| (*kind, at.start));
    let finding = |((kind, at, message), source): (RawFinding, _)| {
        // A token in blanked text may end inside a character.
        let at =
            text.floor_char_boundary(respaced.original(at.start))..text.ceil_char_boundary(respaced.original(at.end));
        Finding {
            kind,
            text: text[at.clone()].into(),
            message,
            seat: author.seat.map(Into::into),
            at: Some(at),
            source,
        }
    };
    remarks.into_iter().map(finding).collect()
}
