//! The way out for a run's events. It streams the answer, and under `--redact` lets nothing private past.

use crate::{
    checks::redaction::{Redactor, settled},
    domain::{Event, Phase, Sink, Warning},
    protocol,
};

pub struct Outlet<'a> {
    sink: Sink<'a>,
    pub redactor: Option<Redactor>,
    /// The phase and output so far of the call that writes the answer. It has a round to itself.
    answering: Option<(Phase, String)>,
    sent: String,
}

impl<'a> Outlet<'a> {
    pub fn new(sink: Sink<'a>, redactor: Option<Redactor>) -> Self {
        Self { sink, redactor, answering: None, sent: String::new() }
    }

    pub fn send(&mut self, event: Event) {
        match (&event, &mut self.answering) {
            (Event::Started { phase, .. }, _) if phase.answers() => self.answering = Some((*phase, String::new())),
            (Event::Wrote { text, .. }, Some((phase, output))) if !text.is_empty() => {
                output.push_str(text);
                let answer = protocol::answer_in(*phase, output, false);
                self.extend_answer(if self.redactor.is_some() { settled(&answer) } else { &answer });
            }
            (Event::Finished(call), _) if call.phase.answers() && call.usable().is_ok() => {
                self.extend_answer(&protocol::answer_in(call.phase, &call.output, true));
            }
            _ => {}
        }
        (self.sink)(match &self.redactor {
            Some(redactor) => masked(event, redactor),
            None => event,
        });
    }

    fn extend_answer(&mut self, answer: &str) {
        let answer = self.redactor.as_ref().map_or_else(|| answer.into(), |redactor| redactor.mask(answer));
        if let Some(fresh) = answer.trim_end().strip_prefix(&self.sent).filter(|fresh| !fresh.is_empty()) {
            self.sent.push_str(fresh);
            (self.sink)(Event::Answered(fresh.into()));
        }
    }
}

fn masked(event: Event, redactor: &Redactor) -> Event {
    match event {
        Event::Planned(plan) => Event::Planned(redactor.mask_all(&plan)),
        Event::Warned(warning) => Event::Warned(Warning { text: redactor.mask(&warning.text), ..warning }),
        // A fragment cannot be judged alone.
        Event::Wrote { key, tokens, reasoning, .. } => Event::Wrote { key, text: String::new(), tokens, reasoning },
        Event::Finished(call) => Event::Finished(redactor.mask_all(&call)),
        other => other,
    }
}
