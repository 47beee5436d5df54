//! The most context that each of a run's calls may need, before any is made.

use anyhow::Result;

use super::{
    shape::{self, Slot},
    state::ProtocolState,
};
use crate::domain::{ContextEstimate, Mode, Phase, Run, TokenCounter};

/// By round. Refuses a question that a context cannot hold.
pub fn forecast(run: &Run, counter: &dyn TokenCounter) -> Result<Vec<Vec<ContextEstimate>>> {
    let (settings, mut forecast) = (&run.settings, Vec::new());
    for mode in shape::possible_modes(run) {
        let mut state = ProtocolState::new(run, mode, counter);
        let mut rounds = state.rounds();
        // A plan may route to nobody, and the Lead then reads the documents whole.
        let is_open = settings.plan.is_none() && settings.routes.is_none() && !settings.plan_only;
        if mode == Mode::Experts && is_open && !settings.documents.is_empty() {
            rounds.extend(shape::rounds(settings, mode, Some(&[])).pop());
        }
        for round in rounds {
            if let Some(budget) = state.reading_budget(&round[0])? {
                forecast.extend(state.forecast_reading(budget)?);
            }
            if round[0].key.phase() == Phase::Answer {
                state.fit_review_limits()?;
            }
            forecast.push(round.iter().map(|slot| state.estimate_slot(slot)).collect::<Result<_>>()?);
        }
    }
    Ok(forecast)
}

impl ProtocolState<'_> {
    fn estimate_slot(&self, slot: &Slot<'_>) -> Result<ContextEstimate> {
        let tokens = match slot.key.phase() {
            Phase::Triage if self.run.mode != Mode::Auto => {
                return self.estimate(&self.follow_up_triage_request(slot)?);
            }
            Phase::Single if self.run.settings.is_lead_first() => self.follow_up_tokens(slot)?,
            Phase::Triage => return self.estimate(&self.triage_request(slot)?),
            Phase::Plan => return self.estimate(&self.plan_request(slot, None)?),
            Phase::Consult => return self.estimate(&self.longest_consult_request(slot)?),
            Phase::Direct | Phase::Single | Phase::Read => return self.estimate(&self.single_request(slot)?),
            Phase::Synthesis => self.shares()?.total,
            Phase::Answer | Phase::Recheck | Phase::Judge | Phase::Critique | Phase::Chair => {
                self.review_tokens(slot)?
            }
        };
        Ok(ContextEstimate { key: slot.key.clone(), model: slot.speaker.model.clone(), tokens })
    }
}
