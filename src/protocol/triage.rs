//! `--mode auto`: the Lead sorts the question in a few tokens, and code picks the mode.

use anyhow::Result;

use super::{
    form,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::domain::{Call, Mode, Request, Sampling, Stakes, Triage, Weight};

const MAX_TOKENS: usize = 32;
const GRAMMAR: &str = r#"start: "Kind: " ("fact" | "creative" | "subjective" | "cross-domain" | analysis)
analysis: "analysis\nStakes: " ("low" | "medium" | "high")"#;

impl ProtocolState<'_> {
    pub(super) fn triage_request(&self, slot: &Slot<'_>) -> Result<Request> {
        let request = self.request(slot, &self.asked().join("\n\n"), MAX_TOKENS);
        self.room_after(&request.model, &request.messages, MAX_TOKENS)?;
        Ok(Request { sampling: Sampling::GREEDY, grammar: Some(GRAMMAR.into()), ..request })
    }

    pub(super) fn triage(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        // Only a chairman lists findings, and a council of format 1 has no judge.
        let may_vote = self.council().is_ok_and(|council| !council.findings && !council.judge_prompt.is_empty());
        let triage = read(self.calls([self.triage_request(slot)?])?[0], may_vote).unwrap_or_else(|cause| {
            let text = format!("Triage failed, so the question is treated as one of high stakes: {cause:#}");
            self.warn(Weight::Degraded, text);
            Triage { mode: Stakes::High.mode(), reason: "triage failed".into() }
        });
        (self.mode, self.decision.triage) = (triage.mode, Some(triage));
        Ok(())
    }
}

/// A vote is the cheapest mode that has several answers to compare.
fn read(call: &Call, may_vote: bool) -> Result<Triage> {
    let reply = call.usable()?;
    let (mode, reason) = match form::parsed::<String>(reply, "Kind")?.as_str() {
        "fact" => (Mode::Single, "it asks for a simple fact".into()),
        "creative" => (Mode::Single, "it is a creative request".into()),
        "subjective" => (Mode::Single, "it is a matter of opinion".into()),
        "cross-domain" => (Mode::Experts, "it spans several specialists' fields".into()),
        _ => {
            let stakes: Stakes = form::parsed(reply, "Stakes")?;
            let mode = if stakes == Stakes::Low || !may_vote { stakes.mode() } else { Mode::Vote };
            (mode, format!("it takes analysis, and its stakes are {stakes}"))
        }
    };
    Ok(Triage { mode, reason })
}
