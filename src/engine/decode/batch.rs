//! Continuous batching: the calls that share a model share each forward pass, and one joins as another leaves.

use std::time::Instant;

use anyhow::Result;

use super::{prefill::Prefill, sequence::Sequence};
use crate::{
    domain::{Cancel, Sink},
    engine::{
        llama::context::{Context, draft_tree::DraftToken},
        model::registry::without_draft,
        prefix_cache::{disk::DiskPrefixCache, memory::MemoryPrefixCache},
        speculate::{
            cost_model::Costs,
            speculator::{Drafts, Speculator},
        },
    },
};

/// The optimisations that a batch may use.
pub struct BatchFeatures<'a> {
    pub disk_cache: Option<DiskPrefixCache>,
    /// With the number of this model's file.
    pub memory_cache: Option<(&'a MemoryPrefixCache, usize)>,
    pub speculator: Option<Speculator<'a>>,
    pub jump_forward: bool,
    /// The weights that a forward pass reads.
    pub pass_bytes: u64,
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
            let (source, shared) = (running.last().map_or(0, |last| last.seq_id), waiting[0].prefix.shared);
            // A neighbour that is decoding already may have gone too far to give its prefix.
            if self.running == first && self.context.holder_of(&waiting[0].pending[..shared], source).is_none() {
                waiting[0].prefix.shared = 0;
            }
            let cells: usize = running.iter().chain(&waiting[..1]).map(Sequence::own_cells).sum();
            if cells > size.tokens && !running.is_empty() {
                break;
            }
            let is_free = |seq_id: &usize| running.iter().all(|other| other.seq_id != *seq_id);
            waiting[0].seq_id = (0..).find(is_free).expect("the range has no end");
            waiting[0].prefix.source = source;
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
        let (started, context, running) = (Instant::now(), &mut self.context, &mut self.sequences[..self.running]);
        let BatchFeatures { speculator, jump_forward, pass_bytes, .. } = &mut self.features;
        let drafts = speculator.as_mut().map(|speculator| draft(speculator, context, running, self.cancel, self.sink));
        let Drafts { trees, bytes } = drafts
            .transpose()?
            .flatten()
            .unwrap_or_else(|| Drafts { trees: vec![Vec::new(); running.len()], bytes: 0 });
        let (space, mut rows) = (context.batch_space(), Vec::new());
        let most = if *jump_forward { space / running.len() } else { 1 };
        for (sequence, tree) in running.iter_mut().zip(&trees) {
            // Drafts may be rejected, and held tokens revised, of which none is in the KV cache yet.
            if !tree.is_empty() || (1..=sequence.pending.len()).contains(&sequence.held()) {
                context.checkpoint(sequence.seq_id)?;
            }
            let Sequence { seq_id, pending, .. } = sequence;
            let tokens: Vec<_> = pending.drain(..pending.len().min(most)).collect();
            rows.push(match pending.is_empty() {
                true => Some(context.add_tree(*seq_id, &tokens, tree)?),
                false => context.add(*seq_id, &tokens, 0).map(|_| None)?,
            });
        }
        let (width, began) = (space - context.batch_space(), Instant::now());
        context.decode()?;
        let (pass_seconds, sharers) = (began.elapsed().as_secs_f64(), running.len());

        for (sequence, (tree, row)) in running.iter_mut().zip(trees.iter().zip(rows)) {
            sequence.call.work.passes += 1.0 / sharers as f64;
            sequence.call.work.bytes += (*pass_bytes + bytes) / sharers as u64;
            let Some(row) = row else { continue };
            verify(context, sequence, tree, row)?;
            if let Some(speculator) = speculator {
                speculator.update(sequence.seq_id, &[context.tokens(sequence.seq_id), &sequence.pending].concat());
            }
            (self.sink)(sequence.progress());
        }
        if let (Some(speculator), [alone]) = (speculator, &*running) {
            speculator.observe(context, alone.seq_id, width, pass_seconds);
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
                self.features.speculator.iter_mut().for_each(|speculator| speculator.forget(seq_id));
            }
        }
        Ok(!self.sequences.is_empty())
    }
}

/// None if this pass is to have no drafts. A draft model that fails is dropped, and the batch goes on.
fn draft(
    speculator: &mut Speculator<'_>,
    context: &mut Context<'_>,
    running: &mut [Sequence<'_>],
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Result<Option<Drafts>> {
    let width = running.iter().map(|sequence| sequence.pending.len()).sum();
    // A recurrent model reads its weights again for each length of draft in a batch, and has one checkpoint.
    if context.is_recurrent && (width > 1 || running[0].held() > 1) {
        return Ok(None);
    }
    let drafts = speculator.costs(context, running[0].seq_id, width).and_then(|costs| {
        let replies = running.iter_mut().map(|sequence| sequence.reply_so_far(context.tokens(sequence.seq_id)));
        let draft = |costs: Costs| match context.is_recurrent {
            true => speculator.draft(replies.collect(), width, costs.read_twice(), cancel).map(Drafts::unbranched),
            false => speculator.draft(replies.collect(), width, costs, cancel),
        };
        costs.map(draft).transpose()
    });
    match drafts {
        Err(fault) if !cancel.is_set() && speculator.drop_draft_model() => {
            sink(without_draft(fault));
            Ok(None)
        }
        drafts => drafts,
    }
}

/// Samples from `row`, and goes on down the `tree` for as long as the samples are in it.
/// Its other tokens, and any that were revised, leave the KV cache.
fn verify(context: &mut Context<'_>, sequence: &mut Sequence<'_>, tree: &[DraftToken], row: i32) -> Result<()> {
    let mut last = None;
    while sequence.pending.is_empty() && !sequence.is_finished() {
        sequence.advance(context.logits(last.map_or(row, |last| row + 1 + last as i32)));
        while let Some(child) = sequence
            .pending
            .first()
            .filter(|_| sequence.revised == 0)
            .and_then(|token| DraftToken::child(tree, last, *token))
        {
            sequence.pending.remove(0);
            sequence.call.work.accepted += 1;
            last = Some(child);
        }
    }
    sequence.call.work.drafted += tree.len();
    let (seq_id, revised) = (sequence.seq_id, std::mem::take(&mut sequence.revised));
    let unread = context.keep_drafts(seq_id, tree, last, revised)?;
    sequence.pending.splice(..0, unread);
    Ok(())
}
