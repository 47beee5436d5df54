//! One matter, as `matter.json` holds it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    cabinet::digest,
    domain::{MatterContext, text},
    refuse,
    runs::{Conversations, Store, json_files},
};

const FORMAT: u32 = 1;
const FILE: &str = "matter.json";
const LONGEST_NAME: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Matter {
    #[serde(skip)]
    pub(super) folder: PathBuf,
    pub name: String,
    pub created: Timestamp,
    /// The user's own files and folders. They are only ever read.
    pub paths: IndexSet<PathBuf>,
    /// The names of the files that are kept in the matter's folder.
    pub uploads: IndexSet<String>,
    pub facts: IndexSet<String>,
    /// Masked under `--redact`.
    pub private_names: IndexSet<String>,
}

/// A matter with its latest conversations.
#[derive(Serialize)]
pub struct Overview<'a> {
    #[serde(flatten)]
    matter: &'a Matter,
    /// Those that the user has moved or deleted.
    missing_paths: Vec<&'a PathBuf>,
    #[serde(flatten)]
    pub conversations: Conversations,
}

impl Matter {
    pub(super) fn new(folder: PathBuf, name: String) -> Self {
        let (paths, uploads, facts, private_names) = Default::default();
        Self { folder, name, created: Timestamp::now(), paths, uploads, facts, private_names }
    }

    /// None if there is no matter in that folder.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        Ok(json_files::read(&folder.join(FILE), FORMAT)?.map(|matter| Self { folder: folder.into(), ..matter }))
    }

    pub(super) fn save(&self) -> Result<()> {
        json_files::write(&self.folder.join(FILE), FORMAT, self)
    }

    /// Stands for the matter wherever its name would not be safe.
    pub fn key(&self) -> String {
        key(&self.name)
    }

    pub fn store(&self) -> Store {
        Store::of_matter(&self.folder, &self.name)
    }

    /// What each of its runs is told.
    pub fn context(&self) -> MatterContext {
        let (facts, private_names) = (self.facts.iter().cloned(), self.private_names.iter().cloned());
        MatterContext { name: self.name.clone(), facts: facts.collect(), private_names: private_names.collect() }
    }

    pub fn overview(&self, limit: usize) -> Result<Overview<'_>> {
        let missing_paths = self.paths.iter().filter(|path| !path.exists()).collect();
        Ok(Overview { matter: self, missing_paths, conversations: self.store().conversations(limit)? })
    }

    /// Named by a digest, so that no name steers the path and a disk that ignores case keeps each apart.
    pub(super) fn upload_path(&self, name: &str) -> PathBuf {
        self.folder.join("uploads").join(digest::key(&name))
    }
}

/// The name of a matter's folder. Names that differ only in case or spacing are the same matter on every disk.
pub(super) fn key(name: &str) -> String {
    digest::key(&one_line(name).to_lowercase())
}

pub(super) fn one_line(given: &str) -> String {
    text::single_spaced(&text::normalised(given))
}

pub(super) fn checked_name(given: &str) -> Result<String> {
    let name = one_line(given);
    if !name.contains(char::is_alphanumeric) || name.contains(char::is_control) {
        refuse!("a matter's name needs a letter or a digit, and cannot hold control characters");
    } else if name.chars().count() > LONGEST_NAME {
        refuse!("a matter's name may hold {LONGEST_NAME} characters");
    }
    Ok(name)
}
