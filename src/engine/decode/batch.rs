//! Continuous batching: the calls that share a model share each forward pass, and one joins as another leaves.

use std::time::Instant;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{prefill::Prefill, sequence::Sequence};
use crate::{
    domain::{Cancel, Sink},
    engine::{
        llama::context::{Context, common_prefix_len},
        prefix_cache::{disk::DiskPrefixCache, memory::MemoryPrefixCache},
        speculate::speculator::Speculator,
    },
};

/// The optimisations that a batch may use.
pub struct BatchFeatures<'a> {
    pub disk_cache: Option<DiskPrefixCache>,
    /// With the number of this model's file.
    pub memory_cache: Option<(&'a MemoryPrefixCache, usize)>,
    pub speculator: Option<Speculator<'a>>,
    pub jump_forward: bool,
    pub can_truncate: bool,
}

struct Batch<'a, 'model, 'encoder> {
    context: Context<'model>,
    features: BatchFeatures<'model>,
    /// In the order in which they share prefixes. The first `running` of them are in the KV cache, and the rest wait.
    sequences: &'a mut Vec<Sequence<'encoder>>,
    running: usize,
    cancel: &'a Cancel,
    sink: Sink<'a>,
}

/// Emits one `Finished` for each sequence, whatever happens.
pub fn run<'a>(
    setup: Result<(Context<'a>, BatchFeatures<'a>)>,
    mut sequences: Vec<Sequence<'_>>,
    cancel: &Cancel,
    sink: Sink<'_>,
) {
    sequences[0].prefix.shared = 0;
    let outcome = setup.and_then(|(context, features)| {
        Batch { context, features, sequences: &mut sequences, running: 0, cancel, sink }.run()
    });
    for mut sequence in sequences {
        if let Some(error) = outcome.as_ref().err().filter(|_| !cancel.is_set() && !sequence.is_finished()) {
            sequence.fail(error);
        }
        sequence.finish(sink);
    }
}

impl Batch<'_, '_, '_> {
    fn run(&mut self) -> Result<()> {
        while self.retire()? && !self.cancel.is_set() {
            if !self.admit()? {
                self.step()?;
            }
        }
        Ok(())
    }

    /// Prefills the waiting sequences that the context has room for. Says if there were any.
    fn admit(&mut self) -> Result<bool> {
        let (first, size) = (self.running, self.context.size);
        while self.running < self.sequences.len().min(size.sequences) {
            let (running, waiting) = self.sequences.split_at_mut(self.running);
            let cells: usize = running.iter().chain(&waiting[..1]).map(Sequence::own_cells).sum();
            if cells > size.tokens && !running.is_empty() {
                break;
            }
            let is_free = |seq_id: &usize| running.iter().all(|other| other.seq_id != *seq_id);
            waiting[0].seq_id = (0..).find(is_free).expect("the range has no end");
            waiting[0].prefix.source = running.last().map_or(0, |last| last.seq_id);
            (self.sink)(waiting[0].started());
            self.running += 1;
        }
        let (disk_cache, memory_cache) = (self.features.disk_cache.as_ref(), self.features.memory_cache);
        Prefill { context: &mut self.context, disk_cache, memory_cache, cancel: self.cancel }
            .run(&mut self.sequences[first..self.running], self.sink)?;
        Ok(self.running > first)
    }

    /// One forward pass, over each sequence's pending tokens and its draft.
    fn step(&mut self) -> Result<()> {
        let (started, running) = (Instant::now(), &mut self.sequences[..self.running]);
        let pending: Vec<_> = running.iter().map(|sequence| (sequence.seq_id, &sequence.pending[..])).collect();
        let drafts = match &mut self.features.speculator {
            Some(speculator) => speculator.draft(&mut self.context, &pending, self.cancel)?,
            None => vec![Vec::new(); pending.len()],
        };
        let most = if self.features.jump_forward { self.context.batch_space() / pending.len() } else { 1 };
        let mut rows = Vec::new();
        for (Sequence { seq_id, pending, .. }, draft) in running.iter_mut().zip(&drafts) {
            let mut tokens: Vec<_> = pending.drain(..pending.len().min(most)).collect();
            let outputs = if pending.is_empty() { 1 + draft.len() } else { 0 };
            tokens.extend(draft.iter().filter(|_| outputs > 0));
            rows.push(Some(self.context.add(*seq_id, &tokens, outputs)?).filter(|_| outputs > 0));
        }
        self.context.decode()?;

        let share = 1.0 / running.len() as f64;
        for (sequence, (draft, row)) in running.iter_mut().zip(drafts.iter().zip(rows)) {
            sequence.call.work.passes += share;
            let Some(row) = row else { continue };
            let accepted = verify(&mut self.context, sequence, draft, row, self.features.can_truncate)?;
            if let Some(speculator) = &mut self.features.speculator {
                speculator.update(&self.context, (sequence.seq_id, &sequence.pending), draft.len(), accepted);
            }
            (self.sink)(sequence.progress());
        }
        let seconds = started.elapsed().as_secs_f64();
        running.iter_mut().for_each(|sequence| sequence.call.seconds.decode += seconds);
        Ok(())
    }

    /// Reports the sequences that have stopped or been cancelled, and frees their KV cells. Says if any remain.
    fn retire(&mut self) -> Result<bool> {
        while let Some(at) = self.sequences.iter().position(|one| one.is_finished() || one.cancel.is_set()) {
            let sequence = self.sequences.remove(at);
            let seq_id = sequence.seq_id;
            // What only these two shared is now the next one's own.
            if let Some(next) = self.sequences.get_mut(at) {
                next.prefix.shared = next.prefix.shared.min(sequence.prefix.shared);
            }
            sequence.finish(self.sink);
            if at < self.running {
                self.running -= 1;
                self.context.truncate_kv(seq_id, 0)?;
            }
        }
        Ok(!self.sequences.is_empty())
    }
}

/// Samples from `row`, and from the later rows for as long as the samples match `draft`.
/// Rejected draft tokens and revised ones leave the KV cache. Returns how many were accepted.
fn verify(
    context: &mut Context<'_>,
    sequence: &mut Sequence<'_>,
    draft: &[LlamaToken],
    row: i32,
    can_truncate: bool,
) -> Result<usize> {
    let mut accepted = 0;
    while sequence.pending.is_empty() && !sequence.is_finished() {
        sequence.advance(context.logits(row + accepted as i32));
        let matched = if sequence.revised > 0 { 0 } else { common_prefix_len(&sequence.pending, &draft[accepted..]) };
        sequence.pending.drain(..matched);
        accepted += matched;
    }
    let (seq_id, dropped) = (sequence.seq_id, draft.len() - accepted + std::mem::take(&mut sequence.revised));
    let kept = context.tokens(seq_id).len() - dropped;
    if dropped > 0 && !can_truncate {
        // A recurrent state cannot go back, so it is made again from the start.
        sequence.pending.splice(..0, context.tokens(seq_id)[..kept].iter().copied());
        context.truncate_kv(seq_id, 0)?;
    }
    context.truncate_kv(seq_id, kept)?;
    sequence.call.work.drafted += draft.len();
    sequence.call.work.accepted += accepted;
    Ok(accepted)
}
