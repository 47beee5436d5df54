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
mod planner;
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
mod voices;
mod watchdog;

use anyhow::Result;
pub use budget::{Budget, Machine, resident_bytes};
pub use context::Setup;
pub use costs::Costs;
pub use hardware::Hardware;
pub use header::Header;
pub use heat::Heat;
use indexmap::IndexSet;
pub use levers::{Lever, Levers};
pub use meter::Meter;
pub use planner::{Options, Planner};
pub(crate) use reply::{Part, Reply, THINK};
pub(crate) use vocabulary::Vocabulary;
pub(crate) use watchdog::Watchdog;

use self::voices::Voices;
use crate::{
    cabinet::{Home, Model},
    domain::{Backend, Cancel, Demand, Event, Message, Request, Sink, Sizer, text},
};

/// Runs models in this process, within a memory budget. Dropping it frees them all.
pub struct Engine {
    pub planner: Planner,
    voices: Voices,
    heat: Heat,
    /// A call has run since the last rest.
    has_run: bool,
    /// The files that the admitted runs may still need, soonest first.
    ahead: IndexSet<usize>,
}

impl Engine {
    /// Finds and checks the models' files, vocabularies and templates. Loads no weights.
    pub fn open(models: &[&Model], home: &Home, options: Options) -> Result<Self> {
        let (heat, planner) = (Heat::from_env()?, Planner::open(models, home, options)?);
        Ok(Self { voices: Voices::load(&planner.inventory)?, planner, heat, has_run: false, ahead: IndexSet::new() })
    }
}

impl Sizer for Engine {
    fn room(&self, model: &str) -> Result<usize> {
        self.planner.room(model)
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        Ok(self.voices.chat(self.planner.inventory.entry(model)?).prompt(messages)?.tokens.len())
    }
}

impl Backend for Engine {
    fn admit(&mut self, forecast: &[Vec<Demand>], sink: Sink<'_>) -> Result<()> {
        let Self { planner, voices, ahead, .. } = self;
        let budget = planner.budget()?;
        if planner.options.memory_budget.is_some_and(|given| given > budget.bytes) {
            sink(Event::Noted(format!(
                "The budget is lowered to {}, which is {}",
                text::size(budget.bytes),
                budget.reason
            )));
        }
        planner.plan(forecast)?;
        *ahead = forecast.iter().flatten().map(|demand| planner.file_number(&demand.model)).collect::<Result<_>>()?;
        voices.identify(&planner.inventory, sink)
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        self.run_round(round, cancel, sink);
    }
}
