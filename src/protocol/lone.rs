//! The Lead answering alone: `--mode single`, and the direct answer when no seat is needed.

use anyhow::Result;

use super::{
    Deliberation, Next, limits,
    writing::{LEAD, key},
};
use crate::domain::{Message, Phase, Request};

impl Deliberation<'_> {
    pub(super) fn lone_request(&self, phase: Phase) -> Result<Request> {
        let settings = &self.run.settings;
        let prompt = if phase == Phase::Direct { &settings.prompts.direct } else { &settings.prompts.single };
        let (messages, wanted) = (Message::pair(prompt, &self.run.question), self.wanted(limits::ANSWER));
        let room = self.room_after(&settings.lead.model, &messages, wanted.min(limits::SHORTEST))?;
        Ok(self.request(phase, LEAD, &settings.lead, messages, wanted.min(room)))
    }

    pub(super) fn answer_alone(&mut self, phase: Phase) -> Result<Next> {
        Ok(match self.run.finished(&key(phase, LEAD)) {
            Some(call) => self.conclude(call),
            None => Next::Round(vec![self.lone_request(phase)?]),
        })
    }
}
