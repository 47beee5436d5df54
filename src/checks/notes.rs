//! The short notes under an answer.

use indexmap::{IndexMap, IndexSet};

use super::figures::RESTS_ON_ERROR;
use crate::domain::{
    Finding, FindingKind,
    text::{counted, shorten},
};

const MAX_ERRORS: usize = 5;
/// The most figures or citations that one note names.
const MAX_NAMED: usize = 5;

/// Errors first. `cutoffs` pairs each seat's name with its model's real cutoff, where that is known.
/// No note means that nothing was found, which does not make an answer correct.
pub fn notes(findings: &[Finding], cutoffs: &[(&str, &str)]) -> Vec<String> {
    let of = |kind, in_answer: bool| {
        findings.iter().filter(move |found| found.kind == kind && found.seat.is_none() == in_answer)
    };
    let errors = of(FindingKind::WrongFigure, true).chain(of(FindingKind::WrongCutoff, true));
    let errors: IndexMap<_, _> = errors.map(|error| (&error.message, error)).collect();
    let mut notes: Vec<_> = errors
        .values()
        .take(MAX_ERRORS)
        .map(|error| format!("Error in “{}”: {}", brief(&error.text, 70), error.message))
        .collect();
    if errors.len() > MAX_ERRORS {
        notes.push(format!("The answer has {}.", counted(errors.len() - MAX_ERRORS, "more error")));
    }

    let caught = of(FindingKind::WrongFigure, false)
        .filter(|error| !errors.keys().any(|shown| shown.starts_with(&error.message)));
    let mut by_seat: IndexMap<&str, usize> = IndexMap::new();
    caught.for_each(|error| *by_seat.entry(error.seat.as_deref().unwrap_or_default()).or_default() += 1);
    if !by_seat.is_empty() {
        let seats = by_seat.iter().map(|(seat, count)| format!("{} from {seat}", counted(*count, "wrong figure")));
        notes.push(format!(
            "Not repeated in the answer, but it may rest on them: {}.",
            seats.collect::<Vec<_>>().join(", ")
        ));
    }

    let (unsound, unsourced): (Vec<_>, Vec<_>) =
        of(FindingKind::UnsourcedFigure, true).partition(|found| found.message.starts_with(RESTS_ON_ERROR));
    notes.extend(listing(RESTS_ON_ERROR, unsound.into_iter()));
    notes.extend(listing("Unverified, from model memory", of(FindingKind::UnverifiedCitation, true)));
    notes.extend(listing("No source or working", unsourced.into_iter()));
    let unverified: IndexSet<_> = of(FindingKind::UnverifiedCitation, false).map(|found| &found.text).collect();
    if !unverified.is_empty() {
        notes.push(format!(
            "The contributions rest on {} from model memory.",
            counted(unverified.len(), "unverified citation")
        ));
    }

    let dated = findings.iter().filter(|found| matches!(found.kind, FindingKind::Caveat | FindingKind::WrongCutoff));
    let seats: IndexSet<_> = dated.filter_map(|found| found.seat.as_deref()).collect();
    notes.extend(seats.into_iter().map(|seat| staleness(seat, findings, cutoffs)));
    notes
}

fn listing<'a>(heading: &str, findings: impl Iterator<Item = &'a Finding>) -> Option<String> {
    let names: IndexSet<_> = findings.map(|found| brief(&found.text, 60)).collect();
    let named: Vec<_> = names.iter().take(MAX_NAMED).map(String::as_str).collect();
    let more = if names.len() > MAX_NAMED { format!("; and {} more", names.len() - MAX_NAMED) } else { String::new() };
    (!names.is_empty()).then(|| format!("{heading}: {}{more}.", named.join("; ").trim_end_matches('.')))
}

/// One seat's most specific warning, with its real cutoff.
fn staleness(seat: &str, findings: &[Finding], cutoffs: &[(&str, &str)]) -> String {
    let of = |kind| findings.iter().filter(move |found| found.kind == kind && found.seat.as_deref() == Some(seat));
    let misdated = of(FindingKind::WrongCutoff).next();
    let mut note = format!("May be out of date, says {seat}");
    if let Some((_, cutoff)) = cutoffs.iter().find(|(name, _)| *name == seat) {
        let claim = misdated.map_or(String::new(), |claim| format!("; it wrongly says “{}”", brief(&claim.text, 60)));
        note += &format!(" (training cutoff {cutoff}{claim})");
    }
    let repeats_error = |caveat: &Finding| of(FindingKind::WrongCutoff).any(|claim| caveat.text.contains(&claim.text));
    let warnings: Vec<_> = of(FindingKind::Caveat).collect();
    let says_what = |caveat: &Finding| ["may ", "might ", "could "].iter().any(|hedge| caveat.text.contains(hedge));
    match warnings.iter().filter(|caveat| !repeats_error(caveat)).min_by_key(|caveat| !says_what(caveat)) {
        Some(caveat) if warnings.len() > 1 => {
            format!("{note}: “{}” ({})", brief(&caveat.text, 220), counted(warnings.len() - 1, "more warning"))
        }
        Some(caveat) => format!("{note}: “{}”", brief(&caveat.text, 220)),
        None => note + ".",
    }
}

/// Shortened, and without emphasis.
pub fn brief(text: &str, max_chars: usize) -> String {
    shorten(&text.replace("**", ""), max_chars)
}
