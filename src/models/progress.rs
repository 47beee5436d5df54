use std::path::Path;

use anyhow::{Context, Result};

use crate::cabinet::Home;

/// Receives the progress of long work.
pub trait Progress {
    /// A new piece of work, with its size if it has one.
    fn begin(&mut self, what: &str, bytes: Option<u64>);
    /// How much of the current piece is done in all.
    fn reach(&mut self, bytes: u64);
    fn note(&mut self, text: &str);
}

/// Takes a lock, saying so if another process has it.
pub fn lock(path: &Path, progress: &mut dyn Progress) -> Result<std::fs::File> {
    let lock = Home::open_lock(path).with_context(|| format!("cannot write {}", path.display()))?;
    if lock.try_lock().is_err() {
        progress.begin("Waiting for another process that is fetching the same file", None);
        lock.lock()?;
    }
    Ok(lock)
}
