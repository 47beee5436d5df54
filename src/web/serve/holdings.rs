//! What is in memory, as the engine's events tell it.

use indexmap::IndexMap;
use serde::Serialize;

use super::{App, lock};
use crate::{domain::Event, web::chart::percent};

#[derive(Default)]
pub struct Holdings {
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
    budget_bytes: Option<u64>,
    /// The weights, and what the calls that are going on may need besides.
    used_bytes: u64,
    used_percent: f64,
    loaded: Vec<Held>,
    running: usize,
    waiting: usize,
}

#[derive(Serialize)]
struct Held {
    model: String,
    bytes: u64,
    /// Its place on a bar as long as the budget.
    start_percent: f64,
    percent: f64,
}

impl Holdings {
    pub fn new(cabinet: &str, budget_bytes: Option<u64>) -> Self {
        Self { cabinet: Some(cabinet.into()), budget_bytes, ..Self::default() }
    }

    /// Each run of a batch hears the same events, so hearing one twice changes nothing.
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
}

impl App {
    pub(super) fn gauge(&self) -> Gauge {
        let ((running, waiting), holdings) = (self.docket.load(), lock(&self.holdings));
        let share = |bytes: u64| percent(bytes as f64, holdings.budget_bytes.unwrap_or(0) as f64);
        let (mut loaded, mut weights) = (Vec::new(), 0);
        for (model, &bytes) in &holdings.loaded {
            loaded.push(Held { model: model.clone(), bytes, start_percent: share(weights), percent: share(bytes) });
            weights += bytes;
        }
        let used_bytes = if running > 0 { weights.max(holdings.step_bytes) } else { weights };
        let (cabinet, budget_bytes) = (holdings.cabinet.clone(), holdings.budget_bytes);
        Gauge { cabinet, budget_bytes, used_bytes, used_percent: share(used_bytes), loaded, running, waiting }
    }
}
