//! A question with its options, from the terminal, the server or a program, and the run that it makes.

use anyhow::Result;
use serde::Deserialize;

use super::long_text;
use crate::{
    cabinet::{Case, Config},
    domain::{Document, Mode, Plan, Run, Settings, Stakes, text},
    matters::Matter,
    protocol::rerun,
    refuse,
};

const MOST_TOKENS: usize = 1_000_000;

/// What to ask, and how. Each field means what the option of `council ask` with its name does.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Question {
    /// The question itself.
    #[serde(rename = "question")]
    pub text: String,
    /// A built-in case's id, in place of `text`.
    pub case: Option<String>,
    /// The name of the matter to ask in.
    pub matter: Option<String>,
    /// The id of a saved run whose question, answer, documents and cabinet carry over.
    pub follow_up: Option<String>,
    /// A follow-up convenes its `mode` only if the Lead cannot answer alone. With no `mode`, that is so anyway.
    pub if_needed: bool,
    /// The default is `Experts`, or `Review` with a `council`, or `Auto` with `stakes`.
    pub mode: Option<Mode>,
    /// A cabinet of `models.toml`, in place of the default one.
    pub cabinet: Option<String>,
    /// The members of a review, likewise.
    pub council: Option<String>,
    /// Takes the place of `Auto`'s triage.
    pub stakes: Option<Stakes>,
    /// Consult exactly these. The Lead still writes their sub-questions.
    pub seats: Option<Vec<String>>,
    /// Follow this plan instead of the Lead's.
    pub plan: Option<Plan>,
    /// Stop once there is a plan.
    pub plan_only: bool,
    /// The most tokens in each seat's answer and in the final one.
    pub max_tokens: Option<usize>,
    /// Random by default.
    pub seed: Option<u64>,
    /// Write the parts of each answer at the same time.
    pub fast: bool,
    /// Whether the models that can reason before they answer do so. The default is each model's own setting.
    pub think: Option<bool>,
    /// Mask private details in the events and the record.
    pub redact: bool,
    /// From [`read_documents`](crate::read_documents).
    #[serde(skip)]
    pub documents: Vec<Document>,
}

impl Question {
    /// With every option at its default.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn mode(&self) -> Mode {
        self.mode.unwrap_or(Mode::implied(self.stakes.is_some(), self.council.is_some()))
    }

    /// `earlier` is the run that `follow_up` names.
    pub(super) fn into_run(self, config: &Config, earlier: Option<Run>, matter: Option<&Matter>) -> Result<Run> {
        let mode = self.mode();
        let is_steered = self.seats.is_some() || self.plan.is_some() || self.plan_only;
        let is_chosen = self.mode.is_some() || self.council.is_some();
        let lead_first = !is_steered && self.stakes.is_none() && (self.if_needed || !is_chosen);
        if self.council.is_some() && !mode.needs_council() {
            refuse!("--council goes with --mode vote, review, light or auto, not {mode}");
        } else if self.plan.is_some() && (self.seats.is_some() || self.plan_only) {
            refuse!("--plan goes with neither --seats nor --plan-only");
        }
        let question = match &self.case {
            Some(_) if !self.text.is_empty() => refuse!("give a question or a case, not both"),
            Some(case) => Case::find(case)?.question,
            None => text::typed("the question", &self.text)?,
        };
        // In the other modes, every model reads the question itself.
        let has_seats = matches!(mode, Mode::Experts | Mode::Auto);
        let (question, message) = if has_seats { long_text::split(question)? } else { (question, None) };
        let config =
            config.after(earlier.as_ref().filter(|_| self.cabinet.is_none()).map(|earlier| &earlier.settings))?;
        let cabinet = config.cabinet_for(mode, self.cabinet.as_deref(), self.council.as_deref())?;
        let (usual, attached) = (cabinet.settings(), self.documents.into_iter().chain(message).collect());
        let settings = Settings {
            seed: self.seed.unwrap_or(usual.seed),
            max_tokens: token_limit(self.max_tokens)?,
            routes: self.seats.map(|seats| seats.iter().map(|seat| seat.trim().to_owned()).collect()),
            plan: self.plan,
            plan_only: self.plan_only,
            stakes: self.stakes,
            redact: self.redact,
            fast: self.fast,
            thinking: self.think,
            documents: match matter {
                Some(matter) => matter.documents_after(attached)?,
                None => attached,
            },
            matter: matter.map(Matter::context),
            ..usual
        };
        Ok(match earlier {
            Some(earlier) => rerun::follow_up(earlier, mode, &question, settings, lead_first)?,
            None => {
                let case = Case::built_in().iter().find(|case| case.question.trim() == question.trim());
                Run { case: case.map(|case| case.id.clone()), ..Run::new(mode, &question, settings) }
            }
        })
    }
}

pub fn token_limit(given: Option<usize>) -> Result<Option<usize>> {
    if given.is_some_and(|limit| !(1..=MOST_TOKENS).contains(&limit)) {
        refuse!("`max_tokens` must be from 1 to {MOST_TOKENS}");
    }
    Ok(given)
}
