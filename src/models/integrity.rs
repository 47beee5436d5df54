//! Whether a file on disk is the one that it should be.

use std::path::Path;

use anyhow::{Result, ensure};

use super::Progress;
use crate::{
    cabinet::{Located, digest},
    engine::Header,
};

/// Checks each file against its digest, where one is known, and a GGUF's header. Returns their size.
pub fn verify(located: &Located, is_gguf: bool, progress: &mut dyn Progress) -> Result<u64> {
    if is_gguf {
        Header::read(&located.files)?;
    }
    if let Some(found) = &located.digests[0] {
        located.check_pin(found)?;
    } else if located.pinned.is_some() {
        located.check_pin(&sha256(&located.files[0], progress)?)?;
    }
    let mut bytes = 0;
    for (file, expected) in located.files.iter().zip(&located.digests) {
        bytes += file.metadata()?.len();
        if let Some(expected) = expected {
            let found = checksum(file, expected, progress)?;
            ensure!(found == *expected, "{} is corrupt: its digest is {found}, not {expected}", file.display());
        }
    }
    Ok(bytes)
}

/// A file's digest of the same kind as `like`: SHA-256, or Git's SHA-1, by which the hub names small files.
pub fn checksum(file: &Path, like: &str, progress: &mut dyn Progress) -> Result<String> {
    use sha1::Digest;
    let bytes = file.metadata()?.len();
    if !digest::is_sha256(like) {
        let mut hasher = sha1::Sha1::new_with_prefix(format!("blob {bytes}\0"));
        digest::absorb(std::fs::File::open(file)?, &mut hasher, &mut |_| {})?;
        return Ok(hex::encode(hasher.finalize()));
    }
    sha256(file, progress)
}

pub fn sha256(file: &Path, progress: &mut dyn Progress) -> Result<String> {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let name = if digest::is_sha256(name.split('.').next().unwrap_or_default()) { "the download" } else { &name };
    progress.begin(&format!("Checking {name}"), Some(file.metadata()?.len()));
    let mut done = 0;
    digest::sha256(file, &mut |bytes| {
        done += bytes;
        progress.reach(done);
    })
}
