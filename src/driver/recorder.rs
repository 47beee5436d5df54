//! Folds a run's events into its record, saves it, and passes them on.

use std::{collections::HashMap, time::Instant};

use anyhow::Result;

use super::emitter::EventEmitter;
use crate::{
    checks::{
        self,
        redaction::{self, Redactor},
    },
    domain::{Backend, CallKey, Cancel, Event, Load, Phase, Query, Ranking, Run, Sink, Status, Warning, Weight},
    retrieval::{self, EmbeddingCache},
    runs::Lease,
};

/// Both the parts to read and the record grow with the documents, so saving after each part would take time that
/// grows with their square. Saves then get one part in this many of the time.
const READING_FOR_EACH_SAVE: u32 = 20;

/// A run to drive. If it is to be saved, this holds its lock until it ends.
pub struct Job {
    /// Never redacted, since the protocol reads it.
    pub run: Run,
    pub cancel: Cancel,
    lease: Option<Lease>,
    embeddings: EmbeddingCache,
}

impl Job {
    pub(super) const CANNOT_SAVE: &str = "cannot save the run; use --no-save, or set COUNCIL_HOME to a writable folder";

    pub(super) fn new(run: Run, lease: Option<Lease>, cache: &EmbeddingCache) -> Self {
        // Vectors are made of the text before it is masked.
        let embeddings = if lease.is_some() && !run.settings.redact { cache.owned_by(&run.id) } else { cache.clone() };
        Self { run, cancel: Cancel::default(), lease, embeddings }
    }

    /// The record of a run that is waiting to be driven, or never will be: checked, and masked if it is redacted.
    pub fn record(&self, status: Status, error: Option<String>) -> Run {
        Recorder::new(Self::new(self.run.clone(), None, &self.embeddings)).close(status, error, &mut |_| {})
    }

    pub fn save(&self, record: &Run) -> Result<()> {
        self.lease.as_ref().map_or(Ok(()), |lease| lease.save(record))
    }
}

pub struct Recorder {
    pub job: Job,
    /// The plan has been emitted.
    pub has_planned: bool,
    emitter: EventEmitter,
    started: Instant,
    /// The time that the run had taken before it was resumed.
    earlier_seconds: f64,
    /// When each unfinished call began.
    starts: HashMap<CallKey, f64>,
    degraded: bool,
    /// Until then, notes on a part of the documents wait for a later save.
    next_save: Instant,
    has_unsaved_notes: bool,
}

impl Recorder {
    pub fn new(job: Job) -> Self {
        let run = &job.run;
        Self {
            emitter: EventEmitter::new(run, run.settings.redact.then(|| Redactor::of(run))),
            earlier_seconds: run.seconds,
            job,
            has_planned: false,
            started: Instant::now(),
            starts: HashMap::new(),
            degraded: false,
            next_save: Instant::now(),
            has_unsaved_notes: false,
        }
    }

    fn seconds(&self) -> f64 {
        self.earlier_seconds + self.started.elapsed().as_secs_f64()
    }

    pub fn take(&mut self, mut event: Event, sink: Sink<'_>) {
        let (now, run) = (self.seconds(), &mut self.job.run);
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
            // Saved now, since a forward pass that takes too long to end is not waited for.
            Event::Stopping => run.status = Status::Interrupted,
            _ => {}
        }
        let is_notes = matches!(&event, Event::Finished(call) if call.phase == Phase::Read);
        self.has_unsaved_notes |= is_notes;
        let is_urgent = !is_notes && matches!(event, Event::Planned(_) | Event::Finished(_) | Event::Stopping);
        if is_urgent || (self.has_unsaved_notes && Instant::now() >= self.next_save) {
            // The next save holds everything that this one did, so only the last must succeed.
            let _ = self.save();
        }
        self.emitter.send(event, &self.job.run.settings, sink);
    }

    /// Ranks the run's passages for each of `queries`. None if the run is cancelled first.
    pub fn rank(&mut self, queries: &[Query], backend: &mut dyn Backend, sink: Sink<'_>) -> Option<Vec<Ranking>> {
        let Job { run, cancel, embeddings, .. } = &self.job;
        let (documents, cancel, cache) = (run.settings.documents.clone(), cancel.clone(), embeddings.clone());
        retrieval::rank(&documents, queries, backend, &cache, &cancel, &mut |event| self.take(event, sink))
    }

    /// The run as anyone else may see it.
    fn published(&self) -> Run {
        self.emitter.redactor.as_ref().map_or_else(|| self.job.run.clone(), |redactor| redactor.mask_run(&self.job.run))
    }

    pub fn save(&mut self) -> Result<()> {
        self.job.run.seconds = self.seconds();
        let began = Instant::now();
        let saved = self.job.lease.as_ref().map_or(Ok(()), |lease| lease.save(&self.published()));
        (self.next_save, self.has_unsaved_notes) = (began + began.elapsed() * READING_FOR_EACH_SAVE, false);
        saved
    }

    pub fn close(&mut self, status: Status, error: Option<String>, sink: Sink<'_>) -> Run {
        self.job.run.answer.iter().for_each(|answer| self.emitter.extend_answer(answer, sink));
        self.job.run.error = error;
        // Checked as it is published, so that a finding holds no piece of what is masked, and its place is right.
        let published = self.published();
        let (findings, notes) = checks::of_run(&published);
        self.job.run.findings = findings;
        self.job.run.notes.splice(..0, notes);
        self.job.run.notes.extend(redaction::describe_run(&published));
        self.settle(status);
        if let Err(cause) = self.save() {
            let text = format!("The record is incomplete: {cause:#}");
            self.take(Event::Warned(Warning { weight: Weight::Degraded, text }), sink);
            self.settle(status);
        }
        self.job.lease = None;
        sink(Event::Ended);
        self.published()
    }

    fn settle(&mut self, status: Status) {
        self.job.run.status = if status == Status::Complete && self.degraded { Status::Degraded } else { status };
    }
}
