//! What each built-in cabinet takes, and which suits this machine. It needs no model's file.

use std::{collections::HashMap, sync::LazyLock};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::RoughCounter;
use crate::{
    cabinet::{Cabinet, Config, Home, Model},
    domain::{Mode, Run},
    driver,
    engine::{Budget, Hardware, Header, MemoryPlanner, SystemMemory},
    protocol,
    remote::Remote,
};

/// Recommended only where nothing else fits at all.
const DEMONSTRATIONS: [&str; 2] = ["small", "tiny"];

static PUBLISHED: LazyLock<HashMap<String, Published>> =
    LazyLock::new(|| toml::from_str(include_str!("published.toml")).expect("the embedded file is valid"));

/// What is known of a built-in model before it is fetched.
#[derive(Deserialize)]
struct Published {
    download_bytes: u64,
    #[serde(flatten)]
    header: Header,
}

#[derive(Serialize)]
pub struct Catalog {
    /// With no other program running, so that the advice does not change from hour to hour.
    pub budget: Budget,
    /// The most capable first.
    pub cabinets: Vec<CatalogEntry>,
    /// The first of those that fit best. None if none fits.
    pub recommended: Option<String>,
}

#[derive(Serialize)]
pub struct CatalogEntry {
    pub name: String,
    pub note: Option<String>,
    pub download_bytes: u64,
    /// For a question of ordinary length, with memory to spare.
    pub peak_bytes: u64,
    /// The same with one model loaded at a time, and one call in each batch.
    pub least_bytes: u64,
    pub fit: Fit,
    pub fetched: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Fit {
    Yes,
    /// By swapping the Lead out, or with smaller batches.
    Slowly,
    No,
}

impl Catalog {
    pub fn of(home: &Home, memory_budget: Option<u64>) -> Result<Self> {
        let hardware = Hardware::detect()?;
        let memory = SystemMemory { others: 0, ..SystemMemory::read(&hardware)? };
        Self::for_machine(home, &hardware, memory.budget(memory_budget))
    }

    fn for_machine(home: &Home, hardware: &Hardware, budget: Budget) -> Result<Self> {
        let config = Config::built_in(home)?;
        let entry = |name| CatalogEntry::new(&config.cabinet(Some(name))?, home, hardware, budget.bytes);
        let cabinets = config.cabinet_names().map(entry).collect::<Result<Vec<_>>>()?;
        let possible = cabinets.iter().filter(|cabinet| cabinet.fit != Fit::No);
        let best = possible.min_by_key(|cabinet| (DEMONSTRATIONS.contains(&cabinet.name.as_str()), cabinet.fit));
        Ok(Self { budget, recommended: best.map(|cabinet| cabinet.name.clone()), cabinets })
    }
}

impl CatalogEntry {
    fn new(cabinet: &Cabinet, home: &Home, hardware: &Hardware, budget: u64) -> Result<Self> {
        let run = Run::sample(Mode::Experts, cabinet.settings());
        // A file's own template is not known yet, and has no bearing on its size.
        let header =
            |model: &Model| Header { chat_template: Some(String::new()), ..PUBLISHED[&model.name].header.clone() };
        let planner = MemoryPlanner::of_headers(&driver::working_set(cabinet, &run), home, hardware.clone(), &header)?;
        let forecast = protocol::forecast(&run, &RoughCounter(&planner, &Remote::default()))?;
        let (least_bytes, peak_bytes) = planner.peak_range(&forecast)?.into_inner();
        let fit = match budget {
            _ if peak_bytes <= budget => Fit::Yes,
            _ if least_bytes <= budget => Fit::Slowly,
            _ => Fit::No,
        };
        let downloads = cabinet.models.values().chain(cabinet.drafts()).chain(&cabinet.embedding);
        Ok(Self {
            name: cabinet.name.clone(),
            note: cabinet.note.clone(),
            download_bytes: downloads.map(|model| PUBLISHED[&model.name].download_bytes).sum(),
            peak_bytes,
            least_bytes,
            fit,
            fetched: cabinet.models.values().all(|model| model.locate(home).is_ok()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{cabinet::HubCache, engine::Gpu};

    const GIB: u64 = 1 << 30;

    fn catalog(total: u64, gpu_limit: Option<u64>) -> Catalog {
        let gpu = gpu_limit.map(|memory_bytes| Gpu { backend: "MTL".into(), name: "Apple".into(), memory_bytes });
        let memory = SystemMemory { total, others: 0, gpu_limit, container_limit: None, wired: None };
        let folder = tempfile::tempdir().unwrap();
        let home = Home::at(folder.path(), HubCache(folder.path().into()));
        Catalog::for_machine(&home, &Hardware { cpu: "any".into(), threads: 4, gpu }, memory.budget(None)).unwrap()
    }

    #[test]
    fn each_size_of_machine_is_recommended_a_cabinet_that_fits() {
        for (gib, expected) in [(8, "compact"), (16, "compact"), (32, "experts"), (64, "experts")] {
            // Metal allows two thirds of the memory at the least.
            for gpu_limit in [None, Some(gib * GIB * 2 / 3)] {
                let Catalog { budget, cabinets, recommended } = catalog(gib * GIB, gpu_limit);
                assert_eq!(recommended.as_deref(), Some(expected), "{gib} GB, {gpu_limit:?}");
                let entry = cabinets.iter().find(|cabinet| cabinet.name == expected).unwrap();
                assert!(entry.least_bytes <= budget.bytes && !entry.fetched);
            }
        }
        assert_eq!(catalog(GIB / 2, None).recommended, None);
    }
}
