use std::{
    fs::{self, File},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::Deserialize;

use super::json_files;
use crate::{
    cabinet::Home,
    domain::{FORMAT, Run, Status},
};

/// A folder of run records, `ID.json` each: those of one matter, or those that have none.
#[derive(Clone, Debug, PartialEq)]
pub struct Store {
    folder: PathBuf,
    matter: Option<String>,
}

/// The sole right to write one record. A record is replaced on each save, so the lock is on `ID.lock`.
pub struct Lease {
    record: PathBuf,
    _lock: File,
}

/// Why a run cannot be changed now.
#[derive(Debug, strum::Display)]
pub enum Unavailable {
    #[strum(to_string = "run {0} is still running")]
    Running(String),
    #[strum(to_string = "there is no run `{0}`")]
    Missing(String),
}

impl std::error::Error for Unavailable {}

impl Store {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.runs(), matter: None }
    }

    pub fn of_matter(folder: &Path, name: &str) -> Self {
        Self { folder: folder.join("runs"), matter: Some(name.into()) }
    }

    /// The matter's name.
    pub fn matter(&self) -> Option<&str> {
        self.matter.as_deref()
    }

    /// Where the vectors of its runs' documents are, which are as private as their text.
    pub fn embeddings(&self) -> PathBuf {
        self.folder.with_file_name("embeddings")
    }

    /// Never true of an id that would lead out of the folder.
    pub fn has(&self, id: &str) -> bool {
        !id.contains('/') && self.path(id).exists()
    }

    pub fn saved_at(&self, id: &str) -> Option<Timestamp> {
        fs::metadata(self.path(id)).and_then(|file| file.modified()).ok()?.try_into().ok()
    }

    /// The id of some run that is going on.
    pub fn running(&self) -> Result<Option<String>> {
        let is_locked = |id: &String| Home::is_locked(&self.path(id).with_extension("lock"));
        Ok(json_files::names(&self.folder, ".lock")?.into_iter().find(is_locked))
    }

    pub fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.json"))
    }

    pub fn lease(&self, id: &str) -> Result<Lease> {
        let record = self.path(id);
        let path = record.with_extension("lock");
        // A reader holds the lock for an instant, and the last holder unlinks the file, so one try is not enough.
        for _ in 0..10 {
            let lock = Home::open_lock(&path).with_context(|| format!("cannot write to {}", self.folder.display()))?;
            if lock.try_lock().is_ok()
                && fs::metadata(&path).map(|file| file.ino()).ok() == Some(lock.metadata()?.ino())
            {
                return Ok(Lease { record, _lock: lock });
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Err(Unavailable::Running(id.into()).into())
    }

    /// Newest first.
    pub fn ids(&self) -> Result<Vec<String>> {
        json_files::ids(&self.folder)
    }

    pub fn resolve(&self, given: &str) -> Result<String> {
        json_files::resolve(&self.folder, given, "run", "runs list")
    }

    /// A record left running by a process that died reads as interrupted.
    pub fn load(&self, id: &str) -> Result<Run> {
        #[derive(Deserialize)]
        struct FormatOnly {
            format: u32,
        }
        let path = self.path(id);
        // Asked first: a run that ends between the two reads has saved its final status by then.
        let live = Home::is_locked(&path.with_extension("lock"));
        let read = || {
            let json = fs::read(&path)?;
            let run = serde_json::from_slice::<Run>(&json);
            let format = match &run {
                Ok(run) => run.format,
                Err(_) => serde_json::from_slice::<FormatOnly>(&json)?.format,
            };
            ensure!(format <= FORMAT, "a newer council wrote it, in format {format}");
            Ok(run?)
        };
        if !path.exists() {
            return Err(Unavailable::Missing(id.into()).into());
        }
        let mut run = read().with_context(|| format!("cannot open {}", path.display()))?;
        // A copied record is a run of its own, and must not be saved over the one that it came from.
        run.id = id.into();
        if run.status == Status::Running && !live {
            run.status = Status::Interrupted;
        }
        Ok(run)
    }

    pub fn delete(&self, id: &str) -> Result<()> {
        json_files::delete_with_draft(&self.lease(id)?.record)
    }

    /// Deletes what was half written by runs that were killed before their first save, and so have no record.
    pub fn delete_orphans(&self) -> Result<()> {
        for id in json_files::names(&self.folder, ".draft")?.iter().filter(|id| !self.path(id).exists()) {
            if let Ok(lease) = self.lease(id) {
                json_files::delete(&json_files::draft(&lease.record))?;
            }
        }
        Ok(())
    }
}

impl Lease {
    pub fn move_to(self, target: &Self) -> Result<()> {
        json_files::delete(&json_files::draft(&self.record))?;
        fs::rename(&self.record, &target.record).with_context(|| format!("cannot move {}", self.record.display()))
    }

    pub fn save(&self, run: &Run) -> Result<()> {
        json_files::replace(&self.record, run)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.record.with_extension("lock"));
    }
}
