//! Says where each figure of an answer comes from.

use std::{cmp::Reverse, collections::HashSet, ops::Range};

use super::{Basis, FigureError, Figures, IndexedFigure, RESTS_ON_ERROR, Verdicts};
use crate::{
    checks::{
        Evidence, brief,
        parse::{Figure, Kind, ParsedText, Sentence, Stem},
    },
    domain::{
        FindingKind::{self, TracedFigure, UnsourcedFigure, WrongFigure},
        RawFinding,
    },
};

/// The most bytes of a sentence that are quoted on each side of its figure.
const EXCERPT: usize = 100;
/// The most mentions of one amount whose sentences are compared.
const MAX_COMPARED: usize = 8;
/// Words with which an answer quotes a figure only to reject it.
const REJECTIONS: &str = "incorrect incorrectly wrong wrongly error erroneous erroneously mistake mistaken mistakenly \
    miscalculated miscalculation misstated misstates corrected correction understates overstates";

/// The errors in a text and, if it is an answer, the origin of each other figure at its first mention.
pub fn findings(
    text: &str,
    parsed: &ParsedText<'_>,
    verdicts: Verdicts,
    evidence: &Evidence,
    is_answer: bool,
) -> Vec<RawFinding> {
    let mut remarks: Vec<_> =
        verdicts.other_faults.into_iter().map(|(at, message)| (WrongFigure, at, message)).collect();
    let mut seen = HashSet::new();
    let identity = |figure: &Figure| (format!("{figure}"), figure.period);
    // A figure that is worked out or assumed anywhere in the text is traced there, not where it first appears.
    let mut order: Vec<_> =
        parsed.sentences.iter().flat_map(|s| s.figures.clone().map(move |index| (s, index))).collect();
    order.sort_by_key(|&(_, index)| matches!(verdicts.bases[index], Basis::Bare));
    for (sentence, index) in order {
        let (figure, basis) = (&parsed.figures[index], &verdicts.bases[index]);
        if let Basis::Wrong(fault) = basis {
            seen.extend([identity(figure), (figure.to_string(), None)]);
            if !is_rejected(fault, sentence, parsed) {
                remarks.push((WrongFigure, fault.at.clone(), fault.message.clone()));
            }
        } else if is_answer && figure.is_notable() && seen.insert(identity(figure)) {
            seen.insert((figure.to_string(), None));
            let origin =
                origin(figure, basis, (text, sentence), evidence, |fault| is_rejected(fault, sentence, parsed));
            remarks.extend(origin.map(|(kind, message)| (kind, figure.at.clone(), message)));
        }
    }
    remarks
}

/// Whether the sentence calls the figure an error, or gives the right one beside it.
fn is_rejected(fault: &FigureError, sentence: &Sentence<'_>, parsed: &ParsedText<'_>) -> bool {
    let says = |words| sentence.tokens.iter().take(200).any(|token| token.is(words));
    let is_due = |other: &Figure| {
        other.unit == fault.due.unit && (other.low - fault.due.low).abs() <= other.tolerance(other.low)
    };
    let corrects = parsed.figures[sentence.figures.clone()].iter().take(50).any(is_due);
    let calls_wrong = says(REJECTIONS) && !says("rate rates margin standard medication");
    (corrects && says("not but instead rather actually however should")) || calls_wrong
}

/// The figure's sentence, in quotation marks.
fn excerpt(text: &str, sentence: &Range<usize>, figure: &Figure) -> String {
    let start = text.floor_char_boundary(figure.at.start.saturating_sub(EXCERPT).max(sentence.start));
    let end = text.ceil_char_boundary((figure.at.end + EXCERPT).min(sentence.end));
    let [before, after] = [start > sentence.start, end < sentence.end].map(|is_cut| if is_cut { "…" } else { "" });
    format!("“{before}{}{after}”", brief(&text[start..end], 4 * EXCERPT))
}

fn origin(
    figure: &Figure,
    basis: &Basis,
    (text, sentence): (&str, &Sentence<'_>),
    evidence: &Evidence,
    is_rejected: impl Fn(&FigureError) -> bool,
) -> Option<(FindingKind, String)> {
    let period = figure.stated_period();
    let clashes = |other: &Figure| figure.is_money() && figure.period.zip(other.period).is_some_and(|(a, b)| a != b);
    let given = evidence.known.sources.find(figure);
    // An amount may stand for several things, so the sentence that is most like this one is shown.
    let words: HashSet<_> = sentence
        .tokens
        .iter()
        .take(60)
        .filter(|token| token.kind == Kind::Word)
        .map(|word| Stem::of(word.text))
        .collect();
    let likeness = |excerpt: &str| {
        excerpt
            .split(|c: char| !c.is_alphabetic())
            .filter(|word| word.len() > 3 && words.contains(&Stem::of(word)))
            .count()
    };
    let source = |entry: &IndexedFigure| &evidence.sources()[entry.origin];
    let quote = |entry: &IndexedFigure, text: &str| excerpt(text, &entry.sentence, &entry.figure);
    let excerpts = given
        .iter()
        .filter(|entry| !clashes(&entry.figure))
        .take(MAX_COMPARED)
        .map(|entry| (entry, quote(entry, &source(entry).text)));
    if let Some((entry, excerpt)) = excerpts.min_by_key(|(_, excerpt)| Reverse(likeness(excerpt))) {
        return Some((TracedFigure, format!("From {}: {excerpt}", source(entry).place)));
    }
    let unsound = |fault: &FigureError| Some((UnsourcedFigure, format!("{RESTS_ON_ERROR}: {}", fault.message)));
    match basis {
        Basis::Calculated(working) => return Some((TracedFigure, format!("Calculated: {}.", working.shown))),
        Basis::Unsound(fault) => return unsound(fault),
        Basis::Unproven(doubt) => return Some((UnsourcedFigure, doubt.clone())),
        _ => {}
    }
    let contributed = evidence.known.contributions.find(figure);
    let faults = || {
        contributed
            .iter()
            .filter_map(|entry| if let Basis::Wrong(fault) = &entry.basis { Some((entry, fault)) } else { None })
    };
    for entry in contributed.iter().filter(|entry| !clashes(&entry.figure)) {
        let seat = &evidence.seats[entry.origin];
        // A seat that goes on to use its wrong result does not make it right.
        let tainted = faults().any(|(wrong, fault)| {
            wrong.origin == entry.origin
                && wrong.figure.at.start < entry.figure.at.start
                && fault.period.is_none_or(|_| fault.period == period)
        });
        match &entry.basis {
            Basis::Calculated(working) if !tainted => {
                return Some((TracedFigure, format!("Calculated by {seat}: {}.", working.shown)));
            }
            Basis::Unsound(fault) if !tainted => return unsound(fault),
            Basis::Assumed if !tainted => {
                return Some((
                    TracedFigure,
                    format!("Assumed by {seat}: {}", quote(entry, &evidence.contributions[entry.origin])),
                ));
            }
            _ => {}
        }
    }
    if let Some((entry, fault)) = faults().next() {
        let seat = &evidence.seats[entry.origin];
        return match fault.period {
            _ if is_rejected(fault) => None,
            Some(_) if period.is_some() && period != fault.period => {
                Some((TracedFigure, format!("Calculated by {seat}, with its period corrected: {}", fault.message)))
            }
            Some(_) if period.is_none() => Some((
                UnsourcedFigure,
                format!("It has no period, and {seat} gave it the wrong one. {}", fault.message),
            )),
            _ => Some((WrongFigure, format!("{} The error comes from {seat}.", fault.message))),
        };
    }
    // All that is left of the sources and the seats' sums has another period.
    let given = given.iter().map(|entry| (entry, &source(entry).place));
    let worked = contributed.iter().filter(|entry| matches!(entry.basis, Basis::Calculated(_)));
    let mut elsewhere = given.chain(worked.map(|entry| (entry, &evidence.seats[entry.origin])));
    if let Some((entry, place)) =
        elsewhere.find(|(entry, _)| entry.figure.per == figure.per || entry.figure.same_amount(figure))
    {
        let (other, kind) = (&entry.figure, if figure.is_distinctive() { WrongFigure } else { UnsourcedFigure });
        return Some((
            kind,
            format!("It is {} in {place}, not {}.", other.with_period(other.period), figure.with_period(period)),
        ));
    }
    Some(match (contributed.first(), basis) {
        (Some(entry), _) => (
            UnsourcedFigure,
            format!("Given by {} with no source, working or label as an assumption.", evidence.seats[entry.origin]),
        ),
        (None, Basis::Assumed) if evidence.seats.is_empty() => {
            (TracedFigure, format!("Stated as an assumption: {}", excerpt(text, &sentence.at, figure)))
        }
        (None, Basis::Assumed) => (UnsourcedFigure, "Called an assumption, but no seat made it.".into()),
        _ => (UnsourcedFigure, "In no source, and no working is shown.".into()),
    })
}
