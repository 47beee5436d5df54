//! Sampling: the penalties, a grammar's mask, temperature, top-k and top-p.

use std::collections::{HashMap, VecDeque};

use anyhow::{Context, Result, ensure};
use llama_cpp_2::{
    sampling::LlamaSampler,
    token::{LlamaToken, data::LlamaTokenData, data_array::LlamaTokenDataArray},
};
use llguidance::toktrie::SimpleVob;

use crate::{
    domain::Sampling,
    engine::llama::logits::{at_least, largest},
};

/// The repeat penalty looks back this many tokens.
const PENALTY_WINDOW: usize = 64;
/// A token this many nats less likely than the best has a chance under 1 in 400 million.
/// Leaving those out spares llama.cpp's samplers most of the vocabulary.
const NEGLIGIBLE: f32 = 20.0;

pub struct Sampler {
    settings: Sampling,
    chain: LlamaSampler,
    recent: VecDeque<LlamaToken>,
    /// How often each has been written, for the presence and frequency penalties.
    counts: HashMap<LlamaToken, u32>,
    /// The tokens so far of a character that takes several.
    partial: Vec<LlamaToken>,
    logits: Vec<f32>,
    candidates: LlamaTokenDataArray,
}

impl Sampler {
    /// Applies temperature, then top-k, then top-p: the order that model makers' settings assume.
    pub fn new(settings: Sampling, seed: u32) -> Self {
        let chain = match settings.temperature {
            0.0 => LlamaSampler::greedy(),
            temperature => LlamaSampler::chain_simple([
                LlamaSampler::temp(temperature),
                LlamaSampler::top_k(settings.top_k.try_into().unwrap_or(i32::MAX)),
                LlamaSampler::top_p(settings.top_p, 1),
                // llama.cpp takes the largest seed to mean a random one.
                LlamaSampler::dist(seed.min(u32::MAX - 1)),
            ]),
        };
        Self {
            settings,
            chain,
            recent: VecDeque::new(),
            counts: HashMap::new(),
            partial: Vec::new(),
            logits: Vec::new(),
            candidates: LlamaTokenDataArray::new(Vec::new(), false),
        }
    }

    /// Samples among the `allowed` tokens, or all of them.
    pub fn sample(&mut self, logits: &[f32], allowed: Option<&SimpleVob>) -> Result<LlamaToken> {
        logits.clone_into(&mut self.logits);
        let Sampling { repeat_penalty: penalty, presence_penalty, frequency_penalty, .. } = self.settings;
        for token in &self.recent {
            let logit = logits[token.0 as usize];
            self.logits[token.0 as usize] = if logit > 0.0 { logit / penalty } else { logit * penalty };
        }
        for (token, &count) in &self.counts {
            self.logits[token.0 as usize] -= presence_penalty + frequency_penalty * count as f32;
        }
        if let Some(allowed) = allowed {
            let forbidden = self.logits.iter_mut().zip(0..).filter(|(_, id)| !allowed.is_allowed(*id));
            forbidden.for_each(|(logit, _)| *logit = f32::NEG_INFINITY);
        }

        let best = largest(&self.logits);
        ensure!(
            best.is_finite(),
            "the model computed no usable numbers; its file may be corrupt, or the GPU out of memory"
        );
        let likely = at_least(&self.logits, best - NEGLIGIBLE * self.settings.temperature);
        self.candidates.data.clear();
        self.candidates.data.extend(likely.map(|(token, logit)| LlamaTokenData::new(token, logit, 0.0)));
        (self.candidates.selected, self.candidates.sorted) = (None, false);
        self.chain.apply(&mut self.candidates);
        self.candidates.selected_token().context("the sampler picked no token")
    }

    /// An answer is not charged for using the words of its reasoning.
    pub fn begin_answer(&mut self) {
        self.counts.clear();
    }

    /// Notes a token of the reply, which completed `text`. Only letters are penalised, in any script: a figure must
    /// be repeated exactly, and a line must be free to end.
    pub fn accept(&mut self, token: LlamaToken, text: &str, is_mid_character: bool) {
        self.partial.push(token);
        if text.contains(char::is_alphabetic) {
            self.partial.iter().for_each(|token| *self.counts.entry(*token).or_default() += 1);
            self.recent.extend(self.partial.drain(..));
            self.recent.drain(..self.recent.len().saturating_sub(PENALTY_WINDOW));
        } else if !is_mid_character {
            self.partial.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shares(settings: Sampling, logits: [f32; 3]) -> [f64; 3] {
        let (mut sampler, mut shares) = (Sampler::new(settings, 1), [0.0; 3]);
        (0..10_000).for_each(|_| shares[sampler.sample(&logits, None).unwrap().0 as usize] += 1e-4);
        shares.map(|share: f64| (share * 10.0).round() / 10.0)
    }

    #[test]
    fn picks_follow_the_settings() {
        let logits = [0.1_f32.ln(), 0.6_f32.ln(), 0.3_f32.ln()];
        let warm = Sampling { temperature: 1.0, ..Sampling::GREEDY };
        assert_eq!(shares(Sampling::GREEDY, logits), [0.0, 1.0, 0.0]);
        assert_eq!(shares(warm, logits), [0.1, 0.6, 0.3]);
        assert_eq!(shares(Sampling { temperature: 0.5, ..warm }, logits), [0.0, 0.8, 0.2]);
        assert_eq!(shares(Sampling { top_k: 2, ..warm }, logits), [0.0, 0.7, 0.3]);
        assert_eq!(shares(Sampling { top_p: 0.5, ..warm }, logits), [0.0, 1.0, 0.0]);
    }

    #[test]
    fn a_repeated_token_is_penalised_once() {
        let mut sampler = Sampler::new(Sampling { repeat_penalty: 1.5, ..Sampling::GREEDY }, 1);
        (0..3).for_each(|_| sampler.accept(LlamaToken(0), "a", false));
        assert_eq!(sampler.sample(&[3.0, 2.1], None).unwrap(), LlamaToken(1));
        assert_eq!(sampler.sample(&[3.0, 1.9], None).unwrap(), LlamaToken(0));
    }

    #[test]
    fn presence_is_charged_once_and_frequency_each_time_and_neither_for_reasoning() {
        let settings = Sampling { presence_penalty: 0.5, frequency_penalty: 0.25, ..Sampling::GREEDY };
        let mut sampler = Sampler::new(settings, 1);
        (0..4).for_each(|_| sampler.accept(LlamaToken(0), "a", false));
        assert_eq!([1.4, 1.6].map(|rival| sampler.sample(&[3.0, rival], None).unwrap().0), [0, 1]);
        sampler.begin_answer();
        assert_eq!(sampler.sample(&[3.0, 2.9], None).unwrap(), LlamaToken(0));
    }

    #[test]
    fn broken_logits_are_an_error() {
        assert!(Sampler::new(Sampling::default(), 1).sample(&[f32::NAN; 3], None).is_err());
    }
}
