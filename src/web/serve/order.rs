//! What a client may ask for, and the run that each request makes.

use anyhow::Context;
use indexmap::IndexMap;
use serde::Deserialize;

use super::{App, docket::Matter, fault::Reply};
use crate::{
    cabinet::{Cabinet, Case},
    domain::{Document, Mode, Plan, Refusal, Run, Settings, Stakes, Status, text},
    protocol::{self, sequel},
    refuse,
};

const MOST_TOKENS: usize = 1_000_000;

/// A new question. Each field means what the option of `council ask` with its name does.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Order {
    pub question: String,
    pub case: Option<String>,
    pub follow_up: Option<String>,
    pub mode: Option<Mode>,
    pub cabinet: Option<String>,
    pub council: Option<String>,
    pub stakes: Option<Stakes>,
    pub seats: Option<Vec<String>>,
    pub plan: Option<Plan>,
    pub plan_only: bool,
    pub max_tokens: Option<usize>,
    pub seed: Option<u64>,
    pub fast: bool,
    pub redact: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redo {
    seat: String,
    note: Option<String>,
    seed: Option<u64>,
}

/// Changes to the Lead's plan. The seats with a sub-question are the ones that are consulted.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    sub_questions: Option<IndexMap<String, String>>,
    points: Option<IndexMap<String, Vec<String>>>,
}

impl Order {
    pub fn matter(self, app: &App, documents: Vec<Document>) -> Reply<Matter> {
        let mode = self.mode.unwrap_or(Mode::implied(self.stakes.is_some(), self.council.is_some()));
        if self.council.is_some() && !mode.may_review() {
            refuse!("`council` goes with the modes review, light and auto, not {mode}");
        } else if self.plan.is_some() && (self.seats.is_some() || self.plan_only) {
            refuse!("`plan` goes with neither `seats` nor `plan_only`");
        }
        let question = match &self.case {
            Some(_) if !self.question.is_empty() => refuse!("give `question` or `case`, not both"),
            Some(case) => Case::find(case)?.question,
            None => clean("the question", &self.question)?,
        };
        let earlier = self.follow_up.as_deref().map(|id| app.record(id)).transpose()?;
        let usual = earlier.as_ref().map(|earlier| earlier.settings.cabinet.as_str());
        let cabinet = app.cabinet(self.cabinet.as_deref().or(usual), mode, self.council.as_deref())?;
        let usual = cabinet.settings();
        let settings = Settings {
            seed: self.seed.unwrap_or(usual.seed),
            max_tokens: token_limit(self.max_tokens)?,
            routes: self.seats,
            plan: self.plan,
            plan_only: self.plan_only,
            stakes: self.stakes,
            redact: self.redact,
            fast: self.fast,
            documents,
            ..usual
        };
        let run = match earlier {
            Some(earlier) => sequel::follow_up(earlier, mode, &question, settings)?,
            None => {
                let case = app.cases.iter().find(|case| case.question.trim() == question.trim());
                Run { case: case.map(|case| case.id.clone()), ..Run::new(mode, &question, settings) }
            }
        };
        Ok(Matter::new(run, cabinet))
    }
}

pub fn resume(run: Run) -> Reply<Run> {
    // Its call is kept, so the plan can be shown while the run waits.
    Ok(Run { plan: run.plan.clone(), ..sequel::resume(run)? })
}

impl Redo {
    pub fn apply(self, run: Run) -> Reply<Run> {
        let note = self.note.map(|note| clean("the note", &note)).transpose()?;
        let seed = self.seed.unwrap_or_else(|| fastrand::u32(..).into());
        Ok(Run { plan: run.plan.clone(), ..sequel::redo(run, &self.seat, note.as_deref(), seed)? })
    }
}

impl Approval {
    /// The same run, going on from its plan. Its record keeps the Lead's call whatever was changed.
    pub fn apply(self, run: Run) -> Reply<Run> {
        let Some(written) = run.plan.clone().filter(|_| awaits_approval(&run)) else {
            refuse!("run {} is not waiting for its plan to be approved", run.id);
        };
        let mut plan = written.clone();
        for (seat, question) in self.sub_questions.iter().flatten() {
            // What differs only in the space around it has not been edited.
            let question = clean("a sub-question", question)?;
            if plan.sub_questions.get(seat).is_none_or(|written| written.trim() != question) {
                plan.sub_questions.insert(seat.clone(), question);
            }
        }
        plan.sub_questions.retain(|seat, _| self.sub_questions.as_ref().is_none_or(|given| given.contains_key(seat)));
        plan.routes = plan.sub_questions.keys().cloned().collect();
        plan.points.retain(|seat, _| plan.routes.contains(seat));
        plan.points = self.points.unwrap_or(plan.points);
        let edited = (&plan.sub_questions, &plan.points) != (&written.sub_questions, &written.points);

        let mut run = sequel::resume(Run { status: Status::Interrupted, ..run })?;
        run.settings.plan_only = false;
        run.settings.plan = edited.then(|| plan.clone());
        Ok(Run { plan: Some(if edited { plan } else { written }), ..run })
    }
}

pub fn awaits_approval(run: &Run) -> bool {
    run.settings.plan_only && run.plan.is_some() && run.status != Status::Running
}

pub fn token_limit(given: Option<usize>) -> Reply<Option<usize>> {
    if given.is_some_and(|limit| !(1..=MOST_TOKENS).contains(&limit)) {
        refuse!("`max_tokens` must be from 1 to {MOST_TOKENS}");
    }
    Ok(given)
}

/// Typed text, as it would be read from a file.
pub fn clean(what: &str, given: &str) -> Reply<String> {
    let read = text::read(given.as_bytes()).with_context(|| format!("cannot read {what}"));
    Ok(read.map_err(Refusal::of)?.trim().into())
}

impl App {
    /// With a council if the mode may need one. The server's own stand in for those not named.
    pub(super) fn cabinet(&self, name: Option<&str>, mode: Mode, council: Option<&str>) -> Reply<Cabinet> {
        let mut cabinet = self.config.cabinet(Some(name.unwrap_or(&self.options.cabinet)))?;
        if mode.may_review() {
            self.config.convene(&mut cabinet, council.or(self.options.council.as_deref()))?;
        }
        Ok(cabinet)
    }

    /// What `change` makes of a saved run, with the cabinet that it had.
    pub(super) fn sequel(&self, id: &str, change: impl FnOnce(Run) -> Reply<Run>) -> Reply<Matter> {
        self.ensure_idle(id)?;
        let run = change(self.record(id)?)?;
        protocol::validate(&run)?;
        let cabinet = self.config.cabinet_of(&run.settings, &protocol::models(&run))?;
        Ok(Matter::new(run, cabinet))
    }
}
