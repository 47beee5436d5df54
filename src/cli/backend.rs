//! Opens the back end that a command needs.

use anyhow::Result;

use super::Invocation;
use crate::{
    cabinet::Cabinet,
    domain::Run,
    driver::{self, Fleet},
    engine::{Engine, Levers, Options},
    remote::Reach,
};

impl Invocation {
    pub(super) fn reach(&self) -> Reach {
        Reach::given(self.common.allow_remote)
    }

    pub(super) fn engine_options(&self) -> Options {
        Options { memory_budget: self.common.memory_budget, ..Options::default() }
    }

    /// For the models that `run` may call.
    pub(super) fn fleet(&self, cabinet: &Cabinet, run: &Run, levers: Levers) -> Result<Fleet> {
        let (models, options) = driver::engagement(cabinet, run, Options { levers, ..self.engine_options() });
        Fleet::open(&models, &self.home, options, self.reach())
    }

    pub(super) fn engine(&self, cabinet: &Cabinet, models: &[&str]) -> Result<Engine> {
        let models: Vec<_> = models.iter().map(|model| &cabinet.models[*model]).collect();
        Engine::open(&models, &self.home, self.engine_options())
    }
}
