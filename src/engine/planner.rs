//! Plans memory from the models' headers alone, which is quick. An [`Engine`](super::Engine) adds their vocabularies.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::{
    Budget, Hardware, Lever, Levers, Setup,
    claims::Claims,
    footprint::Footprint,
    inventory::{Inventory, ModelFile},
    loader::Loader,
    native,
    residency::{MAX_BATCH, Need, Residency, Step},
};
use crate::{
    cabinet::{Home, Model, digest},
    domain::{Build, Demand, Message, Sizer},
};

/// Of English prose, in the vocabularies that chat models use.
const BYTES_PER_TOKEN: usize = 4;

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

pub struct Planner {
    pub(super) inventory: Inventory,
    pub(super) loader: Loader,
    pub(super) options: Options,
    /// Exists if running these seats at once has measured faster on this machine.
    side_by_side_mark: PathBuf,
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

impl Planner {
    /// Finds the models' files and checks their headers.
    pub fn open(models: &[&Model], home: &Home, options: Options) -> Result<Self> {
        let (hardware, options) = (Hardware::detect()?, Options { levers: options.levers.with_env()?, ..options });
        let has = |lever| options.levers.has(lever);
        let machine = digest::key(&(
            hardware.to_string(),
            hardware.threads,
            Build::current().llama_cpp,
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
        Ok(Self { inventory, loader, options, side_by_side_mark })
    }

    pub fn hardware(&self) -> &Hardware {
        &self.loader.hardware
    }

    pub fn budget(&mut self) -> Result<Budget> {
        self.loader.budget()
    }

    pub fn is_in_the_way(&mut self) -> bool {
        self.loader.is_in_the_way().unwrap_or(false)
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
        let describe = |(round, step): (usize, Step)| PlannedStep {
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
pub fn setup(file: &ModelFile, hardware: &Hardware, levers: &Levers) -> Setup {
    file.tuning().setup.filter(|_| levers.has(Lever::Tuning)).unwrap_or_else(|| hardware.usual_setup())
}

/// Its counts are estimates, which do for a sample question and never for a real one.
impl Sizer for Planner {
    fn room(&self, model: &str) -> Result<usize> {
        Ok(self.inventory.entry(model)?.room())
    }

    fn count(&self, _: &str, messages: &[Message]) -> Result<usize> {
        Ok(messages.iter().map(|message| message.content.len().div_ceil(BYTES_PER_TOKEN)).sum())
    }
}
