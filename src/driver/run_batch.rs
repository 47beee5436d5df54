//! The one loop: ask each run's protocol for a round, give them to the back end as one, and record what happens.

use anyhow::{Context, Result, bail};

use super::recorder::{Job, Recorder};
use crate::{
    domain::{Backend, Cancel, Event, Request, Run, Sink, Status},
    engine::KeepAwake,
    protocol::{self, Halt},
};

/// Of each ranking. No call has room for more passages.
const KEPT_MATCHES: usize = 100;

/// Takes one run to its end, and saves it after every call.
pub fn drive(job: Job, backend: &mut dyn Backend, sink: Sink<'_>) -> Result<Run> {
    let mut record = None;
    run_batch(vec![job], backend, &mut |_, event| sink(event), &mut |_, run| record = Some(run))?;
    Ok(record.expect("every run ends"))
}

/// Takes runs to their ends together, as a [`RunBatch`] that nobody else joins.
/// An error means that they were refused before any model was loaded.
pub fn run_batch(
    mut jobs: Vec<Job>,
    backend: &mut dyn Backend,
    sink: BatchSink<'_>,
    ended: &mut dyn FnMut(usize, Run),
) -> Result<()> {
    let mut batch = RunBatch::default();
    batch.admit(&mut jobs, backend, sink)?;
    while batch.step(backend, sink, ended) {}
    Ok(())
}

/// Is told which run an event is for, counting from the first admitted. One about the machine goes to them all.
pub type BatchSink<'a> = &'a mut dyn FnMut(usize, Event);

/// Runs that share their rounds, so that a model is loaded once for all of them. Each is saved after every call.
#[derive(Default)]
pub struct RunBatch {
    open: Vec<(usize, Recorder)>,
    admitted: usize,
    last_round: Vec<Request>,
    awake: Option<KeepAwake>,
}

impl RunBatch {
    /// Those that are not over yet.
    pub fn runs(&self) -> impl Iterator<Item = &Run> {
        self.open.iter().map(|(_, recorder)| &recorder.job.run)
    }

    /// Takes all of `jobs`, which join the next round. If they are refused it takes none, and they keep their locks.
    pub fn admit(&mut self, jobs: &mut Vec<Job>, backend: &mut dyn Backend, sink: BatchSink<'_>) -> Result<()> {
        let mut forecast = Vec::<Vec<_>>::new();
        for job in &*jobs {
            for (number, round) in protocol::forecast(&job.run, backend)?.into_iter().enumerate() {
                forecast.resize(forecast.len().max(number + 1), Vec::new());
                forecast[number].extend(round);
            }
        }
        let mut joining: Vec<_> = (self.admitted..).zip(jobs.drain(..).map(Recorder::new)).collect();
        let admitted = backend.admit(&forecast, &mut |event| dispatch(&mut joining, event, sink));
        let save = |(_, recorder): &mut (usize, Recorder)| recorder.save().context(Job::CANNOT_SAVE);
        if let Err(cause) = admitted.and_then(|()| joining.iter_mut().try_for_each(save)) {
            jobs.extend(joining.into_iter().map(|(_, recorder)| recorder.job));
            return Err(cause);
        }
        for (index, recorder) in &mut joining {
            let carried = recorder.job.run.carried().map(Event::Noted);
            carried.into_iter().for_each(|event| recorder.take(event, &mut |event| sink(*index, event)));
        }
        self.admitted += joining.len();
        self.open.append(&mut joining);
        let is_shared = self.open.len() > 1;
        self.open.iter_mut().for_each(|(_, recorder)| recorder.job.run.untimed |= is_shared);
        self.awake.get_or_insert_with(KeepAwake::hold);
        Ok(())
    }

    /// Makes the next round of every run, and says if there was one. `ended` gets each record as soon as its run is
    /// over and unlocked, whatever its status.
    pub fn step(&mut self, backend: &mut dyn Backend, sink: BatchSink<'_>, ended: &mut dyn FnMut(usize, Run)) -> bool {
        let mut round = Vec::new();
        self.open.retain_mut(|(index, recorder)| {
            let sink = &mut |event| sink(*index, event);
            let last: Vec<_> = self.last_round.iter().filter(|call| call.key.run == *index).collect();
            let (status, error) = match advance(recorder, &last, backend, sink) {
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
            backend.release();
        } else {
            let cancel = Cancel::all(round.iter().map(|request| &request.cancel));
            backend.run(&round, &cancel, &mut |event| dispatch(&mut self.open, event, sink));
        }
        self.last_round = round;
        !self.last_round.is_empty()
    }
}

fn dispatch(open: &mut [(usize, Recorder)], mut event: Event, sink: BatchSink<'_>) {
    let owner = event.key_mut().map(|key| std::mem::take(&mut key.run));
    for (index, recorder) in open.iter_mut().filter(|(index, _)| owner.is_none_or(|owner| owner == *index)) {
        recorder.take(event.clone(), &mut |event| sink(*index, event));
    }
}

/// Records where a run stands after its `last` round. Gives its next one, or None if it has its answer.
fn advance(
    recorder: &mut Recorder,
    last: &[&Request],
    backend: &mut dyn Backend,
    sink: Sink<'_>,
) -> Result<Option<Vec<Request>>> {
    let Job { run, cancel, .. } = &recorder.job;
    if let Some(request) = last.iter().find(|request| !cancel.is_set() && run.finished(&request.key).is_none()) {
        bail!("the back end did not make the {} call", request.key);
    }
    let (decision, outcome) = protocol::decide(run, backend);
    let triaged = decision.triage.filter(|_| run.triage.is_none()).map(Event::Triaged);
    let planned = decision.plan.filter(|_| !std::mem::replace(&mut recorder.has_planned, true)).map(Event::Planned);
    let run = &mut recorder.job.run;
    (run.review, run.vote, run.passages_read) = (decision.review, decision.vote, decision.passages_read);
    for event in triaged.into_iter().chain(planned).chain(decision.warnings.into_iter().map(Event::Warned)) {
        recorder.take(event, sink);
    }
    match outcome {
        Ok(()) => {
            let run = &mut recorder.job.run;
            (run.answer, run.conclusion, run.notes) = (decision.answer, decision.conclusion, decision.notes);
        }
        Err(Halt::Round(round)) => return Ok(Some(round)),
        Err(Halt::Rank(queries)) => {
            let (seats, queries): (Vec<_>, Vec<_>) = queries.into_iter().unzip();
            let Some(mut rankings) = recorder.rank(&queries, backend, sink) else { return Ok(Some(Vec::new())) };
            rankings.iter_mut().for_each(|ranking| ranking.passages.truncate(KEPT_MATCHES));
            recorder.job.run.rankings.extend(seats.into_iter().zip(rankings));
            return advance(recorder, &[], backend, sink);
        }
        Err(Halt::Failed(cause)) => return Err(cause),
    }
    Ok(None)
}
