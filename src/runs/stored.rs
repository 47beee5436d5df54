//! JSON files that carry a `format` number beside their fields.

use std::{fs, io::ErrorKind, path::Path};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::cabinet::Home;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

/// None if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path, newest_format: u32) -> Result<Option<T>> {
    let read = || {
        let json = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            json => json?,
        };
        let Versioned { format, body } = serde_json::from_slice(&json)?;
        ensure!(format <= newest_format, "a newer council wrote it, in format {format}");
        Ok(Some(serde_json::from_value(body)?))
    };
    read().with_context(|| format!("cannot open {}", path.display()))
}

pub fn write(path: &Path, format: u32, body: &impl Serialize) -> Result<()> {
    Home::write(path, &serde_json::to_vec_pretty(&Versioned { format, body })?)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A file that is already gone is no fault.
pub fn delete(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        deleted => deleted.with_context(|| format!("cannot delete {}", path.display())),
    }
}
