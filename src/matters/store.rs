//! The folder of matters, and which of them a run is in.

use std::{
    fs::{self, File},
    path::PathBuf,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Serialize;

use super::matter::{self, Matter};
use crate::{
    cabinet::Home,
    domain::Run,
    refuse,
    runs::{Lease, Store, Unavailable, json_files},
};

#[derive(Clone, Debug)]
pub struct Matters {
    pub(super) home: Home,
}

#[derive(Debug, Default, Serialize)]
pub struct MatterListing {
    /// By name.
    pub matters: Vec<ListedMatter>,
    /// Why others would not open.
    pub unreadable: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct ListedMatter {
    pub name: String,
    /// A folder counts as one.
    pub documents: usize,
    pub facts: usize,
    pub runs: usize,
    pub last_asked: Option<Timestamp>,
}

impl ListedMatter {
    fn new(matter: Matter) -> Result<Self> {
        let store = matter.store();
        let ids = store.ids()?;
        Ok(Self {
            documents: matter.paths.len() + matter.uploads.len(),
            facts: matter.facts.len(),
            runs: ids.len(),
            last_asked: ids.first().and_then(|id| store.saved_at(id)),
            name: matter.name,
        })
    }
}

/// Such as "in the matter `Acme`", for a message.
pub fn place(matter: Option<&str>) -> String {
    matter.map_or("in no matter".into(), |name| format!("in the matter `{name}`"))
}

impl Matters {
    pub fn new(home: &Home) -> Self {
        Self { home: home.clone() }
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.home.matters().join(matter::key(name))
    }

    fn folders(&self) -> Result<Vec<PathBuf>> {
        let all = self.home.matters();
        Ok(json_files::names(&all, "")?.iter().map(|key| all.join(key)).filter(|path| path.is_dir()).collect())
    }

    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.folders()?.is_empty())
    }

    /// Held to change a matter or to begin a run in one, so that nothing is written to a matter as it is deleted.
    pub fn lock(&self) -> Result<File> {
        let path = self.home.matters().with_extension("lock");
        let lock = Home::open_lock(&path).and_then(|file| file.lock().map(|()| file));
        lock.with_context(|| format!("cannot lock {}", path.display()))
    }

    pub fn find(&self, name: &str) -> Result<Option<Matter>> {
        Matter::read(&self.folder(name))
    }

    pub fn open(&self, name: &str) -> Result<Matter> {
        let Some(matter) = self.find(name)? else { refuse!("there is no matter `{name}`; see `council matter list`") };
        Ok(matter)
    }

    /// Saves nothing unless `fill` succeeds.
    pub(super) fn create_with(&self, name: &str, fill: impl FnOnce(&mut Matter) -> Result<()>) -> Result<Matter> {
        let (name, _lock) = (matter::checked_name(name)?, self.lock()?);
        if let Some(other) = self.find(&name)? {
            refuse!("there is already a matter `{}`", other.name);
        }
        let mut matter = Matter::new(self.folder(&name), name);
        fill(&mut matter).and_then(|()| matter.save()).map(|()| matter)
    }

    /// Likewise.
    pub(super) fn update(&self, name: &str, change: impl FnOnce(&mut Matter) -> Result<()>) -> Result<Matter> {
        let _lock = self.lock()?;
        let mut matter = self.open(name)?;
        change(&mut matter).and_then(|()| matter.save()).map(|()| matter)
    }

    /// Deletes its folder, unless one of its runs is going on, and gives their ids. It need not open.
    pub fn delete(&self, name: &str) -> Result<Vec<String>> {
        let (folder, _lock) = (self.folder(name), self.lock()?);
        if !folder.exists() {
            self.open(name)?;
        }
        let store = Store::of_matter(&folder, name);
        if let Some(id) = store.running()? {
            return Err(Unavailable::Running(id).into());
        }
        let ids = store.ids()?;
        // Its own file goes last, so that it is listed for as long as anything is left.
        let mut inner = fs::read_dir(&folder)?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir());
        let deleted = inner.try_for_each(fs::remove_dir_all).and_then(|()| fs::remove_dir_all(&folder));
        deleted.map(|()| ids).with_context(|| format!("cannot delete {}", folder.display()))
    }

    /// Each matter, or why it will not open.
    fn all(&self) -> Result<Vec<Result<Matter>>> {
        Ok(self.folders()?.par_iter().filter_map(|folder| Matter::read(folder).transpose()).collect())
    }

    pub fn list(&self) -> Result<MatterListing> {
        let mut listing = MatterListing::default();
        for listed in self.all()?.into_par_iter().map(|matter| ListedMatter::new(matter?)).collect::<Vec<_>>() {
            match listed {
                Ok(listed) => listing.matters.push(listed),
                Err(fault) => listing.unreadable.push(format!("{fault:#}")),
            }
        }
        listing.matters.sort_by_cached_key(|listed| listed.name.to_lowercase());
        Ok(listing)
    }

    /// Those that open, in order of name.
    pub fn readable(&self) -> Result<Vec<Matter>> {
        let mut matters: Vec<_> = self.all()?.into_iter().flatten().collect();
        matters.sort_by_cached_key(|matter| matter.name.to_lowercase());
        Ok(matters)
    }

    /// The runs of this matter, or those that have none.
    pub fn store(&self, matter: Option<&str>) -> Result<Store> {
        matter.map_or_else(|| Ok(Store::new(&self.home)), |name| Ok(self.open(name)?.store()))
    }

    /// The store that has the run with exactly this id.
    pub fn holding(&self, id: &str) -> Result<Option<Store>> {
        let general = Store::new(&self.home);
        if general.has(id) {
            return Ok(Some(general));
        }
        let folder = self.folders()?.into_iter().find(|folder| Store::of_matter(folder, "").has(id));
        Ok(folder.and_then(|folder| Matter::read(&folder).transpose()).transpose()?.map(|matter| matter.store()))
    }

    /// The run that `given` means in this matter, or among those that have none. With no matter given, a whole id
    /// also finds a run in any.
    pub fn resolve(&self, matter: Option<&str>, given: &str) -> Result<(Store, String)> {
        let store = self.store(matter)?;
        let not_here = match store.resolve(given) {
            Ok(id) => return Ok((store, id)),
            Err(error) => error,
        };
        match self.holding(given)? {
            Some(other) if matter.is_none() => Ok((other, given.into())),
            Some(other) => refuse!("run {given} is {}, not {}", place(other.matter()), place(store.matter())),
            None if matter.is_some() => refuse!("{}, {not_here:#}", place(store.matter())),
            None if self.is_empty()? => Err(not_here),
            None => refuse!("{not_here:#}; for a matter's runs, add --matter NAME"),
        }
    }

    pub fn load(&self, matter: Option<&str>, given: &str) -> Result<Run> {
        self.resolve(matter, given).and_then(|(store, id)| store.load(&id))
    }

    /// [`Store::lease`], which also keeps the store's matter from being deleted.
    pub fn lease(&self, store: &Store, id: &str) -> Result<Lease> {
        let _lock = store.matter().map(|_| self.lock()).transpose()?;
        self.store(store.matter())?.lease(id)
    }
}
