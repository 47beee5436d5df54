//! What an answer cites, for a reader to look up.

use indexmap::IndexMap;
use serde::Serialize;

use super::{FindingKind, Run, text::shorten};

/// Goes with every list of sources.
pub const SOURCES_CAUTION: &str = "A true quotation may still not support the claim. Read it in its place.";
const LONGEST_SENTENCE: usize = 600;

/// A place that the answer cites.
#[derive(Debug, Serialize)]
pub struct Source {
    /// Such as "lease.pdf, page 6".
    pub place: String,
    /// The words that are quoted from it, or else its sentence that is nearest to each claim.
    pub sentences: Vec<String>,
}

impl Run {
    /// In reading order. A citation that the checks found wrong or doubtful is in the notes instead.
    pub fn sources(&self) -> Vec<Source> {
        let sound =
            self.findings.iter().filter(|found| found.seat.is_none() && found.kind == FindingKind::VerifiedCitation);
        let mut spans: Vec<_> = sound.filter_map(|found| found.source.as_ref()).collect();
        spans.sort_by_key(|span| (span.passage, span.at.start, usize::MAX - span.at.end));
        spans.dedup_by(|next, kept| next.passage == kept.passage && next.at.end <= kept.at.end);
        let (documents, mut places) = (&self.settings.documents, IndexMap::<_, Vec<_>>::new());
        for span in spans {
            places
                .entry(span.label(documents))
                .or_default()
                .push(shorten(span.words(documents).trim_matches(['"', '“', '”']), LONGEST_SENTENCE));
        }
        places.into_iter().map(|(place, sentences)| Source { place, sentences }).collect()
    }
}
