//! The few fields of a record that lists, searches and metrics need. Skipping the rest is what makes thousands of records quick to read.

use std::borrow::Borrow;

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Deserialize;

use super::Store;
use crate::{
    cabinet::Home,
    domain::{FORMAT, FindingKind, Mode, Run, Status, Tokens, Triage},
};

/// Each field is the [`Run`]'s of the same name.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Gist {
    format: u32,
    pub(super) created: Timestamp,
    pub(super) mode: Mode,
    triage: Option<Triage>,
    pub(super) question: String,
    pub(super) case: Option<String>,
    #[serde(default)]
    pub(super) ancestors: Vec<String>,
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

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Review {
    pub responses: Vec<Response>,
    pub verdict: Option<Verdict>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Response {
    pub conclusion: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Verdict {
    pub conclusion: String,
    pub agrees_with: Vec<char>,
    pub confidence: f64,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Finding {
    pub kind: FindingKind,
    pub seat: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Call {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Settings {
    pub cabinet: String,
    pub cabinet_note: Option<String>,
    pub plan_only: bool,
    council: Option<Named>,
    #[serde(default)]
    pub documents: Vec<Named>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Named {
    pub name: String,
}

impl Gist {
    pub fn load(store: &Store, id: &str) -> Result<Self> {
        let skimmed = Home::read_note::<Self>(&store.path(id));
        // The store knows whether a run is still going on, and how to say what is wrong with a record.
        match skimmed.filter(|gist| gist.format <= FORMAT && gist.status != Status::Running) {
            Some(gist) => Ok(gist),
            None => store.load(id).map(Self::from),
        }
    }

    /// One result for each id, in order.
    pub fn load_all(store: &Store, ids: &[String]) -> Vec<Result<Self>> {
        ids.par_iter().map(|id| Self::load(store, id)).collect()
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
            created: run.created,
            mode: run.mode,
            triage: run.triage.clone(),
            question: run.question.clone(),
            case: run.case.clone(),
            ancestors: run.ancestors.clone(),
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
                plan_only: run.settings.plan_only,
                council: run.settings.council.as_ref().map(|council| Named { name: council.name.clone() }),
                documents: run.settings.documents.iter().map(|one| Named { name: one.name.clone() }).collect(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skimmed_record_says_what_the_whole_one_does() {
        for file in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/records")).unwrap().flatten() {
            let whole: Run = Home::read_note(&file.path()).unwrap();
            assert_eq!(Home::read_note(&file.path()), Some(Gist::from(whole)));
        }
    }
}
