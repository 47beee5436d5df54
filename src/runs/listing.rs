//! Listing saved runs, for the terminal and the server alike.

use anyhow::{Error, Result};
use jiff::Timestamp;
use rayon::{iter::Either, prelude::*};
use serde::Serialize;

use super::{Query, RunSummary, Store};
use crate::domain::{Mode, Status};

/// A run's line in a list.
#[derive(Debug, Serialize)]
pub struct ListedRun {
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
    pub runs: Vec<ListedRun>,
    /// How many there would be with no limit.
    pub total: usize,
    /// Records that would not open, and so are left out, by id.
    #[serde(skip)]
    pub faults: Vec<(String, Error)>,
}

impl ListedRun {
    pub(super) fn new(
        id: &str,
        RunSummary { created, mode, status, seconds, question, settings, .. }: RunSummary,
    ) -> Self {
        let (cabinet, plan_only) = (settings.cabinet, settings.plan_only);
        Self { id: id.into(), created, mode, cabinet, status, plan_only, seconds, question }
    }
}

impl Store {
    pub fn list(&self, query: &Query, limit: usize) -> Result<Listing> {
        let (ids, mut runs, mut faults) = (self.ids()?, Vec::new(), Vec::new());
        let summary = |id: &String| match RunSummary::load(self, id) {
            Ok(run) => Either::Left(ListedRun::new(id, run)),
            Err(fault) => Either::Right((id.clone(), fault)),
        };
        // With no words to look for, the runs past the limit are only counted.
        let (wanted, mut unread) = (if query.is_empty() { limit } else { usize::MAX }, &ids[..]);
        while runs.len() < wanted && !unread.is_empty() {
            let next;
            (next, unread) = unread.split_at(unread.len().min(wanted - runs.len()));
            let (found, failed): (Vec<_>, Vec<_>) =
                next.par_iter().filter(|id| !query.excludes(self, id)).map(summary).collect();
            runs.extend(found);
            faults.extend(failed);
        }
        let total = runs.len() + unread.len();
        runs.truncate(limit);
        Ok(Listing { runs, total, faults })
    }
}
