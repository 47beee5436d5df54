//! A model's working memory for a few sequences, with every size checked before llama.cpp sees it.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use llama_cpp_2::{
    context::{LlamaContext, params::LlamaContextParams},
    llama_batch::LlamaBatch,
    model::LlamaModel,
    token::LlamaToken,
};
use llama_cpp_sys_2::{LLAMA_FLASH_ATTN_TYPE_AUTO, LLAMA_FLASH_ATTN_TYPE_DISABLED};
use serde::{Deserialize, Serialize};

use super::{costs::WIDEST, native};
use crate::domain::text;

/// llama.cpp rounds a context up to a multiple of this.
pub const PADDING: usize = 256;

/// The most tokens in one pass.
pub const BATCH_TOKENS: usize = 512;

/// How much context a batch of calls gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub sequences: usize,
    /// For all of them together, with what they share counted once.
    pub tokens: usize,
}

impl Extent {
    pub fn at_least(self, tokens: usize) -> Self {
        Self { tokens: self.tokens.max(tokens), ..self }
    }

    /// With room for guessed tokens.
    pub fn padded_tokens(self) -> usize {
        (self.tokens + WIDEST).next_multiple_of(PADDING)
    }
}

/// The settings that change a model's speed and not its answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub threads: usize,
    /// Where the device has it.
    pub flash_attention: bool,
    /// The tokens of a prompt that one pass reads.
    pub batch_tokens: usize,
}

impl std::fmt::Display for Setup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self { threads, batch_tokens, .. }, flash) = (self, if self.flash_attention { "on" } else { "off" });
        write!(f, "flash attention {flash}, batches of {batch_tokens}, {}", text::counted(*threads, "thread"))
    }
}

pub struct Context<'a> {
    inner: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    /// What each sequence holds, with what is queued for it.
    held: Vec<Vec<LlamaToken>>,
    batch_tokens: usize,
}

impl<'a> Context<'a> {
    pub fn new(model: &'a LlamaModel, extent: Extent, setup: Setup) -> Result<Self> {
        let batch_tokens = setup.batch_tokens.clamp(2 * WIDEST, BATCH_TOKENS) as u32;
        let flash = if setup.flash_attention { LLAMA_FLASH_ATTN_TYPE_AUTO } else { LLAMA_FLASH_ATTN_TYPE_DISABLED };
        let params = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(u32::try_from(extent.padded_tokens())?))
            .with_n_seq_max(extent.sequences as u32)
            // With one cache a shared start is stored once, and sequences with unequal steps still take one pass.
            .with_kv_unified(true)
            .with_n_batch(batch_tokens)
            .with_n_ubatch(batch_tokens)
            .with_n_threads(setup.threads as i32)
            .with_n_threads_batch(setup.threads as i32)
            .with_flash_attention_policy(flash)
            .with_no_perf(true);
        let inner = native::attempt("cannot make a context", || model.new_context(native::backend(), params))?;
        let batch_tokens = inner.n_batch() as usize;
        Ok(Self {
            inner,
            batch: LlamaBatch::new(batch_tokens, 1),
            held: vec![Vec::new(); extent.sequences],
            batch_tokens,
        })
    }

    pub fn tokens(&self, sequence: usize) -> &[LlamaToken] {
        &self.held[sequence]
    }

    /// How many more tokens the next pass can take. llama.cpp aborts on more.
    pub fn room(&self) -> usize {
        self.batch_tokens - self.batch.n_tokens() as usize
    }

    /// Queues up to [`Self::room`] tokens for the next pass, the last `outputs` of them for their logits.
    /// Returns the first row of those.
    pub fn queue(&mut self, sequence: usize, tokens: &[LlamaToken], outputs: usize) -> Result<i32> {
        for (offset, &token) in tokens.iter().enumerate() {
            let position = self.held[sequence].len() as i32;
            self.batch.add(token, position, &[sequence as i32], offset + outputs >= tokens.len())?;
            self.held[sequence].push(token);
        }
        Ok(self.batch.n_tokens() - outputs as i32)
    }

    /// One pass over the weights. Returns when the device has finished, so it can be timed.
    pub fn pass(&mut self) -> Result<()> {
        let result = native::attempt("the model failed to compute", || {
            let queued = self.inner.decode(&mut self.batch);
            self.inner.synchronize();
            // Metal only logs a pass that failed, whose cache must never be sampled from or saved as a snapshot.
            ensure!(!native::has_logged_error());
            Ok(queued?)
        });
        self.batch.clear();
        result
    }

    /// Reads `tokens` alone, in as many passes as they need, and gives the logits after them.
    /// `proceed` is asked before each pass.
    pub fn read(&mut self, sequence: usize, tokens: &[LlamaToken], proceed: impl Fn() -> bool) -> Result<&[f32]> {
        ensure!(!tokens.is_empty(), "there is nothing to read");
        let (mut chunks, mut row) = (tokens.chunks(self.batch_tokens).peekable(), 0);
        while let Some(chunk) = chunks.next() {
            ensure!(proceed(), "cancelled");
            row = self.queue(sequence, chunk, usize::from(chunks.peek().is_none()))?;
            self.pass()?;
        }
        Ok(self.logits(row))
    }

    /// Makes the first sequence hold `text`, reading only what it lacks, and gives the logits after it.
    pub fn catch_up(&mut self, text: &[LlamaToken], proceed: impl Fn() -> bool) -> Result<&[f32]> {
        let known = common_length(self.tokens(0), text).min(text.len().saturating_sub(1));
        self.rewind(0, known)?;
        self.read(0, &text[known..], proceed)
    }

    /// A row that was asked of the last pass.
    pub fn logits(&self, row: i32) -> &[f32] {
        self.inner.get_logits_ith(row)
    }

    /// Gives the empty sequence `to` the first `length` tokens of `from`. Nothing is copied.
    pub fn share(&mut self, from: usize, to: usize, length: usize) -> Result<()> {
        self.inner.copy_kv_cache_seq(from as i32, to as i32, None, Some(length as u32))?;
        self.held[to] = self.held[from][..length].into();
        Ok(())
    }

    /// Forgets all but a sequence's first `length` tokens.
    pub fn rewind(&mut self, sequence: usize, length: usize) -> Result<()> {
        if length < self.held[sequence].len() {
            let cleared = self.inner.clear_kv_cache_seq(Some(sequence as u32), Some(length as u32), None)?;
            ensure!(cleared, "this model cannot rewind");
            self.held[sequence].truncate(length);
        }
        Ok(())
    }

    /// A sequence's part of the cache. It does not say which weights or tokens made it.
    pub fn state(&self, sequence: usize) -> Vec<u8> {
        native::sequence_state(&self.inner, sequence)
    }

    /// Gives an empty sequence the `state` that these weights made of `tokens`. Says whether it took.
    pub fn restore(&mut self, sequence: usize, tokens: &[LlamaToken], state: &[u8]) -> bool {
        let restored = native::restore_sequence(&mut self.inner, sequence, state);
        if restored {
            self.held[sequence] = tokens.into();
        }
        restored
    }
}

/// How many tokens two texts begin with alike.
pub fn common_length(a: &[LlamaToken], b: &[LlamaToken]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
