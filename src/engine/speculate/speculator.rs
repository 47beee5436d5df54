//! Chooses the draft tokens that each forward pass verifies.
//!
//! A draft never decides a token. The sampler draws from the target model's logits as it would anyway, and an
//! accepted draft token only means that the logits after it are there already.

use std::sync::Mutex;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{
    cost_model::Costs,
    draft_model::DraftModel,
    ngram::{DraftToken, NgramDrafter},
};
use crate::{
    domain::Cancel,
    engine::{
        llama::context::{Context, MAX_DRAFT_WIDTH},
        system::tuning::Tuning,
    },
};

/// A reply that ends within this many forward passes is not held up by measuring.
const FIRST_PASSES: usize = 8;

/// A `seq_id`, and that sequence's tokens which are not in the KV cache yet.
type Pending<'a> = (usize, &'a [LlamaToken]);

pub struct Speculator<'a> {
    tuning: &'a Mutex<Tuning>,
    /// Used only while one sequence is left: with more, the pass is already shared.
    draft_model: Option<DraftModel<'a>>,
    used_draft_model: bool,
    /// By `seq_id`.
    ngrams: Vec<NgramDrafter>,
    /// Likewise: the length of the text, and the n-gram draft after it in this pass.
    proposals: Vec<(usize, Vec<DraftToken>)>,
    passes: usize,
}

impl<'a> Speculator<'a> {
    pub fn new(tuning: &'a Mutex<Tuning>, draft_model: Option<DraftModel<'a>>, sequences: usize) -> Self {
        let (ngrams, proposals) = std::iter::repeat_with(Default::default).take(sequences).unzip();
        Self { tuning, draft_model, used_draft_model: false, ngrams, proposals, passes: 0 }
    }

    /// A draft for each sequence.
    pub fn draft(
        &mut self,
        context: &mut Context<'_>,
        batch: &[Pending<'_>],
        cancel: &Cancel,
    ) -> Result<Vec<Vec<LlamaToken>>> {
        let width: usize = batch.iter().map(|(_, pending)| pending.len()).sum();
        (self.passes, self.used_draft_model) = (self.passes + 1, false);
        self.proposals.fill_with(Default::default);
        if width >= MAX_DRAFT_WIDTH || self.passes <= FIRST_PASSES {
            return Ok(vec![Vec::new(); batch.len()]);
        }
        let costs = self.costs(context, batch[0].0)?;
        let text = |(seq_id, pending): Pending<'_>| [context.tokens(seq_id), pending].concat();
        let mut likeliest = Vec::new();
        for &(seq_id, pending) in batch {
            let text = text((seq_id, pending));
            self.proposals[seq_id] = (text.len(), self.ngrams[seq_id].draft(text, MAX_DRAFT_WIDTH - width));
            likeliest.extend(self.proposals[seq_id].1.iter().map(|draft| (seq_id, *draft)));
        }
        likeliest.sort_by(|a, b| b.1.probability.total_cmp(&a.1.probability));
        let probabilities = likeliest.iter().map(|(_, draft)| draft.probability);
        let (count, speed) = costs.best_draft_len(batch.len(), width, probabilities, 0.0);

        if let (&[alone], Some(model), Some(each)) = (batch, &mut self.draft_model, costs.draft) {
            let (count, speed_with_model) = costs.best_draft_len(1, width, model.probabilities(), each);
            if speed_with_model > speed {
                self.used_draft_model = true;
                return Ok(vec![model.draft(&text(alone), count, cancel)?]);
            }
        }
        let chosen = |seq_id| likeliest[..count].iter().filter(move |(owner, _)| *owner == seq_id);
        Ok(batch.iter().map(|&(seq_id, _)| chosen(seq_id).map(|(_, draft)| draft.token).collect()).collect())
    }

    /// Takes the outcome of a forward pass for one sequence.
    pub fn update(&mut self, context: &Context<'_>, (seq_id, pending): Pending<'_>, drafted: usize, accepted: usize) {
        let (length, proposal) = &self.proposals[seq_id];
        // A revision may have gone back past where the proposal began.
        if let Some(read) = context.tokens(seq_id).get(*length..) {
            self.ngrams[seq_id].update(proposal, read.iter().chain(pending).copied());
        }
        if let Some(model) = self.draft_model.as_mut().filter(|_| self.used_draft_model) {
            model.update(drafted, accepted);
        }
    }

    fn costs(&mut self, context: &mut Context<'_>, seq_id: usize) -> Result<Costs> {
        let (mut tuning, depth) = (Tuning::lock(self.tuning), context.tokens(seq_id).len());
        while tuning.cost_model(context.params, depth).is_due() {
            let timing = Costs::measure(context, seq_id, self.draft_model.as_mut().map(|model| &mut model.context))?;
            tuning.cost_model(context.params, depth).add(timing);
            // A read-only home only costs the time to measure again.
            let _ = tuning.save();
        }
        Ok(tuning.cost_model(context.params, depth).costs)
    }
}
