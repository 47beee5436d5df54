//! Chunked prefill of a batch's prompts. A prefix that is cached, or shared with a neighbour, is not computed again.

use std::time::Instant;

use anyhow::Result;

use super::sequence::{Prefix, Sequence};
use crate::{
    domain::{Cancel, Event, Sink},
    engine::{
        llama::context::Context,
        prefix_cache::{disk::DiskPrefixCache, memory::MemoryPrefixCache},
    },
};

pub struct Prefill<'a, 'model> {
    pub context: &'a mut Context<'model>,
    pub disk_cache: Option<&'a DiskPrefixCache>,
    pub memory_cache: Option<(&'a MemoryPrefixCache, usize)>,
    pub cancel: &'a Cancel,
}

impl Prefill<'_, '_> {
    /// Takes every sequence to the first token of its reply.
    pub fn run(&mut self, sequences: &mut [Sequence<'_>], sink: Sink<'_>) -> Result<()> {
        let mut unfinished: Vec<_> = sequences.iter_mut().collect();
        for sequence in &mut unfinished {
            let started = Instant::now();
            self.restore_prefix(sequence)?;
            sequence.call.seconds.prefill = started.elapsed().as_secs_f64();
        }
        while !unfinished.is_empty() && !self.cancel.is_set() {
            let finished = self.chunk(&mut unfinished, sink)?;
            unfinished.retain(|sequence| !finished.contains(&sequence.seq_id));
        }
        Ok(())
    }

    fn restore_prefix(&mut self, sequence: &mut Sequence<'_>) -> Result<()> {
        let (seq_id, Prefix { system, shared, .. }) = (sequence.seq_id, sequence.prefix);
        // The last token is always computed, for its logits.
        let prompt = &sequence.pending[..sequence.pending.len() - 1];
        if let Some((cache, file)) = self.memory_cache.filter(|_| shared == 0) {
            cache.restore(file, self.context, seq_id, prompt, system)?;
        }
        let mut cached = self.context.tokens(seq_id).len();
        if let Some(cache) = self.disk_cache.filter(|_| cached + shared == 0) {
            cached = cache.restore_or_fill(self.context, seq_id, &prompt[..system.min(prompt.len())], self.cancel)?;
        }
        sequence.skip(self.context.tokens(seq_id).len(), cached);
        Ok(())
    }

    /// Gives sequences the prefixes that others have computed. Returns those that can go on, and those that wait.
    fn share_prefixes<'s, 'e>(
        &mut self,
        sequences: &'s mut [&mut Sequence<'e>],
    ) -> Result<[Vec<&'s mut Sequence<'e>>; 2]> {
        let (mut ready, mut waiting) = (Vec::new(), Vec::new());
        for sequence in sequences.iter_mut().map(|sequence| &mut **sequence) {
            let (seq_id, Prefix { shared, source, .. }) = (sequence.seq_id, sequence.prefix);
            if shared > 0 && self.context.tokens(seq_id).is_empty() {
                match self.context.holder_of(&sequence.pending[..shared], source) {
                    Some(holder) => self.context.share_prefix(holder, seq_id, shared)?,
                    // No earlier sequence is left to compute it.
                    None if ready.is_empty() => sequence.prefix.shared = 0,
                    None => {
                        waiting.push(sequence);
                        continue;
                    }
                }
                sequence.skip(sequence.prefix.shared, sequence.prefix.shared);
            }
            ready.push(sequence);
        }
        Ok([ready, waiting])
    }

    /// One forward pass over as much of these prompts as it holds. Returns the `seq_id`s that it finished.
    fn chunk(&mut self, sequences: &mut [&mut Sequence<'_>], sink: Sink<'_>) -> Result<Vec<usize>> {
        let started = Instant::now();
        let [ready, waiting] = self.share_prefixes(sequences)?;
        // A recurrent state can be shared only while its sequence is at the end of the prefix.
        let context = &mut *self.context;
        let awaited = Vec::from_iter(waiting.iter().map(|one| one.prefix.shared).filter(|_| context.is_recurrent));

        let (space, mut added) = (context.batch_space(), Vec::new());
        for sequence in ready {
            let read = context.tokens(sequence.seq_id).len();
            let pauses = awaited.iter().chain([&sequence.prefix.retain]).filter(|length| **length > read);
            let most = pauses.map(|length| length - read).fold(context.batch_space(), usize::min);
            let tokens: Vec<_> = sequence.pending.drain(..sequence.pending.len().min(most)).collect();
            if !tokens.is_empty() {
                let row = context.add(sequence.seq_id, &tokens, usize::from(sequence.pending.is_empty()))?;
                added.push((sequence, tokens.len(), row));
            }
        }
        let total = space - context.batch_space();
        context.decode()?;

        let (seconds, mut finished) = (started.elapsed().as_secs_f64(), Vec::new());
        for (sequence, count, row) in added {
            let seq_id = sequence.seq_id;
            sequence.call.seconds.prefill += seconds * count as f64 / total as f64;
            if let Some((cache, file)) = self.memory_cache
                && context.tokens(seq_id).len() == sequence.prefix.retain
            {
                cache.insert(file, context, seq_id, sequence.pending.is_empty());
            }
            if !sequence.pending.is_empty() {
                sink(Event::Prefilled { key: sequence.call.key.clone(), tokens: context.tokens(seq_id).len() });
                continue;
            }
            sequence.advance(context.logits(row));
            sink(sequence.progress());
            finished.push(seq_id);
        }
        Ok(finished)
    }
}
