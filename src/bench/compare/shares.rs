//! Shares the time of a batch among its runs.

use crate::domain::Call;

/// Each run gets the time of its own prefills, and of the rest, its share of the forward passes.
/// A server reports no passes, so there the tokens written count instead. The shares add up to `seconds`.
pub fn of(seconds: f64, runs: &[&[Call]]) -> Vec<f64> {
    let sum = |read: fn(&Call) -> f64| Vec::from_iter(runs.iter().map(|calls| calls.iter().map(read).sum::<f64>()));
    let prefills = sum(|call| if call.model.endpoint.is_some() { 0.0 } else { call.seconds.prefill });
    let work = sum(|call| if call.work.passes > 0.0 { call.work.passes } else { call.tokens.completion.max(1) as f64 });
    let rest = (seconds - prefills.iter().sum::<f64>()).max(0.0) / work.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    prefills.iter().zip(work).map(|(prefill, work)| prefill + rest * work).collect()
}
