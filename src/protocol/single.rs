//! The Lead answering alone: `--mode single`, and the direct answer when no seat is needed.

use anyhow::Result;

use super::{
    limits,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::domain::{Message, Request};

impl ProtocolState<'_> {
    /// A question that comes with nothing else is sent as it was typed.
    pub(super) fn single_request(&self, slot: &Slot<'_>) -> Result<Request> {
        let user = match &self.question_with_material()[..] {
            [_] => self.run.question.clone(),
            parts => parts.join("\n\n"),
        };
        let (messages, wanted) = (Message::pair(slot.prompt, &user), self.wanted_of(slot.speaker, limits::ANSWER));
        let room = self.room_after(&slot.speaker.model, &messages, wanted.min(limits::SHORTEST))?;
        Ok(self.request(slot, &user, wanted.min(room)))
    }

    /// The documents get all the context that the answer leaves, and at least half.
    pub(super) fn single_material_tokens(&self, slot: &Slot<'_>) -> Result<usize> {
        let request = self.single_request(slot)?;
        let room = self.room_after(&request.model, &request.messages, 0)?.saturating_sub(limits::QUESTION_TAGS);
        Ok(room - request.max_tokens.min(room / 2))
    }

    pub(super) fn answer_alone(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        Ok(self.conclude(self.calls([self.single_request(slot)?])?[0])?)
    }
}
