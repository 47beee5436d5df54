//! What every protocol does to write a request and to read its call.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::{Deliberation, Next};
use crate::{
    domain::{Call, Demand, Message, Phase, Request, Speaker, Stop, Weight},
    regex,
};

pub const LEAD: &str = "lead";

/// The Lead and the chairman have one call in a phase, so their key is the phase's name.
pub fn key(phase: Phase, seat: &str) -> String {
    if seat == LEAD || phase == Phase::Chair { phase.to_string() } else { format!("{phase}:{seat}") }
}

/// Wraps text as data, unaltered. If it holds this closing tag, the tag gets a suffix made from the text itself,
/// which the text therefore cannot hold.
pub fn quoted(tag: &str, attributes: &str, text: &str) -> String {
    let closes = regex!(r"<\s*/\s*(\w+)").captures_iter(text).any(|found| found[1].eq_ignore_ascii_case(tag));
    let tag = if closes { format!("{tag}-{}", hex::encode(&Sha256::digest(text)[..6])) } else { tag.into() };
    format!("<{}>\n{text}\n</{tag}>", format!("{tag} {attributes}").trim_end())
}

/// A string as a Lark literal.
pub fn literal(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Deliberation<'_> {
    /// Comes from the run's seed and `key` alone, so no other call affects it.
    pub(super) fn seed(&self, key: &str) -> u32 {
        let digest = Sha256::digest(format!("{}:{key}", self.run.settings.seed));
        u32::from_le_bytes([digest[0], digest[1], digest[2], digest[3]])
    }

    /// A request with no grammar.
    pub(super) fn request(
        &self,
        phase: Phase,
        seat: &str,
        speaker: &Speaker,
        messages: Vec<Message>,
        max_tokens: usize,
    ) -> Request {
        let key = key(phase, seat);
        let request = Request::new(phase, seat, &speaker.model, messages, max_tokens);
        Request { seed: self.seed(&key), key, sampling: speaker.sampling, ..request }
    }

    pub(super) fn demand(&self, request: &Request) -> Result<Demand> {
        let tokens = self.sizer.count(&request.model, &request.messages)? + request.max_tokens;
        Ok(Demand { seat: request.seat.clone(), phase: request.phase, model: request.model.clone(), tokens })
    }

    /// A cut is only marked if the limit was the user's own.
    pub(super) fn weight_of_cut(&self, call: &Call) -> Weight {
        if self.run.settings.max_tokens.is_some_and(|limit| limit <= call.max_tokens) {
            Weight::Marked
        } else {
            Weight::Degraded
        }
    }

    /// Warns of whatever was cut from a call. `whose` begins a sentence, as in "The legal seat's".
    pub(super) fn note_cuts(&mut self, whose: &str, call: &Call) {
        if call.reasoning_cut {
            self.warn(
                Weight::Marked,
                format!(
                    "{whose} reasoning was cut off after {} tokens, and it answered from there.",
                    call.tokens.reasoning
                ),
            );
        }
        match call.stop {
            Stop::Length => self.warn(
                self.weight_of_cut(call),
                format!("{whose} answer was cut at its limit of {} tokens.", call.max_tokens),
            ),
            Stop::Loop => {
                self.warn(Weight::Degraded, format!("{whose} answer was stopped because it kept repeating itself."))
            }
            _ => {}
        }
    }

    /// Ends the run with the call that wrote its answer.
    pub(super) fn conclude(&mut self, call: &Call) -> Next {
        match call.usable() {
            Ok(answer) => {
                self.note_cuts("The Lead's", call);
                Next::Done(Some(answer.into()))
            }
            Err(cause) => Next::Failed(format!("the Lead's {} call failed: {cause}", call.phase)),
        }
    }
}
