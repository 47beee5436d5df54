//! Keeps one cabinet's back end open between questions, for the server and the library.

use anyhow::Result;
use indexmap::IndexSet;

use super::Fleet;
use crate::{
    cabinet::{Cabinet, Home},
    domain::Run,
    engine::Options,
    protocol,
    remote::Reach,
};

pub struct Standby {
    home: Home,
    memory_budget: Option<u64>,
    reach: Reach,
    open: Option<Open>,
}

struct Open {
    cabinet: String,
    models: IndexSet<String>,
    fleet: Fleet,
}

impl Standby {
    pub fn new(home: Home, memory_budget: Option<u64>, reach: Reach) -> Self {
        Self { home, memory_budget, reach, open: None }
    }

    /// Every model stays loaded for as long as it fits.
    pub fn options(&self) -> Options {
        Options { memory_budget: self.memory_budget, keep_warm: true, ..Options::default() }
    }

    /// The whole cabinet's, so that a change of mode needs no new engine, and any more that the run's council brings.
    pub fn models<'a>(cabinet: &'a Cabinet, run: &'a Run) -> IndexSet<&'a str> {
        cabinet.lead_and_seats().map(|(_, model)| model.name.as_str()).chain(protocol::models(run)).collect()
    }

    /// Whether the back end that is open can take this run.
    pub fn serves(&self, cabinet: &Cabinet, run: &Run) -> bool {
        let has_all = |open: &Open| Self::models(cabinet, run).into_iter().all(|model| open.models.contains(model));
        self.open.as_ref().is_some_and(|open| open.cabinet == cabinet.name && has_all(open))
    }

    /// Opening loads no weights, so a cabinet that cannot be opened costs nobody their warm models.
    pub fn fleet(&mut self, cabinet: &Cabinet, run: &Run) -> Result<&mut Fleet> {
        let serves = self.serves(cabinet, run);
        let open = match self.open.take_if(|_| serves) {
            Some(open) => open,
            None => {
                let names = Self::models(cabinet, run);
                let models: Vec<_> = names.iter().map(|model| &cabinet.models[*model]).collect();
                let options = Options { lead: Some(cabinet.lead.clone()), ..self.options() };
                let fleet = Fleet::open(&models, &self.home, options, self.reach)?;
                Open { cabinet: cabinet.name.clone(), models: names.into_iter().map(String::from).collect(), fleet }
            }
        };
        Ok(&mut self.open.insert(open).fleet)
    }

    /// Whether another council process is waiting for the memory that these models hold.
    pub fn is_in_the_way(&mut self) -> bool {
        let engine = self.open.as_mut().and_then(|open| open.fleet.local.as_mut());
        engine.is_some_and(|engine| engine.planner.is_in_the_way())
    }

    pub fn unload(&mut self) {
        self.open = None;
    }
}
