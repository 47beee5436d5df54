//! Says in a few words which parts of the documents are meant.

use std::{cmp::Reverse, collections::BTreeSet};

use crate::domain::{Document, PassageId, Unit, text::list};

/// The most ranges named in one list. The rest are counted.
const MOST_RANGES: usize = 6;

/// Such as "contract.pdf pages 1–86, 88–100 and part of page 87; all of fees.csv". Empty for no passages.
/// A range runs on over blank lines and pages without text.
pub fn describe(documents: &[Document], passages: impl IntoIterator<Item = PassageId>) -> String {
    let meant: BTreeSet<_> = passages.into_iter().collect();
    let clauses = documents.iter().enumerate().filter_map(|(index, document)| {
        let is_meant = |passage| meant.contains(&PassageId { document: index, passage });
        clause(document, &(0..document.passages.len()).map(is_meant).collect::<Vec<_>>())
    });
    clauses.collect::<Vec<_>>().join("; ")
}

/// What the files hold that no passage does, such as scanned pages: a sentence for each file that has any.
pub fn omissions(documents: &[Document]) -> Vec<String> {
    let sentence = |document: &Document| {
        let blank = &document.pages_without_text;
        let blank = (!blank.is_empty()).then(|| format!("no text could be read on {}, blank or scanned", pages(blank)));
        let clauses: Vec<_> = blank.iter().chain(&document.omissions).map(String::as_str).collect();
        (!clauses.is_empty()).then(|| format!("{}: {}.", document.name, clauses.join("; ")))
    };
    documents.iter().filter_map(sentence).collect()
}

/// Such as "pages 3–5, 9", from numbers in order.
pub(super) fn pages(numbers: &[u32]) -> String {
    ranges(Unit::Page, &runs(numbers))
}

fn clause(document: &Document, meant: &[bool]) -> Option<String> {
    if !meant.contains(&true) {
        return None;
    } else if !meant.contains(&false) {
        return Some(format!("all of {}", document.name));
    }
    let place = |index: usize| document.passages.get(index).map(|passage| passage.place);
    let (mut whole, mut partial) = (Vec::new(), Vec::new());
    let mut end = 0;
    for run in meant.chunk_by(|a, b| a == b) {
        let start = end;
        end += run.len();
        if !run[0] {
            continue;
        }
        let (first, last) = (place(start)?.0, place(end - 1)?.1);
        let shares_first = start.checked_sub(1).and_then(place).is_some_and(|before| before.1 == first);
        let shares_last = place(end).is_some_and(|after| after.0 == last);
        partial.extend(shares_first.then_some(first).into_iter().chain(shares_last.then_some(last)));
        let inner = (first + u32::from(shares_first), last - u32::from(shares_last));
        whole.extend((inner.0 <= inner.1).then_some(inner));
    }
    partial.dedup();
    let (name, unit) = (&document.name, document.unit);
    let parts =
        || format!("{} of {}", if partial.len() == 1 { "part" } else { "parts" }, ranges(unit, &runs(&partial)));
    Some(match (whole.is_empty(), partial.is_empty()) {
        (_, true) => format!("{name} {}", ranges(unit, &whole)),
        (true, _) => format!("{name}, {}", parts()),
        _ => format!("{name} {} and {}", ranges(unit, &whole), parts()),
    })
}

fn runs(numbers: &[u32]) -> Vec<(u32, u32)> {
    numbers.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[run.len() - 1])).collect()
}

/// Names the longest ranges, in order, and counts what is in the others.
fn ranges(unit: Unit, ranges: &[(u32, u32)]) -> String {
    if let [only] = ranges {
        return unit.span(*only);
    }
    let mut named = ranges.to_vec();
    named.sort_by_key(|(first, last)| Reverse(last - first));
    let others: u32 = named.split_off(MOST_RANGES.min(named.len())).iter().map(|(first, last)| last - first + 1).sum();
    named.sort_unstable();
    let named = list(
        named.iter().map(|(first, last)| if first == last { first.to_string() } else { format!("{first}–{last}") }),
    );
    if others == 0 { format!("{unit}s {named}") } else { format!("{unit}s {named} (and {others} more)") }
}
