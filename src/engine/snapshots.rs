//! Keeps on disk what a model makes of each system prompt. A snapshot ends before the user's text begins.

use std::{
    fs::{self, File},
    io::Read,
    path::PathBuf,
    time::SystemTime,
};

use llama_cpp_2::token::LlamaToken;

use super::context::Setup;
use crate::cabinet::{Home, digest};

/// A shorter start is as quick to read. A longer one is saved up to here, which bounds the memory that a copy takes.
pub const SHORTEST: usize = 32;
pub const LONGEST: usize = 768;

/// For all models together. Those unused for longest go first.
const MOST_BYTES: u64 = 2_000_000_000;

/// One model's view of the folder. llama.cpp's state names neither weights nor tokens, so each file's name does.
pub struct Snapshots {
    folder: PathBuf,
    key: String,
    most_bytes: u64,
}

impl Snapshots {
    /// `identity` covers the weights, the build and the device.
    pub fn new(home: &Home, identity: &str, setup: Setup) -> Self {
        let key = digest::key(&(identity, setup.flash_attention, setup.batch_tokens));
        Self { folder: home.cache().join("prompts"), key, most_bytes: MOST_BYTES }
    }

    fn path(&self, tokens: &[LlamaToken]) -> PathBuf {
        let tokens: Vec<_> = tokens.iter().map(|token| token.0).collect();
        self.folder.join(format!("{}-{}", self.key, digest::key(&tokens)))
    }

    /// None unless a whole one is there.
    pub fn load(&self, tokens: &[LlamaToken]) -> Option<Vec<u8>> {
        let (mut file, mut state) = (File::open(self.path(tokens)).ok()?, Vec::new());
        file.read_to_end(&mut state).ok()?;
        let checksum = state.split_off(state.len().checked_sub(4)?);
        let _ = file.set_modified(SystemTime::now());
        (checksum == self.checksum(tokens, &state)).then_some(state)
    }

    /// A full disk or a read-only home only costs the time to read the prompt again.
    pub fn save(&self, tokens: &[LlamaToken], mut state: Vec<u8>) {
        state.extend(self.checksum(tokens, &state));
        self.make_room(state.len() as u64);
        let _ = Home::write(&self.path(tokens), &state);
    }

    /// Covers the file's name, so that one snapshot cannot pass for another.
    fn checksum(&self, tokens: &[LlamaToken], state: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.path(tokens).file_name().unwrap_or_default().as_encoded_bytes());
        hasher.update(state);
        hasher.finalize().to_le_bytes()
    }

    fn make_room(&self, mut bytes: u64) {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            Some((metadata.modified().ok()?, metadata.len(), entry.path()))
        };
        let mut files: Vec<_> =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(describe).collect();
        files.sort();
        for (_, size, path) in files.into_iter().rev() {
            bytes += size;
            if bytes > self.most_bytes {
                let _ = fs::remove_file(path);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_one_unused_for_longest_makes_room() {
        let folder = tempfile::tempdir().unwrap();
        let snapshots = Snapshots { folder: folder.path().into(), key: "k".into(), most_bytes: 250 };
        let [a, b, c] = [1, 2, 3].map(|id| [LlamaToken(id)]);
        for tokens in [&a, &b] {
            snapshots.save(tokens, vec![7; 100]);
            File::open(snapshots.path(tokens)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(snapshots.load(&a), Some(vec![7; 100]));
        snapshots.save(&c, vec![7; 100]);
        assert_eq!([a, b, c].map(|tokens| snapshots.load(&tokens).is_some()), [true, false, true]);
    }
}
