use super::{Call, CallKey, Load, Memory, Pause, Phase, Plan, Triage, Warning};

/// Receives a run's events, in order.
pub type Sink<'a> = &'a mut dyn FnMut(Event);

/// Something that happened in a run. One stream feeds both the record and the display.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Triaged(Triage),
    Planned(Plan),
    Warned(Warning),
    /// Worth telling a user who is watching, and not worth recording.
    Noted(String),
    /// A new prediction or measurement. The record keeps the largest of each.
    Budgeted(Memory),
    Loading {
        model: String,
        bytes: u64,
    },
    Loaded(Load),
    Evicted {
        model: String,
    },
    /// Progress in embedding the documents, from 0 to `total` windows of them. What is cached does not count.
    Embedded {
        done: usize,
        total: usize,
    },
    Paused(Pause),
    Started {
        key: CallKey,
        phase: Phase,
        model: String,
        prompt_tokens: usize,
    },
    Prefilled {
        key: CallKey,
        tokens: usize,
    },
    /// `text` continues the call's output, and is empty while it reasons. `tokens` is the total so far.
    Wrote {
        key: CallKey,
        text: String,
        tokens: usize,
        reasoning: bool,
    },
    /// Continues the run's answer. The pieces add up to it.
    Answered(String),
    Finished(Box<Call>),
    /// The back end has seen the cancellation, and may need a moment more to stop.
    Stopping,
    /// The run is over and saved. Nothing follows.
    Ended,
}

impl Event {
    /// The key of the call that this is about.
    pub fn key_mut(&mut self) -> Option<&mut CallKey> {
        match self {
            Self::Started { key, .. } | Self::Prefilled { key, .. } | Self::Wrote { key, .. } => Some(key),
            Self::Finished(call) => Some(&mut call.key),
            _ => None,
        }
    }
}
