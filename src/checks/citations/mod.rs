//! Finds trials, cases, laws, papers, links and quotations, and looks for each in the user's sources. The citer
//! uses the same means to prevent a false quotation or citation in the decoder.

mod alignment;
mod citer;
mod forms;
mod passage_index;
mod phrase_index;
mod quotations;
mod references;
mod studies;

use std::{cmp::Reverse, collections::HashSet};

pub use citer::Citer;
pub use forms::Citation;
pub use phrase_index::PhraseIndex;
pub use references::{DocumentIndex, SourcedFinding, check_references};

use super::parse::{Respaced, blank, without_code};
use crate::domain::{
    FindingKind::{UnverifiedCitation, VerifiedCitation},
    RawFinding,
};

/// The message on such a citation.
pub const WELL_KNOWN_LAW: &str = "This well-known law is in none of your sources: what is said of it is model memory.";

/// The citations in `text`, in order. Of two that overlap, the one that starts first and runs longest stands.
fn find(text: &str) -> Vec<Citation> {
    let finders = [
        forms::references,
        forms::links,
        quotations::citations,
        forms::cases,
        forms::statutes,
        studies::trials,
        studies::papers,
        studies::guidelines,
    ];
    let mut citations: Vec<_> =
        finders.iter().flat_map(|finder| finder(text)).filter(|found| !found.keys.is_empty()).collect();
    citations.sort_by_key(|citation| (citation.at.start, Reverse(citation.at.end)));
    citations.dedup_by(|next, kept| {
        // "GDPR (General Data Protection Regulation)" is one law.
        let bracketed = text.get(kept.at.end..next.at.start) == Some(" (") && text[next.at.end..].starts_with(')');
        if bracketed
            && kept.what == "law"
            && !text[kept.at.clone()].contains(char::is_lowercase)
            && next.keys[0].contains(char::is_lowercase)
        {
            (kept.at.end, kept.alias) = (next.at.end + 1, Some(next.keys[0].clone()));
        }
        next.at.start < kept.at.end
    });
    citations
}

/// `text` with its citations blanked out, since their numbers are not figures. Those in quotations are.
fn without(text: &str, citations: &[Citation]) -> String {
    let mut rest = String::with_capacity(text.len());
    for citation in citations.iter().filter(|citation| citation.what != "quotation") {
        rest += &text[rest.len()..citation.at.start];
        blank(&text[citation.at.clone()], &mut rest);
    }
    rest += &text[rest.len()..];
    rest
}

/// One for each thing cited, at its first mention. `place_of` searches the sources, as [`PhraseIndex::find`] does.
pub fn findings<'a>(
    text: &str,
    citations: &[Citation],
    place_of: impl Fn(&[String], bool) -> Option<&'a str>,
) -> Vec<RawFinding> {
    let mut seen = HashSet::new();
    let firsts = citations.iter().filter(|citation| {
        let alias_is_new = citation.alias.clone().is_none_or(|alias| seen.insert(alias));
        // Two entries of a list are two works, however alike they begin.
        let identity =
            if citation.what == "reference" { text[citation.at.clone()].into() } else { citation.keys.join(" ") };
        seen.insert(identity) && alias_is_new
    });
    let judge = |citation @ Citation { at, what, keys, alias }: &Citation| {
        let place = |keys: &[String]| place_of(keys, *what == "trial");
        if let Some(place) = place(keys).or_else(|| place(alias.as_slice())) {
            return (VerifiedCitation, at.clone(), format!("Found in {place}."));
        }
        let message = match place(&keys[..1]).filter(|_| matches!(*what, "case" | "law")) {
            Some(place) => {
                format!("The {what} is named in {place}, but the rest of this citation is unverified model memory.")
            }
            None if citation.is_well_known() => WELL_KNOWN_LAW.into(),
            None => format!("This {what} is in none of your sources: it is unverified model memory."),
        };
        (UnverifiedCitation, at.clone(), message)
    };
    firsts.map(judge).collect()
}

/// A text with its code and citations blanked out, and those citations.
pub fn prose_of(Respaced { text, .. }: &Respaced) -> (String, Vec<Citation>) {
    let prose = without_code(text);
    let cited = find(&prose);
    (without(&prose, &cited), cited)
}
