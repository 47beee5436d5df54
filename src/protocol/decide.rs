//! Replays a record through its mode's rounds, up to the first that has calls still to make.

use super::{
    shape,
    state::{Decision, Halt, ProtocolState},
};
use crate::{
    documents,
    domain::{Document, Mode, PassageId, Phase, Run, TokenCounter, Triage, Weight, citation},
};

const BY_WORDS_ALONE: &str =
    "Passages were chosen by their words alone. To choose by meaning too, run `council fetch-models`.";

/// The result is `Ok` if the run is over.
pub fn decide(run: &Run, counter: &dyn TokenCounter) -> (Decision, Result<(), Halt>) {
    let (settings, mut state) = (&run.settings, ProtocolState::new(run, shape::first_mode(run), counter));
    if settings.earlier.as_ref().is_some_and(|earlier| earlier.masked) {
        state.warn(Weight::Marked, "The earlier run was redacted, so the models see its text with the masks.".into());
    }
    state.decision.triage =
        settings.stakes.map(|stakes| Triage { mode: stakes.mode(), reason: format!("you set the stakes to {stakes}") });
    for fault in settings.documents.iter().filter_map(Document::fault) {
        state.warn(Weight::Missing, format!("This answer is without a file: {fault}"));
    }
    let outcome = state.replay();
    if !(settings.is_lead_first() && matches!(state.mode, Mode::Single | Mode::Auto)) {
        state.warn_of_turns_left_out(state.turns_left_out());
    }
    let (mut decision, documents) = (state.decision, &settings.documents);
    decision.texts_mut().for_each(|text| *text = citation::spell_out(text, documents));
    let unseen = documents::describe(documents, PassageId::all(documents).filter(|id| !state.seen.contains(id)));
    decision.notes.extend((!unseen.is_empty()).then(|| format!("Not seen by any model: {unseen}.")));
    decision.notes.extend(run.rankings.values().any(|ranking| !ranking.by_meaning).then(|| BY_WORDS_ALONE.into()));
    decision.notes.extend(documents::omissions(documents));
    (decision, outcome)
}

impl ProtocolState<'_> {
    /// The shape is read afresh after each round, since a triage or a plan changes it.
    fn replay(&mut self) -> Result<(), Halt> {
        let mut done = None;
        while let Some(round) = self.rounds().into_iter().find(|round| Some(round[0].key.phase()) > done) {
            let (first, phase) = (&round[0], round[0].key.phase());
            if let Some(budget) = self.reading_budget(first)? {
                self.read_documents(budget)?;
            }
            match phase {
                Phase::Triage if self.run.mode != Mode::Auto => self.triage_follow_up(first),
                Phase::Single if self.run.settings.is_lead_first() => self.answer_follow_up(first),
                Phase::Triage => self.triage(first),
                Phase::Plan => self.plan(first),
                Phase::Consult => self.consult(&round),
                Phase::Synthesis => self.synthesise(first),
                Phase::Direct | Phase::Single | Phase::Read => self.answer_alone(first),
                Phase::Answer if self.mode == Mode::Vote => self.collect_answers(&round),
                Phase::Answer => self.collect_responses(&round),
                Phase::Recheck => self.recheck(&round),
                Phase::Judge => self.settle_vote(first),
                Phase::Critique => self.critique(&round),
                Phase::Chair => self.chair(first),
            }?;
            if phase.answers() {
                self.correct_answer(first)?;
            }
            done = Some(phase);
        }
        Ok(())
    }
}
