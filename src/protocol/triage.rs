//! `--mode auto`: the Lead sorts the question in a few tokens, and code picks the mode.

use anyhow::Result;

use super::{Deliberation, form, writing::key};
use crate::domain::{Call, LEAD, Message, Mode, Phase, Request, Sampling, Stakes, Triage, Weight};

const MAX_TOKENS: usize = 32;
const GRAMMAR: &str = r#"start: "Kind: " ("fact" | "creative" | "subjective" | "cross-domain" | analysis)
analysis: "analysis\nStakes: " ("low" | "medium" | "high")"#;

/// The mode for a question that goes by its stakes.
pub fn by_stakes(stakes: Stakes) -> Mode {
    match stakes {
        Stakes::Low => Mode::Single,
        Stakes::Medium => Mode::Light,
        Stakes::High => Mode::Review,
    }
}

impl Deliberation<'_> {
    pub(super) fn triage_request(&self) -> Result<Request> {
        let settings = &self.run.settings;
        let messages = Message::pair(&settings.prompts.triage, &self.asked().join("\n\n"));
        self.room_after(&settings.lead.model, &messages, MAX_TOKENS)?;
        let request = self.request(Phase::Triage, LEAD, &settings.lead, messages, MAX_TOKENS);
        Ok(Request { sampling: Sampling::GREEDY, grammar: Some(GRAMMAR.into()), ..request })
    }

    /// None until the Lead has been asked. The user's `--stakes` makes that needless.
    pub(super) fn triage(&mut self) -> Option<Triage> {
        if let Some(stakes) = self.run.settings.stakes {
            return Some(Triage { mode: by_stakes(stakes), reason: format!("you set the stakes to {stakes}") });
        }
        Some(read(self.run.finished(&key(Phase::Triage, LEAD))?).unwrap_or_else(|cause| {
            self.warn(
                Weight::Degraded,
                format!("Triage failed, so the question is treated as one of high stakes: {cause:#}"),
            );
            Triage { mode: by_stakes(Stakes::High), reason: "triage failed".into() }
        }))
    }
}

fn read(call: &Call) -> Result<Triage> {
    let reply = call.usable()?;
    let (mode, reason) = match form::parsed::<String>(reply, "Kind")?.as_str() {
        "fact" => (Mode::Single, "it asks for a simple fact".into()),
        "creative" => (Mode::Single, "it is a creative request".into()),
        "subjective" => (Mode::Single, "it is a matter of opinion".into()),
        "cross-domain" => (Mode::Experts, "it spans several specialists' fields".into()),
        _ => {
            let stakes = form::parsed(reply, "Stakes")?;
            (by_stakes(stakes), format!("it takes analysis, and its stakes are {stakes}"))
        }
    };
    Ok(Triage { mode, reason })
}
