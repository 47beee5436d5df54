//! Where a batch gets its costs from, and how its own passes keep them current.

use std::sync::Mutex;

use anyhow::Result;

use super::cost_model::Costs;
use crate::engine::{
    llama::context::{Context, MAX_DRAFT_WIDTH},
    system::tuning::Tuning,
};

/// A reply that ends within this many forward passes is not held up by measuring.
const FIRST_PASSES: usize = 8;
/// So many real passes make one timing for the cost model.
const PASSES_IN_A_TIMING: usize = 128;
/// A time that was seen less often than this among them says too little.
const LEAST_SAMPLES: usize = 8;

pub enum Pricing<'a> {
    Assumed(Costs),
    Measured {
        tuning: &'a Mutex<Tuning>,
        passes: usize,
        /// The seconds of the latest passes, by width, and of the draft model's.
        widths: Box<[Vec<f64>; MAX_DRAFT_WIDTH]>,
        drafts: Vec<f64>,
    },
}

impl<'a> Pricing<'a> {
    pub fn measured(tuning: &'a Mutex<Tuning>) -> Self {
        Self::Measured { tuning, passes: 0, widths: Box::default(), drafts: Vec::new() }
    }

    /// For the next pass, at the depth of this sequence. None while it is too soon to measure.
    pub fn costs(
        &mut self,
        context: &mut Context<'_>,
        seq_id: usize,
        mut draft: Option<&mut Context<'_>>,
    ) -> Result<Option<Costs>> {
        let (tuning, passes) = match self {
            Self::Assumed(costs) => return Ok(Some(*costs)),
            Self::Measured { tuning, passes, .. } => (tuning, passes),
        };
        *passes += 1;
        if *passes <= FIRST_PASSES {
            return Ok(None);
        }
        let (mut tuning, depth) = (Tuning::lock(tuning), context.tokens(seq_id).len());
        while tuning.cost_model(context.params, depth).is_due() {
            let timing = Costs::measure(context, seq_id, draft.as_deref_mut())?;
            tuning.cost_model(context.params, depth).add(timing);
            // A read-only home only costs the time to measure again.
            let _ = tuning.save();
        }
        Ok(Some(tuning.cost_model(context.params, depth).costs))
    }

    /// Takes the time of a real pass for one sequence alone, and that of each draft step before it.
    pub fn observe(&mut self, context: &Context<'_>, seq_id: usize, width: usize, seconds: f64, draft: Option<f64>) {
        let Self::Measured { tuning, widths, drafts, .. } = self else { return };
        widths.get_mut(width - 1).into_iter().for_each(|samples| samples.push(seconds));
        drafts.extend(draft);
        if widths.iter().map(Vec::len).sum::<usize>() >= PASSES_IN_A_TIMING {
            let mut tuning = Tuning::lock(tuning);
            tuning
                .cost_model(context.params, context.tokens(seq_id).len())
                .observe(widths.each_mut().map(take_median), take_median(drafts));
            let _ = tuning.save();
        }
    }
}

fn take_median(samples: &mut Vec<f64>) -> Option<f64> {
    let mut samples = std::mem::take(samples);
    samples.sort_by(f64::total_cmp);
    (samples.len() >= LEAST_SAMPLES).then(|| samples[samples.len() / 2])
}
