//! The only way to create, resume, redo or delete a run, and the rules for redacted ones.
//!
//! A run's lock is taken before its record is read, and its [`Job`] holds that until the last save. So no record is
//! changed twice at once, and one that is deleted stays so.

use anyhow::{Context, Result};
use serde::Serialize;

use super::{question::Question, recorder::Job};
use crate::{
    cabinet::{Config, Home},
    checks::redaction::Redactor,
    domain::{MatterContext, Plan, Refusal, Run, Status, text},
    matters::Matters,
    protocol::{self, rerun},
    refuse,
    retrieval::EmbeddingCache,
    runs::{Lease, Marks, Store, Sweeps, Unavailable},
};

/// A new question goes to its own matter. All else is done to the runs of `store`, which at first are those with none.
#[derive(Clone)]
pub struct RunService {
    pub store: Store,
    pub matters: Matters,
    pub(super) marks: Marks,
    pub(super) sweeps: Sweeps,
}

#[derive(Debug, Serialize)]
pub struct Deletion {
    pub deleted: Vec<String>,
    /// Runs that came from those, were kept, and still hold their text.
    pub derived: Vec<String>,
    /// Sweeps that still hold their questions.
    pub sweeps: Vec<String>,
}

impl RunService {
    pub fn new(home: &Home) -> Self {
        Self {
            store: Store::new(home),
            matters: Matters::new(home),
            marks: Marks::new(home),
            sweeps: Sweeps::new(home),
        }
    }

    /// Writes no record yet, and never will unless `saved`.
    pub fn create(&self, config: &Config, question: Question, saved: bool) -> Result<Job> {
        let earlier = self.earlier(&question)?;
        self.create_after(config, question, earlier, saved)
    }

    /// The run that a question's `follow_up` names.
    pub fn earlier(&self, question: &Question) -> Result<Option<Run>> {
        question.follow_up.as_ref().map(|id| self.matters.load(question.matter.as_deref(), id)).transpose()
    }

    /// [`Self::create`], after a run that need not be saved.
    pub fn create_after(&self, config: &Config, question: Question, earlier: Option<Run>, saved: bool) -> Result<Job> {
        let redact = question.redact;
        let job = self.matter_for(&question, earlier.as_ref()).and_then(|matter| {
            let service = self.within(self.matters.store(matter.as_ref().map(|matter| matter.name.as_str()))?);
            service.start(question.into_run(config, earlier, matter.as_ref())?, saved)
        });
        job.map_err(|error| mask_refusal(redact, error))
    }

    /// [`Self::create`], for a new run whose settings no [`Question`] gives.
    pub fn start(&self, run: Run, saved: bool) -> Result<Job> {
        protocol::validate(&run)?;
        let lease = saved.then(|| self.matters.lease(&self.store, &run.id)).transpose().context(Job::CANNOT_SAVE)?;
        Ok(self.job(run, lease))
    }

    /// A run that was moved into a matter says so from now on, though it goes on without the matter's facts.
    fn job(&self, mut run: Run, lease: Option<Lease>) -> Job {
        let moved_to = self.store.matter().map(|name| MatterContext { name: name.into(), ..MatterContext::default() });
        run.settings.matter = run.settings.matter.or(moved_to);
        Job::new(run, lease, &EmbeddingCache::of(&self.store))
    }

    pub fn resume(&self, id: &str) -> Result<Job> {
        self.reopen(id, rerun::resume)
    }

    /// The saved run, as `change` leaves it.
    pub fn reopen(&self, id: &str, change: impl FnOnce(Run) -> Result<Run>) -> Result<Job> {
        let lease = self.matters.lease(&self.store, id)?;
        let mut run = unredacted(self.store.load(id)?)?;
        // The lock is ours, so whoever left it running has died.
        if run.status == Status::Running {
            run.status = Status::Interrupted;
        }
        let run = change(run)?;
        protocol::validate(&run)?;
        Ok(self.job(run, Some(lease)))
    }

    pub fn redo(&self, id: &str, seat: &str, note: Option<&str>, seed: Option<u64>) -> Result<Job> {
        let (run, note) = (self.store.load(id)?, note.map(|note| text::typed("the note", note)).transpose()?);
        if run.status == Status::Running {
            return Err(Unavailable::Running(run.id).into());
        }
        self.start(rerun::redo(unredacted(run)?, seat, note.as_deref(), seed)?, true)
    }

    /// Deletes runs with their marks and vectors, unless one is running. `gone` is told of each, since a later one may fail.
    pub fn delete(&self, mut ids: Vec<String>, with_derived: bool, mut gone: impl FnMut(&str)) -> Result<Deletion> {
        let mut derived = self.store.derived(&ids)?;
        if with_derived {
            ids.append(&mut derived);
        }
        // Holding every lock at once could pass the limit on open files.
        ids.iter().try_for_each(|id| self.store.lease(id).map(drop))?;
        for id in &ids {
            // Before the record, without which this could not be tried again.
            EmbeddingCache::of(&self.store).delete(id)?;
            self.store.delete(id)?;
            self.marks.delete(id)?;
            gone(id);
        }
        self.store.delete_orphans()?;
        Ok(Deletion { sweeps: self.sweeps.holding(&ids)?, deleted: ids, derived })
    }

    /// The sweep goes after its runs, so that this can be tried again.
    pub fn delete_sweep(&self, id: &str) -> Result<Deletion> {
        let lease = self.sweeps.lease(id)?.with_context(|| format!("sweep {id} is still running"))?;
        let mut deletion = self.delete(self.sweeps.load(id)?.runs().cloned().collect(), false, |_| {})?;
        deletion.sweeps.retain(|other| other != id);
        lease.delete().map(|()| deletion)
    }
}

impl Job {
    /// A back end's notes go to every run in a batch, and may quote a request, so a redacted run has its own.
    pub fn may_share_batch(&self) -> bool {
        !self.run.settings.redact
    }
}

/// A refusal may quote the input that it refuses.
pub fn mask_refusal(redact: bool, error: anyhow::Error) -> anyhow::Error {
    match error.downcast_ref() {
        Some(Refusal(reason)) if redact => Refusal(Redactor::default().mask(reason)).into(),
        _ => error,
    }
}

pub fn plan_of(run: &Run) -> Result<Plan> {
    unredacted(run.clone())?.plan.context("that run has no plan")
}

fn unredacted(run: Run) -> Result<Run> {
    if run.settings.redact {
        refuse!("run {} is redacted, so its record lacks what the models were told", run.id);
    }
    Ok(run)
}
