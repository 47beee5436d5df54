//! What a walk through a run's rounds has found so far.

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeSet, HashMap},
};

use indexmap::IndexMap;

use super::{
    member_answer::MemberAnswer,
    review::{anonymizer::Anonymizer, limits::ReviewLimits},
    shape::{self, Slot},
};
use crate::clauses::Links;
use crate::domain::{
    Mode, PassageId, Phase, Plan, Query, Request, Response, Review, Run, TokenCounter, Triage, Vote, Warning, Weight,
};

/// Where a run stands. The same record always gives the same decision.
#[derive(Debug, Default)]
pub struct Decision {
    pub triage: Option<Triage>,
    pub plan: Option<Plan>,
    pub review: Option<Review>,
    pub vote: Option<Vote>,
    /// None in a finished run if only a plan was wanted.
    pub answer: Option<String>,
    pub conclusion: Option<String>,
    /// Every warning so far, not only the new ones.
    pub warnings: Vec<Warning>,
    /// What a reader of the answer must know of how the documents were read.
    pub notes: Vec<String>,
    pub passages_read: IndexMap<String, Vec<PassageId>>,
}

impl Decision {
    /// Whatever models wrote for the user to read.
    pub(super) fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.answer.iter_mut().chain(self.review.iter_mut().flat_map(Review::texts_mut))
    }
}

/// Why a walk stopped before the run's end.
#[derive(Debug)]
pub enum Halt {
    /// These calls must be made first.
    Round(Vec<Request>),
    /// The passages must first be ranked for each of these seats.
    Rank(Vec<(String, Query)>),
    Failed(anyhow::Error),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Contribution<'a> {
    pub seat: &'a str,
    /// None for a seat that failed.
    pub text: Option<String>,
    /// What the checks found wrong in it.
    pub corrections: Vec<String>,
}

pub struct ProtocolState<'a> {
    pub run: &'a Run,
    pub counter: &'a dyn TokenCounter,
    pub decision: Decision,
    /// With `routes`, it sets the shape. Triage changes it.
    pub mode: Mode,
    /// Empty once it is known that the Lead answers alone.
    pub routes: Option<Vec<String>>,
    /// The passages or notes that the next calls quote.
    pub material: Vec<String>,
    /// The passages that some model has been given.
    pub seen: BTreeSet<PassageId>,
    pub contributions: Vec<Contribution<'a>>,
    /// The members' answers. In a review they are in the order of `responses`.
    pub answers: Vec<MemberAnswer<'a>>,
    pub responses: Vec<Response>,
    pub review_limits: ReviewLimits,
    pub anonymizer: OnceCell<Anonymizer>,
    pub turns_left_out: OnceCell<usize>,
    pub links: OnceCell<Links<'a>>,
    /// How many tokens all the passages are, for each model that has had them counted.
    pub document_tokens: RefCell<HashMap<String, usize>>,
}

impl<'a> ProtocolState<'a> {
    pub fn new(run: &'a Run, mode: Mode, counter: &'a dyn TokenCounter) -> Self {
        Self {
            run,
            counter,
            decision: Decision { plan: run.settings.plan.clone(), ..Decision::default() },
            mode,
            routes: None,
            material: Vec::new(),
            seen: BTreeSet::new(),
            contributions: Vec::new(),
            answers: Vec::new(),
            responses: Vec::new(),
            review_limits: ReviewLimits::default(),
            anonymizer: OnceCell::new(),
            turns_left_out: OnceCell::new(),
            links: OnceCell::new(),
            document_tokens: RefCell::default(),
        }
    }

    pub fn rounds(&self) -> Vec<Vec<Slot<'a>>> {
        shape::rounds(&self.run.settings, self.mode, self.routes.as_deref())
    }

    /// Empty if the run has no such phase.
    pub fn round(&self, phase: Phase) -> Vec<Slot<'a>> {
        self.rounds().into_iter().find(|round| round[0].key.phase() == phase).unwrap_or_default()
    }

    pub fn warn(&mut self, weight: Weight, text: String) {
        self.decision.warnings.push(Warning { weight, text });
    }
}
