//! Takes tokens back, and shares a prefix, on every kind of model.
//!
//! Each sequence has a shadow, a second `seq_id` that is never decoded and that llama.cpp shares its memory with.
//! llama.cpp reuses the KV cells that have left a sliding window unless two sequences hold them, so there the shadow
//! holds every cell. A recurrent state cannot go back at all, so there it holds an earlier state: a checkpoint.

use anyhow::{Result, ensure};
use llama_cpp_2::token::LlamaToken;

use super::{Context, Shadow};

impl Context<'_> {
    /// Lets a recurrent model come back to where a sequence is now, in place of its last checkpoint.
    pub fn checkpoint(&mut self, seq_id: usize) -> Result<()> {
        if self.is_recurrent {
            self.remove(self.shadow_id(seq_id), 0)?;
            self.copy(seq_id, self.shadow_id(seq_id))?;
            self.shadows[seq_id].length = self.tokens_by_seq[seq_id].len();
        }
        Ok(())
    }

    /// Goes back to a sequence's first `length` tokens, or as near before that as it can.
    /// Returns those of them that must be read again.
    pub fn rewind(&mut self, seq_id: usize, length: usize) -> Result<Vec<LlamaToken>> {
        if length >= self.tokens_by_seq[seq_id].len() {
            return Ok(Vec::new());
        }
        let (shadow, shadow_id) = (self.shadows[seq_id], self.shadow_id(seq_id));
        let kept = match self.is_recurrent {
            true if shadow.length <= length => shadow.length,
            false if shadow.floor <= length => length,
            _ => 0,
        };
        if self.is_recurrent && kept > 0 {
            self.remove(seq_id, 0)?;
            self.copy(shadow_id, seq_id)?;
        } else {
            self.remove(seq_id, kept)?;
            self.remove(shadow_id, kept)?;
            self.shadows[seq_id] = Shadow { length: shadow.length.min(kept), floor: shadow.floor.min(kept) };
        }
        self.tokens_by_seq[seq_id].truncate(length);
        Ok(self.tokens_by_seq[seq_id].split_off(kept))
    }

    /// Leaves a sequence with exactly its first `length` tokens. That may take forward passes.
    pub fn truncate_kv(&mut self, seq_id: usize, length: usize) -> Result<()> {
        let unread = self.rewind(seq_id, length)?;
        if !unread.is_empty() {
            self.prefill(seq_id, &unread, || true)?;
        }
        Ok(())
    }

    /// A sequence that can give `prefix` to another: `neighbour`, or for a recurrent model any that is just there.
    pub fn holder_of(&self, prefix: &[LlamaToken], neighbour: usize) -> Option<usize> {
        match self.is_recurrent {
            true => self.tokens_by_seq.iter().position(|tokens| tokens == prefix),
            false => {
                let is_whole = self.shadows[neighbour].floor <= prefix.len();
                (is_whole && self.tokens(neighbour).starts_with(prefix)).then_some(neighbour)
            }
        }
    }

    /// Gives the empty sequence `to` the first `length` tokens of their [holder](Self::holder_of). Nothing is copied.
    pub fn share_prefix(&mut self, holder: usize, to: usize, length: usize) -> Result<()> {
        self.inner.copy_kv_cache_seq(holder as i32, to as i32, None, Some(length as u32))?;
        self.tokens_by_seq[to] = self.tokens_by_seq[holder][..length].into();
        self.shadows[to].floor = self.shadows[holder].floor;
        Ok(())
    }

    /// Has the shadows hold the cells of the last pass. Must come before anything that takes cells.
    pub(super) fn retain_cells(&mut self) -> Result<()> {
        for seq_id in (0..self.shadows.len()).filter(|_| !self.is_recurrent) {
            let (held, length) = (self.shadows[seq_id].length, self.inner.kv_cache_seq_pos_max(seq_id as i32) + 1);
            if length as usize > held {
                self.inner.copy_kv_cache_seq(seq_id as i32, self.shadow_id(seq_id) as i32, Some(held as u32), None)?;
                self.shadows[seq_id].length = length as usize;
            }
        }
        Ok(())
    }

    pub(super) fn note_restored(&mut self, seq_id: usize) {
        if self.inner.kv_cache_seq_pos_min(seq_id as i32) > 0 {
            self.shadows[seq_id].floor = self.tokens_by_seq[seq_id].len();
        }
    }

    fn shadow_id(&self, seq_id: usize) -> usize {
        self.first_shadow + seq_id
    }

    fn copy(&mut self, from: usize, to: usize) -> Result<()> {
        Ok(self.inner.copy_kv_cache_seq(from as i32, to as i32, None, None)?)
    }

    fn remove(&mut self, seq_id: usize, from: usize) -> Result<()> {
        let removed = self.inner.clear_kv_cache_seq(Some(seq_id as u32), Some(from as u32), None)?;
        ensure!(removed, "this model cannot truncate its state");
        Ok(())
    }
}
