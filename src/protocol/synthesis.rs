//! The Lead's Tensions and Synthesis, and the context that they and the contributions get.

use anyhow::Result;

use super::{
    limits::{self, RETOKENISED},
    markup::{literal, quoted},
    planning::CAPS,
    shape::Slot,
    state::{Contribution, Halt, ProtocolState},
};
use crate::domain::{Message, Phase, Request, SYNTHESIS, Stop, TENSIONS, Weight};

/// What the calls of `--fast` add to the prompt of a synthesis, besides the text that they write.
const SECTION_INSTRUCTIONS: usize = 128;

/// Limits under which the contributions and the synthesis fit the Lead's context together.
pub struct Shares {
    pub seat: usize,
    /// The synthesis call's prompt and answer.
    pub total: usize,
}

impl ProtocolState<'_> {
    pub(super) fn shares(&self) -> Result<Shares> {
        let seats = self.round(Phase::Consult);
        let blanks: Vec<_> = seats
            .iter()
            .map(|slot| Contribution { seat: slot.seat, text: Some(String::new()), corrections: Vec::new() })
            .collect();
        let messages = self.synthesis_messages(&blanks);
        let unknown_note = if self.decision.plan.is_some() { 0 } else { CAPS.recency_notes + 40 };
        let instructions = if self.run.settings.fast { SECTION_INSTRUCTIONS } else { 0 };
        let unknown = unknown_note + instructions + self.lead_budget()?.tokens;
        let needed = |seat: usize, answer: usize| ((seat * seats.len()) as f64 * RETOKENISED) as usize + answer;

        let (seat, answer) =
            (self.wanted_of_all(&seats, limits::SEAT), self.wanted_of(&self.run.settings.lead, limits::ANSWER));
        let least = needed(seat.min(limits::SHORTEST), answer.min(limits::SHORTEST));
        let room = self.room_after(&self.run.settings.lead.model, &messages, unknown + least)? - unknown;
        let used = room.min(needed(seat, answer));
        let prompt = self.counter.count(&self.run.settings.lead.model, &messages)?;
        Ok(Shares { seat: seat * used / needed(seat, answer), total: prompt + unknown + used })
    }

    pub(super) fn synthesise(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        let mut contributions = std::mem::take(&mut self.contributions);
        let (lead, wanted) = (slot.speaker, self.wanted_of(slot.speaker, limits::ANSWER));
        let instructions = if self.run.settings.fast { SECTION_INSTRUCTIONS } else { 0 };
        self.shorten_to_fit(&mut contributions, wanted.min(limits::SHORTEST) + instructions)?;
        let messages = self.synthesis_messages(&contributions);
        let max_tokens = wanted.min(self.room_after(&lead.model, &messages, instructions + 1)? - instructions);
        let request = self.request(slot, &messages[1].content, max_tokens);
        let present = contributions.iter().filter(|contribution| contribution.text.is_some()).count();
        if self.run.settings.fast {
            return self.synthesise_in_sections(&request, present);
        }
        let tensions = Tensions::new(present, max_tokens, 60);
        let call = self.calls([Request { grammar: Some(tensions.grammar(r"/[^\x00-\x20](?s:.*)/")), ..request }])?[0];
        if call.stop == Stop::End && !["Tensions", "Synthesis"].iter().all(|heading| call.output.contains(heading)) {
            self.warn(Weight::Marked, "The Lead did not keep its tensions and its synthesis apart.".into());
        }
        if !call.cuts.is_empty() {
            self.warn(
                self.weight_of_cut(call),
                format!("A tension was cut at {} tokens, to leave room for the synthesis.", tensions.cap),
            );
        }
        Ok(self.conclude(call)?)
    }

    /// The seats' limits leave room, unless a text costs the Lead far more tokens than it cost the seat.
    /// Then the longest contribution gives way, and the run says so.
    fn shorten_to_fit(&mut self, contributions: &mut [Contribution<'_>], answer: usize) -> Result<()> {
        let model = &self.run.settings.lead.model;
        while self.counter.count(model, &self.synthesis_messages(contributions))? + answer
            > self.counter.capacity(model)?
        {
            let longest =
                contributions.iter_mut().max_by_key(|contribution| contribution.text.as_ref().map(String::len));
            let Some(Contribution { seat, text: Some(text), .. }) =
                longest.filter(|longest| longest.text.as_deref() != Some(""))
            else {
                break;
            };
            text.truncate(text.floor_char_boundary(text.len() * 3 / 4));
            self.warn(
                Weight::Degraded,
                format!(
                    "The Lead's context held only the start of the {seat} seat's answer. The record has all of it."
                ),
            );
        }
        Ok(())
    }

    fn synthesis_messages(&self, contributions: &[Contribution<'_>]) -> Vec<Message> {
        let mut parts = self.question_with_material();
        for Contribution { seat, text, corrections } in contributions {
            parts.push(match text {
                Some(text) => quoted("contribution", &[("from", seat)], text),
                None => format!("The {seat} specialist is missing."),
            });
            if !corrections.is_empty() {
                parts.push(format!(
                    "A calculator found these errors in the {seat} contribution. Use the corrected figures."
                ));
                parts.push(quoted("corrections", &[], &corrections.join("\n")));
            }
        }
        if let Some(plan) = self.decision.plan.as_ref().filter(|plan| plan.requires_recency_disclosure) {
            parts.push("The answer depends on facts that may be newer than the specialists' training.".into());
            parts.push(quoted("warning", &[], &plan.recency_notes));
        }
        Message::pair(&self.run.settings.prompts.synthesis, &parts.join("\n\n"))
    }
}

/// How many tensions there may be, and the tokens in each. A model that must write several repeats itself.
pub struct Tensions {
    most: usize,
    cap: usize,
}

impl Tensions {
    /// They take `percent` of the limit at most.
    pub fn new(contributions: usize, max_tokens: usize, percent: usize) -> Self {
        let room_for = if max_tokens >= 1024 { 5 } else { 3 };
        let most = if contributions > 1 { room_for } else { 1 };
        Self { most, cap: (max_tokens.saturating_sub(32) * percent / 100 / room_for).max(1) }
    }

    /// A tension's line cannot open in bold, and can end only where a sentence does, so a model that would put a
    /// title, or each side, on a line of its own writes on instead. `synthesis` is a Lark expression, with any rules
    /// of its own on later lines.
    pub fn grammar(&self, synthesis: &str) -> String {
        let (Self { most, cap }, heading) = (self, literal(SYNTHESIS));
        format!(
            r#"start: "{TENSIONS}\n\n" tension{{1,{most}}} {heading} {synthesis}
tension: "- " line /\n\n?/
line[max_tokens={cap}]: /[^\x00-\x20#*][^\n]*[.!?。][")”*\]]{{0,2}} {{0,2}}/
"#
        )
    }
}
