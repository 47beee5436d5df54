//! Times a model through the same context and sampler that answer questions.

use std::time::Instant;

use anyhow::{Result, ensure};
use llama_cpp_2::token::LlamaToken;

use super::{
    Engine,
    context::{Context, Extent},
    inventory::Entry,
    residency::Need,
    sampler::Sampler,
};
use crate::domain::{Cancel, Sink};

/// One loaded model with a context of one sequence.
pub struct Meter<'a> {
    context: Context<'a>,
    sampler: Sampler,
    /// Ordinary prose, repeated as far as needed.
    prose: Vec<LlamaToken>,
    next: LlamaToken,
    cancel: Cancel,
}

impl Engine {
    /// Loads these models together, each with a context of `tokens` and its share of the threads.
    /// They must be different files. Gives None if they do not all fit.
    pub fn meters(
        &mut self,
        models: &[&str],
        tokens: usize,
        prose: &str,
        cancel: &Cancel,
        sink: Sink<'_>,
    ) -> Result<Option<Vec<Meter<'_>>>> {
        let entries = models.iter().map(|model| self.inventory.entry(model)).collect::<Result<Vec<_>>>()?;
        let needs: Vec<_> = entries.iter().map(|entry| Need { file: entry.file, tokens }).collect();
        let usual = std::mem::replace(&mut self.loader.residency.side_by_side, true);
        let step = self.loader.advance(&self.inventory.files, &needs, cancel, sink);
        self.loader.residency.side_by_side = usual;
        if step.map_err(|blocked| blocked.cause)?.groups.len() < needs.len() {
            return Ok(None);
        }
        let hardware = &self.loader.hardware;
        let meter = |entry: &Entry| {
            let extent = Extent { sequences: 1, tokens };
            let prose = entry.chat.vocabulary.encode_plain(prose);
            Ok(Meter {
                context: Context::new(self.loader.model(entry.file), extent, hardware.threads_each(models.len()))?,
                sampler: Sampler::new(entry.model.sampling, 0),
                next: prose[0],
                prose,
                cancel: cancel.clone(),
            })
        };
        entries.into_iter().map(meter).collect::<Result<_>>().map(Some)
    }
}

impl Meter<'_> {
    /// Reads `count` more tokens and picks the next. Returns the seconds taken.
    pub fn prefill(&mut self, count: usize) -> Result<f64> {
        let tokens: Vec<_> = self.prose.iter().copied().cycle().take(count).collect();
        let (started, width) = (Instant::now(), self.context.room());
        for (index, chunk) in tokens.chunks(width).enumerate() {
            self.read(chunk, (index + 1) * width >= count)?;
        }
        Ok(started.elapsed().as_secs_f64())
    }

    /// Writes `count` tokens, whether or not the model would stop. Returns the seconds taken.
    pub fn decode(&mut self, count: usize) -> Result<f64> {
        let started = Instant::now();
        (0..count).try_for_each(|_| self.read(&[self.next], true))?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// Forgets all but the first `length` tokens.
    pub fn rewind(&mut self, length: usize) -> Result<()> {
        self.context.rewind(0, length)
    }

    fn read(&mut self, tokens: &[LlamaToken], then_pick: bool) -> Result<()> {
        ensure!(!self.cancel.is_set(), "cancelled");
        let row = self.context.queue(0, tokens, then_pick)?;
        self.context.pass()?;
        if let Some(row) = row {
            self.next = self.sampler.pick(self.context.logits(row), None)?;
            self.sampler.accept(self.next);
        }
        Ok(())
    }
}
