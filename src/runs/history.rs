//! Listing and deleting saved runs, for the terminal and the server alike.

use anyhow::{Error, Result};
use jiff::Timestamp;
use serde::Serialize;

use super::{Marks, Query, Store};
use crate::domain::{Mode, Run, Status};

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

impl From<Run> for Summary {
    fn from(Run { id, created, mode, status, seconds, question, settings, .. }: Run) -> Self {
        Self { id, created, mode, cabinet: settings.cabinet, status, plan_only: settings.plan_only, seconds, question }
    }
}

impl Store {
    pub fn list(&self, query: &Query, limit: usize) -> Result<Listing> {
        let (ids, mut faults) = (self.ids()?, Vec::new());
        let readable = ids.iter().filter_map(|id| self.load(id).map_err(|fault| faults.push(fault)).ok());
        let mut matching = readable.filter(|run| query.matches(run));
        let runs: Vec<_> = matching.by_ref().take(limit).map(Summary::from).collect();
        let total = if query.is_empty() { ids.len() } else { runs.len() + matching.count() };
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
        Ok(Deletion { deleted: ids, derived })
    }
}
