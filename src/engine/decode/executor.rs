//! Runs one step's batches, each on a thread of its own, and relays their events.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use anyhow::Result;

use super::{
    batch::{self, BatchFeatures},
    sequence::Sequence,
};
use crate::{
    domain::{Call, Cancel, Event, Sink, Stop},
    engine::{
        llama::context::{Context, ContextParams, ContextSize, MAX_DRAFT_WIDTH},
        memory::{planner::MemoryPlanner, prefetch, residency::BatchPlan},
        model::tokenizers::Tokenizers,
        options::Optimization,
        prefix_cache::disk::DiskPrefixCache,
        speculate::{draft_model::DraftModel, pricing::Pricing, speculator::Speculator},
    },
    stream::Watchdog,
};

pub struct StepExecutor<'a> {
    /// Has made the step's models resident.
    pub planner: &'a MemoryPlanner,
    pub tokenizers: &'a Tokenizers,
    /// How many models run at once, and so share the threads.
    pub concurrency: usize,
}

impl<'a> StepExecutor<'a> {
    /// `sink` runs on the calling thread, so printing and saving never hold up a forward pass.
    /// The file that is needed `next` is prefetched meanwhile.
    pub fn run(
        &self,
        batches: Vec<(&BatchPlan, Vec<Sequence<'_>>)>,
        next: Option<usize>,
        watchdog: Watchdog,
        cancel: &Cancel,
        sink: Sink<'_>,
    ) {
        let ((sender, events), halt) = (mpsc::channel(), &Cancel::default());
        std::thread::scope(|scope| {
            for (plan, mut sequences) in batches {
                sequences[0].call.seconds.load = plan.load_seconds;
                let (sender, retains) = (sender.clone(), sequences.iter().any(|sequence| sequence.prefix.retain > 0));
                let mut send = move |event| drop(sender.send(event));
                scope.spawn(move || batch::run(self.equip(plan, retains), sequences, halt, &mut send));
            }
            if let Some(next) = next.filter(|_| self.has(Optimization::Prefetch)) {
                let file = &self.planner.registry.files[next];
                let bytes = file.header.file_bytes.min(self.planner.loader.spare_bytes);
                scope.spawn(move || prefetch::read_ahead(&file.path, bytes, halt));
            }
            drop(sender);
            relay(&events, watchdog, cancel, halt, sink);
            halt.set();
        });
    }

    fn has(&self, optimization: Optimization) -> bool {
        self.planner.options.optimizations.has(optimization)
    }

    /// A model's context, and its draft model's if it has one.
    /// A batch that `retains` a prefix lays out its KV cache as the batch that restores it will.
    pub fn contexts(
        &self,
        file: usize,
        size: ContextSize,
        retains: bool,
    ) -> Result<(Context<'a>, Option<Context<'a>>)> {
        let (alone, weights) = (self.planner.params(file), self.planner.loader.weights(file));
        let size = size.at_least(self.planner.registry.files[file].header.shape.least_context);
        let params = ContextParams {
            threads: (alone.threads / self.concurrency).max(1),
            // Without it each sequence pays for attention over all the others.
            flash_attention: alone.flash_attention || size.sequences > 1 || retains,
            ..alone
        };
        let (draft_size, draft_params) =
            (DraftModel::context_size(size), ContextParams { flash_attention: true, ..params });
        let draft = weights.draft.as_ref().map(|draft| Context::new(draft, draft_size, draft_params));
        let branches = if draft.is_some() { MAX_DRAFT_WIDTH } else { 0 };
        Ok((Context::with_branches(&weights.model, size, params, branches)?, draft.transpose()?))
    }

    fn equip(&self, plan: &BatchPlan, retains: bool) -> Result<(Context<'a>, BatchFeatures<'a>)> {
        let MemoryPlanner { registry, loader, .. } = self.planner;
        let ((context, draft), file) = (self.contexts(plan.file, plan.size, retains)?, &registry.files[plan.file]);
        let pricing = self
            .planner
            .assumed_costs
            .map_or_else(|| Pricing::measured(&file.tuning), |costs| Pricing::Assumed(costs(file)));
        let draft = draft.zip(file.draft.as_deref()).and_then(|(context, draft)| {
            Some(DraftModel::new(context, self.tokenizers.draft_encoder(draft)?, draft.header.shape.pass_bytes))
        });
        let features = BatchFeatures {
            disk_cache: (self.has(Optimization::DiskPrefixCache))
                .then(|| DiskPrefixCache::new(&registry.home, &file.identity, context.params)),
            memory_cache: (self.has(Optimization::Batching) && loader.may_cache_prefixes)
                .then_some((&loader.prefix_cache, plan.file)),
            speculator: self
                .has(Optimization::Speculation)
                .then(|| Speculator::new(self.tokenizers.vocabulary(plan.file), pricing, draft)),
            pass_bytes: file.header.shape.pass_bytes,
            jump_forward: self.has(Optimization::JumpForward),
        };
        Ok((context, features))
    }
}

/// Passes on the batches' events until they are done, and halts them on a cancellation or a stall.
/// A forward pass cannot be abandoned, so a stalled call is over only when its pass returns.
fn relay(events: &Receiver<Event>, mut watchdog: Watchdog, cancel: &Cancel, halt: &Cancel, sink: Sink<'_>) {
    let (mut stopping, mut stalled) = (false, None::<String>);
    loop {
        match events.recv_timeout(watchdog.tick()) {
            Ok(Event::Finished(call)) if call.stop == Stop::Cancelled && stalled.is_some() => {
                sink(Event::Finished(Box::new(Call { stop: Stop::Timeout, error: stalled.clone(), ..*call })));
            }
            Ok(event) => {
                watchdog.reset();
                sink(event);
            }
            Err(RecvTimeoutError::Timeout) => {
                if let Some(limit) = watchdog.waited().filter(|_| !halt.is_set()) {
                    halt.set();
                    let cause = stalled.insert(format!("it made no progress for {} s", limit.as_secs_f64()));
                    sink(Event::Noted(format!("Stopping a stalled model: {cause}")));
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if cancel.is_set() && !std::mem::replace(&mut stopping, true) {
            halt.set();
            sink(Event::Stopping);
        }
    }
}
