//! Emits a run's events. It streams the answer, and under `--redact` lets nothing private past.

use indexmap::IndexMap;

use crate::{
    checks::redaction::Redactor,
    domain::{CallKey, Event, Run, Settings, Sink, Stop, Warning},
    protocol::answer::{self, PartialAnswer},
};

pub struct EventEmitter {
    pub redactor: Option<Redactor>,
    /// The calls that write the answer, by key.
    parts: IndexMap<CallKey, PartialAnswer>,
    sent: String,
}

impl EventEmitter {
    /// The answer includes what `run` has written of it already.
    pub fn new(run: &Run, redactor: Option<Redactor>) -> Self {
        let written = run.calls.iter().filter(|call| call.phase.answers() && call.stop != Stop::Cancelled);
        Self { redactor, parts: written.map(|call| (call.key.clone(), call.into())).collect(), sent: String::new() }
    }

    pub fn send(&mut self, event: Event, settings: &Settings, sink: Sink<'_>) {
        if self.note_part(&event) {
            let answer = answer::so_far(settings, &self.parts);
            let settled = self.redactor.as_ref().map_or(&*answer, |redactor| redactor.settled(&answer));
            self.extend_answer(settled, sink);
        }
        sink(match &self.redactor {
            Some(redactor) => masked(event, redactor),
            None => event,
        });
    }

    /// Says whether the answer may have grown.
    fn note_part(&mut self, event: &Event) -> bool {
        match event {
            Event::Started { key, phase, .. } if phase.answers() => {
                self.parts.insert(key.clone(), PartialAnswer { output: String::new(), whole: false });
                false
            }
            Event::Wrote { key, text, .. } if !text.is_empty() => {
                self.parts.get_mut(key).map(|part| part.output.push_str(text)).is_some()
            }
            Event::Finished(call) if call.phase.answers() => {
                self.parts.insert(call.key.clone(), call.as_ref().into());
                true
            }
            _ => false,
        }
    }

    /// Sends whatever of `answer` has not gone out yet.
    pub fn extend_answer(&mut self, answer: &str, sink: Sink<'_>) {
        let answer = self.redactor.as_ref().map_or_else(|| answer.into(), |redactor| redactor.mask(answer));
        if let Some(fresh) = answer.trim_end().strip_prefix(&self.sent).filter(|fresh| !fresh.is_empty()) {
            self.sent.push_str(fresh);
            sink(Event::Answered(fresh.into()));
        }
    }
}

fn masked(event: Event, redactor: &Redactor) -> Event {
    match event {
        Event::Triaged(triage) => Event::Triaged(redactor.mask_all(&triage)),
        Event::Planned(plan) => Event::Planned(redactor.mask_all(&plan)),
        Event::Warned(warning) => Event::Warned(Warning { text: redactor.mask(&warning.text), ..warning }),
        Event::Noted(note) => Event::Noted(redactor.mask(&note)),
        // A fragment cannot be judged alone.
        Event::Wrote { key, tokens, reasoning, .. } => Event::Wrote { key, text: String::new(), tokens, reasoning },
        Event::Finished(call) => Event::Finished(redactor.mask_all(&call)),
        other => other,
    }
}
