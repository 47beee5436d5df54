//! Keeps council processes from counting the same memory. Each writes what it has claimed to a file that it keeps
//! locked, so the claim of a process that died counts for nothing.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::cabinet::Home;

const SUFFIX: &str = ".claim";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// The most that the process may use until it claims again.
    pub reserved: u64,
    /// The weights that it has loaded, which the system already counts as used.
    pub held: u64,
    /// It is waiting for another to free memory.
    pub waiting: bool,
}

pub struct Claims {
    folder: PathBuf,
    own: Option<NamedTempFile>,
}

/// The right to read every claim and change one's own. No other process can while this lives.
pub struct Turn<'a> {
    claims: &'a mut Claims,
    _lock: File,
}

impl Claims {
    /// One folder for each user, whatever `COUNCIL_HOME` says, since the memory is the same.
    pub fn usual_folder() -> PathBuf {
        std::env::temp_dir().join(format!("council-memory-{}", rustix::process::getuid().as_raw()))
    }

    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), own: None }
    }

    /// Blocks while another process takes its turn, which is brief.
    pub fn turn(&mut self) -> Result<Turn<'_>> {
        let lock = Home::open_lock(&self.folder.join("turn.lock")).and_then(|lock| lock.lock().map(|()| lock));
        let lock =
            lock.with_context(|| format!("cannot use {}; set TMPDIR to a writable folder", self.folder.display()))?;
        Ok(Turn { claims: self, _lock: lock })
    }
}

impl Turn<'_> {
    /// The sum of the other live processes' claims.
    pub fn others(&self) -> Result<Claim> {
        let mut sum = Claim::default();
        for entry in fs::read_dir(&self.claims.folder)? {
            let path = entry?.path();
            if !path.to_string_lossy().ends_with(SUFFIX)
                || self.claims.own.as_ref().is_some_and(|own| own.path() == path)
            {
                continue;
            }
            if !Home::is_locked(&path) {
                let _ = fs::remove_file(&path);
            } else if let Ok(json) = fs::read(&path) {
                let claim: Claim =
                    serde_json::from_slice(&json).with_context(|| format!("cannot read {}", path.display()))?;
                sum = Claim {
                    reserved: sum.reserved + claim.reserved,
                    held: sum.held + claim.held,
                    waiting: sum.waiting || claim.waiting,
                };
            }
        }
        Ok(sum)
    }

    pub fn claim(self, claim: Claim) -> Result<()> {
        let own = match self.claims.own.take() {
            Some(own) => own,
            None => {
                let own = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.claims.folder)?;
                own.as_file().lock()?;
                own
            }
        };
        // Padded, so that a claim always covers the one before it.
        own.as_file().write_all_at(format!("{:100}", serde_json::to_string(&claim)?).as_bytes(), 0)?;
        self.claims.own = Some(own);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_living_claims_count() {
        let claim = |reserved, held| Claim { reserved, held, waiting: false };
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("killed.claim"), r#"{"reserved":1000,"held":1000}"#).unwrap();
        let [mut first, mut second, mut third] = [(); 3].map(|()| Claims::new(folder.path()));
        first.turn().unwrap().claim(claim(123_456, 0)).unwrap();
        first.turn().unwrap().claim(claim(10, 8)).unwrap();
        second.turn().unwrap().claim(claim(5, 1)).unwrap();
        assert_eq!(third.turn().unwrap().others().unwrap(), claim(15, 9));
        assert_eq!(second.turn().unwrap().others().unwrap(), claim(10, 8));
        drop(first);
        assert_eq!(second.turn().unwrap().others().unwrap(), Claim::default());
    }
}
