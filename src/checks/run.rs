//! The checks over a whole run: each contribution, then the answer.

use super::{Author, Evidence, check, evidence::sources, notes};
use crate::domain::{Finding, PassageId, Phase, Run};

impl Evidence {
    /// The user's questions, and these passages of their documents.
    pub fn of(run: &Run, passages: impl IntoIterator<Item = PassageId>) -> Self {
        let (settings, documents) = (&run.settings, &run.settings.documents);
        let earlier = settings.earlier.iter().flat_map(|earlier| &earlier.questions);
        let typed = [("the question", &run.question)]
            .into_iter()
            .chain(earlier.map(|question| ("an earlier question", question)))
            .chain(settings.corrections.values().map(|note| ("your note", note)));
        Self::new(typed.map(|(place, text)| (place.to_owned(), text.into())).chain(sources(documents, passages)))
    }

    /// Each wrong figure in a seat's text with its correction, for whoever reads that text next.
    pub fn corrections(&self, seat: &str, text: &str) -> Vec<String> {
        let findings = check(text, self, Author { seat: Some(seat), cutoff: None });
        let errors = findings.iter().filter(|finding| finding.kind.is_error());
        errors.map(|error| format!("\"{}\": {}", super::brief(&error.text, 120), error.message)).collect()
    }
}

/// The findings in whatever the run has written, the answer's first, and the notes that sum them up.
pub fn of_run(run: &Run) -> (Vec<Finding>, Vec<String>) {
    let settings = &run.settings;
    let seats =
        settings.seats.iter().filter_map(|seat| Some((&seat.name, &seat.speaker, run.contribution(&seat.name)?)));
    let responses = run.review.iter().flat_map(|review| &review.responses).filter_map(|response| {
        let member = settings.council.as_ref()?.members.iter().find(|member| member.name == response.member)?;
        Some((&member.name, &member.speaker, response.text.clone()))
    });
    let contributions: Vec<_> = seats.chain(responses).collect();
    if contributions.is_empty() && run.answer.is_none() {
        return Default::default();
    }

    let (mut evidence, mut theirs) = (Evidence::of(run, PassageId::all(&settings.documents)), Vec::new());
    for (seat, speaker, text) in &contributions {
        theirs.extend(check(text, &evidence, Author { seat: Some(seat), cutoff: speaker.cutoff.as_deref() }));
    }
    // No contribution may vouch for another, so they join the evidence only now.
    contributions.iter().for_each(|(seat, _, text)| evidence.add_contribution(seat, text));
    settings.earlier.iter().for_each(|earlier| evidence.add_contribution("the earlier answer", &earlier.answer));

    let chaired = run.calls.iter().any(|call| call.phase == Phase::Chair);
    let writer = settings.council.as_ref().filter(|_| chaired).map_or(&settings.lead, |council| &council.chairman);
    let author = Author { seat: None, cutoff: writer.cutoff.as_deref() };
    let findings: Vec<_> =
        run.answer.iter().flat_map(|answer| check(answer, &evidence, author)).chain(theirs).collect();
    let cutoffs: Vec<_> = contributions
        .iter()
        .filter_map(|(seat, speaker, _)| Some((seat.as_str(), speaker.cutoff.as_deref()?)))
        .collect();
    let notes = notes(&findings, &cutoffs);
    (findings, notes)
}
