//! The one loop: ask each run's protocol for a round, give them to the back end as one, and record what happens.

use anyhow::{Context, Result, bail};

use super::recorder::{Job, Recorder};
use crate::{
    domain::{Backend, Cancel, Event, Request, Run, Sink, Status, TokenCounter},
    protocol::{self, Halt},
};

/// Takes one run to its end, and saves it after every call.
pub fn drive(job: Job, backend: &mut dyn Backend, sink: Sink<'_>) -> Result<Run> {
    let mut record = None;
    run_batch(&mut [job], backend, &mut |_, event| sink(event), &mut |_, run| record = Some(run))?;
    Ok(record.expect("every run ends"))
}

/// Takes runs to their ends together, so that a model is loaded once for all of them. Each is saved after every call.
///
/// `sink` is told which job an event is for; one about the machine goes to them all. `ended` gets each record as soon
/// as its run is over and unlocked, whatever its status. An error means that the runs were refused before any model
/// was loaded, and the jobs still hold their locks.
pub fn run_batch(
    jobs: &mut [Job],
    backend: &mut dyn Backend,
    sink: &mut dyn FnMut(usize, Event),
    ended: &mut dyn FnMut(usize, Run),
) -> Result<()> {
    let mut forecast = Vec::<Vec<_>>::new();
    for job in &*jobs {
        for (number, round) in protocol::forecast(&job.run, backend)?.into_iter().enumerate() {
            forecast.resize(forecast.len().max(number + 1), Vec::new());
            forecast[number].extend(round);
        }
    }
    let is_shared = jobs.len() > 1;
    let mut open: Vec<_> = jobs.iter_mut().map(Recorder::new).enumerate().collect();
    backend.admit(&forecast, &mut |event| dispatch(&mut open, event, sink))?;
    for (_, recorder) in &mut open {
        recorder.job.run.untimed |= is_shared;
        recorder.save().context(Job::CANNOT_SAVE)?;
    }
    let mut round = Vec::<Request>::new();
    loop {
        let last = std::mem::take(&mut round);
        open.retain_mut(|(index, recorder)| {
            let sink = &mut |event| sink(*index, event);
            let (status, error) =
                match advance(recorder, last.iter().filter(|call| call.key.run == *index), backend, sink) {
                    Ok(None) => (Status::Complete, None),
                    Ok(Some(_)) if recorder.job.cancel.is_set() => (Status::Interrupted, None),
                    Ok(Some(mut requests)) => {
                        for request in &mut requests {
                            (request.key.run, request.cancel) = (*index, recorder.job.cancel.clone());
                        }
                        round.append(&mut requests);
                        return true;
                    }
                    Err(error) => (Status::Failed, Some(format!("{error:#}"))),
                };
            ended(*index, recorder.close(status, error, sink));
            false
        });
        if round.is_empty() {
            return Ok(());
        }
        let cancel = Cancel::all(round.iter().map(|request| &request.cancel));
        backend.run(&round, &cancel, &mut |event| dispatch(&mut open, event, sink));
    }
}

fn dispatch(open: &mut [(usize, Recorder<'_>)], mut event: Event, sink: &mut dyn FnMut(usize, Event)) {
    let owner = event.key_mut().map(|key| std::mem::take(&mut key.run));
    for (index, recorder) in open.iter_mut().filter(|(index, _)| owner.is_none_or(|owner| owner == *index)) {
        recorder.take(event.clone(), &mut |event| sink(*index, event));
    }
}

/// Records where a run stands after its `last` round. Gives its next one, or None if it has its answer.
fn advance<'a>(
    recorder: &mut Recorder<'_>,
    mut last: impl Iterator<Item = &'a Request>,
    counter: &dyn TokenCounter,
    sink: Sink<'_>,
) -> Result<Option<Vec<Request>>> {
    let Job { run, cancel, .. } = &*recorder.job;
    if let Some(request) = last.find(|request| !cancel.is_set() && run.finished(&request.key).is_none()) {
        bail!("the back end did not make the {} call", request.key);
    }
    let (decision, outcome) = protocol::decide(run, counter);
    let triaged = decision.triage.filter(|_| run.triage.is_none()).map(Event::Triaged);
    let planned = decision.plan.filter(|_| !std::mem::replace(&mut recorder.has_planned, true)).map(Event::Planned);
    (recorder.job.run.review, recorder.job.run.vote) = (decision.review, decision.vote);
    for event in triaged.into_iter().chain(planned).chain(decision.warnings.into_iter().map(Event::Warned)) {
        recorder.take(event, sink);
    }
    match outcome {
        Ok(()) => {
            let run = &mut recorder.job.run;
            (run.answer, run.conclusion, run.notes) = (decision.answer, decision.conclusion, decision.notes);
        }
        Err(Halt::Round(round)) => return Ok(Some(round)),
        Err(Halt::Failed(cause)) => return Err(cause),
    }
    Ok(None)
}
