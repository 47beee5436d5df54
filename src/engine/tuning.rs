//! What has been measured of one model on this machine.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{context::Setup, costs::Costs};
use crate::cabinet::Home;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Tuning {
    /// The winner of `council tune`.
    pub setup: Option<Setup>,
    /// By setup and band of depth. They are kept, and not taken from a running clock, so that a seed repeats.
    costs: Vec<(Setup, usize, Costs)>,
    #[serde(skip)]
    path: PathBuf,
}

impl Tuning {
    /// The file is a cache, so one that is absent or damaged holds nothing.
    pub fn open(path: PathBuf) -> Self {
        Self { path: path.clone(), ..Home::read_note(&path).unwrap_or_default() }
    }

    pub fn costs(&self, setup: Setup, depth: usize) -> Option<Costs> {
        self.costs.iter().find(|known| (known.0, known.1) == (setup, Costs::band(depth))).map(|known| known.2)
    }

    pub fn learn(&mut self, setup: Setup, depth: usize, costs: Costs) {
        self.costs.push((setup, Costs::band(depth), costs));
    }

    pub fn start_afresh(&mut self, setup: Setup) {
        (self.setup, self.costs) = (Some(setup), Vec::new());
    }

    pub fn save(&self) -> Result<()> {
        Home::write(&self.path, &serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
