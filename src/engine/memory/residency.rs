//! Decides what is loaded when. Sizes, a budget and the waiting calls go in; the next step comes out.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::footprint::Footprint;
use crate::engine::llama::context::ContextSize;

/// The most calls that are decoded together.
pub const MAX_BATCH: usize = 16;
/// Nor does a batch grow past this much context, since attention has to step over the other calls' part of it.
const MAX_BATCH_TOKENS: usize = 32768;

/// The most calls that pass through one batch. Memory and heat are looked at again before the next.
const MAX_QUEUE: usize = 8 * MAX_BATCH;

/// A call that is waiting. Files are numbered, so one that several seats use is loaded once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaitingCall {
    pub file: usize,
    pub tokens: usize,
    /// The prefix that it shares with the last waiting call of the same file.
    pub shared: usize,
    /// The tokens that it would leave in the prefix cache for the next round.
    pub retained: usize,
}

impl WaitingCall {
    pub fn new(file: usize, tokens: usize) -> Self {
        Self { file, tokens, shared: 0, retained: 0 }
    }
}

/// Calls that share a context.
#[derive(Clone, Debug, PartialEq)]
pub struct BatchPlan {
    pub file: usize,
    /// Indices into the waiting calls. Those that `size` has no room for at first join as others finish.
    pub calls: Vec<usize>,
    pub size: ContextSize,
    /// Set by the loader, if it had to load the file for this batch.
    pub load_seconds: f64,
}

/// Evict whatever is not `resident`, then load the rest of it, then run the batches side by side.
/// Steps never overlap, so a model in use is never evicted.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub resident: BTreeSet<usize>,
    pub batches: Vec<BatchPlan>,
    pub peak: u64,
}

/// A call that does not fit even with nothing else loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortfall {
    pub call: usize,
    pub bytes: u64,
}

#[derive(Default)]
pub struct Residency {
    pub files: Vec<Footprint>,
    /// Stays loaded beside the others, if it fits.
    pub pinned: Option<usize>,
    /// More questions may come, so a seat stays loaded while it fits.
    pub keep_warm: bool,
    /// Different seats run at once when all of them fit.
    pub side_by_side: bool,
    /// The most calls in a batch.
    pub max_batch: usize,
}

impl Residency {
    /// `waiting` must not be empty.
    pub fn next(&self, loaded: &BTreeSet<usize>, waiting: &[WaitingCall], budget: u64) -> Result<Step, Shortfall> {
        // What is loaded already goes first, which makes for the fewest loads.
        let mut files: IndexSet<_> = waiting.iter().map(|need| need.file).collect();
        files.sort_by_key(|file| !loaded.contains(file));
        let pinned = self.pinned.filter(|pinned| loaded.contains(pinned));

        let together =
            (self.side_by_side && files.len() > 1 && self.pinned.is_none_or(|pinned| !files.contains(&pinned)))
                .then(|| self.step(files.iter().map(|&file| batch(waiting, file, self.max_batch)).collect(), pinned));
        let in_turn = |kept| (1..=self.max_batch).rev().map(move |most| (most, kept));
        let in_turn = in_turn(pinned)
            .chain(in_turn(None))
            .map(|(most, kept)| self.step(vec![batch(waiting, files[0], most)], kept));
        let Some(mut step) = together.into_iter().chain(in_turn).find(|step| step.peak <= budget) else {
            let call = batch(waiting, files[0], 1).calls[0];
            return Err(Shortfall { call, bytes: self.alone(waiting[call]) });
        };

        // Whatever else is loaded stays while it fits, those with calls waiting first.
        let wanted = files.iter().filter(|file| loaded.contains(file));
        for &file in wanted.chain(loaded.iter().filter(|_| self.keep_warm)) {
            let peak = step.peak + self.files[file].weights();
            if peak <= budget && step.resident.insert(file) {
                step.peak = peak;
            }
        }
        Ok(step)
    }

    /// Every step of the rounds ahead, each with the number of its round. Batches index their whole round.
    /// A shortfall is the largest, so a budget that meets it does for every round.
    pub fn plan(
        &self,
        loaded: &BTreeSet<usize>,
        rounds: &[Vec<WaitingCall>],
        budget: u64,
    ) -> Result<Vec<(usize, Step)>, (usize, Shortfall)> {
        let calls =
            rounds.iter().enumerate().flat_map(|(number, round)| (0..round.len()).map(move |call| (number, call)));
        let alone = calls.map(|(number, call)| (number, Shortfall { call, bytes: self.alone(rounds[number][call]) }));
        if let Some(worst) = alone.max_by_key(|(_, short)| short.bytes).filter(|(_, short)| short.bytes > budget) {
            return Err(worst);
        }
        let (mut loaded, mut steps) = (loaded.clone(), Vec::new());
        for (number, round) in rounds.iter().enumerate() {
            let mut left: Vec<_> = (0..round.len()).collect();
            while !left.is_empty() {
                let waiting: Vec<_> = left.iter().map(|&call| round[call]).collect();
                let mut step = self.next(&loaded, &waiting, budget).expect("every call fits alone");
                step.batches.iter_mut().flat_map(|batch| &mut batch.calls).for_each(|call| *call = left[*call]);
                left.retain(|call| step.batches.iter().all(|batch| !batch.calls.contains(call)));
                loaded.clone_from(&step.resident);
                steps.push((number, step));
            }
        }
        Ok(steps)
    }

    /// The memory in use with these files loaded and nothing running.
    pub fn idle_bytes(&self, resident: impl IntoIterator<Item = usize>) -> u64 {
        Footprint::idle(&self.files) + resident.into_iter().map(|file| self.files[file].weights()).sum::<u64>()
    }

    fn alone(&self, need: WaitingCall) -> u64 {
        self.step(vec![batch(&[need], need.file, 1)], None).peak
    }

    fn step(&self, batches: Vec<BatchPlan>, kept: Option<usize>) -> Step {
        let resident: BTreeSet<_> = batches.iter().map(|batch| batch.file).chain(kept).collect();
        let working: u64 = batches.iter().map(|batch| self.files[batch.file].working(batch.size)).sum();
        Step { peak: self.idle_bytes(resident.iter().copied()) + working, resident, batches }
    }
}

/// A batch with room for the first `most` waiting calls that use `file`.
fn batch(waiting: &[WaitingCall], file: usize, most: usize) -> BatchPlan {
    let own: Vec<_> = waiting.iter().enumerate().filter(|(_, need)| need.file == file).collect();
    let mut size = ContextSize { sequences: 1, tokens: own[0].1.tokens };
    for (_, need) in own.iter().take(most).skip(1) {
        let tokens = size.tokens + need.tokens - need.shared;
        if tokens > MAX_BATCH_TOKENS {
            break;
        }
        size = ContextSize { sequences: size.sequences + 1, tokens };
    }
    let queue = own.iter().take(if size.sequences > 1 { MAX_QUEUE } else { size.sequences });
    let calls = queue.take_while(|(_, need)| need.tokens <= size.tokens).map(|(call, _)| *call).collect();
    BatchPlan { file, size, calls, load_seconds: 0.0 }
}

#[cfg(test)]
mod tests;
