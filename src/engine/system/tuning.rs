//! What has been measured of one model on this machine.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard},
};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    cabinet::Home,
    engine::{llama::context::ContextParams, speculate::cost_model::CostModel},
};

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tuning {
    /// The winner of `council tune`.
    #[serde(rename = "setup")]
    pub params: Option<ContextParams>,
    #[serde(with = "indexmap::map::serde_seq")]
    cost_models: IndexMap<(ContextParams, u32), CostModel>,
    #[serde(skip)]
    path: PathBuf,
}

impl Tuning {
    /// The file is a cache, so one that is absent or damaged holds nothing.
    pub fn open(path: PathBuf) -> Mutex<Self> {
        Mutex::new(Self { path: path.clone(), ..Home::read_note(&path).unwrap_or_default() })
    }

    pub fn lock(tuning: &Mutex<Self>) -> MutexGuard<'_, Self> {
        tuning.lock().expect("tuning does not panic")
    }

    /// Attention costs more at depth, so each doubling from 512 tokens has a cost model of its own.
    pub fn cost_model(&mut self, params: ContextParams, depth: usize) -> &mut CostModel {
        self.cost_models.entry((params, depth.max(256).ilog2())).or_default()
    }

    pub fn reset(&mut self, params: ContextParams) {
        (self.params, self.cost_models) = (Some(params), IndexMap::new());
    }

    pub fn save(&self) -> Result<()> {
        Home::write(&self.path, &serde_json::to_vec(self)?)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
