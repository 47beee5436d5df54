//! Drafting with a smaller model of the same vocabulary.

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use crate::{domain::Cancel, engine::llama::context::Context};

pub struct DraftModel<'a> {
    /// Holds one sequence.
    pub context: Context<'a>,
    accepted: f64,
    verified: f64,
}

impl<'a> DraftModel<'a> {
    /// The prior acceptance rate is two in three.
    pub fn new(context: Context<'a>) -> Self {
        Self { context, accepted: 8.0, verified: 12.0 }
    }

    /// That the first draft token is accepted, that the first two are, and so on.
    pub fn probabilities(&self) -> impl Iterator<Item = f64> {
        let rate = self.accepted / self.verified;
        std::iter::successors(Some(rate), move |probability| Some(probability * rate))
    }

    /// Greedy. It prefills lazily, so a draft model that never pays costs no time.
    pub fn draft(&mut self, text: &[LlamaToken], count: usize, cancel: &Cancel) -> Result<Vec<LlamaToken>> {
        let mut longer = text.to_vec();
        for _ in 0..count {
            let logits = self.context.sync(&longer, || !cancel.is_set())?;
            longer.extend((0..).zip(logits).max_by(|a, b| a.1.total_cmp(b.1)).map(|(id, _)| LlamaToken(id)));
        }
        Ok(longer.split_off(text.len()))
    }

    pub fn update(&mut self, drafted: usize, accepted: usize) {
        self.accepted += accepted as f64;
        // Tokens after the first rejected one were never verified.
        self.verified += drafted.min(accepted + 1) as f64;
    }
}
