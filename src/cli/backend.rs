//! Opens the back end that a command needs.

use anyhow::Result;

use super::Invocation;
use crate::{
    cabinet::Cabinet,
    domain::{Mode, Run},
    driver::Fleet,
    engine::Options,
    protocol,
    remote::Reach,
};

impl Invocation {
    pub(super) fn reach(&self) -> Reach {
        if self.common.allow_remote { Reach::Anywhere } else { Reach::ThisMachine }
    }

    /// For the models that `run` may call.
    pub(super) fn fleet(&self, cabinet: &Cabinet, run: &Run) -> Result<Fleet> {
        self.fleet_within(self.reach(), cabinet, run)
    }

    pub(super) fn fleet_within(&self, reach: Reach, cabinet: &Cabinet, run: &Run) -> Result<Fleet> {
        let models: Vec<_> = protocol::models(run).into_iter().map(|model| &cabinet.models[model]).collect();
        let options = Options {
            memory_budget: self.common.memory_budget,
            lead: Some(models[0].name.clone()),
            // A member critiques after it has answered, so its model is worth keeping.
            keep_warm: matches!(run.mode, Mode::Review | Mode::Auto),
        };
        Fleet::open(&models, &self.home, options, reach)
    }
}
