//! What a client may ask of a saved run.

use anyhow::Result;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::{
    domain::{Run, Status, text},
    protocol::rerun,
    refuse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redo {
    pub seat: String,
    pub note: Option<String>,
    pub seed: Option<u64>,
}

/// Changes to the Lead's plan. The seats with a sub-question are the ones that are consulted.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    sub_questions: Option<IndexMap<String, String>>,
    points: Option<IndexMap<String, Vec<String>>>,
}

impl Approval {
    /// The same run, going on from its plan. Its record keeps the Lead's call whatever was changed.
    pub fn apply(self, run: Run) -> Result<Run> {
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

        let mut run = rerun::resume(Run { status: Status::Interrupted, ..run })?;
        run.settings.plan_only = false;
        run.settings.plan = edited.then(|| plan.clone()).or(run.settings.plan);
        Ok(Run { plan: Some(if edited { plan } else { written }), ..run })
    }
}

/// A plan of the user's own is open again if the run failed before anything came of it.
pub fn awaits_approval(run: &Run) -> bool {
    let has_answers = run.calls.iter().any(|call| call.phase.speaks() && call.usable().is_ok());
    let was_refused = run.status == Status::Failed && run.settings.plan.is_some() && !has_answers;
    (run.settings.plan_only || was_refused)
        && run.plan.is_some()
        && run.status != Status::Running
        && !run.settings.redact
}
