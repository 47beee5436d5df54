//! Runs an embedding model: texts in, a pooled vector for each out.

use std::{num::NonZeroU32, thread};

use anyhow::{Context, Result, ensure};
use llama_cpp_2::{
    context::{LlamaContext, params::LlamaContextParams},
    llama_batch::LlamaBatch,
    model::LlamaModel,
    token::LlamaToken,
};

use super::{
    llama::{
        context::{BATCH_TOKENS, ContextSize},
        ffi,
    },
    memory::{footprint::Footprint, planner::MemoryPlanner, residency::WaitingCall},
    scheduler::Engine,
};
use crate::{
    cabinet::{Model, digest},
    domain::{Cancel, Embedder, Sink},
};

/// An encoder computes attention across its whole batch and then masks it, so on a CPU a small batch is cheaper.
const CPU_BATCH_TOKENS: usize = 128;
/// A longer text is embedded in pieces, whose vectors are added up.
const PIECE_TOKENS: usize = CPU_BATCH_TOKENS;
const MAX_SEQUENCES: usize = 32;
/// Threads that share so small a pass mostly wait for each other, so a CPU has up to this many contexts side by side.
const MAX_CONTEXTS: usize = 4;

impl Engine {
    /// Counts an embedding model in the memory plan, without loading it. Returns its file's number.
    pub fn add_embedding_model(&mut self, model: &Model) -> Result<usize> {
        let MemoryPlanner { registry, loader, .. } = &mut self.planner;
        let file = registry.add_file(model)?;
        if file == loader.residency.files.len() {
            loader.residency.files.push(Footprint::new(&registry.files[file].header.shape, &loader.hardware));
        }
        Ok(file)
    }

    /// Loads an embedding model within the budget, as a step of its own.
    pub fn embedding_model(&mut self, model: &Model, cancel: &Cancel, sink: Sink<'_>) -> Result<LocalEmbedder<'_>> {
        let file = self.add_embedding_model(model)?;
        let kernels = self.planner.params(file).kernels;
        let (files, loader) = (&self.planner.registry.files, &mut self.planner.loader);
        let call = WaitingCall::new(file, BATCH_TOKENS);
        loader.advance(files, &[call], cancel, sink).map_err(|blocked| blocked.cause)?;

        let (threads, on_gpu) = (loader.hardware.threads, loader.hardware.gpu.is_some());
        // The step holds one context, and the others come from what it leaves of the budget.
        let context_bytes = loader.residency.files[file].working(ContextSize { sequences: 1, tokens: BATCH_TOKENS });
        let affordable = 1 + loader.spare_bytes / context_bytes;
        let count = if on_gpu { 1 } else { threads.min(MAX_CONTEXTS).min(affordable as usize) };
        let model = &loader.weights(file).model;
        let contexts = (0..count).map(|_| new_context(model, threads / count, on_gpu));
        Ok(LocalEmbedder {
            identity: digest::version(&[&files[file].path])?,
            model,
            contexts: contexts.collect::<Result<_>>()?,
            kernels,
        })
    }
}

pub struct LocalEmbedder<'a> {
    identity: String,
    model: &'a LlamaModel,
    contexts: Vec<LlamaContext<'a>>,
    kernels: bool,
}

impl Embedder for LocalEmbedder<'_> {
    fn identity(&self) -> &str {
        &self.identity
    }

    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let _kernels = super::llama::kernels::select(self.kernels);
        let (shares, model) = (texts.chunks(texts.len().div_ceil(self.contexts.len()).max(1)), self.model);
        thread::scope(|scope| {
            let workers: Vec<_> = (self.contexts.iter_mut().zip(shares))
                .map(|(context, share)| scope.spawn(move || embed(model, context, share)))
                .collect();
            let shares = workers.into_iter().map(|worker| worker.join().expect("embedding does not panic"));
            Ok(shares.collect::<Result<Vec<_>>>()?.concat())
        })
    }
}

fn new_context(model: &LlamaModel, threads: usize, on_gpu: bool) -> Result<LlamaContext<'_>> {
    let tokens = if on_gpu { BATCH_TOKENS } else { CPU_BATCH_TOKENS } as u32;
    let params = LlamaContextParams::default()
        .with_embeddings(true)
        .with_n_ctx(NonZeroU32::new(tokens))
        .with_n_batch(tokens)
        .with_n_ubatch(tokens)
        .with_n_seq_max(MAX_SEQUENCES as u32)
        .with_kv_unified(true)
        .with_n_threads(threads as i32)
        .with_n_threads_batch(threads as i32)
        .with_no_perf(true);
    ffi::attempt("cannot make a context", || model.new_context(ffi::backend(), params))
}

/// The tokens of all or part of a text, between the model's markers.
struct Piece {
    text: usize,
    tokens: Vec<LlamaToken>,
}

fn embed(model: &LlamaModel, context: &mut LlamaContext<'_>, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
    let pieces = tokenize(model, texts);
    let mut sums = vec![Vec::new(); texts.len()];
    let mut rest = &pieces[..];
    while !rest.is_empty() {
        let (batch, later) = rest.split_at(fitting(rest, context.n_batch() as usize));
        decode(context, batch)?;
        for (sequence, piece) in (0..).zip(batch) {
            let vector = context.embeddings_seq_ith(sequence).ok().context("it is not an embedding model")?;
            sums[piece.text].resize(vector.len(), 0.0);
            sums[piece.text].iter_mut().zip(vector).for_each(|(sum, value)| *sum += value * piece.tokens.len() as f32);
        }
        rest = later;
    }
    Ok(sums)
}

/// Gives each text one piece at least.
fn tokenize(model: &LlamaModel, texts: &[&str]) -> Vec<Piece> {
    let vocab = model.vocab();
    let markers = vocab.tokenize(b"", true, false);
    let (before, after) = markers.split_at(markers.iter().take(1).filter(|first| **first == vocab.bos()).count());
    let room = PIECE_TOKENS.min(model.n_ctx_train() as usize).saturating_sub(markers.len()).max(1);
    let mut pieces = Vec::new();
    for (index, text) in texts.iter().enumerate() {
        let tokens = vocab.tokenize(text.as_bytes(), false, false);
        let parts = tokens.chunks(room).chain(tokens.is_empty().then_some(&[][..]));
        pieces.extend(parts.map(|part| Piece { text: index, tokens: [before, part, after].concat() }));
    }
    pieces
}

/// How many of the first `pieces` make one batch.
fn fitting(pieces: &[Piece], batch_tokens: usize) -> usize {
    let totals = pieces.iter().scan(0, |total, piece| {
        *total += piece.tokens.len();
        Some(*total)
    });
    totals.take(MAX_SEQUENCES).take_while(|total| *total <= batch_tokens).count().max(1)
}

fn decode(context: &mut LlamaContext<'_>, pieces: &[Piece]) -> Result<()> {
    let mut batch = LlamaBatch::new(context.n_batch() as usize, 1);
    (0..).zip(pieces).try_for_each(|(sequence, piece)| batch.add_sequence(&piece.tokens, sequence, true))?;
    context.clear_kv_cache();
    ffi::attempt("the embedding model failed to compute", || {
        let queued = context.decode(&mut batch);
        context.synchronize();
        // Metal only logs a pass that failed.
        ensure!(!ffi::has_logged_error());
        Ok(queued?)
    })
}
