//! Folds a run's events so far into what its page shows: a card for each speaker, the stage, and the answer.

use std::time::Instant;

use indexmap::IndexMap;
use serde::Serialize;

use super::live::EventLog;
use crate::{
    domain::{Call, CallKey, Event, Phase, Plan, Run, Stop, Triage},
    protocol::shape,
};

#[derive(Default, Serialize)]
pub struct RunProgress {
    pub triage: Option<Triage>,
    pub plan: Option<Plan>,
    pub warnings: Vec<String>,
    /// What the machine is doing, if that is not a call.
    pub note: Option<String>,
    /// While the documents are being embedded.
    pub indexing: Option<Indexing>,
    /// The calls that are made and those that are expected, in order, by their key without its part number.
    pub cards: IndexMap<CallKey, Card>,
    pub answer: String,
    pub seconds: f64,
}

#[derive(Serialize)]
pub struct Indexing {
    /// From 0 to 1.
    pub share_done: f64,
    /// None until some is done.
    pub seconds_left: Option<f64>,
    #[serde(skip)]
    began: Instant,
}

/// A call, or the several that write one text between them.
#[derive(Serialize)]
pub struct Card {
    pub phase: Phase,
    pub seat: Option<String>,
    /// The member whom a critique is of.
    pub subject: Option<String>,
    pub model: String,
    pub state: CardState,
    pub tokens: usize,
    /// Of all its parts together.
    pub tokens_per_second: Option<f64>,
    pub text: String,
    pub error: Option<String>,
    #[serde(skip)]
    parts: IndexMap<CallKey, CardPart>,
}

/// A card takes the least of its parts' states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CardState {
    Writing,
    Thinking,
    #[default]
    Reading,
    Failed,
    Stopped,
    Done,
    Waiting,
}

#[derive(Default)]
struct CardPart {
    state: CardState,
    text: String,
    tokens: usize,
    /// When its first token came, and the count then.
    first: Option<(Instant, usize)>,
    tokens_per_second: Option<f64>,
}

impl RunProgress {
    /// `run` is as it was handed in, with any calls that it had made before.
    pub fn of(run: &Run, log: &EventLog) -> Self {
        let seconds = run.seconds + log.began.map_or(0.0, |began| began.elapsed().as_secs_f64());
        let mut progress = Self { plan: run.plan.clone().or(run.settings.plan.clone()), seconds, ..Self::default() };
        run.calls.iter().filter(|call| call.stop != Stop::Cancelled).for_each(|call| progress.finish(call));
        log.events.iter().for_each(|(moment, event)| progress.take(*moment, event));
        progress.cards.values_mut().for_each(Card::merge_parts);
        progress.add_expected(run);
        progress.cards.sort_by_cached_key(|key, card| {
            let seat = run.settings.seats.iter().position(|seat| card.seat.as_ref() == Some(&seat.name));
            (card.phase, seat, key.clone())
        });
        progress
    }

    fn take(&mut self, moment: Instant, event: &Event) {
        match event {
            Event::Triaged(triage) => self.triage = Some(triage.clone()),
            Event::Planned(plan) => self.plan = Some(plan.clone()),
            Event::Warned(warning) => self.warnings.push(warning.text.clone()),
            Event::Noted(note) => self.note = Some(note.clone()),
            Event::Loading { model, .. } => self.note = Some(format!("Loading {model}")),
            Event::Loaded(_) => self.note = None,
            Event::Embedded { done, total } => self.embedded(moment, *done, *total),
            Event::Answered(text) => self.answer += text,
            Event::Started { key, model, .. } => {
                (self.note, self.indexing) = (None, None);
                self.card(key, model).parts.insert(key.clone(), CardPart::default());
            }
            Event::Wrote { key, text, tokens, reasoning } => {
                let Some(part) = self.cards.get_mut(&key.with_part(&[])).and_then(|card| card.parts.get_mut(key))
                else {
                    return;
                };
                let (since, from) = *part.first.get_or_insert((moment, *tokens));
                // The first few tokens may come in one burst.
                let seconds = Some((moment - since).as_secs_f64()).filter(|seconds| *seconds > 0.25);
                part.tokens_per_second = seconds.map(|seconds| tokens.saturating_sub(from) as f64 / seconds);
                (part.state, part.tokens) =
                    (if *reasoning { CardState::Thinking } else { CardState::Writing }, *tokens);
                part.text += text;
            }
            Event::Finished(call) => self.finish(call),
            _ => {}
        }
    }

    fn embedded(&mut self, moment: Instant, done: usize, total: usize) {
        let began = self.indexing.as_ref().map_or(moment, |indexing| indexing.began);
        let seconds_left = (done > 0).then(|| (moment - began).as_secs_f64() * (total - done) as f64 / done as f64);
        self.indexing =
            (done < total).then(|| Indexing { share_done: done as f64 / total as f64, seconds_left, began });
    }

    fn finish(&mut self, call: &Call) {
        let card = self.card(&call.key, &call.model.name);
        let part = CardPart {
            state: match call.usable() {
                Ok(_) => CardState::Done,
                Err(_) if call.stop == Stop::Cancelled => CardState::Stopped,
                Err(_) => CardState::Failed,
            },
            text: call.output.clone(),
            tokens: call.tokens.completion,
            first: None,
            tokens_per_second: call.tokens_per_second(),
        };
        card.error = card.error.take().or(call.error.clone().filter(|_| part.state == CardState::Failed));
        card.parts.insert(call.key.clone(), part);
    }

    fn card(&mut self, key: &CallKey, model: &str) -> &mut Card {
        self.cards.entry(key.with_part(&[])).or_insert_with(|| Card {
            phase: key.phase(),
            seat: key.seat().map(String::from),
            subject: key.subject().map(String::from),
            model: model.into(),
            state: CardState::Waiting,
            tokens: 0,
            tokens_per_second: None,
            text: String::new(),
            error: None,
            parts: IndexMap::new(),
        })
    }

    /// Adds a card for each call to come. What the run has passed by will not be made now.
    fn add_expected(&mut self, run: &Run) {
        let mode = self.triage.as_ref().map_or(run.mode, |triage| triage.mode);
        let reached = self.cards.values().map(|card| card.phase).max();
        for slot in shape::rounds(&run.settings, mode, self.plan.as_ref().map(|plan| &plan.routes[..])).concat() {
            if Some(slot.key.phase()) >= reached && !slot.key.phase().is_escalation() {
                self.card(&slot.key, &slot.speaker.model);
            }
        }
    }
}

impl Card {
    fn merge_parts(&mut self) {
        self.parts.sort_keys();
        let parts = || self.parts.values();
        self.state = parts().map(|part| part.state).min().unwrap_or(CardState::Waiting);
        self.tokens = parts().map(|part| part.tokens).sum();
        let current = parts().filter(|part| part.state == self.state);
        self.tokens_per_second = current.filter_map(|part| part.tokens_per_second).reduce(|sum, one| sum + one);
        self.text = parts().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n\n").trim().into();
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, CardState::Done | CardState::Stopped | CardState::Failed)
    }
}

#[cfg(test)]
mod tests;
