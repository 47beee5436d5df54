//! The Lead answering alone: `--mode single`, and the direct answer when no seat is needed.

use anyhow::Result;

use super::{Deliberation, Next, limits, reading::Reading};
use crate::domain::{Demand, LEAD, Message, Phase, Request};

impl<'a> Deliberation<'a> {
    /// A question that comes with nothing else is sent as it was typed.
    fn lone_request(&self, phase: Phase) -> Result<Request> {
        let settings = &self.run.settings;
        let prompt = if phase == Phase::Direct { &settings.prompts.direct } else { &settings.prompts.single };
        let user = match &self.matter()[..] {
            [_] => self.run.question.clone(),
            parts => parts.join("\n\n"),
        };
        let (messages, wanted) = (Message::pair(prompt, &user), self.wanted(limits::ANSWER));
        let room = self.room_after(&settings.lead.model, &messages, wanted.min(limits::SHORTEST))?;
        Ok(self.request(phase, LEAD, &settings.lead, messages, wanted.min(room)))
    }

    /// The documents get all the context that the answer leaves, and at least half.
    fn lone_reading(&self, phase: Phase) -> Result<Reading<'a>> {
        let (reader, request) = (&self.run.settings.lead, self.lone_request(phase)?);
        let room = self.room_after(&reader.model, &request.messages, 0)?.saturating_sub(limits::QUESTION_TAGS);
        Ok(Reading { reader, council: None, budget: room - request.max_tokens.min(room / 2) })
    }

    pub(super) fn answer_alone(&mut self, phase: Phase) -> Result<Next> {
        if let Some(next) = self.read_documents(self.lone_reading(phase)?)? {
            return Ok(next);
        }
        Ok(match self.calls([self.lone_request(phase)?]) {
            Ok(calls) => self.conclude(calls[0]),
            Err(round) => round,
        })
    }

    pub(super) fn forecast_alone(&mut self, phase: Phase) -> Result<Vec<Vec<Demand>>> {
        let mut rounds = self.forecast_reading(self.lone_reading(phase)?)?;
        rounds.push(vec![self.demand(&self.lone_request(phase)?)?]);
        Ok(rounds)
    }
}
