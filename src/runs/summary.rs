//! The few fields of a record that lists, searches and metrics need.
//! Skipping the rest is what makes thousands of records quick to read.

use anyhow::Result;
use jiff::Timestamp;
use rayon::prelude::*;
use serde::Deserialize;

use super::Store;
use crate::{
    cabinet::Home,
    checks,
    domain::{AnswerKey, FORMAT, FindingKind, Mode, Run, Status, Tokens, Triage, Vote},
};

/// Each field is the [`Run`]'s of the same name.
#[derive(Debug, PartialEq, Deserialize)]
pub struct RunSummary {
    format: u32,
    pub(super) created: Timestamp,
    pub(super) mode: Mode,
    triage: Option<Triage>,
    pub(super) question: String,
    pub(super) case: Option<String>,
    #[serde(default)]
    pub(super) ancestors: Vec<String>,
    pub(super) status: Status,
    pub(super) review: Option<ReviewSummary>,
    pub(super) answer: Option<String>,
    #[serde(default)]
    conclusion: Option<String>,
    #[serde(default)]
    vote: Option<Vote>,
    pub(super) findings: Vec<FindingSummary>,
    pub(super) calls: Vec<CallSummary>,
    pub(super) seconds: f64,
    #[serde(default)]
    pub(super) untimed: bool,
    pub(super) settings: SettingsSummary,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct ReviewSummary {
    pub responses: Vec<ResponseSummary>,
    pub verdict: Option<VerdictSummary>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct ResponseSummary {
    pub conclusion: String,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct VerdictSummary {
    pub conclusion: String,
    pub agrees_with: Vec<char>,
    pub confidence: f64,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct FindingSummary {
    pub kind: FindingKind,
    pub seat: Option<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct CallSummary {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct SettingsSummary {
    pub cabinet: String,
    pub cabinet_note: Option<String>,
    pub plan_only: bool,
    council: Option<Named>,
    #[serde(default)]
    pub documents: Vec<Named>,
    pub earlier: Option<EarlierSummary>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct EarlierSummary {
    pub questions: Vec<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub(super) struct Named {
    pub name: String,
}

impl RunSummary {
    pub fn of(run: &Run) -> Self {
        let json = serde_json::to_vec(run).expect("a record is plain data");
        serde_json::from_slice(&json).expect("a summary's fields are a record's")
    }

    pub fn load(store: &Store, id: &str) -> Result<Self> {
        let skimmed = Home::read_note::<Self>(&store.path(id));
        // The store knows whether a run is still going on, and how to say what is wrong with a record.
        match skimmed.filter(|summary| summary.format <= FORMAT && summary.status != Status::Running) {
            Some(summary) => Ok(summary),
            None => store.load(id).map(|run| Self::of(&run)),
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

    /// What the answer concludes, read as `key` needs.
    pub fn concluded(&self, key: &AnswerKey) -> Option<String> {
        let texts =
            [self.conclusion.as_ref(), self.verdict().map(|verdict| &verdict.conclusion).or(self.answer.as_ref())];
        texts.into_iter().flatten().find_map(|text| checks::concluded(key, &self.question, text))
    }

    pub(super) fn confidence(&self) -> Option<f64> {
        self.vote.as_ref().map(|vote| vote.confidence).or(self.verdict().map(|verdict| verdict.confidence))
    }

    /// What each member concluded, if the run has a vote or a verdict.
    pub(super) fn members(&self) -> Option<Vec<&str>> {
        let ballots = self.vote.iter().flat_map(|vote| &vote.ballots).map(|ballot| ballot.conclusion.as_deref());
        let responses = self.review.iter().flat_map(|review| &review.responses).map(|response| &*response.conclusion);
        self.confidence().map(|_| ballots.map(Option::unwrap_or_default).chain(responses).collect())
    }

    /// How many of them the answer agrees with.
    pub(super) fn agreeing(&self) -> usize {
        self.vote.as_ref().map(Vote::agreeing).or(self.verdict().map(|verdict| verdict.agrees_with.len())).unwrap_or(0)
    }

    fn verdict(&self) -> Option<&VerdictSummary> {
        self.review.as_ref()?.verdict.as_ref()
    }
}
