//! Plans memory from the models' headers alone, which is quick.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context, Result};

use super::{
    budget::Budget,
    footprint::Footprint,
    loader::Loader,
    residency::{MAX_BATCH, Residency, Step, WaitingCall},
};
use crate::{
    cabinet::{Home, digest},
    domain::{Build, ContextEstimate},
    engine::{
        llama::{context::ContextParams, ffi},
        model::registry::{ModelEntry, ModelFile, ModelRegistry},
        options::{EngineOptions, Optimization, Optimizations, WorkingSet, assumes_bandwidth},
        speculate::cost_model::Costs,
        system::{hardware::Hardware, tuning::Tuning},
    },
};

pub struct MemoryPlanner {
    pub(in crate::engine) registry: ModelRegistry,
    pub(in crate::engine) loader: Loader,
    pub(in crate::engine) options: EngineOptions,
    /// Gives a model's costs for speculation, in place of measuring them.
    pub(in crate::engine) assumed_costs: Option<fn(&ModelFile) -> Costs>,
}

/// What would be in memory at one step of a run.
pub struct PlannedStep<'a> {
    pub calls: Vec<&'a ContextEstimate>,
    pub loaded: Vec<String>,
    pub peak_bytes: u64,
}

impl MemoryPlanner {
    /// Finds the models' files and checks their headers.
    pub fn open(models: &WorkingSet, home: &Home, mut options: EngineOptions) -> Result<Self> {
        options.optimizations = options.optimizations.with_env()?;
        let (hardware, has) = (Hardware::detect()?, |optimization| options.optimizations.has(optimization));
        let build = Build::current().llama_cpp;
        let machine = (hardware.to_string(), hardware.threads, build, ffi::system_info(), has(Optimization::Kernels));
        let registry = ModelRegistry::new(home, digest::key(&machine), has(Optimization::Speculation));
        let loader = Loader::new(
            Residency { max_batch: max_batch(&options.optimizations), ..Residency::default() },
            hardware,
            options.memory_budget,
        );
        let bandwidth = |file: &ModelFile| {
            Costs::of_bandwidth(
                file.header.shape.pass_bytes,
                file.draft.as_ref().map(|draft| draft.header.shape.pass_bytes),
            )
        };
        let mut planner = Self { registry, loader, options, assumed_costs: assumes_bandwidth()?.then_some(bandwidth) };
        planner.select(models).map(|()| planner)
    }

    pub fn select(&mut self, set: &WorkingSet) -> Result<()> {
        self.registry.select(&set.models)?;
        let footprint = |number: usize| {
            let (file, hardware) = (&self.registry.files[number], self.hardware());
            let mut footprint = Footprint::new(&file.header.shape, hardware);
            footprint.draft = file.draft.as_ref().map(|draft| Box::new(Footprint::new(&draft.header.shape, hardware)));
            footprint.keeps_scores = !self.params(number).flash_attention;
            footprint
        };
        self.loader.residency = Residency {
            files: (0..self.registry.files.len()).map(footprint).collect(),
            pinned: set.pinned.as_ref().and_then(|model| Some(self.registry.entries.get(model)?.file)),
            keep_warm: set.keep_warm,
            side_by_side: self.options.optimizations.has(Optimization::Batching) && self.side_by_side_flag().exists(),
            ..self.loader.residency
        };
        Ok(())
    }

    /// Gives the ones that it had.
    pub(in crate::engine) fn replace_optimizations(&mut self, optimizations: Optimizations) -> Optimizations {
        self.loader.residency.max_batch = max_batch(&optimizations);
        std::mem::replace(&mut self.options.optimizations, optimizations)
    }

    pub fn entry(&self, model: &str) -> Result<&ModelEntry> {
        self.registry.entries.get(model).with_context(|| format!("model {model} was not opened"))
    }

    pub fn hardware(&self) -> &Hardware {
        &self.loader.hardware
    }

    /// How a file's model runs when it has the machine to itself.
    pub fn params(&self, file: usize) -> ContextParams {
        let has = |optimization| self.options.optimizations.has(optimization);
        let tuned = Tuning::lock(&self.registry.files[file].tuning).params.filter(|_| has(Optimization::Tuning));
        let default = self.hardware().default_params();
        let params = tuned.unwrap_or(default);
        ContextParams { kernels: has(Optimization::Kernels) && (params.kernels || default.kernels), ..params }
    }

    pub fn budget(&mut self) -> Result<Budget> {
        self.loader.budget()
    }

    pub fn blocks_another_process(&mut self) -> bool {
        self.loader.blocks_another_process().unwrap_or(false)
    }

    /// The memory in use with every model loaded and none running.
    pub fn all_loaded_bytes(&self) -> u64 {
        self.loader.residency.idle_bytes(0..self.registry.files.len())
    }

    /// The steps that these rounds would take under today's budget, or the sum that does not fit.
    pub fn plan<'a>(&mut self, forecast: &'a [Vec<ContextEstimate>]) -> Result<Vec<PlannedStep<'a>>> {
        let call = |estimate: &ContextEstimate| {
            let entry = self.entry(&estimate.model)?;
            Ok(WaitingCall::new(entry.file, entry.context - entry.capacity().saturating_sub(estimate.tokens)))
        };
        let rounds = forecast.iter().map(|round| round.iter().map(call).collect()).collect::<Result<Vec<Vec<_>>>>()?;
        let (budget, files) = (self.loader.budget()?, &self.registry.files);
        let steps = self.loader.residency.plan(&self.loader.loaded(), &rounds, budget.bytes);
        let steps =
            steps.map_err(|(round, short)| self.loader.explain(files, rounds[round][short.call], &short, &budget))?;
        let describe = |(round, step): (usize, Step)| PlannedStep {
            calls: step.batches.into_iter().flat_map(|batch| batch.calls).map(|call| &forecast[round][call]).collect(),
            loaded: step.resident.into_iter().map(|file| files[file].name.clone()).collect(),
            peak_bytes: step.peak,
        };
        Ok(steps.into_iter().map(describe).collect())
    }

    /// A file that exists if the working set's seats have measured faster at once than in turn, on this machine.
    fn side_by_side_flag(&self) -> PathBuf {
        let ModelRegistry { entries, files, home, .. } = &self.registry;
        let identities: BTreeSet<_> = entries.values().map(|entry| &files[entry.file].identity).collect();
        home.cache().join("side-by-side").join(digest::key(&identities))
    }

    pub fn set_side_by_side(&mut self, faster: bool) -> Result<()> {
        self.loader.residency.side_by_side = faster;
        let flag = self.side_by_side_flag();
        if faster {
            Home::write(&flag, b"")?;
        } else if flag.exists() {
            std::fs::remove_file(&flag)?;
        }
        Ok(())
    }
}

fn max_batch(optimizations: &Optimizations) -> usize {
    if optimizations.has(Optimization::Batching) { MAX_BATCH } else { 1 }
}
