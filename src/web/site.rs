//! A folder of pages that shares its place with the user's own files.
//!
//! Each page ends with a seal: a digest of its name and text. A file is replaced or deleted only while its seal
//! holds, so one that the user wrote, edited or renamed is never lost, and a kill leaves no list out of date.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder},
    io::Write,
    os::unix::fs::DirBuilderExt,
    path::Path,
};

use anyhow::{Context, Result};
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::{refuse, regex};

/// Makes `folder` hold exactly the pages `names`, beside whatever is not ours. Only their owner can read them.
/// Nothing is changed if one of the names is taken.
pub fn write(folder: &Path, names: &[String], page: impl Fn(usize) -> Result<String> + Sync) -> Result<()> {
    if folder.exists() && !folder.is_dir() {
        refuse!("{} is not a folder", folder.display());
    }
    let cannot = |verb: &str, path: &Path| format!("cannot {verb} {}", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(|| cannot("make", folder))?;
    let entries = fs::read_dir(folder).with_context(|| cannot("read", folder))?;
    let present: Vec<_> = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let ours: HashSet<_> = present.par_iter().filter(|name| is_ours(folder, name)).collect();
    if let Some(taken) = names.iter().find(|name| !ours.contains(name) && folder.join(name).symlink_metadata().is_ok())
    {
        refuse!(
            "{} was not written by `council report`, or has been edited; move it, or choose another --out",
            folder.join(taken).display()
        );
    }

    // Pages can be made again, so they are not synced to the disk, which would take most of the time.
    names.par_iter().enumerate().try_for_each(|(place, name)| {
        let (path, text) = (folder.join(name), page(place)?);
        let write = || {
            let mut draft = tempfile::Builder::new().prefix(".council-").tempfile_in(folder)?;
            draft.write_all(text.as_bytes())?;
            draft.write_all(seal(name, text.as_bytes()).as_bytes())?;
            if ours.contains(name) { draft.persist(&path) } else { draft.persist_noclobber(&path) }?;
            anyhow::Ok(())
        };
        write().with_context(|| cannot("write", &path))
    })?;
    // An earlier report's pages hold text that the user may not mean to send with this one.
    let kept: HashSet<_> = names.iter().collect();
    let mut stale = ours.difference(&kept).map(|name| folder.join(name));
    stale.try_for_each(|path| fs::remove_file(&path).with_context(|| cannot("delete", &path)))
}

fn seal(name: &str, text: &[u8]) -> String {
    let digest = hex::encode(Sha256::new().chain_update(name).chain_update(text).finalize());
    let (open, close) = if name.ends_with(".css") { ("/*", "*/") } else { ("<!--", "-->") };
    format!("{open} council report {digest} {close}\n")
}

fn is_ours(folder: &Path, name: &str) -> bool {
    let path = folder.join(name);
    let sealed = |bytes: Vec<u8>| {
        let (text, end) = bytes.split_at(bytes.len().saturating_sub(seal(name, b"").len()));
        end == seal(name, text).as_bytes()
    };
    regex!(r"\.(?:html|css)$").is_match(name)
        && path.symlink_metadata().is_ok_and(|found| found.is_file())
        && fs::read(&path).is_ok_and(sealed)
}
