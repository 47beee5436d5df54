//! The one loop: ask the protocol for a round, give it to the back end, record what happens.

mod fleet;
mod outlet;
mod question;
mod recorder;
mod sitting;
mod standby;
#[cfg(test)]
mod tests;

use anyhow::Result;

pub use self::{
    fleet::{Fleet, engagement},
    question::{Question, token_limit},
    standby::Standby,
};
use self::{recorder::Recorder, sitting::Sitting};
use crate::{
    domain::{Backend, Cancel, Event, Run, Sink, Status},
    protocol,
    runs::Store,
};

/// Takes a run to its end, saving it to `store` after every call.
///
/// An error means that the run was refused before any model was loaded, and nothing was saved.
/// After that the run is returned whatever happens, and its status says how it ended.
pub fn drive(
    run: Run,
    backend: &mut dyn Backend,
    store: Option<&Store>,
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Result<Run> {
    Ok(drive_all(vec![(run, cancel.clone())], backend, store, &mut |_, event| sink(event))?.remove(0))
}

/// [`drive`] for several runs at once. Each round holds the next calls of them all, so a model is loaded once for
/// all of them. `sink` is told which run an event is for; one about the machine goes to every run.
pub fn drive_all(
    runs: Vec<(Run, Cancel)>,
    backend: &mut dyn Backend,
    store: Option<&Store>,
    sink: &mut dyn FnMut(usize, Event),
) -> Result<Vec<Run>> {
    let mut forecast = Vec::<Vec<_>>::new();
    for (run, _) in &runs {
        for (number, round) in protocol::forecast(run, backend)?.into_iter().enumerate() {
            forecast.resize(forecast.len().max(number + 1), Vec::new());
            forecast[number].extend(round);
        }
    }
    let mut sitting = Sitting::new(runs, sink);
    backend.admit(&forecast, &mut |event| sitting.take(event))?;
    if let Some(store) = store {
        sitting.keep_in(store)?;
    }
    while let Some((round, cancel)) = sitting.next_round(backend) {
        backend.run(&round, &cancel, &mut |event| sitting.take(event));
    }
    Ok(sitting.into_runs())
}

/// The record of a run that is waiting to be driven, or never will be: checked, and masked if it is redacted.
pub fn record_of(run: Run, status: Status, error: Option<String>) -> Run {
    Recorder::new(run).close(status, error, &mut |_| {})
}
