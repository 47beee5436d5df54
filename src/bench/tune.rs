//! Finds the settings under which each model is fastest on this machine, and saves them.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    cabinet::Cabinet,
    domain::{Cancel, Event, Sink},
    engine::{ContextParams, Costs, Engine, Profiler, ThermalPolicy},
};

/// A setting replaces the usual one only if it is this much faster, twice running.
const MARGIN: f64 = 1.03;
/// Settings are judged by a call that reads and writes this many tokens, about the mean of a real question's.
const TYPICAL_CALL: (f64, f64) = (900.0, 700.0);
const DECODED: usize = 24;

#[derive(Debug, Serialize)]
pub struct Tuned {
    pub model: String,
    pub setup: ContextParams,
    /// A typical call's time under the usual settings, over its time under these.
    pub speed_up: f64,
    /// By depth.
    pub costs: IndexMap<usize, Costs>,
}

/// Tunes each of `models`, at a context of up to `depth` tokens. A file that several share is tuned once.
pub fn tune(
    engine: &mut Engine,
    cabinet: &Cabinet,
    models: &[&str],
    depth: usize,
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Result<Vec<Tuned>> {
    let mut files = IndexMap::new();
    for model in models {
        files.entry(engine.planner.entry(model)?.file).or_insert(*model);
    }
    let (prose, thermal) = (cabinet.settings().prompts.synthesis, ThermalPolicy::from_env()?);
    let tune = |model: &str| {
        let depth = depth.min(engine.planner.entry(model)?.context - DECODED - 1);
        let mut tuner = Tuner { engine, model, depth, prose: &prose, thermal, cancel, sink };
        tuner.run().with_context(|| format!("cannot tune {model}"))
    };
    files.into_values().map(tune).collect()
}

struct Tuner<'a> {
    engine: &'a mut Engine,
    model: &'a str,
    depth: usize,
    prose: &'a str,
    thermal: ThermalPolicy,
    cancel: &'a Cancel,
    sink: Sink<'a>,
}

impl Tuner<'_> {
    /// Changes one setting at a time.
    fn run(&mut self) -> Result<Tuned> {
        let (mut best, mut speed_up) = (self.engine.planner.hardware().default_params(), 1.0);
        let mut changes: Vec<fn(ContextParams) -> ContextParams> = vec![
            |params| ContextParams { flash_attention: false, ..params },
            |params| ContextParams { batch_tokens: 256, ..params },
            |params| ContextParams { batch_tokens: 128, ..params },
        ];
        if self.engine.planner.hardware().has_kernels() {
            changes.insert(0, |params| ContextParams { kernels: true, ..params });
        }
        if self.engine.planner.hardware().gpu.is_none() {
            changes.push(|params| ContextParams { threads: (params.threads * 3 / 4).max(1), ..params });
            changes.push(|params| ContextParams { threads: (params.threads * 2 / 3).max(1), ..params });
        }
        let (mut tried, mut seconds) = (vec![best], self.seconds(best)?);
        for change in changes {
            let other = change(best);
            if tried.contains(&other) {
                continue;
            }
            tried.push(other);
            if self.seconds(other)? * MARGIN < seconds {
                let (again, other_again) = (self.seconds(best)?, self.seconds(other)?);
                seconds = again;
                if other_again * MARGIN < again {
                    (best, seconds, speed_up) = (other, other_again, speed_up * again / other_again);
                }
            }
        }
        let costs = self.costs(best)?;
        self.engine.planner.save_tuning(self.model)?;
        Ok(Tuned { model: self.model.into(), setup: best, speed_up, costs })
    }

    fn profiler(&mut self, params: ContextParams) -> Result<Profiler<'_>> {
        self.thermal.pause(self.model, self.cancel, self.sink);
        self.engine.planner.set_params(self.model, params)?;
        let profilers =
            self.engine.profilers(&[self.model], self.depth + DECODED + 1, self.prose, self.cancel, self.sink)?;
        let mut profiler = profilers.and_then(|mut profilers| profilers.pop()).context("it does not fit")?;
        // The first forward passes fault in memory and compile GPU kernels.
        profiler.prefill(DECODED)?;
        profiler.truncate_kv(0)?;
        Ok(profiler)
    }

    /// For a typical call.
    fn seconds(&mut self, params: ContextParams) -> Result<f64> {
        (self.sink)(Event::Noted(format!("Trying {} with {params}", self.model)));
        let (depth, mut profiler) = (self.depth, self.profiler(params)?);
        let prefill = profiler.prefill(depth)? / depth as f64;
        profiler.decode(1)?;
        Ok(TYPICAL_CALL.0 * prefill + TYPICAL_CALL.1 * profiler.decode(DECODED)? / DECODED as f64)
    }

    /// At 256 tokens and each doubling of it.
    fn costs(&mut self, params: ContextParams) -> Result<IndexMap<usize, Costs>> {
        (self.sink)(Event::Noted(format!("Measuring what wider passes of {} cost", self.model)));
        let (deepest, mut profiler, mut held) = (self.depth, self.profiler(params)?, 0);
        let depths = std::iter::successors(Some(deepest.min(256)), |depth| Some(2 * depth));
        let measure = |depth| {
            profiler.prefill(depth - std::mem::replace(&mut held, depth))?;
            Ok((depth, profiler.costs()?))
        };
        depths.take_while(|depth| *depth <= deepest).map(measure).collect()
    }
}
