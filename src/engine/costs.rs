//! What a wider pass costs on this machine, which decides how far ahead it pays to guess.

use std::time::Instant;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;
use serde::{Deserialize, Serialize};

use super::context::Context;

/// No pass is widened beyond this many tokens by guesses.
pub const WIDEST: usize = 8;

/// In passes of one token.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// A pass of one token, of two, and so on.
    pub widths: [f64; WIDEST],
    /// A pass of the draft model, if there is one.
    pub draft: Option<f64>,
}

impl Costs {
    /// Attention costs more at depth, so each doubling has costs of its own. This is the least depth of that band.
    pub fn band(depth: usize) -> usize {
        if depth < 512 { 0 } else { 1 << depth.ilog2() }
    }

    /// Times passes after what a sequence holds, and leaves it as it was.
    /// Widths take turns and the best time of each counts, so a busy moment spoils nothing.
    pub fn measure(
        context: &mut Context<'_>,
        sequence: usize,
        mut draft: Option<&mut Context<'_>>,
        repeats: usize,
    ) -> Result<Self> {
        let (mut best, mut best_draft) = ([f64::MAX; WIDEST], f64::MAX);
        if let Some(draft) = &mut draft {
            draft.catch_up(context.tokens(sequence), || true)?;
        }
        for _ in 0..repeats {
            for (width, best) in (1..).zip(&mut best) {
                *best = best.min(time(context, sequence, width)?);
            }
            if let Some(draft) = &mut draft {
                best_draft = best_draft.min(time(draft, 0, 1)?);
            }
        }
        Ok(Self {
            widths: best.map(|seconds| (seconds / best[0]).max(1.0)),
            draft: draft.map(|_| best_draft / best[0]),
        })
    }
}

fn time(context: &mut Context<'_>, sequence: usize, width: usize) -> Result<f64> {
    let held = context.tokens(sequence);
    // Varied tokens, since a mixture of experts reads more weights for those.
    let varied = held.iter().rev().copied().chain(std::iter::repeat(LlamaToken(0)));
    let (depth, tokens, started) = (held.len(), varied.take(width).collect::<Vec<_>>(), Instant::now());
    context.queue(sequence, &tokens, width)?;
    context.pass()?;
    let seconds = started.elapsed().as_secs_f64();
    context.rewind(sequence, depth)?;
    Ok(seconds)
}
