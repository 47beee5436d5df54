//! The few fields of a record that metrics need. Skipping the rest is what makes thousands of records quick to read.

use std::{borrow::Borrow, fs};

use anyhow::Result;
use rayon::prelude::*;
use serde::Deserialize;

use super::Store;
use crate::domain::{FORMAT, FindingKind, Mode, Run, Status, Tokens, Triage};

/// Each field is the [`Run`]'s of the same name.
#[derive(Debug, Deserialize)]
pub struct Gist {
    format: u32,
    mode: Mode,
    triage: Option<Triage>,
    pub(super) question: String,
    pub(super) case: Option<String>,
    pub(super) status: Status,
    pub(super) review: Option<Review>,
    pub(super) answer: Option<String>,
    pub(super) findings: Vec<Finding>,
    pub(super) calls: Vec<Call>,
    pub(super) seconds: f64,
    #[serde(default)]
    pub(super) untimed: bool,
    pub(super) settings: Settings,
}

#[derive(Debug, Deserialize)]
pub(super) struct Review {
    pub responses: Vec<Response>,
    pub verdict: Option<Verdict>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Response {
    pub conclusion: String,
}

#[derive(Debug, Deserialize)]
pub(super) struct Verdict {
    pub conclusion: String,
    pub agrees_with: Vec<char>,
    pub confidence: f64,
}

#[derive(Debug, Deserialize)]
pub(super) struct Finding {
    pub kind: FindingKind,
    pub seat: Option<String>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Call {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Settings {
    pub cabinet: String,
    pub cabinet_note: Option<String>,
    council: Option<Council>,
}

#[derive(Debug, Deserialize)]
struct Council {
    name: String,
}

impl Gist {
    /// One result for each id, in order.
    pub fn load_all(store: &Store, ids: &[String]) -> Vec<Result<Self>> {
        let skim = |id: &str| serde_json::from_slice::<Self>(&fs::read(store.path(id)).ok()?).ok();
        // The store knows how to say what is wrong with a record.
        let load = |id: &String| match skim(id).filter(|gist| gist.format <= FORMAT) {
            Some(gist) => Ok(gist),
            None => store.load(id).map(Self::from),
        };
        ids.par_iter().map(load).collect()
    }

    /// Whether the run used this cabinet and council. None stands for any.
    pub fn used(&self, cabinet: Option<&str>, council: Option<&str>) -> bool {
        cabinet.is_none_or(|name| self.settings.cabinet == name)
            && council.is_none_or(|name| self.settings.council.as_ref().is_some_and(|council| council.name == name))
    }

    pub(super) fn chosen_mode(&self) -> Mode {
        self.triage.as_ref().map_or(self.mode, |triage| triage.mode)
    }

    pub(super) fn verdict(&self) -> Option<&Verdict> {
        self.review.as_ref()?.verdict.as_ref()
    }
}

impl<R: Borrow<Run>> From<R> for Gist {
    fn from(run: R) -> Self {
        let run = run.borrow();
        let review = run.review.as_ref().map(|review| Review {
            responses: review.responses.iter().map(|one| Response { conclusion: one.conclusion.clone() }).collect(),
            verdict: review.verdict.as_ref().map(|verdict| Verdict {
                conclusion: verdict.conclusion.clone(),
                agrees_with: verdict.agrees_with.clone(),
                confidence: verdict.confidence,
            }),
        });
        Self {
            format: run.format,
            mode: run.mode,
            triage: run.triage.clone(),
            question: run.question.clone(),
            case: run.case.clone(),
            status: run.status,
            review,
            answer: run.answer.clone(),
            findings: run.findings.iter().map(|one| Finding { kind: one.kind, seat: one.seat.clone() }).collect(),
            calls: run.calls.iter().map(|call| Call { tokens: call.tokens, cost_usd: call.cost_usd }).collect(),
            seconds: run.seconds,
            untimed: run.untimed,
            settings: Settings {
                cabinet: run.settings.cabinet.clone(),
                cabinet_note: run.settings.cabinet_note.clone(),
                council: run.settings.council.as_ref().map(|council| Council { name: council.name.clone() }),
            },
        }
    }
}
