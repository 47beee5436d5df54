//! What a tool call is doing now, in a line that quotes no document and no answer.

use tokio::sync::watch;

use crate::domain::{CallKey, Cancel, Event};

/// Shared by a call's thread and the task that waits for it.
pub struct Progress {
    pub cancel: Cancel,
    message: watch::Sender<String>,
}

impl Default for Progress {
    fn default() -> Self {
        Self { cancel: Cancel::default(), message: watch::Sender::new("Reading the documents".into()) }
    }
}

impl Progress {
    pub fn message(&self) -> String {
        self.message.borrow().clone()
    }

    pub fn say(&self, message: impl Into<String>) {
        self.message.send_replace(message.into());
    }

    pub fn note(&self, event: &Event) {
        let who = |key: &CallKey| key.seat().unwrap_or(key).to_owned();
        self.say(match event {
            Event::Loading { .. } => "Loading a model".into(),
            Event::Embedded { done, total } => format!("Indexing the documents: {done} of {total}"),
            Event::Paused(_) => "Letting the machine cool".into(),
            Event::Started { key, prompt_tokens, .. } => format!("{}: reading {prompt_tokens} tokens", who(key)),
            Event::Wrote { key, tokens, reasoning: true, .. } => format!("{}: thinking, {tokens} tokens", who(key)),
            Event::Wrote { key, tokens, .. } => format!("{}: writing, {tokens} tokens", who(key)),
            _ => return,
        });
    }
}
