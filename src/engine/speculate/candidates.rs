//! The tokens that could be drafted for one sequence, as a tree, and how often such tokens are accepted.

use std::collections::HashMap;

use llama_cpp_2::token::LlamaToken;

use super::ngram::MatchKind;
use crate::engine::llama::context::draft_tree::DraftToken;

/// A prior counts as this many draft tokens.
const PRIOR_WEIGHT: f64 = 6.0;
/// A draft model's probabilities are told apart in this many bands.
const BANDS: f64 = 10.0;

/// Who proposes a token, given the tokens before it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Support {
    pub ngram: Option<MatchKind>,
    /// The draft model's probability: 0 if it chose otherwise, and None if it was not asked.
    pub model: Option<f64>,
}

/// How often tokens with each kind of support have been accepted.
#[derive(Default)]
pub struct AcceptanceRates(HashMap<(Option<MatchKind>, Option<u8>), (f64, f64)>);

#[derive(Default)]
pub struct Candidates {
    pub tree: Vec<DraftToken>,
    /// For each token of the tree.
    pub support: Vec<Support>,
}

impl Support {
    fn kind(self) -> (Option<MatchKind>, Option<u8>) {
        (self.ngram, self.model.map(|probability| (probability.sqrt() * BANDS).ceil() as u8))
    }

    fn prior_rate(self) -> f64 {
        let ngram = self.ngram.map_or(0.0, MatchKind::prior_rate);
        match self.model {
            None => ngram,
            Some(0.0) => ngram / 2.0,
            Some(model) => 1.0 - (1.0 - ngram) * (1.0 - 0.95 * model),
        }
    }
}

impl AcceptanceRates {
    /// Given that the tokens before it are accepted.
    pub fn of(&self, support: Support) -> f64 {
        let (accepted, drafted) = self.0.get(&support.kind()).copied().unwrap_or_default();
        (accepted + support.prior_rate() * PRIOR_WEIGHT) / (drafted + PRIOR_WEIGHT)
    }

    /// Compares candidates with what was `written`, whether or not they were verified in the forward pass.
    pub fn update(&mut self, Candidates { tree, support }: &Candidates, written: &[LlamaToken]) {
        let mut parent = None;
        for &token in written {
            for (draft, support) in tree.iter().zip(support).filter(|(draft, _)| draft.parent == parent) {
                let (accepted, drafted) = self.0.entry(support.kind()).or_default();
                (*accepted, *drafted) = (*accepted + f64::from(draft.token == token), *drafted + 1.0);
            }
            parent = DraftToken::child(tree, parent, token);
            if parent.is_none() {
                return;
            }
        }
    }
}

impl Candidates {
    /// The place of this token, which is added if it is new.
    pub fn entry(&mut self, parent: Option<usize>, token: LlamaToken) -> usize {
        DraftToken::child(&self.tree, parent, token).unwrap_or_else(|| {
            self.tree.push(DraftToken { token, parent });
            self.support.push(Support::default());
            self.tree.len() - 1
        })
    }

    pub fn tokens_to(&self, last: Option<usize>) -> Vec<LlamaToken> {
        DraftToken::path(&self.tree, last).into_iter().map(|place| self.tree[place].token).collect()
    }

    /// For each token, that it and all before it are accepted. So none is likelier than its parent.
    pub fn probabilities(&self, rates: &AcceptanceRates) -> Vec<f64> {
        let mut joint = Vec::new();
        for (draft, support) in self.tree.iter().zip(&self.support) {
            joint.push(rates.of(*support) * draft.parent.map_or(1.0, |parent| joint[parent]));
        }
        joint
    }

    /// The tree of the tokens at these `places`, among which each one's parent comes before it.
    pub fn subtree(&self, places: &[usize]) -> Vec<DraftToken> {
        let renumbered = |parent| places.iter().position(|place| *place == parent);
        places
            .iter()
            .map(|&place| DraftToken { parent: self.tree[place].parent.and_then(renumbered), ..self.tree[place] })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_follow_what_is_written_and_only_on_the_path_that_it_took() {
        let (mut candidates, mut rates) = (Candidates::default(), AcceptanceRates::default());
        for (parent, token, probability) in [(None, 1, 0.6), (None, 2, 0.2), (Some(0), 3, 0.9), (Some(1), 4, 0.4)] {
            let place = candidates.entry(parent, LlamaToken(token));
            candidates.support[place].model = Some(probability);
        }
        (0..600).for_each(|_| rates.update(&candidates, &[2, 4, 5].map(LlamaToken)));
        let percents = Vec::from_iter(candidates.probabilities(&rates).iter().map(|joint| (joint * 100.0).round()));
        assert_eq!(percents, [1.0, 99.0, 0.0, 99.0]);
        assert_eq!(rates.of(candidates.support[2]), AcceptanceRates::default().of(candidates.support[2]));
        assert_eq!(candidates.subtree(&[1, 3])[1], DraftToken { token: LlamaToken(4), parent: Some(0) });
    }
}
