//! Prompt-lookup drafting: proposes what followed the same n-gram earlier in the text.

use std::collections::HashMap;

use llama_cpp_2::token::LlamaToken;

/// A longer match says no more than this one.
const LONGEST_MATCH: usize = 6;
/// A draft whose joint probability is under this pays on no device.
const MIN_PROBABILITY: f64 = 0.04;
/// The acceptance rate for each length of match in prose, until this text has shown its own.
const PRIOR_RATE: [f64; LONGEST_MATCH] = [0.15, 0.35, 0.5, 0.6, 0.65, 0.8];
/// The prior counts as this many draft tokens.
const PRIOR_WEIGHT: f64 = 6.0;

/// Draft tokens of one kind have about the same acceptance rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct MatchKind {
    length: usize,
    /// Whether the n-gram was also followed by something else.
    contested: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct DraftToken {
    pub token: LlamaToken,
    /// That this token and all before it are accepted.
    pub probability: f64,
    kind: MatchKind,
}

/// Tracks acceptance rates over one reply.
#[derive(Default)]
pub struct NgramDrafter {
    accepted_and_drafted: HashMap<MatchKind, (f64, f64)>,
}

impl NgramDrafter {
    pub fn draft(&self, mut text: Vec<LlamaToken>, most: usize) -> Vec<DraftToken> {
        let mut probability = 1.0;
        let next = || {
            let (token, kind) = continuation(&text)?;
            let (accepted, drafted) = self.accepted_and_drafted.get(&kind).copied().unwrap_or_default();
            probability *= (accepted + PRIOR_RATE[kind.length - 1] * PRIOR_WEIGHT) / (drafted + PRIOR_WEIGHT);
            text.push(token);
            (probability >= MIN_PROBABILITY).then_some(DraftToken { token, probability, kind })
        };
        std::iter::from_fn(next).take(most).collect()
    }

    /// Compares draft tokens with what was sampled, whether or not they were verified in the forward pass.
    pub fn update(&mut self, drafts: &[DraftToken], written: impl IntoIterator<Item = LlamaToken>) {
        for (draft, token) in drafts.iter().zip(written) {
            let (accepted, drafted) = self.accepted_and_drafted.entry(draft.kind).or_default();
            *drafted += 1.0;
            if draft.token != token {
                return;
            }
            *accepted += 1.0;
        }
    }
}

/// The token that most often followed the longest earlier match of the text's end, and of those the latest.
fn continuation(text: &[LlamaToken]) -> Option<(LlamaToken, MatchKind)> {
    let (last, earlier) = text.split_last()?;
    let (mut longest, mut continuations) = (0, HashMap::<_, (usize, usize)>::new());
    for end in (0..earlier.len()).filter(|&end| earlier[end] == *last) {
        let pairs = text[..=end].iter().rev().zip(text.iter().rev());
        let length = pairs.take(LONGEST_MATCH).take_while(|(a, b)| a == b).count();
        if length > longest {
            longest = length;
            continuations.clear();
        }
        if length == longest {
            let (count, latest) = continuations.entry(text[end + 1]).or_default();
            (*count, *latest) = (*count + 1, end);
        }
    }
    let (token, _) = continuations.iter().max_by_key(|(_, rank)| **rank)?;
    Some((*token, MatchKind { length: longest, contested: continuations.len() > 1 }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tokens(text: &str) -> Vec<LlamaToken> {
        text.bytes().map(|byte| LlamaToken(byte.into())).collect()
    }

    fn drafted(drafter: &NgramDrafter, text: &str) -> String {
        drafter.draft(tokens(text), 3).iter().map(|draft| char::from(draft.token.0 as u8)).collect()
    }

    #[test]
    fn the_longest_match_is_continued_and_then_the_commonest() {
        assert_eq!(drafted(&NgramDrafter::default(), "xabc123 bc456 abc"), "123");
        assert_eq!(drafted(&NgramDrafter::default(), "1abcXYZ 2abcXYZ 3abcPQR 4abc"), "XYZ");
        assert_eq!(drafted(&NgramDrafter::default(), "abc"), "");
    }

    #[test]
    fn drafts_that_keep_failing_stop() {
        let mut drafter = NgramDrafter::default();
        let drafts = drafter.draft(tokens("abc123 abc"), 3);
        (0..100).for_each(|_| drafter.update(&drafts, tokens("9")));
        assert_eq!(drafted(&drafter, "abc123 abc"), "");
    }
}
