//! The files in a folder that a person would count as its contents.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::{format, limits::FOLDER_ENTRIES};

/// What systems leave in folders, besides hidden files.
const SYSTEM_FILES: [&str; 4] = ["Thumbs.db", "desktop.ini", "Icon\r", "__MACOSX"];

/// Says whether a path that is found in a folder may be opened.
pub type Allowed<'a> = &'a dyn Fn(&Path) -> bool;

/// In order of name, at any depth and through links. What cannot be opened is listed too, so that it gets reported.
pub fn list(folder: &Path, allowed: Allowed<'_>) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let mut entries = WalkDir::new(folder).min_depth(1).follow_links(true).into_iter();
    let mut count = 0;
    while let Some(entry) = entries.next() {
        let path = match entry {
            Ok(entry) if is_folder(entry.path()) && !is_clutter(entry.path()) && allowed(entry.path()) => None,
            Ok(entry) => {
                if entry.file_type().is_dir() {
                    entries.skip_current_dir();
                }
                Some(entry.into_path())
            }
            Err(error) if error.loop_ancestor().is_some() => None,
            Err(error) => Some(error.path().unwrap_or(folder).to_owned()),
        };
        files.extend(path.filter(|path| !is_clutter(path)));
        count += 1;
        ensure!(count <= FOLDER_ENTRIES, "it holds over the limit of {FOLDER_ENTRIES} files and folders");
    }
    files.sort();
    Ok(files)
}

/// Not a folder that a Mac shows as one document.
pub fn is_folder(path: &Path) -> bool {
    path.is_dir() && format::check_extension(&path.to_string_lossy()).is_ok()
}

/// What Word and Excel put beside a file while it is open.
pub fn is_lock_file(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"~$"))
}

fn is_clutter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // iCloud leaves a hidden stub in place of a file that it has not downloaded.
    let is_hidden = name.starts_with('.') && !name.ends_with(".icloud");
    is_hidden || is_lock_file(path) || SYSTEM_FILES.contains(&&*name)
}
