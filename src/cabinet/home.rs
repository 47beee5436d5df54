use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use serde::{Serialize, de::DeserializeOwned};

use super::{HubCache, digest, folder_from_env};

/// Where state lives.
#[derive(Clone, Debug)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    pub hub: HubCache,
}

impl Home {
    /// `COUNCIL_HOME`, or the platform's usual folders.
    pub fn from_env() -> Result<Self> {
        let hub = HubCache::from_env()?;
        if let Some(root) = folder_from_env("COUNCIL_HOME") {
            return Ok(Self::at(&root, hub));
        }
        let platform = etcetera::base_strategy::choose_native_strategy().context("no home folder; set COUNCIL_HOME")?;
        let data = platform.data_dir().join("council");
        // macOS reserves its Preferences folder for property lists.
        let config = if cfg!(target_os = "macos") { data.clone() } else { platform.config_dir().join("council") };
        Ok(Self { config, data, hub })
    }

    pub fn at(root: &Path, hub: HubCache) -> Self {
        Self { config: root.into(), data: root.into(), hub }
    }

    /// Everything that is kept lies in one of these.
    pub fn folders(&self) -> [&Path; 2] {
        [&self.config, &self.data]
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("models.toml")
    }

    pub fn runs(&self) -> PathBuf {
        self.data.join("runs")
    }

    pub fn matters(&self) -> PathBuf {
        self.data.join("matters")
    }

    pub fn models(&self) -> PathBuf {
        self.data.join("models")
    }

    pub fn sweeps(&self) -> PathBuf {
        self.data.join("sweeps")
    }

    pub fn marks(&self) -> PathBuf {
        self.data.join("marks")
    }

    /// What the bench has spent on paid calls.
    pub fn ledger(&self) -> PathBuf {
        self.data.join("ledger.json")
    }

    /// The secret that `serve` asks of its clients.
    pub fn token(&self) -> PathBuf {
        self.data.join("token.json")
    }

    /// Facts about files and this machine. Safe to delete, and never holds a user's text.
    pub fn cache(&self) -> PathBuf {
        self.data.join("cache")
    }

    /// What `find` gave before for this `kind` and `key`, or else what it gives now.
    pub fn cached<T: Serialize + DeserializeOwned>(
        &self,
        kind: &str,
        key: &impl Serialize,
        find: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let note = self.cache().join(kind).join(digest::key(key));
        if let Some(known) = Self::read_note(&note) {
            return Ok(known);
        }
        let found = find()?;
        // A read-only home only costs the time to find it again.
        let _ = Self::write(&note, &serde_json::to_vec(&found)?);
        Ok(found)
    }

    /// JSON that can be made again, so a file that is absent or damaged is just None.
    pub fn read_note<T: DeserializeOwned>(path: &Path) -> Option<T> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// Replaces a file in one step, readable by its owner only.
    pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
        Self::write_through(&path.with_added_extension(format!("{:x}.draft", fastrand::u64(..))), path, bytes)
    }

    /// [`Self::write`], by way of a `draft` that the caller has to itself.
    pub fn write_through(draft: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
        create_private_parent(path)?;
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(draft)?;
        let written = file.write_all(bytes).and_then(|()| Self::flush(&file)).and_then(|()| fs::rename(draft, path));
        written.inspect_err(|_| drop(fs::remove_file(draft)))
    }

    /// Waits until a file is on its disk. macOS's full flush is not supported on network shares, where a plain one is.
    pub fn flush(file: &File) -> io::Result<()> {
        match file.sync_all() {
            Err(_) if cfg!(target_os = "macos") => Ok(rustix::fs::fsync(file)?),
            flushed => flushed,
        }
    }

    /// Opens a file to lock. The system frees the lock when the file closes or the process dies.
    pub fn open_lock(path: &Path) -> io::Result<File> {
        create_private_parent(path)?;
        File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
    }

    /// Whether a live process holds the lock on this file.
    pub fn is_locked(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| file.try_lock_shared().is_err())
    }
}

fn create_private_parent(path: &Path) -> io::Result<()> {
    let folder = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}
