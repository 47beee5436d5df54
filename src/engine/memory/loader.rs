//! Carries out the residency plan: reads the budget afresh, reserves memory, evicts and loads.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, ensure};
use llama_cpp_2::model::{LlamaModel, params::LlamaModelParams};

use super::{
    budget::{Budget, SystemMemory, reclaimable_bytes},
    reservations::{Reservation, Reservations},
    residency::{Residency, Shortfall, Step, WaitingCall},
};
use crate::{
    domain::{Cancel, Event, Load, Memory, Sink, Warning, Weight, text},
    engine::{
        llama::ffi,
        model::registry::{ModelFile, without_draft},
        prefix_cache::memory::MemoryPrefixCache,
        system::hardware::Hardware,
    },
};

/// How long to wait for another council process to free memory.
const WAIT_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Loader {
    pub residency: Residency,
    pub hardware: Hardware,
    given_budget: Option<u64>,
    /// The least that other programs used when a run was admitted, since the engine was last idle.
    admitted_others: u64,
    /// Declared before `reservations`, so that the memory is freed before its reservation is.
    weights: BTreeMap<usize, Weights>,
    pub prefix_cache: MemoryPrefixCache,
    /// Whether the budget of the last step has room for the prefix cache.
    pub may_cache_prefixes: bool,
    /// What that step leaves of its budget.
    pub spare_bytes: u64,
    reservations: Reservations,
}

pub struct Weights {
    pub model: LlamaModel,
    pub draft: Option<LlamaModel>,
}

/// Calls that cannot be made, by their index among those waiting.
pub struct Blocked {
    pub calls: Vec<usize>,
    pub cause: anyhow::Error,
}

impl Loader {
    pub fn new(residency: Residency, hardware: Hardware, given_budget: Option<u64>) -> Self {
        Self {
            residency,
            hardware,
            given_budget,
            admitted_others: u64::MAX,
            weights: BTreeMap::new(),
            prefix_cache: MemoryPrefixCache::default(),
            may_cache_prefixes: false,
            spare_bytes: 0,
            reservations: Reservations::default(),
        }
    }

    pub fn loaded(&self) -> BTreeSet<usize> {
        self.weights.keys().copied().collect()
    }

    /// A file that the last step made resident.
    pub fn weights(&self, file: usize) -> &Weights {
        &self.weights[&file]
    }

    fn held(&self) -> u64 {
        self.prefix_cache.bytes()
            + self.weights.keys().map(|&file| self.residency.files[file].counted_as_used()).sum::<u64>()
    }

    /// What this process could have if no other council were running.
    pub fn budget(&mut self) -> Result<Budget> {
        Ok(self.memory()?.budget(self.given_budget))
    }

    fn memory(&mut self) -> Result<SystemMemory> {
        let others = self.reservations.lock()?.others()?;
        Ok(SystemMemory::read(&self.hardware)?.without(self.held() + others.reserved))
    }

    /// From now on, other programs' growth fails no step while the system can make room for it.
    pub fn note_admission(&mut self) -> Result<()> {
        let councils = self.held() + self.reservations.lock()?.others()?.held;
        self.admitted_others = self.admitted_others.min(SystemMemory::read(&self.hardware)?.without(councils).others);
        Ok(())
    }

    /// No admitted run is going on.
    pub fn forget_admissions(&mut self) {
        self.admitted_others = u64::MAX;
    }

    /// Whether another council is waiting for memory.
    pub fn blocks_another_process(&mut self) -> Result<bool> {
        Ok(self.reservations.lock()?.others()?.waiting)
    }

    /// Makes resident the models of the next step for the `waiting` calls.
    pub fn advance(
        &mut self,
        files: &[ModelFile],
        waiting: &[WaitingCall],
        cancel: &Cancel,
        sink: Sink<'_>,
    ) -> Result<Step, Blocked> {
        let step = self.reserve(files, waiting, cancel, sink).and_then(|mut step| {
            for batch in &mut step.batches {
                if !self.weights.contains_key(&batch.file) {
                    let blocked = |cause| Blocked { calls: batch.calls.clone(), cause };
                    let seconds = self.load(batch.file, &files[batch.file], cancel, sink).map_err(blocked)?;
                    self.publish(step.peak, false).map_err(blocked)?;
                    batch.load_seconds = seconds;
                }
            }
            Ok(step)
        });
        // Having given up, it reserves only what it holds, and no longer asks others to make way.
        step.inspect_err(|_| drop(self.publish(self.residency.idle_bytes(self.loaded()), false)))
    }

    /// Plans a step within what other councils have left, waiting for them if only they are in the way.
    fn reserve(
        &mut self,
        files: &[ModelFile],
        waiting: &[WaitingCall],
        cancel: &Cancel,
        sink: Sink<'_>,
    ) -> Result<Step, Blocked> {
        let all = |cause| Blocked { calls: (0..waiting.len()).collect(), cause };
        let (started, mut announced) = (Instant::now(), false);
        loop {
            let short = match self.try_reserve(files, waiting, sink).map_err(all)? {
                Ok(step) => return Ok(step),
                Err(short) => short,
            };
            let memory =
                self.memory().map_err(all)?.as_admitted(self.admitted_others, reclaimable_bytes().map_err(all)?);
            let (budget, need) = (memory.budget(self.given_budget), waiting[short.call]);
            if short.bytes > budget.bytes {
                return Err(Blocked { calls: vec![short.call], cause: self.explain(files, need, &short, &budget) });
            }
            // Holding nothing while waiting means that two councils can never wait for each other.
            evict(&mut self.weights, &BTreeSet::new(), files, sink);
            self.prefix_cache.clear();
            self.publish(0, true).map_err(all)?;
            if !std::mem::replace(&mut announced, true) {
                sink(Event::Noted(format!(
                    "Waiting for another council process to free memory for {}",
                    files[need.file].name
                )));
            }
            cancel.sleep(Duration::from_millis(500));
            if cancel.is_set() || started.elapsed() > WAIT_LIMIT {
                return Err(all(anyhow!(
                    "another council process kept the memory for {} minutes",
                    WAIT_LIMIT.as_secs() / 60
                )));
            }
        }
    }

    fn try_reserve(
        &mut self,
        files: &[ModelFile],
        waiting: &[WaitingCall],
        sink: Sink<'_>,
    ) -> Result<Result<Step, Shortfall>> {
        let (loaded, held, retained) = (self.loaded(), self.held(), self.prefix_cache.bytes());
        let lock = self.reservations.lock()?;
        let others = lock.others()?;
        let memory = SystemMemory::read(&self.hardware)?.without(held + others.held);
        let mut available = memory.share(self.given_budget, others.reserved);
        let mut next = self.residency.next(&loaded, waiting, available);
        if next.is_err() {
            available = memory
                .as_admitted(self.admitted_others, reclaimable_bytes()?)
                .share(self.given_budget, others.reserved);
            next = self.residency.next(&loaded, waiting, available);
        }
        let mut step = match next {
            Ok(step) => step,
            Err(short) => return Ok(Err(short)),
        };
        // The prefix cache only saves time, so it gets what the step leaves.
        let needs = step.batches.iter().flat_map(|batch| &batch.calls).map(|&call| waiting[call]);
        let cache_bytes =
            retained + needs.map(|need| self.residency.files[need.file].kv_cache(need.retained)).sum::<u64>();
        self.may_cache_prefixes = step.peak + cache_bytes <= available;
        if self.may_cache_prefixes {
            step.peak += cache_bytes;
        } else {
            self.prefix_cache.clear();
        }
        self.spare_bytes = available - step.peak;

        // `sink` may block on a terminal, which must not hold up other processes' reservations.
        let mut events = Vec::new();
        let evicted: u64 =
            loaded.difference(&step.resident).map(|&file| self.residency.files[file].counted_as_used()).sum();
        evict(&mut self.weights, &step.resident, files, &mut |event| events.push(event));
        lock.publish(Reservation {
            reserved: step.peak,
            held: held - retained + self.prefix_cache.bytes() - evicted,
            waiting: false,
        })?;

        if self.residency.pinned.is_some_and(|pinned| loaded.contains(&pinned) && !step.resident.contains(&pinned)) {
            let (seat, budget) = (&files[step.batches[0].file].name, text::size(available));
            let text =
                format!("The Lead and {seat} do not fit together in {budget}, so the Lead is unloaded meanwhile.");
            sink(Event::Warned(Warning { weight: Weight::Marked, text }));
        }
        events.into_iter().for_each(&mut *sink);
        sink(Event::Budgeted(Memory {
            budget_bytes: available,
            predicted_peak_bytes: step.peak,
            measured_peak_bytes: ffi::peak_resident_bytes(),
        }));
        Ok(Ok(step))
    }

    fn publish(&mut self, reserved: u64, waiting: bool) -> Result<()> {
        let held = self.held();
        self.reservations.lock()?.publish(Reservation { reserved, held, waiting })
    }

    /// Returns the seconds taken.
    fn load(&mut self, index: usize, file: &ModelFile, cancel: &Cancel, sink: Sink<'_>) -> Result<f64> {
        ensure!(!cancel.is_set(), "cancelled");
        let (model, bytes, started) = (file.name.clone(), file.header.file_bytes, Instant::now());
        sink(Event::Loading { model: model.clone(), bytes });
        let read = |file: &ModelFile| self.read(file, cancel.clone());
        let (weights, draft) = (read(file)?, file.draft.as_deref().map(read));
        ensure!(!cancel.is_set(), "cancelled");
        let weights = Weights {
            model: weights,
            draft: draft.and_then(|draft| draft.map_err(|fault| sink(without_draft(fault))).ok()),
        };
        self.weights.insert(index, weights);
        let seconds = started.elapsed().as_secs_f64();
        sink(Event::Loaded(Load { model, bytes, seconds, started: None }));
        Ok(seconds)
    }

    fn read(&self, file: &ModelFile, cancel: Cancel) -> Result<LlamaModel> {
        let params = LlamaModelParams::default()
            .with_n_gpu_layers(if self.hardware.gpu.is_some() { u32::MAX } else { 0 })
            .with_use_mmap(self.hardware.maps_weights(&file.header.shape))
            .with_progress_callback(move |_| !cancel.is_set());
        let weights = ffi::attempt(&format!("cannot load {}", file.path.display()), || {
            LlamaModel::load_from_file(ffi::backend(), &file.path, &params)
        });
        weights.map_err(|cause| anyhow!("{cause:#}. Unless memory ran out, the file is at fault. {}", file.remedy))
    }

    /// The sum that does not fit, and a budget that would do.
    pub fn explain(&self, files: &[ModelFile], need: WaitingCall, short: &Shortfall, budget: &Budget) -> anyhow::Error {
        let weights = self.residency.files[need.file].weights();
        let idle = self.residency.idle_bytes([]);
        let enough = format!("{:.1}GB", (short.bytes as f64 / 1e8).ceil() / 10.0);
        let remedy = match self.given_budget {
            Some(given) if given == budget.bytes => format!("--memory-budget {enough} would do"),
            _ => format!(
                "A budget of {enough} would do: close other programs, choose a smaller cabinet, or set --memory-budget"
            ),
        };
        anyhow!(
            "{} needs {} even alone: {} for weights, {} for a context of {} tokens, and {} for council. The budget \
             is {} ({}). {remedy}.",
            files[need.file].name,
            text::size(short.bytes),
            text::size(weights),
            text::size(short.bytes - weights - idle),
            need.tokens,
            text::size(idle),
            text::size(budget.bytes),
            budget.reason,
        )
    }
}

fn evict(weights: &mut BTreeMap<usize, Weights>, keep: &BTreeSet<usize>, files: &[ModelFile], sink: Sink<'_>) {
    for (file, model) in weights.extract_if(.., |file, _| !keep.contains(file)) {
        drop(model);
        sink(Event::Evicted { model: files[file].name.clone() });
    }
}
