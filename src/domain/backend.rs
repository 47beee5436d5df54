use anyhow::Result;

use super::{CallKey, Cancel, Embedder, Message, Request, Sink};

/// The most context that a future call will need, for its prompt and answer together.
#[derive(Clone, Debug, PartialEq)]
pub struct ContextEstimate {
    pub key: CallKey,
    pub model: String,
    pub tokens: usize,
}

/// What a protocol may ask of a back end. Neither method loads weights.
pub trait TokenCounter {
    /// The tokens that `model` has for a prompt and its answer, after its thinking budget.
    fn capacity(&self, model: &str) -> Result<usize>;

    /// The tokens in `messages` as `model` would be given them.
    fn count(&self, model: &str, messages: &[Message]) -> Result<usize>;
}

pub trait Backend: TokenCounter {
    /// Begins a run, or refuses it, before any load, if one of the rounds ahead could not run.
    fn admit(&mut self, forecast: &[Vec<ContextEstimate>], sink: Sink<'_>) -> Result<()>;

    /// Loads the embedding model, if one is set.
    fn embedder(&mut self, _cancel: &Cancel, _sink: Sink<'_>) -> Result<Option<Box<dyn Embedder + '_>>> {
        Ok(None)
    }

    /// Every run that was admitted is over.
    fn release(&mut self) {}

    /// Makes a round of independent calls, in any order, and blocks until they are over.
    ///
    /// Each request gets one [`Event::Finished`](super::Event::Finished), failures included,
    /// except those that had not begun when they or the round were cancelled. `sink` is called on this thread.
    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>);
}
