//! The prefix cache for prompts that the next round continues. They hold the user's text, so they never go to disk.

use std::sync::{Mutex, MutexGuard};

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use crate::engine::{
    llama::context::{Context, common_prefix_len},
    model::header::Header,
};

/// The most tokens at the end of a continued prompt that the next round replaces.
const LAST_INSTRUCTION: usize = 256;

#[derive(Default)]
pub struct MemoryPrefixCache(Mutex<Vec<CachedPrefix>>);

struct CachedPrefix {
    file: usize,
    tokens: Vec<LlamaToken>,
    kv_state: Vec<u8>,
    /// Whether a part of it is of use too.
    can_truncate: bool,
    from_this_round: bool,
}

impl MemoryPrefixCache {
    fn prefixes(&self) -> MutexGuard<'_, Vec<CachedPrefix>> {
        self.0.lock().expect("caching does not panic")
    }

    pub fn bytes(&self) -> u64 {
        self.prefixes().iter().map(|prefix| prefix.kv_state.len() as u64).sum()
    }

    /// How much of a prompt to keep. The saved state of a sliding window or a recurrent layer cannot be truncated,
    /// so it has to end before the next prompt can differ.
    pub fn length_to_keep(prompt: usize, header: &Header) -> usize {
        let can_truncate = !header.has_sliding_window && header.shape.recurrent_bytes == 0;
        if can_truncate { prompt } else { prompt.saturating_sub(LAST_INSTRUCTION) }
    }

    pub fn insert(&self, file: usize, context: &Context<'_>, seq_id: usize, can_truncate: bool) {
        let (tokens, kv_state) = (context.tokens(seq_id).into(), context.state(seq_id));
        self.prefixes().push(CachedPrefix { file, tokens, kv_state, can_truncate, from_this_round: true });
    }

    pub fn match_len(&self, file: usize, prompt: &[LlamaToken]) -> usize {
        longest_match(&self.prefixes(), file, prompt).map_or(0, |(length, _)| length)
    }

    /// Gives an empty sequence the longest cached prefix of `prompt`, if that is over `least` tokens.
    pub fn restore(
        &self,
        file: usize,
        context: &mut Context<'_>,
        seq_id: usize,
        prompt: &[LlamaToken],
        least: usize,
    ) -> Result<()> {
        match longest_match(&self.prefixes(), file, prompt).filter(|(length, _)| *length > least) {
            Some((length, hit)) if context.restore(seq_id, &hit.tokens, &hit.kv_state) => {
                context.rewind(seq_id, length).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Evicts those that this round could have used.
    pub fn end_round(&self) {
        self.prefixes().retain_mut(|prefix| std::mem::take(&mut prefix.from_this_round));
    }

    pub fn clear(&self) {
        self.prefixes().clear();
    }
}

fn longest_match<'a>(all: &'a [CachedPrefix], file: usize, prompt: &[LlamaToken]) -> Option<(usize, &'a CachedPrefix)> {
    let own = all.iter().filter(|prefix| prefix.file == file);
    let matches = own.map(|prefix| (common_prefix_len(&prefix.tokens, prompt), prefix));
    matches
        .filter(|(length, prefix)| prefix.can_truncate || *length == prefix.tokens.len())
        .max_by_key(|(length, _)| *length)
}
