//! Guesses a text's next tokens with a smaller model.

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{context::Context, sampler::Sampler};
use crate::domain::{Cancel, Sampling};

pub struct Drafter<'a> {
    /// Holds one sequence.
    pub context: Context<'a>,
    sampler: Sampler,
    right: f64,
    made: f64,
}

impl<'a> Drafter<'a> {
    /// Expects at first to be right two times in three.
    pub fn new(context: Context<'a>) -> Self {
        Self { context, sampler: Sampler::new(Sampling::GREEDY, 0), right: 8.0, made: 12.0 }
    }

    /// The chance that the first guess is right, that the first two are, and so on.
    pub fn chances(&self) -> impl Iterator<Item = f64> {
        let rate = self.right / self.made;
        std::iter::successors(Some(rate), move |chance| Some(chance * rate))
    }

    /// Reads only what it has not read yet, so a drafter that never pays costs no time.
    pub fn guess(&mut self, text: &[LlamaToken], count: usize, cancel: &Cancel) -> Result<Vec<LlamaToken>> {
        let mut longer = text.to_vec();
        for _ in 0..count {
            longer.push(self.sampler.pick(self.context.catch_up(&longer, || !cancel.is_set())?, None)?);
        }
        Ok(longer.split_off(text.len()))
    }

    pub fn learn(&mut self, drafted: usize, accepted: usize) {
        self.right += accepted as f64;
        // Guesses after the first wrong one were never tested.
        self.made += drafted.min(accepted + 1) as f64;
    }
}
