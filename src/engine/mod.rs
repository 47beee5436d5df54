//! The local back end: the only code that runs inference.

mod batch;
mod budget;
mod carried;
mod chat;
mod claims;
mod context;
mod costs;
mod drafter;
mod footprint;
pub(crate) mod gguf;
mod grammar;
mod hardware;
mod header;
mod heat;
mod inventory;
#[cfg(own_kernels)]
mod kernels;
mod levers;
mod loader;
mod lookup;
mod meter;
pub(crate) mod native;
mod prefetch;
mod prefill;
mod repetition;
mod reply;
mod residency;
mod round;
mod sampler;
mod sequence;
mod snapshots;
mod speculation;
mod stage;
mod template;
#[cfg(test)]
mod tests;
mod tuning;
mod vocabulary;
mod watchdog;

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
pub use budget::{Budget, Machine, resident_bytes};
pub use context::Setup;
pub use costs::Costs;
pub use hardware::{Gpu, Hardware};
pub use header::Header;
pub use heat::Heat;
use indexmap::IndexSet;
pub use levers::{Lever, Levers};
pub use meter::Meter;
pub(crate) use reply::{Part, Reply, THINK};
use serde::Serialize;
pub(crate) use vocabulary::Vocabulary;
pub(crate) use watchdog::Watchdog;

use self::{
    claims::Claims,
    footprint::Footprint,
    inventory::{Inventory, ModelFile},
    loader::Loader,
    residency::{MAX_BATCH, Need, Residency},
};
use crate::{
    cabinet::{Home, Model, digest},
    domain::{Backend, Build, Cancel, Demand, Event, Message, Request, Sink, Sizer, text},
};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Replaces the default budget, up to the machine's hard limits.
    pub memory_budget: Option<u64>,
    /// The model that stays loaded while others swap.
    pub lead: Option<String>,
    /// Set this to ask several questions: seats then stay loaded for as long as they fit.
    pub keep_warm: bool,
    pub levers: Levers,
}

/// Runs models in this process, within a memory budget. Dropping it frees them all.
pub struct Engine {
    inventory: Inventory,
    loader: Loader,
    heat: Heat,
    options: Options,
    /// Exists if running these seats at once has measured faster on this machine.
    side_by_side_mark: PathBuf,
    /// A call has run since the last rest.
    has_run: bool,
    /// The files that the admitted runs may still need, soonest first.
    ahead: IndexSet<usize>,
}

/// What would be in memory at one step of a run.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlannedStep {
    /// The calls that it makes, as a round of the forecast and places in that round.
    pub round: usize,
    pub calls: Vec<usize>,
    pub loaded: Vec<String>,
    pub peak_bytes: u64,
}

impl Engine {
    /// Finds and checks the models' files, vocabularies and templates. Loads no weights.
    pub fn open(models: &[&Model], home: &Home, options: Options) -> Result<Self> {
        let (hardware, heat) = (Hardware::detect()?, Heat::from_env()?);
        let options = Options { levers: options.levers.with_env()?, ..options };
        let (has, build) = (|lever| options.levers.has(lever), Build::current());
        let machine = digest::key(&(
            hardware.to_string(),
            hardware.threads,
            build.llama_cpp,
            native::system_info(),
            has(Lever::Kernels),
        ));
        let inventory = Inventory::open(models, home, &machine, has(Lever::Speculation))?;
        let identities: BTreeSet<_> = inventory.files.iter().map(|file| &file.identity).collect();
        let side_by_side_mark = home.cache().join("side-by-side").join(digest::key(&identities));
        let footprint = |file: &ModelFile| {
            let mut footprint = Footprint::new(&file.header.shape, &hardware);
            footprint.draft = file.draft.as_ref().map(|draft| Box::new(Footprint::new(&draft.header.shape, &hardware)));
            footprint.keeps_scores = !setup(file, &hardware, &options.levers).flash_attention;
            footprint
        };
        let residency = Residency {
            files: inventory.files.iter().map(footprint).collect(),
            lead: options.lead.as_ref().map(|lead| inventory.entry(lead)).transpose()?.map(|entry| entry.file),
            keep_warm: options.keep_warm,
            side_by_side: has(Lever::Batching) && side_by_side_mark.exists(),
            widest: if has(Lever::Batching) { MAX_BATCH } else { 1 },
        };
        let loader = Loader::new(residency, hardware, options.memory_budget, Claims::new(&Claims::usual_folder()));
        Ok(Self { inventory, loader, heat, options, side_by_side_mark, has_run: false, ahead: IndexSet::new() })
    }

    pub fn hardware(&self) -> &Hardware {
        &self.loader.hardware
    }

    pub fn budget(&mut self) -> Result<Budget> {
        self.loader.budget()
    }

    /// The context that a model may use, in tokens.
    pub fn context(&self, model: &str) -> Result<usize> {
        Ok(self.inventory.entry(model)?.context)
    }

    pub fn thinking_budget(&self, model: &str) -> Result<usize> {
        Ok(self.inventory.entry(model)?.thinking_budget)
    }

    /// Models with the same number share one file, and so one load.
    pub fn file_number(&self, model: &str) -> Result<usize> {
        Ok(self.inventory.entry(model)?.file)
    }

    /// The memory in use with every model loaded and none running.
    pub fn all_loaded_bytes(&self) -> u64 {
        self.loader.residency.at_rest(0..self.inventory.files.len())
    }

    /// The steps that these rounds would take under today's budget, or the sum that does not fit.
    pub fn plan(&mut self, forecast: &[Vec<Demand>]) -> Result<Vec<PlannedStep>> {
        let need = |demand: &Demand| {
            let entry = self.inventory.entry(&demand.model)?;
            Ok(Need::new(entry.file, (demand.tokens + entry.reserve()).min(entry.context)))
        };
        let rounds = forecast.iter().map(|round| round.iter().map(need).collect()).collect::<Result<Vec<Vec<_>>>>()?;
        let (budget, files) = (self.loader.budget()?, &self.inventory.files);
        let steps = self.loader.residency.plan(&self.loader.loaded(), &rounds, budget.bytes);
        let steps =
            steps.map_err(|(round, short)| self.loader.explain(files, rounds[round][short.call], &short, &budget))?;
        let describe = |(round, step): (usize, residency::Step)| PlannedStep {
            round,
            calls: step.groups.into_iter().flat_map(|group| group.calls).collect(),
            loaded: step.resident.into_iter().map(|file| files[file].name.clone()).collect(),
            peak_bytes: step.peak,
        };
        Ok(steps.into_iter().map(describe).collect())
    }

    /// Remembers, for this machine and these files, whether the seats are faster at once than in turn.
    pub fn set_side_by_side(&mut self, faster: bool) -> Result<()> {
        self.loader.residency.side_by_side = faster;
        if faster {
            Home::write(&self.side_by_side_mark, b"")?;
        } else if self.side_by_side_mark.exists() {
            std::fs::remove_file(&self.side_by_side_mark)?;
        }
        Ok(())
    }
}

/// How a model runs when it has the machine to itself.
fn setup(file: &ModelFile, hardware: &Hardware, levers: &Levers) -> Setup {
    file.tuning().setup.filter(|_| levers.has(Lever::Tuning)).unwrap_or_else(|| hardware.usual_setup())
}

impl Sizer for Engine {
    fn room(&self, model: &str) -> Result<usize> {
        Ok(self.inventory.entry(model)?.room())
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        Ok(self.inventory.entry(model)?.chat.prompt(messages)?.tokens.len())
    }
}

impl Backend for Engine {
    fn admit(&mut self, forecast: &[Vec<Demand>], sink: Sink<'_>) -> Result<()> {
        let budget = self.budget()?;
        if self.options.memory_budget.is_some_and(|given| given > budget.bytes) {
            sink(Event::Noted(format!(
                "The budget is lowered to {}, which is {}",
                text::size(budget.bytes),
                budget.reason
            )));
        }
        self.plan(forecast)?;
        self.ahead = forecast.iter().flatten().map(|demand| self.file_number(&demand.model)).collect::<Result<_>>()?;
        self.inventory.identify(sink)
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        self.run_round(round, cancel, sink);
    }
}
