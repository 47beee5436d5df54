//! Times a model through the same context and sampler that answer questions.

use std::{sync::Mutex, time::Instant};

use anyhow::{Result, ensure};
use llama_cpp_2::token::LlamaToken;

use super::{
    decode::{executor::StepExecutor, sampler::Sampler},
    llama::context::{Context, ContextParams, ContextSize},
    memory::{planner::MemoryPlanner, residency::WaitingCall},
    options::Optimizations,
    scheduler::Engine,
    speculate::cost_model::{Costs, KEPT_TIMINGS},
    system::tuning::Tuning,
};
use crate::domain::{Backend, Call, Cancel, Event, Request, Sink};

/// One loaded model with a context of one sequence.
pub struct Profiler<'a> {
    context: Context<'a>,
    draft: Option<Context<'a>>,
    tuning: &'a Mutex<Tuning>,
    sampler: Sampler,
    /// Ordinary prose, repeated as far as needed.
    prose: Vec<LlamaToken>,
    next: LlamaToken,
    cancel: Cancel,
}

impl Engine {
    /// Loads these models together, each with a context of `tokens` and its share of the threads.
    /// They must be different files. Gives None if they do not all fit.
    pub fn profilers(
        &mut self,
        models: &[&str],
        tokens: usize,
        prose: &str,
        cancel: &Cancel,
        sink: Sink<'_>,
    ) -> Result<Option<Vec<Profiler<'_>>>> {
        let Self { planner, tokenizers, .. } = self;
        let calls = models.iter().map(|model| Ok(WaitingCall::new(planner.entry(model)?.file, tokens)));
        let calls = calls.collect::<Result<Vec<_>>>()?;
        let usual = std::mem::replace(&mut planner.loader.residency.side_by_side, true);
        let step = planner.loader.advance(&planner.registry.files, &calls, cancel, sink);
        planner.loader.residency.side_by_side = usual;
        if step.map_err(|blocked| blocked.cause)?.batches.len() < calls.len() {
            return Ok(None);
        }
        let executor = StepExecutor { planner, tokenizers, concurrency: models.len() };
        let profiler = |model: &&str| {
            let entry = executor.planner.entry(model)?;
            let (context, draft) = executor.contexts(entry.file, ContextSize { sequences: 1, tokens }, false)?;
            let vocabulary = executor.tokenizers.vocabulary(entry.file);
            let tuning = &executor.planner.registry.files[entry.file].tuning;
            let (prose, sampler) = (vocabulary.encode_plain(prose), Sampler::new(entry.model.sampling, 0));
            Ok(Profiler { context, draft, tuning, sampler, next: prose[0], prose, cancel: cancel.clone() })
        };
        models.iter().map(profiler).collect::<Result<_>>().map(Some)
    }

    pub fn note_draft_faults(&self, sink: Sink<'_>) {
        self.tokenizers.note_draft_faults(&self.planner.registry, sink);
    }

    /// Makes a round with some optimisations turned off, for comparing. Gives its calls in the order of their keys.
    pub fn run_under(&mut self, limited: &Optimizations, round: &[Request], cancel: &Cancel) -> Result<Vec<Call>> {
        let usual = self.planner.replace_optimizations(self.planner.options.optimizations.and(limited));
        let mut calls = Vec::new();
        self.run(round, cancel, &mut |event| {
            if let Event::Finished(call) = event {
                calls.push(*call);
            }
        });
        self.planner.replace_optimizations(usual);
        ensure!(!cancel.is_set(), "cancelled");
        calls.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(calls)
    }
}

impl MemoryPlanner {
    /// Runs a model with these parameters from now on, and forgets the costs that were measured of it.
    pub fn set_params(&mut self, model: &str, params: ContextParams) -> Result<()> {
        let file = self.entry(model)?.file;
        Tuning::lock(&self.registry.files[file].tuning).reset(params);
        self.loader.residency.files[file].keeps_scores = !params.flash_attention;
        Ok(())
    }

    /// Keeps a model's parameters and costs for later engines on this machine.
    pub fn save_tuning(&self, model: &str) -> Result<()> {
        Tuning::lock(&self.registry.files[self.entry(model)?.file].tuning).save()
    }
}

impl Profiler<'_> {
    /// Prefills `count` more tokens and samples the next. Returns the seconds taken.
    pub fn prefill(&mut self, count: usize) -> Result<f64> {
        let (tokens, started): (Vec<_>, _) = (self.prose.iter().copied().cycle().take(count).collect(), Instant::now());
        if count > 0 {
            self.feed(&tokens)?;
        }
        Ok(started.elapsed().as_secs_f64())
    }

    /// Decodes `count` tokens, whether or not the model would stop. Returns the seconds taken.
    pub fn decode(&mut self, count: usize) -> Result<f64> {
        let started = Instant::now();
        (0..count).try_for_each(|_| self.feed(&[self.next]))?;
        Ok(started.elapsed().as_secs_f64())
    }

    pub fn truncate_kv(&mut self, length: usize) -> Result<()> {
        self.context.truncate_kv(0, length)
    }

    /// Fills the cost model for the present depth. None for a model that cannot speculate.
    pub fn costs(&mut self) -> Result<Costs> {
        let mut tuning = Tuning::lock(self.tuning);
        let model = tuning.cost_model(self.context.params, self.context.tokens(0).len());
        for _ in 0..KEPT_TIMINGS {
            model.add(Costs::measure(&mut self.context, 0, self.draft.as_mut())?);
        }
        Ok(model.costs)
    }

    fn feed(&mut self, tokens: &[LlamaToken]) -> Result<()> {
        self.next = self.sampler.sample(self.context.prefill(0, tokens, || !self.cancel.is_set())?, None)?;
        Ok(())
    }
}
