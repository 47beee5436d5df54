//! What never changes about each saved run, remembered so that a server reads each record for it only once.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use anyhow::Result;
use rayon::prelude::*;

use super::{RunSummary, Store};

/// It holds none of the runs' text.
#[derive(Default)]
pub struct RunIndex(Mutex<HashMap<String, IndexedRun>>);

pub struct IndexedRun {
    pub cabinet: String,
    /// The nearest of its ancestors.
    pub parent: Option<String>,
}

impl RunIndex {
    /// The ids of the saved runs that `wanted` accepts, newest first. A record that will not open is not among them.
    pub fn find(&self, store: &Store, wanted: impl Fn(&IndexedRun) -> bool) -> Result<Vec<String>> {
        let (mut ids, mut known) = (store.ids()?, self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let read = |id: &&String| {
            let RunSummary { mut ancestors, settings, .. } = RunSummary::load(store, id).ok()?;
            Some((id.to_string(), IndexedRun { cabinet: settings.cabinet, parent: ancestors.pop() }))
        };
        let unknown: Vec<_> = ids.iter().filter(|id| !known.contains_key(*id)).collect();
        known.par_extend(unknown.par_iter().filter_map(read));
        ids.retain(|id| known.get(id).is_some_and(&wanted));
        Ok(ids)
    }
}
