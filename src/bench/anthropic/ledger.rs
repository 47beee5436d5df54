//! Everything spent and promised, on disk, shared by every bench of this user.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::cabinet::{Home, Usd};

const FORMAT: u32 = 1;

pub struct Ledger {
    path: PathBuf,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Totals {
    /// By the usage figures of the calls that finished.
    pub spent: Usd,
    /// The worst cases of attempts that are in flight, or whose outcome was never learnt.
    pub reserved: Usd,
}

/// Money set aside for one attempt. Unless it is settled, it counts against the cap for ever.
pub struct Reservation(String);

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Book {
    format: u32,
    spent_micro_usd: Usd,
    /// By a name that begins with when each was made.
    reserved_micro_usd: BTreeMap<String, Usd>,
    /// Catches damage that leaves valid JSON.
    checksum: String,
}

impl Totals {
    /// What counts against the cap.
    pub fn committed(self) -> Usd {
        self.spent + self.reserved
    }
}

impl Ledger {
    pub fn new(home: &Home) -> Self {
        Self { path: home.ledger() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Zero if there is no ledger yet, and an error if it is damaged.
    pub fn totals(&self) -> Result<Totals> {
        Ok(self.read()?.totals())
    }

    /// Reserves `amount` if `allow` accepts the totals so far. No other process comes between the two, and the
    /// reservation is on disk when this returns.
    pub(super) fn reserve(&self, amount: Usd, allow: impl FnOnce(Totals) -> Result<()>) -> Result<Reservation> {
        let name = format!("{:.0} {:016x}", jiff::Timestamp::now(), fastrand::u64(..));
        self.change(|book| {
            allow(book.totals())?;
            let reserved = book.reserved_micro_usd.entry(name.clone()).or_default();
            *reserved = *reserved + amount;
            Ok(Reservation(name))
        })
    }

    /// Puts the real cost in a reservation's place, even if it is more.
    pub(super) fn settle(&self, reservation: Reservation, cost: Usd) -> Result<()> {
        self.change(|book| {
            book.reserved_micro_usd.remove(&reservation.0);
            book.spent_micro_usd = book.spent_micro_usd + cost;
            Ok(())
        })
    }

    fn change<T>(&self, edit: impl FnOnce(&mut Book) -> Result<T>) -> Result<T> {
        let cannot_write = || format!("cannot write the ledger {}", self.path.display());
        let lock = Home::open_lock(&self.path.with_extension("lock")).with_context(cannot_write)?;
        lock.lock().with_context(cannot_write)?;
        let mut book = self.read()?;
        let outcome = edit(&mut book)?;
        book.checksum = book.digest();
        Home::write_through(&self.path.with_extension("draft"), &self.path, &serde_json::to_vec_pretty(&book)?)
            // The rename must outlast a power cut too.
            .and_then(|()| self.path.parent().map_or(Ok(()), |folder| Home::flush(&File::open(folder)?)))
            .with_context(cannot_write)?;
        Ok(outcome)
    }

    fn read(&self) -> Result<Book> {
        let parse = || {
            let book: Book = match fs::read(&self.path) {
                Err(error) if error.kind() == ErrorKind::NotFound && !self.path.is_symlink() => {
                    return Ok(Book { format: FORMAT, ..Book::default() });
                }
                bytes => serde_json::from_slice(&bytes?)?,
            };
            ensure!(book.format == FORMAT, "it has format {}, and this version reads {FORMAT}", book.format);
            ensure!(book.checksum == book.digest(), "its figures do not match its checksum");
            Ok(book)
        };
        parse().with_context(|| {
            format!(
                "the ledger {} is corrupt or unreadable, so nothing more is spent. Check your usage in Anthropic's \
                 console, then move the file away to start afresh",
                self.path.display()
            )
        })
    }
}

impl Book {
    fn totals(&self) -> Totals {
        Totals { spent: self.spent_micro_usd, reserved: self.reserved_micro_usd.values().copied().sum() }
    }

    fn digest(&self) -> String {
        hex::encode(Sha256::digest(serde_json::json!([self.spent_micro_usd, self.reserved_micro_usd]).to_string()))
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn no_cut_and_no_flipped_bit_changes_the_totals_unnoticed() {
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger { path: folder.path().join("ledger.json") };
        let [first, _] = [900, 70].map(|amount| ledger.reserve(Usd(amount), |_| Ok(())).unwrap());
        ledger.settle(first, Usd(123)).unwrap();
        assert_eq!(ledger.totals().unwrap(), Totals { spent: Usd(123), reserved: Usd(70) });
        assert_eq!(ledger.path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

        let whole = fs::read(&ledger.path).unwrap();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            for damaged in [&flipped, &whole[..at]] {
                fs::write(&ledger.path, damaged).unwrap();
                assert!(ledger.reserve(Usd(1), |_| Ok(())).is_err(), "{}", String::from_utf8_lossy(damaged));
                assert_eq!(fs::read(&ledger.path).unwrap(), damaged);
            }
        }
    }
}
