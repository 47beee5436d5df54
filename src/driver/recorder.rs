//! Folds a run's events into its record, saves it, and passes them on.

use std::time::Instant;

use anyhow::Result;

use super::outlet::Outlet;
use crate::{
    checks::redaction::Redactor,
    domain::{Event, Run, Sink, Status, Warning, Weight},
    runs::{Lease, Store},
};

pub struct Recorder<'a> {
    /// Never redacted, since the protocol reads it.
    pub run: Run,
    outlet: Outlet<'a>,
    lease: Option<Lease>,
    started: Instant,
    degraded: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(run: Run, sink: Sink<'a>) -> Self {
        let sub_questions = run.settings.plan.iter().flat_map(|plan| plan.sub_questions.values());
        let redactor =
            run.settings.redact.then(|| Redactor::knowing(sub_questions.chain([&run.question]).map(String::as_str)));
        Self { outlet: Outlet::new(sink, redactor), run, lease: None, started: Instant::now(), degraded: false }
    }

    pub fn keep_in(&mut self, store: &Store) -> Result<()> {
        self.lease = Some(store.lease(&self.run.id)?);
        self.save()
    }

    pub fn take(&mut self, event: Event) {
        let run = &mut self.run;
        match &event {
            Event::Warned(warning) => {
                self.degraded |= warning.weight >= Weight::Degraded;
                if run.warnings.contains(&warning.text) {
                    return;
                }
                run.warnings.push(warning.text.clone());
            }
            Event::Triaged(triage) => run.triage = Some(triage.clone()),
            Event::Planned(plan) => run.plan = Some(plan.clone()),
            Event::Budgeted(memory) => {
                let measured_peak_bytes = run.memory.measured_peak_bytes.max(memory.measured_peak_bytes);
                if memory.predicted_peak_bytes > run.memory.predicted_peak_bytes {
                    run.memory = *memory;
                }
                run.memory.measured_peak_bytes = measured_peak_bytes;
            }
            Event::Loaded(load) => run.loads.push(load.clone()),
            Event::Paused(pause) => run.pauses.push(pause.clone()),
            Event::Finished(call) => run.calls.push((**call).clone()),
            // Saved now, since a pass that takes too long to end is not waited for.
            Event::Stopping => run.status = Status::Interrupted,
            _ => {}
        }
        if matches!(event, Event::Planned(_) | Event::Finished(_) | Event::Stopping) {
            // The next save holds everything that this one did, so only the last must succeed.
            let _ = self.save();
        }
        self.outlet.send(event);
    }

    /// The run as anyone else may see it.
    fn published(&self) -> Run {
        self.outlet.redactor.as_ref().map_or_else(|| self.run.clone(), |redactor| redactor.mask_all(&self.run))
    }

    fn save(&mut self) -> Result<()> {
        self.run.seconds = self.started.elapsed().as_secs_f64();
        self.lease.as_ref().map_or(Ok(()), |lease| lease.save(&self.published()))
    }

    pub fn close(mut self, status: Status, error: Option<String>) -> Run {
        self.run.error = error;
        self.settle(status);
        if let Err(cause) = self.save() {
            self.take(Event::Warned(Warning {
                weight: Weight::Degraded,
                text: format!("The record is incomplete: {cause:#}"),
            }));
            self.settle(status);
        }
        self.published()
    }

    fn settle(&mut self, status: Status) {
        self.run.status = if status == Status::Complete && self.degraded { Status::Degraded } else { status };
    }
}
