//! Plans memory from the models' headers alone, which is quick.

use std::{collections::BTreeSet, ops::RangeInclusive, path::PathBuf, sync::Mutex};

use anyhow::{Context, Result};

use super::{
    budget::Budget,
    footprint::Footprint,
    loader::Loader,
    residency::{MAX_BATCH, Residency, Step, WaitingCall},
};
use crate::{
    cabinet::{Home, Located, Model, digest},
    domain::{Build, ContextEstimate},
    engine::{
        llama::{context::ContextParams, ffi},
        model::{
            header::Header,
            registry::{ModelEntry, ModelFile, ModelRegistry},
        },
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
        let mut planner = Self::new(home, Hardware::detect()?, options)?;
        planner.select(models).map(|()| planner)
    }

    /// For models that need not be on disk, from what `header_of` says of each. It can only plan.
    pub fn of_headers(
        set: &WorkingSet,
        home: &Home,
        hardware: Hardware,
        header_of: &dyn Fn(&Model) -> Header,
    ) -> Result<Self> {
        let mut planner = Self::new(home, hardware, EngineOptions::default())?;
        for (number, model) in set.models.iter().enumerate() {
            let file = unopened(model, header_of);
            let entry = ModelEntry::new(model, Located::default(), number, &file.header)?;
            planner.registry.entries.insert(model.name.clone(), entry);
            planner.registry.files.push(file);
        }
        planner.size_files(set);
        Ok(planner)
    }

    fn new(home: &Home, hardware: Hardware, options: EngineOptions) -> Result<Self> {
        let has = |optimization| options.optimizations.has(optimization);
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
        Ok(Self { registry, loader, options, assumed_costs: assumes_bandwidth()?.then_some(bandwidth) })
    }

    pub fn select(&mut self, set: &WorkingSet) -> Result<()> {
        self.registry.select(&set.models).map(|()| self.size_files(set))
    }

    fn size_files(&mut self, set: &WorkingSet) {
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
        let rounds = self.waiting_calls(forecast)?;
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

    /// From the least budget under which these rounds could run, to their peak with memory to spare.
    pub fn peak_range(&self, forecast: &[Vec<ContextEstimate>]) -> Result<RangeInclusive<u64>> {
        let rounds = self.waiting_calls(forecast)?;
        let needed = |budget| match self.loader.residency.plan(&BTreeSet::new(), &rounds, budget) {
            Ok(steps) => steps.iter().map(|(_, step)| step.peak).max().unwrap_or(0),
            Err((_, short)) => short.bytes,
        };
        Ok(needed(0)..=needed(u64::MAX))
    }

    fn waiting_calls(&self, forecast: &[Vec<ContextEstimate>]) -> Result<Vec<Vec<WaitingCall>>> {
        let call = |estimate: &ContextEstimate| {
            let entry = self.entry(&estimate.model)?;
            Ok(WaitingCall::new(entry.file, entry.context - entry.capacity().saturating_sub(estimate.tokens)))
        };
        forecast.iter().map(|round| round.iter().map(call).collect()).collect()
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

fn unopened(model: &Model, header_of: &dyn Fn(&Model) -> Header) -> ModelFile {
    ModelFile {
        name: model.name.clone(),
        path: PathBuf::new(),
        header: header_of(model),
        remedy: model.remedy(),
        identity: model.name.clone(),
        tuning: Mutex::default(),
        draft: model.draft_model.as_deref().map(|draft| Box::new(unopened(draft, header_of))),
        draft_fault: None,
    }
}

fn max_batch(optimizations: &Optimizations) -> usize {
    if optimizations.has(Optimization::Batching) { MAX_BATCH } else { 1 }
}
