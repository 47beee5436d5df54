//! Prompt-lookup drafting: proposes what followed the same n-gram earlier in the text.

use std::collections::HashMap;

use llama_cpp_2::token::LlamaToken;

/// A longer match says no more than this one.
const LONGEST_MATCH: usize = 6;
/// The acceptance rate for each length of match in prose, until this text has shown its own.
const PRIOR_RATE: [f64; LONGEST_MATCH] = [0.15, 0.35, 0.5, 0.6, 0.65, 0.8];
/// Draft tokens of one kind have about the same acceptance rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MatchKind {
    length: usize,
    /// Whether the n-gram was also followed by something else.
    contested: bool,
}

impl MatchKind {
    pub fn prior_rate(self) -> f64 {
        PRIOR_RATE[self.length - 1]
    }
}

/// The tokens that would follow `text`, one after another.
pub fn continuations(mut text: Vec<LlamaToken>) -> impl Iterator<Item = (LlamaToken, MatchKind)> {
    std::iter::from_fn(move || continuation(&text).inspect(|(token, _)| text.push(*token)))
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

    fn drafted(text: &str) -> String {
        let tokens = text.bytes().map(|byte| LlamaToken(byte.into())).collect();
        continuations(tokens).take(3).map(|(token, _)| char::from(token.0 as u8)).collect()
    }

    #[test]
    fn the_longest_match_is_continued_and_then_the_commonest() {
        assert_eq!(["xabc123 bc456 abc", "1abcXYZ 2abcXYZ 3abcPQR 4abc", "abc"].map(drafted), ["123", "XYZ", ""]);
    }
}
