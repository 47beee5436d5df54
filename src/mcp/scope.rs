//! The folders and matters that a client may read, and the only way that it reads them.

use std::{
    fmt,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;

use crate::{
    cabinet::Home,
    documents,
    domain::{Document, text},
    matters::{Matter, Matters},
    refuse,
    web::shared_folders::SharedFolders,
};

/// It prints as a few sentences for the assistant.
pub struct Scope {
    folders: SharedFolders,
    matter_names: Vec<String>,
    matters: Matters,
}

impl Scope {
    pub fn new(home: &Home, folders: &[PathBuf], matter_names: &[String]) -> Result<Self> {
        let matters = Matters::new(home);
        Ok(Self {
            folders: SharedFolders::new(home, folders)?,
            matter_names: matter_names.iter().map(|name| Ok(matters.open(name)?.name)).collect::<Result<_>>()?,
            matters,
        })
    }

    pub fn folders(&self) -> &[PathBuf] {
        self.folders.paths()
    }

    /// The one with that name or, with no name, the only one that is shared. A refusal does not say whether it exists.
    pub fn matter(&self, name: Option<&str>) -> Result<Option<Matter>> {
        let name = match (name, &self.matter_names[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            (None, _) => return Ok(None),
        };
        match self.matters.find(name) {
            Ok(Some(matter)) if self.matter_names.contains(&matter.name) => Ok(Some(matter)),
            _ => refuse!("no matter `{name}` is shared with you. {self}"),
        }
    }

    /// Each path is absolute, or relative to a shared folder.
    pub fn read(&self, paths: &[PathBuf]) -> Result<Vec<Document>> {
        let paths = paths.iter().map(|path| self.locate(path)).collect::<Result<Vec<_>>>()?;
        documents::read_confined(&paths, &|path| self.folders.allows(path))
    }

    /// A refusal does not say whether a path outside the scope exists.
    fn locate(&self, given: &Path) -> Result<PathBuf> {
        let goes_up = given.components().any(|part| part == Component::ParentDir);
        let mut found: Vec<_> = self.folders().iter().map(|folder| folder.join(given)).collect();
        found.retain(|path| !goes_up && self.folders.allows(path));
        found.dedup();
        match <[_; 1]>::try_from(found) {
            Ok([path]) => Ok(path),
            Err(found) if found.is_empty() => refuse!("no file `{}` is shared with you. {self}", given.display()),
            Err(_) => refuse!("`{}` is in several of the shared folders; give its whole path", given.display()),
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |names: Vec<String>| if names.is_empty() { "none".into() } else { text::list(names) };
        let folders = listed(self.folders().iter().map(|folder| format!("`{}`", folder.display())).collect());
        let matters = listed(self.matter_names.iter().map(|name| format!("`{name}`")).collect());
        write!(f, "Shared folders: {folders}. Shared matters, each one client's documents and facts: {matters}.")
    }
}
