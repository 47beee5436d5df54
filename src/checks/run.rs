//! The checks over a whole run: each contribution, then the answer.

use super::{Author, Evidence, changes::changed_figures, check, check_figures, notation_notes, notes};
use crate::domain::{Finding, FindingKind, PassageId, Phase, Run};

impl<'a> Evidence<'a> {
    /// The user's questions, and these passages of their documents.
    pub fn of(run: &'a Run, passages: impl IntoIterator<Item = PassageId>) -> Self {
        let (settings, documents) = (&run.settings, &run.settings.documents);
        let earlier = settings.earlier.iter().flat_map(|earlier| &earlier.questions);
        let typed = [("the question", &run.question)]
            .into_iter()
            .chain(earlier.map(|question| ("an earlier question", question)))
            .chain(settings.facts().iter().map(|fact| ("the matter's facts", fact)))
            .chain(settings.corrections.values().map(|note| ("your note", note)));
        Self::new(typed).with_passages(documents, passages)
    }

    /// The same, with all of the documents.
    pub fn of_all(run: &'a Run) -> Self {
        Self::of(run, PassageId::all(&run.settings.documents))
    }

    /// What the run's answer is checked against, given each seat's or member's text.
    #[must_use]
    pub fn with_contributions<'t>(mut self, run: &'t Run, texts: impl Iterator<Item = (&'t str, &'t str)>) -> Self {
        let earlier = run.settings.earlier.iter().flat_map(|earlier| {
            let older = earlier.older.iter().rev().map(|older| ("an earlier answer", &*older.answer));
            [("the earlier answer", &*earlier.answer)].into_iter().chain(older)
        });
        texts.chain(earlier).for_each(|(seat, text)| self.add_contribution(seat, text));
        self
    }

    /// The [`corrections`] of a seat's text, or with no seat, of a final answer.
    pub fn corrections(&self, seat: Option<&str>, text: &str) -> Vec<String> {
        corrections(check_figures(text, self, Author { seat, cutoff: None }).iter())
    }
}

/// Each wrong figure with its correction, for a model to read.
pub fn corrections<'a>(findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let errors = findings.filter(|finding| finding.kind == FindingKind::WrongFigure);
    errors.map(|error| format!("\"{}\": {}", super::brief(&error.text, 120), error.message)).collect()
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

    let (evidence, mut theirs) = (Evidence::of_all(run), Vec::new());
    for (seat, speaker, text) in &contributions {
        theirs.extend(check(text, &evidence, Author { seat: Some(seat), cutoff: speaker.cutoff.as_deref() }));
    }
    // No contribution may vouch for another, so they join the evidence only now.
    let evidence =
        evidence.with_contributions(run, contributions.iter().map(|(seat, _, text)| (seat.as_str(), text.as_str())));

    let chaired = run.calls.iter().any(|call| call.phase == Phase::Chair);
    let writer = settings.council.as_ref().filter(|_| chaired).map_or(&settings.lead, |council| &council.chairman);
    let author = Author { seat: None, cutoff: writer.cutoff.as_deref() };
    let findings: Vec<_> =
        run.answer.iter().flat_map(|answer| check(answer, &evidence, author)).chain(theirs).collect();
    let cutoffs: Vec<_> = contributions
        .iter()
        .filter_map(|(seat, speaker, _)| Some((seat.as_str(), speaker.cutoff.as_deref()?)))
        .collect();
    let notes = [
        Vec::from_iter(changed_figures(run)),
        notes(&findings, &cutoffs),
        notation_notes(("the question", &run.question), &settings.documents),
    ]
    .concat();
    (findings, notes)
}
