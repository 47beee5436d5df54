//! When a run's loads and calls happened, as data for the `timeline` macro.

use serde::Serialize;

use super::chart::percent;
use crate::domain::Run;

#[derive(Debug, Serialize)]
pub struct Timeline {
    /// In order of their starts.
    pub lanes: Vec<Lane>,
    pub seconds: f64,
    /// The record has no start times, so everything is laid end to end, even calls that were made together.
    pub estimated: bool,
}

#[derive(Debug, Serialize)]
pub struct Lane {
    /// A call's key, or the model that was loaded.
    pub label: String,
    /// Its place in the run's calls. None for a load.
    pub call: Option<usize>,
    pub seconds: f64,
    pub spans: Vec<Span>,
}

/// In percentages of the timeline.
#[derive(Debug, PartialEq, Serialize)]
pub struct Span {
    pub kind: &'static str,
    pub start: f64,
    pub length: f64,
}

impl Timeline {
    pub fn of(run: &Run) -> Self {
        let estimated = run.calls.iter().any(|call| call.started.is_none());
        let (mut lanes, mut clock) = (Vec::new(), 0.0);
        let mut add = |label: &str, call, started: Option<f64>, parts: &[(&'static str, f64)]| {
            clock = started.filter(|_| !estimated).unwrap_or(clock);
            let span = |&(kind, length)| {
                clock += length;
                Span { kind, start: clock - length, length }
            };
            let seconds = parts.iter().map(|(_, length)| length).sum();
            lanes.push(Lane { label: label.into(), call, seconds, spans: parts.iter().map(span).collect() });
        };
        for load in run.loads.iter().filter(|_| !estimated) {
            add(&load.model, None, load.started, &[("load", load.seconds)]);
        }
        let calls: Vec<_> = run.calls.iter().enumerate().collect();
        // One call of a batch carries its load, and it need not be the first to finish.
        for batch in calls.chunk_by(|(_, a), (_, b)| a.phase == b.phase && a.model == b.model) {
            for (_, call) in batch.iter().filter(|(_, call)| estimated && call.seconds.load > 0.0) {
                add(&call.model.name, None, None, &[("load", call.seconds.load)]);
            }
            for (place, call) in batch {
                let parts = [("prefill", call.seconds.prefill), ("decode", call.seconds.decode)];
                add(&call.key, Some(*place), call.started, &parts);
            }
        }
        lanes.sort_by(|a, b| a.spans[0].start.total_cmp(&b.spans[0].start));
        let seconds = lanes.iter().map(|lane| lane.spans[0].start + lane.seconds).fold(0.0, f64::max);
        for span in lanes.iter_mut().flat_map(|lane| &mut lane.spans) {
            (span.start, span.length) = (percent(span.start, seconds), percent(span.length, seconds));
        }
        Self { lanes, seconds, estimated }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeline_uses_start_times_or_else_lays_calls_end_to_end() {
        let mut run: Run =
            serde_json::from_str(include_str!("../../tests/records/0.1.0/runs/20270102-143040-863f9d.json")).unwrap();
        run.calls.truncate(2);
        run.loads.clear();
        for call in &mut run.calls {
            (call.seconds.load, call.seconds.prefill, call.seconds.decode) = (0.0, 1.0, 3.0);
        }
        let starts = |run: &Run| Timeline::of(run).lanes.iter().map(|lane| lane.spans[1].start).collect::<Vec<_>>();
        assert_eq!(starts(&run), [12.5, 62.5]);
        run.calls.iter_mut().for_each(|call| call.started = Some(1.0));
        assert_eq!(starts(&run), [40.0, 40.0]);
    }
}
