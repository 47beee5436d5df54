//! What a wider forward pass costs on this machine, which decides how many draft tokens pay.

use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;
use llama_cpp_2::token::LlamaToken;
use serde::{Deserialize, Serialize};

use crate::engine::llama::context::{Context, MAX_DRAFT_WIDTH};

/// The best of this many latest timings counts, so one quiet moment undoes any number of busy ones.
pub const KEPT_TIMINGS: usize = 5;
const STALE_SECONDS: i64 = 3600;
/// The costs in use change only if they are off by this share on average. Draft widths affect rounding, so a seed
/// repeats its text only while they hold still.
const TOLERANCE: f64 = 0.2;
/// Speculation must promise this much more than plain decoding, since the costs are measurements.
const MARGIN: f64 = 1.02;
/// What each token after the first adds to a pass on such a device as [`Costs::of_bandwidth`] describes.
const EXTRA_TOKEN: f64 = 0.03;

/// Times of forward passes: in seconds as measured, and in passes of one token from a [`CostModel`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// A pass of one token, of two, and so on.
    pub widths: [f64; MAX_DRAFT_WIDTH],
    /// A pass of the draft model, if there is one.
    pub draft: Option<f64>,
}

/// For one model, set of context parameters and band of depth.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct CostModel {
    pub costs: Costs,
    timings: Vec<Costs>,
    timed_at: i64,
    #[serde(skip)]
    timed_by_this_process: bool,
}

impl CostModel {
    /// Twice at first, then once in each of the next few processes, and then hourly.
    pub fn is_due(&self) -> bool {
        let enough = if self.timed_by_this_process { 2 } else { KEPT_TIMINGS };
        self.timings.len() < enough || (Timestamp::now().as_second() - self.timed_at).abs() > STALE_SECONDS
    }

    /// Takes a timing of every width.
    pub fn add(&mut self, timing: Costs) {
        (self.timed_at, self.timed_by_this_process) = (Timestamp::now().as_second(), true);
        self.push(timing);
    }

    /// Takes the seconds that real passes took. What they did not show keeps its ratio to the narrowest that they did.
    pub fn observe(&mut self, widths: [Option<f64>; MAX_DRAFT_WIDTH], draft: Option<f64>) {
        let mut known = widths.iter().zip(self.costs.widths).filter(|(_, cost)| *cost > 0.0);
        let Some(one) = known.find_map(|(seconds, cost)| Some((*seconds)? / cost)) else { return };
        let widths = std::array::from_fn(|width| widths[width].unwrap_or(one * self.costs.widths[width]));
        self.push(Costs { widths, draft: draft.or(self.costs.draft.map(|cost| one * cost)) });
    }

    fn push(&mut self, timing: Costs) {
        self.timings.insert(0, timing);
        self.timings.truncate(KEPT_TIMINGS);

        let best = |width: usize| self.timings.iter().map(|timing| timing.widths[width]).fold(f64::MAX, f64::min);
        let latest = Costs {
            widths: std::array::from_fn(|width| (best(width) / best(0)).max(1.0)),
            draft: self.timings.iter().filter_map(|timing| timing.draft).reduce(f64::min).map(|draft| draft / best(0)),
        };
        let error = |(used, latest): (&f64, &f64)| (used / latest - 1.0).abs();
        let widths = self.costs.widths.iter().zip(&latest.widths).map(error).sum::<f64>() / MAX_DRAFT_WIDTH as f64;
        let draft = self.costs.draft.iter().zip(&latest.draft).map(error).sum();
        if self.timings.len() <= 2 || widths.max(draft) > TOLERANCE {
            self.costs = latest;
        }
    }
}

impl Costs {
    /// For a device whose speed its memory bandwidth sets: a pass costs the bytes of weights that it reads.
    pub fn of_bandwidth(model_bytes: u64, draft_bytes: Option<u64>) -> Self {
        let draft = draft_bytes.map(|bytes| bytes as f64 / model_bytes as f64);
        Self { widths: std::array::from_fn(|extra| 1.0 + EXTRA_TOKEN * extra as f64), draft }
    }

    /// For a recurrent model, which goes back to before a pass if any of its draft is rejected, and reads it again.
    pub fn read_twice(self) -> Self {
        Self { widths: self.widths.map(|cost| 2.0 * cost - self.widths[0]), ..self }
    }

    /// What one more token adds to a pass, on average.
    pub fn slope(&self) -> f64 {
        (self.widths[MAX_DRAFT_WIDTH - 1] - self.widths[0]) / (MAX_DRAFT_WIDTH - 1) as f64
    }

    /// Times one pass of each width after what a sequence holds, and leaves the KV cache as it was.
    pub fn measure(context: &mut Context<'_>, seq_id: usize, draft: Option<&mut Context<'_>>) -> Result<Self> {
        let mut timing = Self::default();
        if let Some(draft) = draft {
            // Its first pass may have to read its weights from disk.
            time(draft, 0, 1)?;
            timing.draft = Some(time(draft, 0, 1)?);
        }
        for (width, seconds) in (1..).zip(&mut timing.widths) {
            *seconds = time(context, seq_id, width)?;
        }
        Ok(timing)
    }

    /// How many draft tokens give the most tokens for the time, and that speed. Without any, the pass takes `width`
    /// tokens and gives one for each of `sequences`. `probabilities` fall, and drafting them costs `overhead`.
    pub fn best_draft_len(
        &self,
        sequences: usize,
        width: usize,
        probabilities: impl Iterator<Item = f64>,
        overhead: f64,
    ) -> (usize, f64) {
        let mut expected = sequences as f64;
        let mut best = (0, MARGIN * expected / (self.widths[width - 1] + overhead));
        for (count, (probability, cost)) in (1..).zip(probabilities.zip(&self.widths[width..])) {
            expected += probability;
            let speed = expected / (cost + overhead);
            if speed > best.1 {
                best = (count, speed);
            }
        }
        best
    }
}

fn time(context: &mut Context<'_>, seq_id: usize, width: usize) -> Result<f64> {
    context.checkpoint(seq_id)?;
    let held = context.tokens(seq_id);
    // Varied tokens, since a mixture of experts reads more weights for those.
    let varied = held.iter().rev().copied().chain(std::iter::repeat(LlamaToken(0)));
    let (depth, tokens, started) = (held.len(), varied.take(width).collect::<Vec<_>>(), Instant::now());
    context.add(seq_id, &tokens, width)?;
    let (decoded, seconds) = (context.decode(), started.elapsed().as_secs_f64());
    context.truncate_kv(seq_id, depth)?;
    decoded.map(|()| seconds)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sloped(one: f64, slope: f64) -> Costs {
        Costs { widths: std::array::from_fn(|extra| one * (1.0 + slope * extra as f64)), draft: None }
    }

    fn draft_len(slope: f64, sequences: usize, probabilities: &[f64]) -> usize {
        sloped(1.0, slope).best_draft_len(sequences, sequences, probabilities.iter().copied(), 0.0).0
    }

    #[test]
    fn a_token_is_drafted_only_where_it_pays() {
        let probabilities = [0.6, 0.3, 0.1];
        assert_eq!([0.03, 0.15, 0.35, 0.6].map(|slope| draft_len(slope, 1, &probabilities)), [3, 2, 1, 0]);

        assert_eq!(draft_len(0.35, 4, &probabilities), 0, "a batch in which every token is already certain");
        assert_eq!(draft_len(0.0, 1, &[1.0; 20]), MAX_DRAFT_WIDTH - 1);
    }

    /// Starts a process, in which passes take `timing`. Gives the model as it is saved, and how often it measured.
    fn run_process(saved: &CostModel, timing: Costs) -> (CostModel, usize) {
        let mut model: CostModel = serde_json::from_value(serde_json::to_value(saved).unwrap()).unwrap();
        let measured = std::iter::from_fn(|| model.is_due().then(|| model.add(timing))).count();
        (model, measured)
    }

    #[test]
    fn costs_from_a_busy_machine_are_corrected_by_the_next_run_and_then_hold_still() {
        for busy in [sloped(2.0, 1.0), sloped(8.0, 0.0)] {
            let (model, measured) = run_process(&CostModel::default(), busy);
            assert_eq!((model.costs.widths[1], measured), (busy.widths[1] / busy.widths[0], 2));
            let (mut model, _) = run_process(&model, sloped(1.0, 0.25));
            for (timing, due) in [(sloped(1.0, 0.22), 1), (busy, 1), (busy, 0)] {
                let measured;
                (model, measured) = run_process(&model, timing);
                assert_eq!((model.costs, measured), (sloped(1.0, 0.25), due));
            }
        }
    }

    #[test]
    fn real_passes_correct_the_costs_that_they_show() {
        let (mut model, _) = run_process(&CostModel::default(), Costs { draft: Some(0.05), ..sloped(1.0, 0.1) });
        let widths = std::array::from_fn(|width| (width == 0).then_some(2.0));
        (0..KEPT_TIMINGS).for_each(|_| model.observe(widths, Some(0.6)));
        assert_eq!(model.costs, Costs { draft: Some(0.3), ..sloped(1.0, 0.1) });
    }

    #[test]
    fn costs_that_were_wrong_in_every_early_run_are_corrected_once_they_are_stale() {
        let mut model = (0..9).fold(CostModel::default(), |model, _| run_process(&model, sloped(2.0, 1.0)).0);
        model.timed_at -= STALE_SECONDS + 1;
        assert_eq!(run_process(&model, sloped(1.0, 0.25)).0.costs, sloped(1.0, 0.25));
    }
}
