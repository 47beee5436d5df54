//! Shares a model's context among the calls, so that instructions and the question are never cut.

use anyhow::Result;

use super::Deliberation;
use crate::{domain::Message, refuse};

pub const PLAN: usize = 1024;
pub const SEAT: usize = 1536;
pub const ANSWER: usize = 2048;

/// A reader's tokens allowed for each of a writer's, since their tokenizers differ.
pub const RETOKENISED: f64 = 1.15;

/// No limit is lowered below this to make room. A question that would need it is refused.
pub const SHORTEST: usize = 96;

/// For the tags that a question gains when something is put before it.
pub const QUESTION_TAGS: usize = 16;

/// The length to ask for, so that a model which runs over it still ends within `tokens`.
pub fn words(tokens: usize) -> usize {
    tokens.div_ceil(2)
}

impl Deliberation<'_> {
    /// The user's `--max-tokens`, or this default.
    pub(super) fn wanted(&self, default: usize) -> usize {
        self.run.settings.max_tokens.unwrap_or(default)
    }

    /// What `text` adds to a message, with the blank line after it.
    pub(super) fn tokens(&self, model: &str, text: &str) -> Result<usize> {
        let count = |text: &str| self.sizer.count(model, &Message::pair("", text));
        Ok(count(&format!("{text}\n\n."))?.saturating_sub(count("")?))
    }

    /// The tokens that `model` has left after `messages`. Refuses the question if that is under `least`.
    pub(super) fn room_after(&self, model: &str, messages: &[Message], least: usize) -> Result<usize> {
        let (room, prompt) = (self.sizer.room(model)?, self.sizer.count(model, messages)?);
        if prompt + least > room {
            let count = |text: &str| self.sizer.count(model, &Message::pair("", text));
            let earlier = self.run.settings.earlier.as_ref().map(|_| self.asked().join("\n\n"));
            let what = if earlier.is_some() {
                "the question, with the earlier ones and their answer,"
            } else {
                "the question"
            };
            let question = count(earlier.as_ref().unwrap_or(&self.run.question))?.saturating_sub(count("")?);
            let most = room.saturating_sub(least + prompt.saturating_sub(question));
            refuse!(
                "{what} is {question} tokens, and {model} can take {most} beside its instructions and the \
                 answers. \
                 Shorten the question, or raise the model's `context` if it allows more"
            );
        }
        Ok(room - prompt)
    }
}
