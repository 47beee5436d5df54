//! What a client may ask for, and the run that each request makes.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{App, docket::Matter, fault::Reply};
use crate::{
    domain::{Run, Status, text},
    driver::Question,
    protocol::{self, sequel},
    refuse,
};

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

pub fn resume(run: Run) -> Reply<Run> {
    // Its call is kept, so the plan can be shown while the run waits.
    Ok(Run { plan: run.plan.clone(), ..sequel::resume(run)? })
}

impl Redo {
    pub fn apply(self, run: Run) -> Reply<Run> {
        let note = self.note.map(|note| text::typed("the note", &note)).transpose()?;
        Ok(Run { plan: run.plan.clone(), ..sequel::redo(run, &self.seat, note.as_deref(), self.seed)? })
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
            let question = text::typed("a sub-question", question)?;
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

impl App {
    pub(super) fn matter(&self, question: Question) -> Reply<Matter> {
        let earlier = question.follow_up.as_deref().map(|id| self.record(id)).transpose()?;
        let (run, cabinet) = question.into_run(&self.config, earlier)?;
        Ok(Matter::new(run, cabinet))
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
