//! A llama.cpp context: the KV cache for a few sequences, and forward passes over it. Every size is checked first.

pub mod draft_tree;
mod rewind;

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

use super::ffi;
use crate::domain::text;

/// llama.cpp rounds a context up to a multiple of this.
pub const PADDING: usize = 256;

/// The most tokens in one forward pass.
pub const BATCH_TOKENS: usize = 512;

/// Draft tokens widen no forward pass beyond this many tokens.
pub const MAX_DRAFT_WIDTH: usize = 8;

/// How much context a batch of calls gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ContextSize {
    pub sequences: usize,
    /// For all of them together, with shared prefixes counted once.
    pub tokens: usize,
}

impl ContextSize {
    pub fn at_least(self, tokens: usize) -> Self {
        Self { tokens: self.tokens.max(tokens), ..self }
    }

    /// With space for draft tokens.
    pub fn padded_tokens(self) -> usize {
        (self.tokens + MAX_DRAFT_WIDTH).next_multiple_of(PADDING)
    }
}

/// The settings that change a model's speed and not its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ContextParams {
    pub threads: usize,
    /// Where the device has it.
    pub flash_attention: bool,
    /// The size of a prefill chunk.
    pub batch_tokens: usize,
    /// Our x86 kernels, where this build and CPU have them.
    #[serde(default)]
    pub kernels: bool,
}

impl std::fmt::Display for ContextParams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self { threads, batch_tokens, .. }, flash) = (self, if self.flash_attention { "on" } else { "off" });
        let kernels = if self.kernels { ", our kernels" } else { "" };
        write!(f, "flash attention {flash}, batches of {batch_tokens}, {}{kernels}", text::counted(*threads, "thread"))
    }
}

/// What a sequence's second `seq_id` holds, which lets it [`rewind`].
#[derive(Clone, Copy, Default)]
struct Shadow {
    /// How many of the sequence's tokens.
    length: usize,
    /// The sequence is whole only from this length on: it came from a saved state, which holds one window.
    floor: usize,
}

pub struct Context<'a> {
    pub params: ContextParams,
    pub size: ContextSize,
    /// Forward passes so far.
    pub passes: usize,
    /// Some layers keep one state for a whole sequence, in place of KV cells for each token.
    pub is_recurrent: bool,
    inner: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    /// Each sequence's tokens in the KV cache, then those in the batch.
    tokens_by_seq: Vec<Vec<LlamaToken>>,
    /// For each sequence's tree in the batch, the `seq_id`s that hold each of its tokens.
    trees: Vec<Vec<Vec<i32>>>,
    shadows: Vec<Shadow>,
    /// The `seq_id`s are the sequences', the branches' and then the shadows'.
    first_shadow: usize,
    batch_tokens: usize,
}

impl<'a> Context<'a> {
    pub fn new(model: &'a LlamaModel, size: ContextSize, params: ContextParams) -> Result<Self> {
        Self::with_branches(model, size, params, 0)
    }

    /// Each branch that the trees in one pass have, beyond their first, takes a `seq_id` of its own.
    /// A recurrent model verifies no branches.
    pub fn with_branches(
        model: &'a LlamaModel,
        size: ContextSize,
        params: ContextParams,
        branches: usize,
    ) -> Result<Self> {
        let is_recurrent = model.is_recurrent() || model.is_hybrid();
        let first_shadow = size.sequences + if is_recurrent { 0 } else { branches };
        let seq_ids = first_shadow + size.sequences;
        let batch_tokens = params.batch_tokens.clamp(2 * MAX_DRAFT_WIDTH, BATCH_TOKENS).max(seq_ids) as u32;
        let flash = if params.flash_attention { LLAMA_FLASH_ATTN_TYPE_AUTO } else { LLAMA_FLASH_ATTN_TYPE_DISABLED };
        let llama_params = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(u32::try_from(size.padded_tokens())?))
            .with_n_seq_max(seq_ids as u32)
            // In a unified KV cache a shared prefix is stored once, and sequences with unequal steps still take one pass.
            .with_kv_unified(true)
            // A cache of one window for each sequence has no room for a long prefix that several share.
            .with_swa_full(true)
            .with_n_batch(batch_tokens)
            .with_n_ubatch(batch_tokens)
            .with_n_threads(params.threads as i32)
            .with_n_threads_batch(params.threads as i32)
            .with_flash_attention_policy(flash)
            .with_no_perf(true);
        let inner = ffi::attempt("cannot make a context", || model.new_context(ffi::backend(), llama_params))?;
        let batch_tokens = inner.n_batch() as usize;
        Ok(Self {
            params,
            size,
            is_recurrent,
            inner,
            batch: LlamaBatch::new(batch_tokens, 1 + branches as i32),
            passes: 0,
            trees: vec![Vec::new(); size.sequences],
            tokens_by_seq: vec![Vec::new(); size.sequences],
            shadows: vec![Shadow::default(); size.sequences],
            first_shadow,
            batch_tokens,
        })
    }

    pub fn tokens(&self, seq_id: usize) -> &[LlamaToken] {
        &self.tokens_by_seq[seq_id]
    }

    /// How many more tokens the next forward pass can take. llama.cpp aborts on more.
    pub fn batch_space(&self) -> usize {
        self.batch_tokens - self.batch.n_tokens() as usize
    }

    /// Adds up to [`Self::batch_space`] tokens to the batch, the last `outputs` of them for their logits.
    /// Returns the first row of those.
    pub fn add(&mut self, seq_id: usize, tokens: &[LlamaToken], outputs: usize) -> Result<i32> {
        for (offset, &token) in tokens.iter().enumerate() {
            let position = self.tokens_by_seq[seq_id].len() as i32;
            self.batch.add(token, position, &[seq_id as i32], offset + outputs >= tokens.len())?;
            self.tokens_by_seq[seq_id].push(token);
        }
        Ok(self.batch.n_tokens() - outputs as i32)
    }

    /// One forward pass over the batch. Returns when the device has finished, so it can be timed.
    pub fn decode(&mut self) -> Result<()> {
        self.retain_cells()?;
        let result = ffi::attempt("the model failed to compute", || {
            let _kernels = super::kernels::select(self.params.kernels);
            let queued = self.inner.decode(&mut self.batch);
            self.inner.synchronize();
            // Metal only logs a pass that failed, whose KV state must never be sampled from or cached.
            ensure!(!ffi::has_logged_error());
            Ok(queued?)
        });
        self.batch.clear();
        self.passes += 1;
        result
    }

    /// Prefills one sequence, in as many chunks as it needs, and gives the logits after them.
    /// `proceed` is asked before each chunk.
    pub fn prefill(&mut self, seq_id: usize, tokens: &[LlamaToken], proceed: impl Fn() -> bool) -> Result<&[f32]> {
        ensure!(!tokens.is_empty(), "there is nothing to prefill");
        let (mut chunks, mut row) = (tokens.chunks(self.batch_tokens).peekable(), 0);
        while let Some(chunk) = chunks.next() {
            ensure!(proceed(), "cancelled");
            row = self.add(seq_id, chunk, usize::from(chunks.peek().is_none()))?;
            self.decode()?;
        }
        Ok(self.logits(row))
    }

    /// Makes the first sequence hold `text`, prefilling only what it lacks, and gives the logits after it.
    #[cfg(test)]
    pub fn sync(&mut self, text: &[LlamaToken], proceed: impl Fn() -> bool) -> Result<&[f32]> {
        let known = common_prefix_len(self.tokens(0), text).min(text.len().saturating_sub(1));
        self.truncate_kv(0, known)?;
        self.prefill(0, &text[known..], proceed)
    }

    /// A row that was asked of the last forward pass.
    pub fn logits(&self, row: i32) -> &[f32] {
        self.inner.get_logits_ith(row)
    }

    /// A sequence's KV state. It does not say which weights or tokens made it.
    pub fn state(&self, seq_id: usize) -> Vec<u8> {
        ffi::sequence_state(&self.inner, seq_id)
    }

    /// Gives an empty sequence the `state` that these weights made of `tokens`. Says whether it took.
    pub fn restore(&mut self, seq_id: usize, tokens: &[LlamaToken], state: &[u8]) -> bool {
        let restored = self.retain_cells().is_ok() && ffi::restore_sequence(&mut self.inner, seq_id, state);
        if restored {
            self.tokens_by_seq[seq_id] = tokens.into();
            self.note_restored(seq_id);
        }
        restored
    }
}

pub fn common_prefix_len(a: &[LlamaToken], b: &[LlamaToken]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
