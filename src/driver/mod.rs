//! The one loop: ask the protocol for a round, give it to the back end, record what happens.

mod outlet;
mod recorder;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};

use self::recorder::Recorder;
use crate::{
    domain::{Backend, Cancel, Event, Run, Sink, Status},
    protocol::{self, Next},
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
    let forecast = protocol::forecast(&run, backend)?;
    let mut recorder = Recorder::new(run, sink);
    backend.admit(&forecast, &mut |event| recorder.take(event))?;
    if let Some(store) = store {
        recorder
            .keep_in(store)
            .context("cannot save the run; use --no-save, or set COUNCIL_HOME to a writable folder")?;
    }
    let (status, error) = match deliberate(&mut recorder, backend, cancel) {
        Ok(status) => (status, None),
        Err(error) => (Status::Failed, Some(format!("{error:#}"))),
    };
    Ok(recorder.close(status, error))
}

fn deliberate(recorder: &mut Recorder<'_>, backend: &mut dyn Backend, cancel: &Cancel) -> Result<Status> {
    loop {
        let standing = protocol::standing(&recorder.run, backend)?;
        if let Some(triage) = standing.triage.filter(|_| recorder.run.triage.is_none()) {
            recorder.take(Event::Triaged(triage));
        }
        recorder.run.review = standing.review;
        if let Some(plan) = standing.plan.filter(|_| recorder.run.plan.is_none()) {
            recorder.take(Event::Planned(plan));
        }
        standing.warnings.into_iter().for_each(|warning| recorder.take(Event::Warned(warning)));
        match standing.next {
            Next::Done(answer) => {
                recorder.run.answer = answer;
                return Ok(Status::Complete);
            }
            Next::Failed(cause) => anyhow::bail!(cause),
            Next::Round(_) if cancel.is_set() => return Ok(Status::Interrupted),
            Next::Round(round) => {
                backend.run(&round, cancel, &mut |event| recorder.take(event));
                let unmade = round.iter().find(|request| recorder.run.finished(&request.key).is_none());
                if let Some(request) = unmade.filter(|_| !cancel.is_set()) {
                    anyhow::bail!("the back end did not make the {} call", request.key);
                }
            }
        }
    }
}
