//! Listing saved runs, for the terminal and the server alike.

use anyhow::{Error, Result};
use jiff::Timestamp;
use rayon::prelude::*;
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
    /// The matches past the limit are only counted.
    pub fn list(&self, query: &Query, limit: usize) -> Result<Listing> {
        let matches: Vec<_> = self.ids()?.into_par_iter().filter(|id| query.accepts(self, id)).collect();
        let (mut runs, mut faults, mut unread) = (Vec::new(), Vec::new(), &matches[..]);
        while runs.len() < limit && !unread.is_empty() {
            let next;
            (next, unread) = unread.split_at(unread.len().min(limit - runs.len()));
            for (id, summary) in next.iter().zip(RunSummary::load_all(self, next)) {
                match summary {
                    Ok(summary) => runs.push(ListedRun::new(id, summary)),
                    Err(fault) => faults.push((id.clone(), fault)),
                }
            }
        }
        Ok(Listing { total: runs.len() + unread.len(), runs, faults })
    }
}
