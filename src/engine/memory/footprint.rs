//! Predicts a model's memory from its header. docs/internals/performance.md compares the predictions with measurements.

use crate::engine::{
    llama::context::{BATCH_TOKENS, ContextSize, MAX_DRAFT_WIDTH},
    model::header::Shape,
    prefix_cache::disk,
    speculate::draft_model::DraftModel,
    system::hardware::Hardware,
};

const MB: u64 = 1_000_000;
const F32: u64 = 4;

/// The binary, its threads and the heap that loading a model leaves behind.
const PROCESS: u64 = 60 * MB;
/// A GPU's driver, command buffers and compiled kernels. Not measured.
const GPU_RUNTIME: u64 = 200 * MB;
/// llama.cpp's tables for one token of a vocabulary and its merges.
const PER_VOCABULARY_TOKEN: u64 = 450;
/// Graph and scheduler bookkeeping in each context.
const PER_CONTEXT: u64 = 24 * MB;

#[derive(Clone, Debug)]
pub struct Footprint {
    shape: Shape,
    on_gpu: bool,
    /// The CPU computes straight from the file's pages in the system's cache.
    in_place: bool,
    pub draft: Option<Box<Footprint>>,
    /// Flash attention is off for a call that runs alone.
    pub keeps_scores: bool,
}

impl Footprint {
    pub fn new(shape: &Shape, hardware: &Hardware) -> Self {
        let on_gpu = hardware.gpu.is_some();
        Self {
            shape: shape.clone(),
            on_gpu,
            in_place: !on_gpu && hardware.maps_weights(shape),
            draft: None,
            keeps_scores: false,
        }
    }

    /// What is in use with no weights loaded: the process, and each model's vocabulary.
    pub fn idle(models: &[Self]) -> u64 {
        let runtime = if models.iter().any(|model| model.on_gpu) { GPU_RUNTIME } else { 0 };
        PROCESS + runtime + models.iter().map(Self::vocabulary).sum::<u64>()
    }

    fn vocabulary(&self) -> u64 {
        self.with_draft().map(|model| model.shape.vocabulary * PER_VOCABULARY_TOKEN).sum()
    }

    /// What the model holds for as long as it is loaded.
    pub fn weights(&self) -> u64 {
        self.with_draft().map(Self::tensors).sum::<u64>() + self.vocabulary()
    }

    /// The part of that which the system reports as in use. It reports its cache as free.
    pub fn counted_as_used(&self) -> u64 {
        self.weights() - self.with_draft().filter(|model| model.in_place).map(Self::tensors).sum::<u64>()
    }

    fn with_draft(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.draft.as_deref())
    }

    fn tensors(&self) -> u64 {
        self.shape.tensor_bytes + if self.in_place { 0 } else { self.shape.tied_output_bytes }
    }

    /// What it needs besides, at most, to be loaded and to run one batch.
    pub fn working(&self, size: ContextSize) -> u64 {
        // A CPU reads each tensor into a buffer to repack it. That buffer is gone before a context is made.
        let loading = if self.on_gpu || self.in_place { 0 } else { self.shape.largest_tensor_bytes };
        let size = size.at_least(self.shape.least_context);
        let snapshot = self.kv_cache(size.tokens.min(disk::LONGEST));
        let draft = self.draft.as_ref().map_or(0, |draft| draft.working(DraftModel::context_size(size)));
        loading.max(self.caches(size) + snapshot + self.compute(size) + PER_CONTEXT) + draft
    }

    /// The saved state of one sequence, at most.
    pub fn kv_cache(&self, tokens: usize) -> u64 {
        self.shape.kv_bytes_per_token * tokens as u64 + if tokens > 0 { self.shape.recurrent_bytes } else { 0 }
    }

    /// A context's KV cache, and a recurrent state and a checkpoint for each of its sequences.
    fn caches(&self, size: ContextSize) -> u64 {
        let Shape { kv_bytes_per_token, recurrent_bytes, .. } = self.shape;
        kv_bytes_per_token * size.padded_tokens() as u64 + 2 * recurrent_bytes * size.sequences as u64
    }

    /// Buffers for one forward pass. Layers reuse them, so they hold one layer's activations.
    fn compute(&self, size: ContextSize) -> u64 {
        let Shape { hidden, feed_forward, heads, key_length, vocabulary, .. } = self.shape;
        let depth = size.padded_tokens() as u64;
        // Flash attention keeps no scores, so depth costs only its mask.
        let per_depth = if self.keeps_scores && size.sequences == 1 { 2 + heads } else { 2 };
        let activations = 3 * feed_forward + 8 * hidden.max(heads * key_length) + per_depth * depth;
        // llama.cpp reserves logits for a whole pass. On a CPU only the rows that are written become resident.
        let reserved_logits = if self.on_gpu { BATCH_TOKENS as u64 } else { 0 };
        // A sequence's or a draft token's row exists in the graph and the output buffer, and a sequence's in its sampler.
        let logit_rows = reserved_logits + (6 * size.sequences + 2 * MAX_DRAFT_WIDTH) as u64;
        F32 * (BATCH_TOKENS as u64 * activations + logit_rows * vocabulary)
    }
}
