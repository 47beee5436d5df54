//! Reads a batch's prompts, and never the same start twice.

use std::time::Instant;

use anyhow::Result;

use super::{
    batch::{Batch, Live},
    context::common_length,
    sequence::Sequence,
    snapshots,
};
use crate::domain::Event;

/// What is known of a prompt's start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Start {
    /// The tokens before the user's text.
    pub fixed: usize,
    /// The tokens that it takes from the sequence before it.
    pub shared: usize,
    /// The next round begins as this prompt does.
    pub continued: bool,
}

/// What `sequence` can take from the one `before` it. Part of a system prompt is not worth losing a snapshot for.
pub fn shared_length(before: &Sequence<'_>, sequence: &Sequence<'_>) -> usize {
    // The last token is always read, for its logits.
    let length = common_length(&before.unread, &sequence.unread).min(sequence.unread.len().saturating_sub(1));
    if length >= sequence.start.fixed { length } else { 0 }
}

impl Batch<'_, '_, '_> {
    /// Takes every sequence to the first token of its reply. Until then a sequence's index is its place.
    pub(super) fn prefill(&mut self) -> Result<()> {
        self.live[0].sequence.start.shared = 0;
        let mut reading: Vec<_> = (0..self.live.len()).filter(|&at| !self.live[at].sequence.is_stopped()).collect();
        for &place in &reading {
            let started = Instant::now();
            self.begin(place)?;
            self.live[place].sequence.call.seconds.prefill = started.elapsed().as_secs_f64();
        }
        while !reading.is_empty() && !self.cancel.is_set() {
            let finished = self.read(&reading)?;
            reading.retain(|place| !finished.contains(place));
        }
        Ok(())
    }

    /// Gives a sequence what was kept of its start. A system prompt that has no snapshot is read by itself and
    /// saved, so the numbers are the same whether or not it had one.
    fn begin(&mut self, place: usize) -> Result<()> {
        let (context, sequence) = (&mut self.context, &mut self.live[place].sequence);
        let (Start { fixed, shared, .. }, wanted) = (sequence.start, &sequence.unread[..sequence.unread.len() - 1]);
        if let Some((carried, file)) = self.aids.carried.filter(|_| shared == 0) {
            carried.resume(file, context, place, wanted, fixed)?;
        }
        let mut cached = context.tokens(place).len();
        let fixed = &wanted[..fixed.min(snapshots::LONGEST).min(wanted.len())];
        if let Some(snapshots) = &self.aids.snapshots
            && cached + shared == 0
            && fixed.len() >= snapshots::SHORTEST
        {
            if snapshots.load(fixed).is_some_and(|state| context.restore(place, fixed, &state)) {
                cached = fixed.len();
            } else {
                context.read(place, fixed, || !self.cancel.is_set())?;
                let state = context.state(place);
                // A sliding window is saved in part, so only what was saved is kept.
                context.rewind(place, 0)?;
                if context.restore(place, fixed, &state) {
                    snapshots.save(fixed, state);
                }
            }
        }
        sequence.skip(context.tokens(place).len(), cached);
        Ok(())
    }

    /// Makes one pass over as much as it holds of these prompts. Returns those that it finished.
    fn read(&mut self, reading: &[usize]) -> Result<Vec<usize>> {
        let (context, started) = (&mut self.context, Instant::now());
        let mut able = Vec::new();
        for &place in reading {
            let sequence = &mut self.live[place].sequence;
            let shared = sequence.start.shared;
            if shared > 0 && context.tokens(place).is_empty() {
                if context.tokens(place - 1).len() < shared {
                    continue;
                }
                context.share(place - 1, place, shared)?;
                sequence.skip(shared, shared);
            }
            able.push(place);
        }

        let (room, mut queued) = (context.room(), Vec::new());
        for place in able {
            let unread = &mut self.live[place].sequence.unread;
            let tokens: Vec<_> = unread.drain(..unread.len().min(context.room())).collect();
            if !tokens.is_empty() {
                queued.push((place, tokens.len(), context.queue(place, &tokens, usize::from(unread.is_empty()))?));
            }
        }
        let total = room - context.room();
        context.pass()?;

        let (seconds, mut finished) = (started.elapsed().as_secs_f64(), Vec::new());
        for (place, count, row) in queued {
            let Live { sequence, .. } = &mut self.live[place];
            sequence.call.seconds.prefill += seconds * count as f64 / total as f64;
            if !sequence.unread.is_empty() {
                (self.sink)(Event::Prefilled { key: sequence.call.key.clone(), tokens: context.tokens(place).len() });
                continue;
            }
            sequence.advance(context.logits(row));
            (self.sink)(sequence.progress());
            if let Some((carried, file)) = self.aids.carried.filter(|_| sequence.start.continued) {
                carried.keep(file, context, place);
            }
            finished.push(place);
        }
        Ok(finished)
    }
}
