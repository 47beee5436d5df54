//! The short notes under an answer.

use indexmap::{IndexMap, IndexSet};

use super::{citations::WELL_KNOWN_LAW, figures::RESTS_ON_ERROR, parse::month};
use crate::domain::{
    Finding, FindingKind,
    text::{counted, list, shorten},
};

const MAX_ERRORS: usize = 5;
/// The most figures or citations that one note names.
const MAX_NAMED: usize = 5;

/// Errors first, and whatever is routine in one line at the end. `cutoffs` pairs each seat's name with its model's
/// real cutoff, where that is known. No note means that nothing was found, which does not make an answer correct.
pub fn notes(findings: &[Finding], cutoffs: &[(&str, &str)]) -> Vec<String> {
    let of = |kind, in_answer: bool| {
        findings.iter().filter(move |found| found.kind == kind && found.seat.is_none() == in_answer)
    };
    let errors = findings.iter().filter(|found| found.kind.is_error() && found.seat.is_none());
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
        notes.push(format!("Not repeated in the answer, but it may rest on them: {}.", list(seats)));
    }

    let (unsound, unsourced): (Vec<_>, Vec<_>) =
        of(FindingKind::UnsourcedFigure, true).partition(|found| found.message.starts_with(RESTS_ON_ERROR));
    notes.extend(listing(RESTS_ON_ERROR, unsound.into_iter()));
    let is_routine = |found: &&Finding| found.message == WELL_KNOWN_LAW;
    let doubtful = of(FindingKind::UnverifiedCitation, true).filter(|found| found.source.is_some());
    notes.extend(listing("Cited, but may not say this", doubtful));
    let unverified = |in_answer| {
        of(FindingKind::UnverifiedCitation, in_answer).filter(|found| !is_routine(found) && found.source.is_none())
    };
    notes.extend(listing("Unverified, from model memory", unverified(true)));
    notes.extend(listing("No source or working", unsourced.into_iter()));
    let theirs: IndexSet<_> = unverified(false).map(|found| &found.text).collect();
    if !theirs.is_empty() {
        notes.push(format!(
            "The contributions rest on {} from model memory.",
            counted(theirs.len(), "unverified citation")
        ));
    }

    let dated = findings.iter().filter(|found| matches!(found.kind, FindingKind::Caveat | FindingKind::WrongCutoff));
    let seats: IndexSet<_> = dated.filter_map(|found| found.seat.as_deref()).collect();
    let mut stock = IndexMap::<_, Vec<_>>::new();
    for seat in seats {
        let cutoff = cutoffs.iter().find(|(name, _)| *name == seat).map(|(_, cutoff)| *cutoff);
        match staleness(seat, findings, cutoff) {
            Some(note) => notes.push(note),
            None => stock.entry(cutoff).or_default().push(seat),
        }
    }
    let laws = findings.iter().filter(is_routine).map(|found| &found.text).collect::<IndexSet<_>>().len();
    let warned = stock.iter().map(|(cutoff, seats)| {
        let cutoff = cutoff.map_or(String::new(), |cutoff| format!(" (training cutoff {cutoff})"));
        format!("a general warning from {}{cutoff} that facts may have changed", list(seats))
    });
    let routine: Vec<_> = (laws > 0)
        .then(|| format!("{} named from memory", counted(laws, "well-known law")))
        .into_iter()
        .chain(warned)
        .collect();
    notes.extend((!routine.is_empty()).then(|| format!("Routine: {}.", routine.join("; "))));
    notes
}

fn listing<'a>(heading: &str, findings: impl Iterator<Item = &'a Finding>) -> Option<String> {
    let names: IndexSet<_> = findings.map(|found| brief(&found.text, 60)).collect();
    let named: Vec<_> = names.iter().take(MAX_NAMED).map(String::as_str).collect();
    let more = if names.len() > MAX_NAMED { format!("; and {} more", names.len() - MAX_NAMED) } else { String::new() };
    (!names.is_empty()).then(|| format!("{heading}: {}{more}.", named.join("; ").trim_end_matches('.')))
}

/// One seat's most specific warning, with its real cutoff. None if it has only stock warnings, which name nothing.
fn staleness(seat: &str, findings: &[Finding], cutoff: Option<&str>) -> Option<String> {
    let of = |kind| findings.iter().filter(move |found| found.kind == kind && found.seat.as_deref() == Some(seat));
    let misdated = of(FindingKind::WrongCutoff).next();
    let mut note = format!("May be out of date, says {seat}");
    if let Some(cutoff) = cutoff {
        let claim = misdated.map_or(String::new(), |claim| format!("; it wrongly says “{}”", brief(&claim.text, 60)));
        note += &format!(" (training cutoff {cutoff}{claim})");
    }
    let repeats_error = |caveat: &Finding| of(FindingKind::WrongCutoff).any(|claim| caveat.text.contains(&claim.text));
    let names_something = |caveat: &Finding| {
        let mut words =
            caveat.text.split([' ', '(', '*']).skip(1).filter(|word| word.len() > 2 && month(word).is_none());
        words.any(|word| word.starts_with(|c: char| c.is_uppercase() || "$€£".contains(c)) || word.contains('%'))
    };
    let says_what = |caveat: &Finding| ["may ", "might ", "could "].iter().any(|hedge| caveat.text.contains(hedge));
    let warnings: Vec<_> = of(FindingKind::Caveat).collect();
    let shown =
        warnings.iter().filter(|caveat| !repeats_error(caveat) && (misdated.is_some() || names_something(caveat)));
    match shown.min_by_key(|caveat| !says_what(caveat)) {
        Some(caveat) if warnings.len() > 1 => {
            Some(format!("{note}: “{}” ({})", brief(&caveat.text, 220), counted(warnings.len() - 1, "more warning")))
        }
        Some(caveat) => Some(format!("{note}: “{}”", brief(&caveat.text, 220))),
        None => misdated.map(|_| note + "."),
    }
}

/// Shortened, and without emphasis.
pub fn brief(text: &str, max_chars: usize) -> String {
    shorten(&text.replace("**", ""), max_chars)
}
