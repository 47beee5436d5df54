//! A model's working memory for a few sequences, with every size checked before llama.cpp sees it.

use std::num::NonZeroU32;

use anyhow::{Result, ensure};
use llama_cpp_2::{
    context::{LlamaContext, params::LlamaContextParams},
    llama_batch::LlamaBatch,
    model::LlamaModel,
    token::LlamaToken,
};
use llama_cpp_sys_2::LLAMA_FLASH_ATTN_TYPE_AUTO;

use super::native;

/// llama.cpp rounds each sequence's context up to a multiple of this.
pub const PADDING: usize = 256;

/// The most tokens in one pass. llama.cpp aborts on more.
pub const BATCH_TOKENS: usize = 512;

/// How much context a batch of calls gets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extent {
    pub sequences: usize,
    /// For each sequence.
    pub tokens: usize,
}

impl Extent {
    pub fn padded_tokens(self) -> usize {
        self.tokens.next_multiple_of(PADDING)
    }
}

pub struct Context<'a> {
    inner: LlamaContext<'a>,
    batch: LlamaBatch<'a>,
    /// How many tokens each sequence holds.
    lengths: Vec<usize>,
    capacity: usize,
    batch_tokens: usize,
    /// False for a model with a running state in place of a cache.
    pub can_rewind: bool,
}

impl<'a> Context<'a> {
    pub fn new(model: &'a LlamaModel, extent: Extent, threads: usize) -> Result<Self> {
        let capacity = extent.padded_tokens();
        let params = LlamaContextParams::default()
            .with_n_ctx(NonZeroU32::new(u32::try_from(capacity * extent.sequences)?))
            .with_n_seq_max(extent.sequences as u32)
            // Each sequence has its own cache, so none pays for attention over the others.
            .with_kv_unified(false)
            .with_n_batch(BATCH_TOKENS as u32)
            .with_n_ubatch(BATCH_TOKENS as u32)
            .with_n_threads(threads as i32)
            .with_n_threads_batch(threads as i32)
            .with_flash_attention_policy(LLAMA_FLASH_ATTN_TYPE_AUTO)
            .with_no_perf(true);
        let inner = native::attempt("cannot make a context", || model.new_context(native::backend(), params))?;
        let batch_tokens = inner.n_batch() as usize;
        Ok(Self {
            can_rewind: !model.is_recurrent() && !model.is_hybrid(),
            inner,
            batch: LlamaBatch::new(batch_tokens, 1),
            lengths: vec![0; extent.sequences],
            capacity,
            batch_tokens,
        })
    }

    pub fn length(&self, sequence: usize) -> usize {
        self.lengths[sequence]
    }

    /// How many more tokens the next pass can take.
    pub fn room(&self) -> usize {
        self.batch_tokens - self.batch.n_tokens() as usize
    }

    /// Queues up to [`Self::room`] tokens for the next pass. If they `end` the input, returns the row of their logits.
    pub fn queue(&mut self, sequence: usize, tokens: &[LlamaToken], end: bool) -> Result<Option<i32>> {
        let start = self.lengths[sequence];
        ensure!(start + tokens.len() <= self.capacity, "the context of {} tokens is full", self.capacity);
        for (offset, &token) in tokens.iter().enumerate() {
            self.batch.add(token, (start + offset) as i32, &[sequence as i32], end && offset + 1 == tokens.len())?;
        }
        self.lengths[sequence] += tokens.len();
        Ok((end && !tokens.is_empty()).then(|| self.batch.n_tokens() - 1))
    }

    /// One pass over the weights. Returns when the device has finished, so it can be timed.
    pub fn pass(&mut self) -> Result<()> {
        let result = native::attempt("the model failed to compute", || self.inner.decode(&mut self.batch));
        self.inner.synchronize();
        self.batch.clear();
        result
    }

    /// A row that [`Self::queue`] returned for the last pass.
    pub fn logits(&self, row: i32) -> &[f32] {
        self.inner.get_logits_ith(row)
    }

    /// Replaces the sequence `to` with the first `length` tokens of `from`.
    pub fn share(&mut self, from: usize, to: usize, length: usize) -> Result<()> {
        // Copying part of a sequence between caches aborts.
        self.inner.copy_kv_cache_seq(from as i32, to as i32, None, None)?;
        self.rewind(to, length)
    }

    /// Forgets all but a sequence's first `length` tokens.
    pub fn rewind(&mut self, sequence: usize, length: usize) -> Result<()> {
        ensure!(
            self.inner.clear_kv_cache_seq(Some(sequence as u32), Some(length as u32), None)?,
            "this model cannot rewind"
        );
        self.lengths[sequence] = length;
        Ok(())
    }
}
