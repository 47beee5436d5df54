//! JSON files that carry a `format` number beside their fields.

use std::{
    fs,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{cabinet::Home, domain::text, refuse};

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    body: T,
}

/// The names of a folder's JSON files, newest first.
pub fn ids(folder: &Path) -> Result<Vec<String>> {
    names(folder, ".json")
}

/// The same, for the files with another ending.
pub fn names(folder: &Path, ending: &str) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let id = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(ending)?.to_owned());
    let mut ids: Vec<_> = entries.flatten().filter_map(id).filter(|id| !id.starts_with('.')).collect();
    ids.sort_unstable_by(|a, b| b.cmp(a));
    Ok(ids)
}

/// The id that `given` means: `last`, itself, or the start or end of just one. `command` lists those of this `kind`.
pub fn resolve(folder: &Path, given: &str, kind: &str, command: &str) -> Result<String> {
    let mut ids = ids(folder)?;
    if given == "last" {
        ids.truncate(1);
    } else if ids.iter().any(|id| id == given) {
        return Ok(given.into());
    } else {
        ids.retain(|id| !given.is_empty() && (id.starts_with(given) || id.ends_with(given)));
    }
    match &ids[..] {
        [id] => Ok(id.clone()),
        [] if given == "last" => refuse!("there is no {kind} yet"),
        [] => refuse!("there is no {kind} `{given}`; see `council {command}`"),
        [first, second, ..] => refuse!("`{given}` matches {} {kind}s, such as {first}, {second}", ids.len()),
    }
}

/// None if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path, newest_format: u32) -> Result<Option<T>> {
    let json = match text::read_json(path) {
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::NotFound) => return Ok(None),
        json => json?,
    };
    let parse = || {
        let Versioned { format, body } = text::parse_json(&json)?;
        ensure!(format <= newest_format, "a newer council wrote it, in format {format}");
        Ok(Some(serde_json::from_value(body)?))
    };
    parse().with_context(|| format!("cannot open {}", path.display()))
}

/// The caller holds the file's lock.
pub fn write(path: &Path, format: u32, body: &impl Serialize) -> Result<()> {
    replace(path, &Versioned { format, body })
}

/// [`write()`], for a value that has its own `format`.
pub fn replace(path: &Path, value: &impl Serialize) -> Result<()> {
    Home::write_through(&draft(path), path, &serde_json::to_vec_pretty(value)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Where a file is written first. The name is fixed, so that what a kill left half written can be deleted.
pub fn draft(path: &Path) -> PathBuf {
    path.with_extension("draft")
}

pub fn delete_with_draft(path: &Path) -> Result<()> {
    delete(&draft(path)).and_then(|()| delete(path))
}

/// A file that is already gone is no fault.
pub fn delete(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        deleted => deleted.with_context(|| format!("cannot delete {}", path.display())),
    }
}
