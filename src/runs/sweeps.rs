//! Sweeps: which cases went through which modes, and the run that each pairing made.

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Store, json_files};
use crate::{
    cabinet::{Case, Home},
    domain::{Mode, Settings, text},
};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sweep {
    /// Ids sort by age.
    pub id: String,
    pub created: Timestamp,
    /// A digest of what was asked for, by which the same command finds the sweep again.
    pub design: String,
    /// Whether the A/B page made it. None in those of release 0.1.0.
    pub from_page: Option<bool>,
    /// Every trial has ended in a run, good or bad.
    pub finished: bool,
    /// The first repeat's. Each later repeat adds one.
    pub seed: u64,
    pub repeats: usize,
    pub modes: Vec<Contender>,
    /// As they were then, so that later edits change no score.
    pub cases: Vec<Case>,
    pub trials: Vec<Trial>,
}

/// A mode of a comparison: a protocol on a cabinet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contender {
    pub name: String,
    pub mode: Mode,
    pub cabinet: String,
    /// Which models do what, in a line.
    pub about: String,
    /// Shown wherever the mode is, such as that its cabinet is uniform.
    pub note: Option<String>,
}

/// One case in one mode, once.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub case: String,
    pub mode: String,
    /// From 0.
    pub repeat: usize,
    /// Saved before the run begins, so that a crash cannot orphan its record.
    pub run: Option<String>,
    /// Its share of the time of the batches that it was made in. A run made alone has its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Why it could not be made when it was last tried.
    pub skipped: Option<String>,
}

/// The trials of a mode that were skipped for one reason.
#[derive(Debug, PartialEq, Serialize)]
pub struct Skip {
    pub mode: String,
    pub reason: String,
    pub trials: usize,
}

/// The folder of sweeps, `ID.json` each.
#[derive(Clone, Debug)]
pub struct Sweeps {
    folder: PathBuf,
    store: Store,
}

/// The sole right to write one sweep.
pub struct SweepLease {
    path: PathBuf,
    _lock: File,
}

impl Contender {
    pub fn new(name: &str, mode: Mode, settings: &Settings) -> Self {
        let lead = &settings.lead.model;
        let about = match (mode, &settings.council) {
            (Mode::Single, _) if settings.without_calculator => format!("{lead} alone, without the calculator"),
            (Mode::Single, _) if settings.thinking == Some(true) => format!("{lead} alone, thinking first"),
            (Mode::Single, _) => format!("{lead} alone, with a neutral prompt"),
            (Mode::Vote, Some(council)) => {
                format!("{} members of the {} council vote", council.members.len(), council.name)
            }
            (Mode::Auto, _) => format!("{lead} chooses a mode for each question"),
            (Mode::Review | Mode::Light, Some(council)) => {
                let (members, chairman) = (council.members.len(), &council.chairman.model);
                format!("{members} members of the {} council, chaired by {chairman}", council.name)
            }
            _ => {
                let models: IndexSet<_> = settings.seats.iter().map(|seat| &seat.speaker.model).collect();
                format!("{lead} leads, with {} in the seats", text::list(models))
            }
        };
        let open_weights =
            about.contains("gpt-oss").then(|| "gpt-oss is an open-weights model, not a frontier one".to_owned());
        let notes: Vec<_> = settings.cabinet_note.iter().cloned().chain(open_weights).collect();
        let note = (!notes.is_empty()).then(|| notes.join("; "));
        Self { name: name.into(), mode, cabinet: settings.cabinet.clone(), about, note }
    }
}

impl Sweep {
    /// One case with a rubric, once in each of two modes.
    pub fn is_pair(&self) -> bool {
        (self.cases.len(), self.modes.len(), self.repeats) == (1, 2, 1) && !self.cases[0].rubric.is_empty()
    }

    /// A quick trial on the A/B page, which should not take a real sweep's place.
    pub fn is_ab_test(&self) -> bool {
        self.from_page.unwrap_or(self.is_pair())
    }

    /// The ids of the runs that have begun.
    pub fn runs(&self) -> impl Iterator<Item = &String> {
        self.trials.iter().filter_map(|trial| trial.run.as_ref())
    }

    pub fn skips(&self) -> Vec<Skip> {
        let mut counts = IndexMap::<_, usize>::new();
        for skip in self.trials.iter().filter_map(|trial| Some((&trial.mode, trial.skipped.as_ref()?))) {
            *counts.entry(skip).or_default() += 1;
        }
        counts
            .into_iter()
            .map(|((mode, why), trials)| Skip { mode: mode.clone(), reason: why.clone(), trials })
            .collect()
    }
}

impl Sweeps {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.sweeps(), store: Store::new(home) }
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    /// Newest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        json_files::ids(&self.folder)
    }

    pub fn load(&self, id: &str) -> Result<Sweep> {
        let sweep = json_files::read(&self.path(id), FORMAT)?.with_context(|| format!("sweep {id} is gone"))?;
        Ok(Sweep { id: id.into(), ..sweep })
    }

    /// The newest of those that still have a saved run and that `wanted` accepts. One that will not open is not passed
    /// over, so that its fault is reported.
    pub fn newest(&self, wanted: impl Fn(&Sweep) -> bool) -> Result<Option<String>> {
        let has_runs = |sweep: &Sweep| sweep.runs().any(|run| self.store.has(run));
        Ok(self.ids()?.into_iter().find(|id| self.load(id).map_or(true, |sweep| has_runs(&sweep) && wanted(&sweep))))
    }

    pub fn resolve(&self, given: &str) -> Result<String> {
        json_files::resolve(&self.folder, given, "sweep", "bench sweeps")
    }

    /// None while another process is running the sweep.
    pub fn lease(&self, id: &str) -> Result<Option<SweepLease>> {
        let path = self.path(id);
        let lock = Home::open_lock(&path.with_extension("lock"))
            .with_context(|| format!("cannot write to {}", self.folder.display()))?;
        Ok(lock.try_lock().is_ok().then_some(SweepLease { path, _lock: lock }))
    }

    /// The sweeps that have a trial for any of these runs, and so hold its question.
    pub fn holding(&self, runs: &[String]) -> Result<Vec<String>> {
        let holds = |id: &String| self.load(id).is_ok_and(|sweep| sweep.runs().any(|run| runs.contains(run)));
        Ok(self.ids()?.into_iter().filter(holds).collect())
    }
}

impl SweepLease {
    pub fn delete(self) -> Result<()> {
        json_files::delete_with_draft(&self.path)?;
        json_files::delete(&self.path.with_extension("lock"))
    }

    pub fn save(&self, sweep: &Sweep) -> Result<()> {
        json_files::write(&self.path, FORMAT, sweep)
    }
}
