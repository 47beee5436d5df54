//! The common options, and the exit codes.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, builder::RangedU64ValueParser};
use indexmap::IndexSet;

use crate::{
    cabinet::{Cabinet, Config, Home},
    domain::{Mode, Refusal, Status},
    driver::{BackendRouter, RunService},
    engine::{Engine, EngineOptions, Optimizations, WorkingSet},
    matters::{Matters, place},
    refuse,
    remote::NetworkPolicy,
    runs::Store,
};

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The set of models to use; see `council models`
    #[arg(long, global = true, value_name = "NAME")]
    pub cabinet: Option<String>,
    /// A model for every seat, or for one: a listed name, a GGUF's path or OWNER/REPO:QUANT. Repeatable
    #[arg(long = "model", global = true, value_name = "[SEAT=]MODEL")]
    models: Vec<String>,
    /// What `cabinet` was before [`Invocation::name_chosen_cabinet`].
    #[arg(skip)]
    base_cabinet: Option<String>,
    /// Who takes part in a vote or a review; see `council models`
    #[arg(long, global = true, value_name = "NAME")]
    pub council: Option<String>,
    /// The matter to work in
    #[arg(long, global = true, value_name = "NAME")]
    pub matter: Option<String>,
    /// A models.toml to use in place of your own
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The most memory to use, such as 20GB
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    pub memory_budget: Option<u64>,
    /// Allow text to go to a model server off this machine
    #[arg(long, global = true)]
    pub allow_remote: bool,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}

/// What every command is given.
pub struct Invocation {
    pub common: Common,
    pub home: Home,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Complete = 0,
    Failed = 1,
    Refused = 2,
    Degraded = 3,
    /// Under `--strict`, the checks proved an error.
    Wrong = 4,
    Interrupted = 130,
}

impl Invocation {
    /// The runs of `--matter`, or those that have none.
    pub fn store(&self) -> Result<Store> {
        Matters::new(&self.home).store(self.common.matter.as_deref())
    }

    /// The run that a user names, with the service for its matter.
    pub fn resolve(&self, given: &str) -> Result<(RunService, String)> {
        RunService::new(&self.home).resolve(self.common.matter.as_deref(), given)
    }

    /// The same for several runs, each once, which must all be in one matter.
    pub fn resolve_all(&self, given: &[String]) -> Result<(RunService, Vec<String>)> {
        let found = given.iter().map(|id| self.resolve(id.trim())).collect::<Result<Vec<_>>>()?;
        let store = found.first().map_or_else(|| self.store(), |(first, _)| Ok(first.store.clone()))?;
        if let Some((other, id)) = found.iter().find(|(other, _)| other.store != store) {
            let (own, first) = (place(other.store.matter()), place(store.matter()));
            refuse!("run {id} is {own}, and the first is {first}; name one matter's runs at a time");
        }
        let ids: IndexSet<_> = found.into_iter().map(|(_, id)| id).collect();
        Ok((RunService::new(&self.home).within(store), Vec::from_iter(ids)))
    }

    pub fn policy(&self) -> NetworkPolicy {
        NetworkPolicy::given(self.common.allow_remote)
    }

    pub fn engine_options(&self) -> EngineOptions {
        EngineOptions { memory_budget: self.common.memory_budget, ..EngineOptions::default() }
    }

    /// With no model open yet.
    pub fn router(&self, optimizations: Optimizations) -> BackendRouter {
        BackendRouter::new(&self.home, EngineOptions { optimizations, ..self.engine_options() }, self.policy())
    }

    pub fn engine(&self, cabinet: &Cabinet, models: &[&str]) -> Result<Engine> {
        let models = WorkingSet::of(models.iter().map(|model| &cabinet.models[*model]));
        Engine::open(&models, &self.home, self.engine_options())
    }

    pub fn config(&self) -> Result<Config> {
        let Common { config, base_cabinet, models, .. } = &self.common;
        Config::load(&self.home, config.as_deref())?.choose(base_cabinet.as_deref(), models)
    }

    /// Has `--cabinet` name the cabinet that `--model` makes of it, which is also the config's default.
    pub fn name_chosen_cabinet(&mut self) -> Result<()> {
        if !self.common.models.is_empty() {
            self.common.base_cabinet = self.common.cabinet.take();
            self.common.cabinet = Some(self.config()?.default_cabinet().into());
        }
        Ok(())
    }

    pub fn cabinet(&self) -> Result<Cabinet> {
        self.cabinet_in(&self.config()?)
    }

    /// With the council that `--council` names, if any.
    pub fn cabinet_in(&self, config: &Config) -> Result<Cabinet> {
        let Common { cabinet, council, .. } = &self.common;
        config.cabinet_for(Mode::implied(false, council.is_some()), cabinet.as_deref(), council.as_deref())
    }
}

impl Exit {
    pub fn of(error: &anyhow::Error) -> Self {
        if error.is::<Refusal>() { Self::Refused } else { Self::Failed }
    }
}

impl From<Status> for Exit {
    fn from(status: Status) -> Self {
        match status {
            Status::Complete => Self::Complete,
            Status::Degraded => Self::Degraded,
            Status::Interrupted => Self::Interrupted,
            Status::Failed | Status::Running => Self::Failed,
        }
    }
}

/// A bare number is refused: nobody means `20` as bytes.
fn parse_size(given: &str) -> Result<u64, String> {
    let size = given.trim().parse::<bytesize::ByteSize>().ok().filter(|_| given.contains(char::is_alphabetic));
    size.map(|size| size.0).ok_or_else(|| "give a number and a unit, such as 20GB or 900MB".into())
}

pub fn count(least: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(least..=1_000_000)
}
