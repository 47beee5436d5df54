//! Keeps council processes from counting the same memory. Each writes its reservation to a file that it keeps
//! locked, so that of a process that died counts for nothing.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::cabinet::Home;

/// Older releases share the folder, so this and `turn.lock` keep their names.
const SUFFIX: &str = ".claim";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reservation {
    /// The most that the process may use until it reserves again.
    pub reserved: u64,
    /// The weights that it has loaded, which the system already counts as used.
    pub held: u64,
    /// It is waiting for another to free memory.
    pub waiting: bool,
}

pub struct Reservations {
    folder: PathBuf,
    own: Option<NamedTempFile>,
}

/// The right to read every reservation and change one's own. No other process can while this lives.
pub struct ReservationLock<'a> {
    reservations: &'a mut Reservations,
    _lock: File,
}

impl Default for Reservations {
    /// One folder for each user, whatever `COUNCIL_HOME` says, since the memory is the same.
    fn default() -> Self {
        let folder = std::env::temp_dir().join(format!("council-memory-{}", rustix::process::getuid().as_raw()));
        Self { folder, own: None }
    }
}

impl Reservations {
    /// Blocks while another process holds the lock, which is brief.
    pub fn lock(&mut self) -> Result<ReservationLock<'_>> {
        let lock = Home::open_lock(&self.folder.join("turn.lock")).and_then(|lock| lock.lock().map(|()| lock));
        let lock =
            lock.with_context(|| format!("cannot use {}; set TMPDIR to a writable folder", self.folder.display()))?;
        Ok(ReservationLock { reservations: self, _lock: lock })
    }
}

impl ReservationLock<'_> {
    /// The sum of the other live processes' reservations.
    pub fn others(&self) -> Result<Reservation> {
        let mut sum = Reservation::default();
        for entry in fs::read_dir(&self.reservations.folder)? {
            let path = entry?.path();
            if !path.to_string_lossy().ends_with(SUFFIX)
                || self.reservations.own.as_ref().is_some_and(|own| own.path() == path)
            {
                continue;
            }
            if !Home::is_locked(&path) {
                let _ = fs::remove_file(&path);
            } else if let Ok(json) = fs::read(&path) {
                let reservation: Reservation =
                    serde_json::from_slice(&json).with_context(|| format!("cannot read {}", path.display()))?;
                sum = Reservation {
                    reserved: sum.reserved + reservation.reserved,
                    held: sum.held + reservation.held,
                    waiting: sum.waiting || reservation.waiting,
                };
            }
        }
        Ok(sum)
    }

    pub fn publish(self, reservation: Reservation) -> Result<()> {
        let own = match self.reservations.own.take() {
            Some(own) => own,
            None => {
                let own = tempfile::Builder::new().suffix(SUFFIX).tempfile_in(&self.reservations.folder)?;
                own.as_file().lock()?;
                own
            }
        };
        // Padded, so that a reservation always covers the one before it.
        own.as_file().write_all_at(format!("{:100}", serde_json::to_string(&reservation)?).as_bytes(), 0)?;
        self.reservations.own = Some(own);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_other_living_reservations_count() {
        let reservation = |reserved, held| Reservation { reserved, held, waiting: false };
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("killed.claim"), r#"{"reserved":1000,"held":1000}"#).unwrap();
        let [mut first, mut second, mut third] =
            [(); 3].map(|()| Reservations { folder: folder.path().into(), own: None });
        first.lock().unwrap().publish(reservation(123_456, 0)).unwrap();
        first.lock().unwrap().publish(reservation(10, 8)).unwrap();
        second.lock().unwrap().publish(reservation(5, 1)).unwrap();
        assert_eq!(third.lock().unwrap().others().unwrap(), reservation(15, 9));
        assert_eq!(second.lock().unwrap().others().unwrap(), reservation(10, 8));
        drop(first);
        assert_eq!(second.lock().unwrap().others().unwrap(), Reservation::default());
    }
}
