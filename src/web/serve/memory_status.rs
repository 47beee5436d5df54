//! What is in memory, as the engine's events tell it.

use indexmap::IndexMap;
use serde::Serialize;

use crate::{domain::Event, web::chart::percent};

#[derive(Default)]
pub struct MemoryStatus {
    cabinet: Option<String>,
    /// None while no engine is open.
    budget_bytes: Option<u64>,
    /// The most that the latest step may use, its contexts included.
    step_bytes: u64,
    loaded: IndexMap<String, u64>,
}

/// For `/api/memory` and the memory bar.
#[derive(Serialize)]
pub struct Gauge {
    cabinet: Option<String>,
    pub budget_bytes: Option<u64>,
    /// The weights, and what the calls that are going on may need besides.
    used_bytes: u64,
    used_percent: f64,
    loaded: Vec<LoadedModel>,
    running: usize,
    waiting: usize,
}

#[derive(Serialize)]
struct LoadedModel {
    model: String,
    bytes: u64,
    /// Its place on a bar as long as the budget.
    start_percent: f64,
    percent: f64,
}

impl MemoryStatus {
    /// Opening another cabinet unloads everything.
    pub fn open(&mut self, cabinet: &str, budget_bytes: Option<u64>) {
        if self.cabinet.as_deref() != Some(cabinet) {
            *self = Self { cabinet: Some(cabinet.into()), budget_bytes, ..Self::default() };
        }
    }

    /// Each run of a batch gets the same events, so noting one twice changes nothing.
    pub fn note(&mut self, event: &Event) {
        match event {
            Event::Loaded(load) => _ = self.loaded.insert(load.model.clone(), load.bytes),
            Event::Evicted { model } => _ = self.loaded.shift_remove(model),
            Event::Budgeted(memory) if memory.budget_bytes > 0 => {
                (self.budget_bytes, self.step_bytes) = (Some(memory.budget_bytes), memory.predicted_peak_bytes);
            }
            _ => {}
        }
    }

    pub fn gauge(&self, running: usize, waiting: usize) -> Gauge {
        let share = |bytes: u64| percent(bytes as f64, self.budget_bytes.unwrap_or(0) as f64);
        let (mut loaded, mut weights) = (Vec::new(), 0);
        for (model, &bytes) in &self.loaded {
            loaded.push(LoadedModel {
                model: model.clone(),
                bytes,
                start_percent: share(weights),
                percent: share(bytes),
            });
            weights += bytes;
        }
        let used_bytes = if running > 0 { weights.max(self.step_bytes) } else { weights };
        let (cabinet, budget_bytes) = (self.cabinet.clone(), self.budget_bytes);
        Gauge { cabinet, budget_bytes, used_bytes, used_percent: share(used_bytes), loaded, running, waiting }
    }
}
