//! The runs that are waiting or going on, and the limits on adding to them.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use axum::http::StatusCode;

use super::{
    fault::{Fault, Reply},
    live::{End, Live},
    lock,
};
use crate::{
    cabinet::Cabinet,
    domain::{Refusal, Run, Status},
    driver::{self, Standby},
    protocol,
    runs::{Lease, Store},
};

const MINUTE: Duration = Duration::from_secs(60);
/// More would only make the first of them wait for the last.
const MOST_TOGETHER: usize = 8;

#[derive(Clone, Copy)]
pub struct Limits {
    /// The most runs that may wait.
    pub queue: usize,
    pub runs_a_minute: usize,
}

/// A run to be made.
pub struct Matter {
    pub run: Run,
    pub cabinet: Cabinet,
    pub saved: bool,
    /// It shares no batch, since its time is compared with another's.
    pub alone: bool,
}

pub struct Job {
    pub matter: Matter,
    pub live: Arc<Live>,
    /// Held while it waits, so that its record reads as running and no other process takes it up.
    pub lease: Option<Lease>,
}

pub enum Task {
    /// Runs that can share their rounds.
    Hear(Vec<Job>),
    Unload,
    /// Nothing has come for a moment.
    Idle,
}

pub struct Docket {
    store: Store,
    limits: Limits,
    /// When each of the last minute's runs came. Held throughout a submission, so that they take turns.
    arrivals: Mutex<VecDeque<Instant>>,
    /// Never held while a file is read or written.
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    /// Those, and the runs that are going on.
    live: HashMap<String, Arc<Live>>,
    unload: bool,
    closed: bool,
}

impl Matter {
    pub fn new(run: Run, cabinet: Cabinet) -> Self {
        Self { run, cabinet, saved: true, alone: false }
    }

    /// A back end's notes go to every run in a batch, and may quote a request, so a redacted run has its own.
    fn can_join(&self, first: &Self) -> bool {
        let shares = |matter: &Self| !matter.alone && !matter.run.settings.redact;
        let opened = first.models();
        (shares(self) && shares(first))
            && (&self.cabinet.name, self.saved) == (&first.cabinet.name, first.saved)
            && self.models().iter().all(|model| opened.contains(model))
    }

    fn models(&self) -> indexmap::IndexSet<&str> {
        Standby::models(&self.cabinet, &self.run)
    }
}

impl Docket {
    pub fn new(store: Store, limits: Limits) -> Self {
        Self { store, limits, arrivals: Mutex::default(), state: Mutex::default(), changed: Condvar::new() }
    }

    /// Takes all of these or none. Each is saved at once, so that even a crash loses no question.
    pub fn submit(&self, matters: Vec<Matter>) -> Reply<Vec<Arc<Live>>> {
        matters.iter().try_for_each(|matter| protocol::validate(&matter.run))?;
        let mut arrivals = lock(&self.arrivals);
        arrivals.retain(|arrival| arrival.elapsed() < MINUTE);
        self.check_room(&arrivals, matters.len())?;
        let jobs = matters.into_iter().map(|matter| self.prepare(matter)).collect::<Reply<Vec<_>>>()?;
        let lives: Vec<_> = jobs.iter().map(|job| job.live.clone()).collect();
        arrivals.extend(lives.iter().map(|_| Instant::now()));

        let mut state = lock(&self.state);
        state.live.extend(lives.iter().map(|live| (live.run.id.clone(), live.clone())));
        state.waiting.extend(jobs);
        self.changed.notify_one();
        Ok(lives)
    }

    fn check_room(&self, arrivals: &VecDeque<Instant>, more: usize) -> Reply<()> {
        let (state, Limits { queue, runs_a_minute }) = (lock(&self.state), self.limits);
        let (message, wait) = if state.closed {
            return Err(Fault::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
        } else if let Some(excess) = (arrivals.len() + more).checked_sub(runs_a_minute.saturating_add(1)) {
            let age = arrivals.get(excess).map(Instant::elapsed).unwrap_or_default();
            let wait = MINUTE.saturating_sub(age).as_secs() + 1;
            (format!("the limit is {runs_a_minute} runs a minute (--rate); try again in {wait} s"), wait)
        } else if state.waiting.len() + more > queue {
            (format!("the queue is full: it holds {queue} questions (--queue); try again when one is answered"), 5)
        } else {
            return Ok(());
        };
        Err(Fault { retry_after: Some(wait), ..Fault::new(StatusCode::TOO_MANY_REQUESTS, message) })
    }

    fn prepare(&self, matter: Matter) -> Reply<Job> {
        if self.live(&matter.run.id).is_some() {
            return Err(Fault::still_running(&matter.run.id));
        }
        let record = driver::record_of(matter.run.clone(), Status::Running, None);
        let lease = matter.saved.then(|| self.store.lease(&record.id)).transpose()?;
        lease.iter().try_for_each(|lease| lease.save(&record))?;
        Ok(Job { matter, live: Arc::new(Live::new(record)), lease })
    }

    pub fn live(&self, id: &str) -> Option<Arc<Live>> {
        lock(&self.state).live.get(id).cloned()
    }

    /// How many runs are going on, and how many are waiting.
    pub fn load(&self) -> (usize, usize) {
        let state = lock(&self.state);
        (state.live.len() - state.waiting.len(), state.waiting.len())
    }

    /// How many runs are before this one. None unless it is waiting.
    pub fn ahead_of(&self, id: &str) -> Option<usize> {
        let state = lock(&self.state);
        let place = state.waiting.iter().position(|job| job.live.run.id == id)?;
        Some(place + state.live.len() - state.waiting.len())
    }

    /// A run that was waiting ends at once. One that is going on ends with its round.
    pub fn stop(&self, live: &Live) {
        live.cancel.set();
        // Those who watch it are shown that it is stopping.
        live.log.send_modify(|_| {});
        let mut state = lock(&self.state);
        let place = state.waiting.iter().position(|job| std::ptr::eq(&*job.live, live));
        let job = place.and_then(|place| state.waiting.remove(place));
        drop(state);
        job.into_iter().for_each(|job| self.abandon(job, None));
    }

    /// Ends a run that the driver never took: as failed if there is a `cause`, and otherwise as interrupted.
    pub fn abandon(&self, Job { matter, live, lease }: Job, cause: Option<&anyhow::Error>) {
        let status = if cause.is_some() { Status::Failed } else { Status::Interrupted };
        let run = driver::record_of(matter.run, status, cause.map(|cause| format!("{cause:#}")));
        if let Some(lease) = lease.or_else(|| matter.saved.then(|| self.store.lease(&run.id).ok())?) {
            // Failing this, the record that was saved on its arrival reads as interrupted.
            _ = lease.save(&run);
        }
        self.end(&live, End { run, refused: cause.is_some_and(|cause| cause.is::<Refusal>()) });
    }

    /// Only a run's first end counts. It is off the docket before anyone hears, so they may resume it at once.
    pub fn end(&self, live: &Live, end: End) {
        if !live.has_ended() {
            lock(&self.state).live.remove(&live.run.id);
            live.log.send_modify(|log| log.end = Some(Arc::new(end)));
        }
    }

    /// Has the models freed before the next run.
    pub fn unload(&self) {
        lock(&self.state).unload = true;
        self.changed.notify_one();
    }

    /// Waits up to a second for something to do. None once the docket is closed.
    pub fn next(&self) -> Option<Task> {
        let idle = |state: &mut State| state.waiting.is_empty() && !state.unload && !state.closed;
        let waited = self.changed.wait_timeout_while(lock(&self.state), Duration::from_secs(1), idle);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.closed {
            return None;
        } else if wait.timed_out() {
            return Some(Task::Idle);
        } else if std::mem::take(&mut state.unload) {
            return Some(Task::Unload);
        }
        let mut batch = vec![state.waiting.pop_front()?];
        for job in std::mem::take(&mut state.waiting) {
            if batch.len() < MOST_TOGETHER && job.matter.can_join(&batch[0].matter) {
                batch.push(job);
            } else {
                state.waiting.push_back(job);
            }
        }
        Some(Task::Hear(batch))
    }

    /// Stops every run, and takes no more.
    pub fn close(&self) {
        let _no_submission = lock(&self.arrivals);
        let mut state = lock(&self.state);
        state.closed = true;
        let lives: Vec<_> = state.live.values().cloned().collect();
        drop(state);
        self.changed.notify_one();
        lives.iter().for_each(|live| live.cancel.set());
        lives.iter().for_each(|live| self.stop(live));
    }
}
