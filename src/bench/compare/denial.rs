//! Stops a run whose calls are denied, by the spending cap or by a server, instead of letting it go on without them.
//!
//! Running out of money, a wrong key or an outage is no fault of a mode's, so it must not be scored as a missing seat
//! or a failure. The run is left interrupted, and is finished later without paying for any call twice.

use anyhow::Result;

use crate::{
    bench::anthropic::Anthropic,
    domain::{Backend, Call, Cancel, ContextEstimate, Embedder, Event, Message, Request, Sink, Stop, TokenCounter},
};

const REACHED: &str = "the spending cap was reached; raise BENCH_BUDGET_USD and give the same command to go on";

/// The driver must be given a [`Cancel`] of the run's own, which this sets, so that the sweep goes on.
pub struct StopIfDenied<'a> {
    pub backend: Box<dyn Backend>,
    /// The user's, which stops the sweep.
    pub cancel: &'a Cancel,
    /// Why a call was denied, and what to do.
    pub denial: Option<String>,
}

impl TokenCounter for StopIfDenied<'_> {
    fn capacity(&self, model: &str) -> Result<usize> {
        self.backend.capacity(model)
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        self.backend.count(model, messages)
    }
}

impl Backend for StopIfDenied<'_> {
    fn admit(&mut self, forecast: &[Vec<ContextEstimate>], sink: Sink<'_>) -> Result<()> {
        self.backend.admit(forecast, sink)
    }

    fn embedder(&mut self, _stop_run: &Cancel, sink: Sink<'_>) -> Result<Option<Box<dyn Embedder + '_>>> {
        self.backend.embedder(self.cancel, sink)
    }

    /// Calls in flight are paid for, so the round is left to end.
    fn run(&mut self, round: &[Request], stop_run: &Cancel, sink: Sink<'_>) {
        self.backend.run(round, self.cancel, &mut |event| match event {
            Event::Finished(call) if was_denied(&call) => {
                let error = call.error.clone().unwrap_or_default();
                self.denial = Some(match Anthropic::refused_by_cap(&call) {
                    true => REACHED.into(),
                    false => format!("{error}; give the same command to go on"),
                });
                sink(Event::Noted(error));
                sink(Event::Finished(Box::new(Call { stop: Stop::Cancelled, ..*call })));
            }
            event => sink(event),
        });
        if self.denial.is_some() || self.cancel.is_set() {
            stop_run.set();
        }
    }
}

/// A remote call that failed before the model had written anything.
fn was_denied(call: &Call) -> bool {
    call.model.endpoint.is_some() && call.stop == Stop::Error && call.tokens.completion == 0 && call.output.is_empty()
}
