//! What an answer cites and what each model read, as `templates/parts/sources.html` wants them.

use serde::Serialize;

use super::prose::passage_element;
use crate::{
    documents,
    domain::{Finding, Run, SOURCES_CAUTION, Source},
};

#[derive(Serialize)]
pub struct SourcesView<'a> {
    list: Vec<Source>,
    caution: &'static str,
    /// Of the answer's citations and of the contributions'.
    passages: Vec<CitedPassage<'a>>,
    /// Each seat, with the places that it was given.
    read: Vec<(&'a str, String)>,
}

/// A passage in three parts, of which the middle one is cited.
#[derive(Serialize)]
struct CitedPassage<'a> {
    element: String,
    place: String,
    heading: &'a str,
    parts: [&'a str; 3],
}

impl<'a> SourcesView<'a> {
    pub fn of(run: &'a Run) -> Self {
        let documents = &run.settings.documents;
        let cited = |finding: &Finding| {
            let source = finding.source.as_ref()?;
            let (passage, at) =
                (documents.get(source.passage.document)?.passages.get(source.passage.passage)?, &source.at);
            let parts =
                [passage.text.get(..at.start)?, passage.text.get(at.clone())?, passage.text.get(at.end..)?.trim_end()];
            let (element, place) = (passage_element(finding)?, source.label(documents));
            Some(CitedPassage { element, place, heading: &passage.heading, parts })
        };
        let mut passages: Vec<_> = run.findings.iter().filter_map(cited).collect();
        passages.sort_by(|a, b| a.element.cmp(&b.element));
        passages.dedup_by(|a, b| a.element == b.element);
        let read = run
            .passages_read
            .iter()
            .map(|(seat, ids)| (seat.as_str(), documents::describe(documents, ids.iter().copied())));
        Self { list: run.sources(), caution: SOURCES_CAUTION, passages, read: read.collect() }
    }
}
