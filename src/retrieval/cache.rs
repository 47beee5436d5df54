//! Vectors on disk, so that a text is embedded once.
//!
//! Much of a text can be recovered from its vector, so these are as private as the documents. Each owner, such as a
//! run, has one file with all the vectors that it used, and anyone may read them. So a vector is kept for exactly as
//! long as one of its owners is.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::{
    cabinet::Home,
    runs::{Store, json_files},
};

/// A file is the number of its vectors and their length, as two `u32`, then all the keys, then all the vectors.
const EXTENSION: &str = "vectors";
/// For a file that is being written. The name is fixed, so that what a kill leaves goes with its owner.
const DRAFT_EXTENSION: &str = "draft";

/// A digest of a model and a text.
pub type Key = [u8; 16];
/// A direction, scaled so that any part of it fits a signed byte.
pub type Vector = Vec<i8>;
/// Vectors that last only as long as the process.
pub type VectorMemory = Arc<Mutex<HashMap<Key, Vector>>>;

pub fn key(model: &str, text: &str) -> Key {
    let digest = Sha256::new().chain_update(model).chain_update([0]).chain_update(text).finalize();
    *digest.first_chunk().expect("a digest is longer than a key")
}

#[derive(Clone, Debug)]
pub struct EmbeddingCache {
    folder: PathBuf,
    owner: Option<String>,
    memory: Option<VectorMemory>,
}

impl EmbeddingCache {
    /// One that is only read.
    pub fn new(home: &Home) -> Self {
        Self::of(&Store::new(home))
    }

    /// The same, for the runs of one matter or of none.
    pub fn of(store: &Store) -> Self {
        Self { folder: store.embeddings(), owner: None, memory: None }
    }

    /// One that also keeps what it is given, until `owner` is deleted. The owner's name must be fit for a file's, and
    /// the caller must be its only writer.
    pub fn owned_by(&self, owner: &str) -> Self {
        Self { owner: Some(owner.into()), ..self.clone() }
    }

    /// One that also reads and fills `memory`.
    pub fn with_memory(self, memory: &VectorMemory) -> Self {
        Self { memory: Some(memory.clone()), ..self }
    }

    pub fn delete(&self, owner: &str) -> Result<()> {
        [EXTENSION, DRAFT_EXTENSION]
            .into_iter()
            .try_for_each(|extension| json_files::delete(&self.path(owner, extension)))
    }

    fn path(&self, owner: &str, extension: &str) -> PathBuf {
        self.folder.join(format!("{owner}.{extension}"))
    }

    /// The vector for each of `keys`, which all differ, where some owner has it.
    pub(super) fn read(&self, keys: &[Key]) -> Vec<Option<Vector>> {
        let memory = self.memory.as_ref().and_then(|memory| memory.lock().ok());
        let mut found: Vec<_> = keys.iter().map(|key| memory.as_ref()?.get(key).cloned()).collect();
        let mut wanted: HashMap<_, _> =
            keys.iter().copied().zip(&mut found).filter(|(_, slot)| slot.is_none()).collect();
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<_> = files.filter(|file| file.extension().is_some_and(|found| found == EXTENSION)).collect();
        // Runs are named by their time, and the newest is likeliest to have everything.
        files.sort_unstable();
        while let Some(file) = files.pop().filter(|_| !wanted.is_empty()) {
            // What a damaged file held is embedded again.
            let _ = take_wanted(&file, &mut wanted);
        }
        found
    }

    /// Replaces the owner's vectors, which are all of one length.
    pub(super) fn write(&self, entries: &[(&Key, &Vector)]) -> Result<()> {
        if let Some(Ok(mut memory)) = self.memory.as_deref().map(Mutex::lock) {
            memory.extend(entries.iter().map(|(key, vector)| (**key, vector.to_vec())));
        }
        let (Some(owner), Some((_, first))) = (&self.owner, entries.first()) else { return Ok(()) };
        let mut bytes = [entries.len(), first.len()].map(|number| (number as u32).to_le_bytes()).concat();
        entries.iter().for_each(|(key, _)| bytes.extend_from_slice(*key));
        entries.iter().for_each(|(_, vector)| bytes.extend_from_slice(bytemuck::cast_slice(vector)));
        let path = self.path(owner, EXTENSION);
        Home::write_through(&self.path(owner, DRAFT_EXTENSION), &path, &bytes)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn take_wanted(path: &Path, wanted: &mut HashMap<Key, &mut Option<Vector>>) -> io::Result<()> {
    let (mut file, mut header) = (File::open(path)?, [[0; 4]; 2]);
    file.read_exact(header.as_flattened_mut())?;
    let [count, length] = header.map(|number| u32::from_le_bytes(number) as usize);
    let start = size_of_val(&header) + count * size_of::<Key>();
    if file.metadata()?.len().checked_sub(start as u64) != Some((count * length) as u64) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let mut keys = vec![Key::default(); count];
    file.read_exact(keys.as_flattened_mut())?;
    for (index, key) in keys.iter().enumerate() {
        if let Some(slot) = wanted.remove(key) {
            let mut vector = vec![0; length];
            file.read_exact_at(bytemuck::cast_slice_mut(&mut vector), (start + index * length) as u64)?;
            *slot = Some(vector);
        }
    }
    Ok(())
}
