//! Runs the calls that share a model: each prompt in turn, then all replies together, one pass for each token.

use std::time::Instant;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{context::Context, sequence::Sequence};
use crate::domain::{Cancel, Event, Sink};

/// A shorter common start is quicker to read again than to copy.
const SHORTEST_SHARED: usize = 32;

/// Emits one `Finished` for each sequence, whatever happens.
pub fn run(context: Result<Context<'_>>, sequences: Vec<Sequence<'_>>, cancel: &Cancel, sink: Sink<'_>) {
    let mut live: Vec<_> = sequences.into_iter().enumerate().collect();
    let outcome = context.and_then(|context| Batch { context, live: &mut live, cancel, sink }.run());
    for (_, mut sequence) in live {
        if let Err(error) = &outcome {
            sequence.fail(error);
        }
        sink(Event::Finished(Box::new(sequence.finish())));
    }
}

struct Batch<'a, 'model, 'chat> {
    context: Context<'model>,
    /// The unfinished sequences, each with its place in the context.
    live: &'a mut Vec<(usize, Sequence<'chat>)>,
    cancel: &'a Cancel,
    sink: Sink<'a>,
}

impl Batch<'_, '_, '_> {
    fn run(&mut self) -> Result<()> {
        let prompts: Vec<_> = self.live.iter().map(|(_, sequence)| sequence.unread.clone()).collect();
        for index in 0..self.live.len() {
            self.share_start(index, &prompts)?;
            self.prefill(index)?;
        }
        let started = Instant::now();
        while self.retire() && !self.cancel.is_set() {
            self.close_gaps()?;
            self.step(0..self.live.len())?;
            for (_, sequence) in self.live.iter_mut() {
                sequence.call.seconds.decode = started.elapsed().as_secs_f64();
            }
        }
        Ok(())
    }

    /// Takes the longest start that an earlier prompt has in common with this one, so that it is read only once.
    fn share_start(&mut self, index: usize, prompts: &[Vec<LlamaToken>]) -> Result<()> {
        // The last token is always read, for its logits.
        let own = prompts[index].split_last().map_or(&[][..], |(_, start)| start);
        let common = |earlier: usize| {
            own.iter().zip(&prompts[earlier]).take(self.context.length(earlier)).take_while(|(a, b)| a == b).count()
        };
        let best = (0..index).map(|earlier| (common(earlier), earlier)).max();
        if let Some((length, earlier)) =
            best.filter(|(length, _)| *length >= SHORTEST_SHARED && self.context.can_rewind)
        {
            self.context.share(earlier, index, length)?;
            let sequence = &mut self.live[index].1;
            sequence.unread.drain(..length);
            sequence.call.tokens.cached = length.min(sequence.call.tokens.prompt);
        }
        Ok(())
    }

    /// Reads one prompt, a pass at a time so that cancelling is noticed, up to the reply's first token.
    fn prefill(&mut self, index: usize) -> Result<()> {
        let (started, call) = (Instant::now(), &self.live[index].1.call);
        let (key, total) = (call.key.clone(), call.tokens.prompt);
        while !self.cancel.is_set() && !self.live[index].1.is_stopped() && !self.step(index..index + 1)? {
            let tokens = total.saturating_sub(self.live[index].1.unread.len());
            (self.sink)(Event::Prefilled { key: key.clone(), tokens });
        }
        self.live[index].1.call.seconds.prefill = started.elapsed().as_secs_f64();
        Ok(())
    }

    /// Queues what these sequences have unread, makes one pass, and advances those that it finished.
    /// Returns whether any advanced.
    fn step(&mut self, indices: std::ops::Range<usize>) -> Result<bool> {
        let mut ready = Vec::new();
        for index in indices {
            let (place, sequence) = &mut self.live[index];
            let count = sequence.unread.len().min(self.context.room());
            let row = self.context.queue(*place, &sequence.unread[..count], count == sequence.unread.len())?;
            sequence.unread.drain(..count);
            ready.extend(row.map(|row| (index, row)));
        }
        self.context.pass()?;
        for &(index, row) in &ready {
            let sequence = &mut self.live[index].1;
            sequence.advance(self.context.logits(row));
            (self.sink)(sequence.progress());
        }
        Ok(!ready.is_empty())
    }

    /// llama.cpp makes one pass for each run of neighbouring places, so the last sequence moves into any gap.
    fn close_gaps(&mut self) -> Result<()> {
        while let Some(before) =
            self.live.windows(2).position(|pair| pair[0].0 + 1 != pair[1].0).filter(|_| self.context.can_rewind)
        {
            let (gap, last) = (self.live[before].0 + 1, self.live.len() - 1);
            let from = std::mem::replace(&mut self.live[last].0, gap);
            self.context.share(from, gap, self.context.length(from))?;
            self.live[before + 1..].rotate_right(1);
        }
        Ok(())
    }

    /// Reports the sequences that have stopped. Returns whether any remain.
    fn retire(&mut self) -> bool {
        for (_, mut sequence) in self.live.extract_if(.., |(_, sequence)| sequence.is_stopped()) {
            (self.sink)(sequence.progress());
            (self.sink)(Event::Finished(Box::new(sequence.finish())));
        }
        !self.live.is_empty()
    }
}
