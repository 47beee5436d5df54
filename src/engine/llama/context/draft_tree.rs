//! Verifies a tree of draft tokens in one forward pass.

use std::collections::BTreeSet;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::Context;

/// A token in a tree of drafts. Its parent comes before it, and with none it follows the sequence itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DraftToken {
    pub token: LlamaToken,
    pub parent: Option<usize>,
}

impl DraftToken {
    /// The places from the root's child down to `last`.
    pub fn path(tree: &[Self], last: Option<usize>) -> Vec<usize> {
        let mut path = Vec::from_iter(std::iter::successors(last, |place| tree[*place].parent));
        path.reverse();
        path
    }

    /// The one branch that takes the first child at each step.
    pub fn first_branch(tree: &[Self]) -> Vec<Self> {
        let first_child = |parent| tree.iter().position(|draft| draft.parent == parent);
        let places = std::iter::successors(first_child(None), |place| first_child(Some(*place)));
        places.enumerate().map(|(depth, place)| Self { parent: depth.checked_sub(1), ..tree[place] }).collect()
    }

    pub fn child(tree: &[Self], parent: Option<usize>, token: LlamaToken) -> Option<usize> {
        tree.iter().position(|draft| *draft == Self { token, parent })
    }
}

impl Context<'_> {
    /// Adds a sequence's `pending` tokens and a tree of drafts after them. Returns the row of the last pending token,
    /// which the rows of the tree follow in order. [`Self::keep_drafts`] must come after the pass.
    ///
    /// Each branch is a sequence that shares the KV cells before it, so a token attends to its own path alone.
    pub fn add_tree(&mut self, seq_id: usize, pending: &[LlamaToken], tree: &[DraftToken]) -> Result<i32> {
        let used = self.trees.iter().flatten().flatten().max().map_or(0, |last| last + 1);
        let (mut spare, mut all) = (used.max(self.size.sequences as i32).., vec![seq_id as i32]);
        let mut holders = vec![Vec::new(); tree.len()];
        let leaves = (0..tree.len()).filter(|place| tree.iter().all(|draft| draft.parent != Some(*place)));
        for (number, leaf) in leaves.enumerate() {
            if number > 0 {
                all.extend(spare.next());
                self.inner.copy_kv_cache_seq(seq_id as i32, all[number], None, None)?;
            }
            DraftToken::path(tree, Some(leaf)).into_iter().for_each(|place| holders[place].push(all[number]));
        }
        let text = &mut self.tokens_by_seq[seq_id];
        for (offset, &token) in pending.iter().enumerate() {
            self.batch.add(token, text.len() as i32, &all, offset + 1 == pending.len())?;
            text.push(token);
        }
        let row = self.batch.n_tokens() - 1;
        for (draft, holders) in tree.iter().zip(&holders) {
            self.batch.add(
                draft.token,
                (text.len() + DraftToken::path(tree, draft.parent).len()) as i32,
                holders,
                true,
            )?;
        }
        self.trees[seq_id] = holders;
        Ok(row)
    }

    /// Makes the path to `last` part of the sequence, less `revised` tokens at the end, and drops the rest of its tree
    /// from the KV cache. Returns the tokens that must be read again, as [`Self::rewind`] does.
    pub fn keep_drafts(
        &mut self,
        seq_id: usize,
        tree: &[DraftToken],
        last: Option<usize>,
        revised: usize,
    ) -> Result<Vec<LlamaToken>> {
        let (holders, path) = (std::mem::take(&mut self.trees[seq_id]), DraftToken::path(tree, last));
        let length = self.tokens(seq_id).len() + path.len() - revised;
        if self.is_recurrent {
            // Its state has taken in all of its one branch.
            self.tokens_by_seq[seq_id].extend(tree.iter().map(|draft| draft.token));
            return self.rewind(seq_id, length);
        }
        let (text, own) = (&mut self.tokens_by_seq[seq_id], seq_id as i32);
        let (start, end) = (text.len() as u32, (text.len() + path.len()) as u32);
        text.extend(path.into_iter().map(|place| tree[place].token));
        if let Some(holder) = last.map(|last| holders[last][0]).filter(|holder| *holder != own) {
            self.inner.clear_kv_cache_seq(Some(own as u32), Some(start), None)?;
            self.inner.copy_kv_cache_seq(holder, own, Some(start), Some(end))?;
        }
        for holder in BTreeSet::from_iter(holders.into_iter().flatten()) {
            self.inner.clear_kv_cache_seq(Some(holder as u32), (holder == own).then_some(end), None)?;
        }
        self.rewind(seq_id, length)
    }
}
