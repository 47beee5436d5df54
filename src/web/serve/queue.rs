//! The runs that are waiting or going on, and the limits on adding to them.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::http::StatusCode;

use super::{
    error::{ApiError, ApiResult},
    live::{LiveRun, RunEnd},
};
use crate::{
    domain::{Refusal, Status},
    driver::Job,
};

const MINUTE: Duration = Duration::from_secs(60);
/// More would only make the first of them wait for the last.
const MOST_TOGETHER: usize = 8;

#[derive(Clone, Copy)]
pub struct QueueLimits {
    /// The most runs that may wait.
    pub queue: usize,
    pub runs_a_minute: usize,
}

pub struct Waiting {
    pub job: Job,
    pub live: Arc<LiveRun>,
    pub kind: BatchKind,
}

/// What runs must have in common to share a batch: their cabinet, whether its models think, and their matter, since
/// a back end's notes go to them all. None goes alone.
pub type BatchKind = Option<(String, Option<bool>, Option<String>)>;

pub enum Task {
    /// Runs that can share their rounds.
    Run(Vec<Waiting>),
    Unload,
    /// Nothing has come for a moment.
    Idle,
}

pub struct RunQueue {
    limits: QueueLimits,
    /// When each of the last minute's runs came. Held throughout a submission, so that they take turns.
    arrivals: Mutex<VecDeque<Instant>>,
    /// Never held while a file is read or written.
    state: Mutex<QueueState>,
    changed: Condvar,
}

#[derive(Default)]
struct QueueState {
    waiting: VecDeque<Waiting>,
    /// Those, and the runs that are going on.
    live: HashMap<String, Arc<LiveRun>>,
    unload: bool,
    closed: bool,
}

/// Nothing here is left half changed by a panic, and one request's must not fail all the rest.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RunQueue {
    pub fn new(limits: QueueLimits) -> Self {
        Self { limits, arrivals: Mutex::default(), state: Mutex::default(), changed: Condvar::new() }
    }

    /// Takes all of these or none. Each is saved at once, so that even a crash loses no question.
    /// Runs whose times are compared go `alone`.
    pub fn submit(&self, jobs: Vec<Job>, alone: bool) -> ApiResult<Vec<Arc<LiveRun>>> {
        let mut arrivals = lock(&self.arrivals);
        arrivals.retain(|arrival| arrival.elapsed() < MINUTE);
        self.check_room(&arrivals, jobs.len())?;
        let mut waiting = Vec::new();
        for job in jobs {
            let record = job.record(Status::Running, None);
            job.save(&record)?;
            let live = Arc::new(LiveRun::new(record, job.cancel.clone()));
            let settings = &job.run.settings;
            let kind = (!alone && job.may_share_batch())
                .then(|| (settings.cabinet.clone(), settings.thinking, settings.matter_name().map(String::from)));
            waiting.push(Waiting { job, live, kind });
        }
        let lives: Vec<_> = waiting.iter().map(|waiting| waiting.live.clone()).collect();
        arrivals.extend(lives.iter().map(|_| Instant::now()));

        let mut state = lock(&self.state);
        state.live.extend(lives.iter().map(|live| (live.run.id.clone(), live.clone())));
        state.waiting.extend(waiting);
        self.changed.notify_one();
        Ok(lives)
    }

    fn check_room(&self, arrivals: &VecDeque<Instant>, more: usize) -> ApiResult<()> {
        let (state, QueueLimits { queue, runs_a_minute }) = (lock(&self.state), self.limits);
        let (message, wait) = if state.closed {
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping"));
        } else if let Some(excess) = (arrivals.len() + more).checked_sub(runs_a_minute.saturating_add(1)) {
            let age = arrivals.get(excess).map(Instant::elapsed).unwrap_or_default();
            let wait = MINUTE.saturating_sub(age).as_secs() + 1;
            (format!("the limit is {runs_a_minute} runs a minute (--rate); try again in {wait} s"), wait)
        } else if state.waiting.len() + more > queue {
            (format!("the queue is full: it holds {queue} questions (--queue); try again when one is answered"), 5)
        } else {
            return Ok(());
        };
        Err(ApiError { retry_after: Some(wait), ..ApiError::new(StatusCode::TOO_MANY_REQUESTS, message) })
    }

    pub fn live(&self, id: &str) -> Option<Arc<LiveRun>> {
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
        let place = state.waiting.iter().position(|waiting| waiting.live.run.id == id)?;
        Some(place + state.live.len() - state.waiting.len())
    }

    /// A run that was waiting ends at once. One that is going on ends with its round.
    pub fn stop(&self, live: &LiveRun) {
        live.cancel.set();
        // Those who watch it are shown that it is stopping.
        live.log.send_modify(|_| {});
        let mut state = lock(&self.state);
        let place = state.waiting.iter().position(|waiting| std::ptr::eq(&*waiting.live, live));
        let waiting = place.and_then(|place| state.waiting.remove(place));
        drop(state);
        waiting.into_iter().for_each(|waiting| self.abandon(waiting.job, live, None));
    }

    /// Ends a run that was never driven: as failed if there is a `cause`, and otherwise as interrupted.
    pub fn abandon(&self, job: Job, live: &LiveRun, cause: Option<&anyhow::Error>) {
        let status = if cause.is_some() { Status::Failed } else { Status::Interrupted };
        let run = job.record(status, cause.map(|cause| format!("{cause:#}")));
        // Failing this, the record that was saved on its arrival reads as interrupted.
        _ = job.save(&run);
        drop(job);
        self.end(live, RunEnd { run, refused: cause.is_some_and(|cause| cause.is::<Refusal>()) });
    }

    /// The run is unlocked by now, so its id may already be that of its own resumption.
    pub fn end(&self, live: &LiveRun, end: RunEnd) {
        lock(&self.state).live.retain(|_, other| !std::ptr::eq(&**other, live));
        live.log.send_modify(|log| log.end = Some(Arc::new(end)));
    }

    /// Has the models freed before the next run.
    pub fn unload(&self) {
        lock(&self.state).unload = true;
        self.changed.notify_one();
    }

    /// Waits up to a second for something to do. None once the queue is closed.
    pub fn next(&self) -> Option<Task> {
        let idle = |state: &mut QueueState| state.waiting.is_empty() && !state.unload && !state.closed;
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
        for other in std::mem::take(&mut state.waiting) {
            if batch.len() < MOST_TOGETHER && other.kind.is_some() && other.kind == batch[0].kind {
                batch.push(other);
            } else {
                state.waiting.push_back(other);
            }
        }
        Some(Task::Run(batch))
    }

    /// Those that can join a batch of this `kind` with so many `running`. They come only from the front, so that a
    /// run of another kind does not wait for ever.
    pub fn joining(&self, kind: &BatchKind, running: usize) -> Vec<Waiting> {
        let mut state = lock(&self.state);
        let room = if kind.is_none() || state.unload { 0 } else { MOST_TOGETHER.saturating_sub(running) };
        let count = state.waiting.iter().take(room).take_while(|waiting| waiting.kind == *kind).count();
        state.waiting.drain(..count).collect()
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
