//! Stops a run that reaches the spending cap, instead of letting it go on without its refused calls.
//!
//! Running out of money is no fault of a mode's, so it must not be scored as a missing seat or a failure. The run is
//! left interrupted, and a larger budget later finishes it without paying for any call twice.

use anyhow::Result;

use crate::{
    bench::anthropic::Anthropic,
    domain::{Backend, Call, Cancel, Demand, Event, Message, Request, Sink, Sizer, Stop},
};

pub const REACHED: &str = "the spending cap was reached; raise BENCH_BUDGET_USD and give the same command to go on";

/// The driver must be given a [`Cancel`] of the run's own, which this sets, so that the sweep goes on.
pub struct StopAtCap<'a> {
    pub backend: Box<dyn Backend>,
    /// The user's, which stops the sweep.
    pub cancel: &'a Cancel,
    pub reached: bool,
}

impl Sizer for StopAtCap<'_> {
    fn room(&self, model: &str) -> Result<usize> {
        self.backend.room(model)
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        self.backend.count(model, messages)
    }
}

impl Backend for StopAtCap<'_> {
    fn admit(&mut self, forecast: &[Vec<Demand>], sink: Sink<'_>) -> Result<()> {
        self.backend.admit(forecast, sink)
    }

    /// Calls in flight are paid for, so the round is left to end.
    fn run(&mut self, round: &[Request], stop_run: &Cancel, sink: Sink<'_>) {
        self.backend.run(round, self.cancel, &mut |event| match event {
            Event::Finished(call) if Anthropic::refused_by_cap(&call) => {
                self.reached = true;
                call.error.iter().for_each(|error| sink(Event::Noted(error.clone())));
                sink(Event::Finished(Box::new(Call { stop: Stop::Cancelled, ..*call })));
            }
            event => sink(event),
        });
        if self.reached || self.cancel.is_set() {
            stop_run.set();
        }
    }
}
