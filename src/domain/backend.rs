use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use anyhow::Result;

use super::{Message, Phase, Request, Sink};

/// Asks a run to stop. Clones share their state, which any thread may set.
#[derive(Clone, Debug)]
pub struct Cancel(Vec<Arc<AtomicBool>>);

impl Default for Cancel {
    fn default() -> Self {
        Self(vec![Arc::default()])
    }
}

impl Cancel {
    /// One that is set when all of `parts` are, and that sets them all.
    pub fn all<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0.iter().cloned()).collect())
    }

    pub fn set(&self) {
        self.0.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    pub fn is_set(&self) -> bool {
        self.0.iter().all(|flag| flag.load(Ordering::Relaxed))
    }
}

/// The most context that a future call will need, for its prompt and answer together.
#[derive(Clone, Debug, PartialEq)]
pub struct Demand {
    pub phase: Phase,
    pub seat: String,
    pub model: String,
    pub tokens: usize,
}

/// What a protocol may ask of a back end. Neither method loads weights.
pub trait Sizer {
    /// The tokens that `model` has for a prompt and its answer, after its thinking budget.
    fn room(&self, model: &str) -> Result<usize>;

    /// The tokens in `messages` as `model` would be given them.
    fn count(&self, model: &str, messages: &[Message]) -> Result<usize>;
}

pub trait Backend: Sizer {
    /// Begins a run, or refuses it, before any load, if one of the rounds ahead could not run.
    fn admit(&mut self, forecast: &[Vec<Demand>], sink: Sink<'_>) -> Result<()>;

    /// Makes a round of independent calls, in any order, and blocks until they are over.
    ///
    /// Each request gets one [`Event::Finished`](super::Event::Finished), failures included,
    /// except those that had not begun when they were withdrawn or `cancel` was set. `sink` is called on this thread.
    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>);
}
