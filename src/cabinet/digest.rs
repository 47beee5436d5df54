//! SHA-256 of model files, and short keys for caches.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::Path,
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// A short, stable name for `value`.
pub fn key(value: &impl serde::Serialize) -> String {
    let json = serde_json::to_vec(value).expect("a cache key is plain data");
    hex::encode(&Sha256::digest(json)[..8])
}

/// Feeds the rest of `source` to `hasher`, reporting the size of each piece.
pub fn absorb(mut source: impl Read, hasher: &mut impl Digest, progress: &mut dyn FnMut(u64)) -> io::Result<()> {
    let mut buffer = vec![0; 1 << 20];
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(()),
            count => {
                hasher.update(&buffer[..count]);
                progress(count as u64);
            }
        }
    }
}

/// Reads the whole file.
pub fn sha256(path: &Path, progress: &mut dyn FnMut(u64)) -> Result<String> {
    let mut hasher = Sha256::new();
    File::open(path)
        .and_then(|file| absorb(file, &mut hasher, progress))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(hex::encode(hasher.finalize()))
}

/// Changes when the file is replaced or edited.
pub fn stamp(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(key(&(path.to_string_lossy(), metadata.len(), metadata.modified()?)))
}

/// Like [`stamp`], but it also changes with a copy that keeps a file's size and date, and so holds on one machine only.
pub fn version(files: &[impl AsRef<Path>]) -> Result<String> {
    let version = |path: &Path| {
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
    };
    Ok(key(&files.iter().map(|file| version(file.as_ref())).collect::<Result<Vec<_>>>()?))
}

pub fn is_sha256(text: &str) -> bool {
    is_hex(text, 64)
}

pub fn is_hex(text: &str, digits: usize) -> bool {
    text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
