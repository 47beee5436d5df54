//! What never changes about each saved run, remembered so that a server reads each record for it only once.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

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
    /// Those of these runs that `wanted` accepts. A record that will not open is not among them.
    pub fn filter<'a>(
        &self,
        mut runs: Vec<(&'a Store, String)>,
        wanted: impl Fn(&IndexedRun) -> bool,
    ) -> Vec<(&'a Store, String)> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let read = |(store, id): &(&Store, String)| {
            let RunSummary { mut ancestors, settings, .. } = RunSummary::load(store, id).ok()?;
            Some((id.clone(), IndexedRun { cabinet: settings.cabinet, parent: ancestors.pop() }))
        };
        let unknown: Vec<_> = runs.iter().filter(|(_, id)| !known.contains_key(id)).collect();
        known.par_extend(unknown.into_par_iter().filter_map(read));
        runs.retain(|(_, id)| known.get(id).is_some_and(&wanted));
        runs
    }
}
