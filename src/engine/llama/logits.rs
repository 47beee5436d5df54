//! Scans of a row of logits, written so that they are vectorised.

use llama_cpp_2::token::LlamaToken;

const CHUNK: usize = 64;
/// Tokens this many nats less likely than the best add next to nothing to a softmax.
const TAIL: f32 = 10.0;

/// Keeps a maximum for each lane, so that no comparison waits for the last. NaN is never the largest.
pub fn largest(logits: &[f32]) -> f32 {
    let larger = |a: f32, b: f32| if b > a { b } else { a };
    let (chunks, rest) = logits.as_chunks::<CHUNK>();
    let lanes = chunks
        .iter()
        .fold([f32::NEG_INFINITY; CHUNK], |lanes, chunk| std::array::from_fn(|lane| larger(lanes[lane], chunk[lane])));
    lanes.iter().chain(rest).copied().fold(f32::NEG_INFINITY, larger)
}

pub fn at_least(logits: &[f32], floor: f32) -> impl Iterator<Item = (LlamaToken, f32)> {
    let chunks = logits.chunks(CHUNK).zip((0..).step_by(CHUNK));
    // A count has no early exit, so it is vectorised.
    let chunks = chunks.filter(move |(chunk, _)| chunk.iter().filter(|logit| **logit >= floor).count() > 0);
    let tokens = chunks.flat_map(|(chunk, first)| (first..).map(LlamaToken).zip(chunk.iter().copied()));
    tokens.filter(move |(_, logit)| *logit >= floor)
}

/// Up to `most` tokens with their probabilities, the likeliest first. None if the logits are broken.
pub fn likeliest(logits: &[f32], most: usize) -> Vec<(LlamaToken, f64)> {
    let best = largest(logits);
    let weights = at_least(logits, best - TAIL).map(|(token, logit)| (token, f64::from((logit - best).exp())));
    let mut weights: Vec<_> = weights.filter(|(_, weight)| weight.is_finite()).collect();
    let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
    let by_weight = |a: &(LlamaToken, f64), b: &(LlamaToken, f64)| b.1.total_cmp(&a.1);
    if weights.len() > most {
        weights.select_nth_unstable_by(most, by_weight);
        weights.truncate(most);
    }
    weights.sort_by(by_weight);
    weights.into_iter().map(|(token, weight)| (token, weight / total)).collect()
}
