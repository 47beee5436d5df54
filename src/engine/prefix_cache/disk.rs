//! The prefix cache for system prompts, on disk. Each snapshot of KV state ends before the user's text begins.

use std::{
    fs::{self, File},
    io::Read,
    path::PathBuf,
    time::SystemTime,
};

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use crate::{
    cabinet::{Home, digest},
    domain::Cancel,
    engine::llama::context::{Context, ContextParams},
};

/// A shorter prefix is as quick to prefill. A longer one is cut here, which bounds the memory that a copy takes.
const SHORTEST: usize = 32;
pub const LONGEST: usize = 768;

/// For all models together. The least recently used are evicted first.
const MOST_BYTES: u64 = 2_000_000_000;

/// One model's view of the folder. llama.cpp's state names neither weights nor tokens, so each file's name does.
pub struct DiskPrefixCache {
    folder: PathBuf,
    key: String,
    most_bytes: u64,
}

impl DiskPrefixCache {
    /// `identity` covers the weights, the build and the device.
    pub fn new(home: &Home, identity: &str, params: ContextParams) -> Self {
        let key = digest::key(&(identity, params.flash_attention, params.batch_tokens, params.kernels));
        Self { folder: home.cache().join("prompts"), key, most_bytes: MOST_BYTES }
    }

    /// Gives an empty sequence the start of `prefix`, and says how many tokens were a hit. A miss is prefilled by
    /// itself and saved, so that the logits are the same either way.
    pub fn restore_or_fill(
        &self,
        context: &mut Context<'_>,
        seq_id: usize,
        prefix: &[LlamaToken],
        cancel: &Cancel,
    ) -> Result<usize> {
        let prefix = &prefix[..prefix.len().min(LONGEST)];
        if prefix.len() < SHORTEST {
            return Ok(0);
        } else if self.load(prefix).is_some_and(|state| context.restore(seq_id, prefix, &state)) {
            return Ok(prefix.len());
        }
        context.prefill(seq_id, prefix, || !cancel.is_set())?;
        let state = context.state(seq_id);
        // A sliding window is saved in part, so only what was saved is kept.
        context.truncate_kv(seq_id, 0)?;
        if context.restore(seq_id, prefix, &state) {
            self.save(prefix, state);
        }
        Ok(0)
    }

    fn path(&self, tokens: &[LlamaToken]) -> PathBuf {
        let tokens: Vec<_> = tokens.iter().map(|token| token.0).collect();
        self.folder.join(format!("{}-{}", self.key, digest::key(&tokens)))
    }

    /// None unless a whole one is there.
    fn load(&self, tokens: &[LlamaToken]) -> Option<Vec<u8>> {
        let (mut file, mut state) = (File::open(self.path(tokens)).ok()?, Vec::new());
        file.read_to_end(&mut state).ok()?;
        let checksum = state.split_off(state.len().checked_sub(4)?);
        let _ = file.set_modified(SystemTime::now());
        (checksum == self.checksum(tokens, &state)).then_some(state)
    }

    /// A full disk or a read-only home only costs the prefill.
    fn save(&self, tokens: &[LlamaToken], mut state: Vec<u8>) {
        state.extend(self.checksum(tokens, &state));
        self.evict_for(state.len() as u64);
        let _ = Home::write(&self.path(tokens), &state);
    }

    /// Covers the file's name, so that one snapshot cannot pass for another.
    fn checksum(&self, tokens: &[LlamaToken], state: &[u8]) -> [u8; 4] {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.path(tokens).file_name().unwrap_or_default().as_encoded_bytes());
        hasher.update(state);
        hasher.finalize().to_le_bytes()
    }

    fn evict_for(&self, mut bytes: u64) {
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
        let cache = DiskPrefixCache { folder: folder.path().into(), key: "k".into(), most_bytes: 250 };
        let [a, b, c] = [1, 2, 3].map(|id| [LlamaToken(id)]);
        for tokens in [&a, &b] {
            cache.save(tokens, vec![7; 100]);
            File::open(cache.path(tokens)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(cache.load(&a), Some(vec![7; 100]));
        cache.save(&c, vec![7; 100]);
        assert_eq!([a, b, c].map(|tokens| cache.load(&tokens).is_some()), [true, false, true]);
    }
}
