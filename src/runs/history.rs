//! Listing and deleting saved runs, for the terminal and the server alike.

use anyhow::{Error, Result};
use jiff::Timestamp;
use rayon::{iter::Either, prelude::*};
use serde::Serialize;

use super::{Gist, Marks, Query, Store};
use crate::domain::{Mode, Status};

/// A run's line in a list.
#[derive(Debug, Serialize)]
pub struct Summary {
    pub id: String,
    pub created: Timestamp,
    pub mode: Mode,
    pub cabinet: String,
    pub status: Status,
    /// It was asked to stop once it had a plan.
    pub plan_only: bool,
    pub seconds: f64,
    pub question: String,
}

#[derive(Debug, Serialize)]
pub struct Listing {
    /// Newest first.
    pub runs: Vec<Summary>,
    /// How many there would be with no limit.
    pub total: usize,
    /// Records that would not open, and so are left out.
    #[serde(skip)]
    pub faults: Vec<Error>,
}

#[derive(Debug, Serialize)]
pub struct Deletion {
    pub deleted: Vec<String>,
    /// Runs that came from those, were kept, and still hold their text.
    pub derived: Vec<String>,
}

impl Summary {
    fn new(id: &str, Gist { created, mode, status, seconds, question, settings, .. }: Gist) -> Self {
        let (cabinet, plan_only) = (settings.cabinet, settings.plan_only);
        Self { id: id.into(), created, mode, cabinet, status, plan_only, seconds, question }
    }
}

impl Store {
    pub fn list(&self, query: &Query, limit: usize) -> Result<Listing> {
        let (ids, mut runs, mut faults) = (self.ids()?, Vec::new(), Vec::new());
        let summary = |id: &String| match Gist::load(self, id) {
            Ok(run) => query.matches(&run).then(|| Either::Left(Summary::new(id, run))),
            Err(fault) => Some(Either::Right(fault)),
        };
        // With no words to look for, the runs past the limit are only counted.
        let (wanted, mut unread) = (if query.is_empty() { limit } else { usize::MAX }, &ids[..]);
        while runs.len() < wanted && !unread.is_empty() {
            let next;
            (next, unread) = unread.split_at(unread.len().min(wanted - runs.len()));
            let (found, failed): (Vec<_>, Vec<_>) = next.par_iter().filter_map(summary).collect();
            runs.extend(found);
            faults.extend(failed);
        }
        let total = runs.len() + unread.len();
        runs.truncate(limit);
        Ok(Listing { runs, total, faults })
    }

    /// Deletes runs with their marks, and tells `gone` of each, since a later one may fail.
    pub fn delete_all(
        &self,
        mut ids: Vec<String>,
        with_derived: bool,
        marks: &Marks,
        mut gone: impl FnMut(&str),
    ) -> Result<Deletion> {
        let mut derived = self.derived(&ids)?;
        if with_derived {
            ids.append(&mut derived);
        }
        ids.iter().try_for_each(|id| self.delete(id).and_then(|()| marks.delete(id)).map(|()| gone(id)))?;
        self.delete_orphans()?;
        Ok(Deletion { deleted: ids, derived })
    }
}
