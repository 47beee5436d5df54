//! Folds a run's events into its record, saves it, and passes them on.

use std::{collections::HashMap, time::Instant};

use anyhow::Result;

use super::outlet::Outlet;
use crate::{
    checks::{self, redaction::Redactor},
    domain::{Event, Load, Phase, Run, Sink, Status, Warning, Weight},
    runs::Lease,
};

/// Both the parts to read and the record grow with the documents, so saving after each part would take time that
/// grows with their square. Saves then get one part in this many of the time.
const READING_FOR_EACH_SAVE: u32 = 20;

pub struct Recorder {
    /// Never redacted, since the protocol reads it.
    pub run: Run,
    outlet: Outlet,
    lease: Option<Lease>,
    started: Instant,
    /// The time that the run had taken before it was resumed.
    earlier_seconds: f64,
    /// When each unfinished call began.
    starts: HashMap<String, f64>,
    degraded: bool,
    /// Until then, notes on a part of the documents wait for a later save.
    rested: Instant,
    has_unsaved_notes: bool,
}

impl Recorder {
    pub fn new(run: Run) -> Self {
        let redactor = run.settings.redact.then(|| Redactor::of(&run));
        Self {
            outlet: Outlet::new(&run, redactor),
            earlier_seconds: run.seconds,
            run,
            lease: None,
            started: Instant::now(),
            starts: HashMap::new(),
            degraded: false,
            rested: Instant::now(),
            has_unsaved_notes: false,
        }
    }

    pub fn keep_under(&mut self, lease: Lease) -> Result<()> {
        self.lease = Some(lease);
        self.save()
    }

    fn seconds(&self) -> f64 {
        self.earlier_seconds + self.started.elapsed().as_secs_f64()
    }

    pub fn take(&mut self, mut event: Event, sink: Sink<'_>) {
        let (now, run) = (self.seconds(), &mut self.run);
        match &mut event {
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
            Event::Loaded(load) => run.loads.push(Load { started: Some(now - load.seconds), ..load.clone() }),
            Event::Started { key, .. } => _ = self.starts.insert(key.clone(), now),
            Event::Paused(pause) => run.pauses.push(pause.clone()),
            Event::Finished(call) => {
                call.started = self.starts.remove(&call.key);
                run.calls.push((**call).clone());
            }
            // Saved now, since a pass that takes too long to end is not waited for.
            Event::Stopping => run.status = Status::Interrupted,
            _ => {}
        }
        let is_notes = matches!(&event, Event::Finished(call) if call.phase == Phase::Read);
        self.has_unsaved_notes |= is_notes;
        let is_urgent = !is_notes && matches!(event, Event::Planned(_) | Event::Finished(_) | Event::Stopping);
        if is_urgent || (self.has_unsaved_notes && Instant::now() >= self.rested) {
            // The next save holds everything that this one did, so only the last must succeed.
            let _ = self.save();
        }
        self.outlet.send(event, &self.run.settings, sink);
    }

    /// The run as anyone else may see it.
    fn published(&self) -> Run {
        self.outlet.redactor.as_ref().map_or_else(|| self.run.clone(), |redactor| redactor.mask_all(&self.run))
    }

    fn save(&mut self) -> Result<()> {
        self.run.seconds = self.seconds();
        let began = Instant::now();
        let saved = self.lease.as_ref().map_or(Ok(()), |lease| lease.save(&self.published()));
        (self.rested, self.has_unsaved_notes) = (began + began.elapsed() * READING_FOR_EACH_SAVE, false);
        saved
    }

    pub fn close(&mut self, status: Status, error: Option<String>, sink: Sink<'_>) -> Run {
        self.run.answer.iter().for_each(|answer| self.outlet.extend_answer(answer, sink));
        self.run.error = error;
        // Checked as it is published, so that a finding holds no piece of what is masked, and its place is right.
        let (findings, notes) = checks::of_run(&self.published());
        self.run.findings = findings;
        self.run.notes.splice(..0, notes);
        self.settle(status);
        if let Err(cause) = self.save() {
            self.take(
                Event::Warned(Warning {
                    weight: Weight::Degraded,
                    text: format!("The record is incomplete: {cause:#}"),
                }),
                sink,
            );
            self.settle(status);
        }
        self.lease = None;
        sink(Event::Ended);
        self.published()
    }

    fn settle(&mut self, status: Status) {
        self.run.status = if status == Status::Complete && self.degraded { Status::Degraded } else { status };
    }
}
