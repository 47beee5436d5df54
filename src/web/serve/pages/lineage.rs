//! The run that one came from, and the runs that came from it.

use serde::Serialize;

use crate::{
    domain::{Call, Run, Stop},
    web::serve::{app::App, error::ApiResult},
};

#[derive(Serialize)]
pub struct Lineage {
    /// None if there was none, or it has been deleted.
    parent: Option<Link>,
    /// Oldest first.
    children: Vec<Link>,
}

/// Another run, and what the later of the two did with the earlier.
#[derive(Serialize)]
struct Link {
    id: String,
    question: String,
    #[serde(flatten)]
    relation: Relation,
}

#[derive(Serialize)]
#[serde(tag = "relation", content = "seat", rename_all = "snake_case")]
enum Relation {
    FollowUp,
    /// With who answered again.
    Redo(String),
    SamePlan,
}

impl Lineage {
    pub fn of(app: &App, run: &Run) -> ApiResult<Self> {
        let link = |other: &Run, relation| Link { id: other.id.clone(), question: other.question.clone(), relation };
        let parent = run.ancestors.last().and_then(|id| app.record(id).ok());
        let children = app.index.find(&app.runs.store, |other| other.parent.as_ref() == Some(&run.id))?;
        let children = children.iter().rev().flat_map(|id| app.record(id));
        Ok(Self {
            parent: parent.map(|parent| link(&parent, Relation::between(&parent, run))),
            children: children.map(|child| link(&child, Relation::between(run, &child))).collect(),
        })
    }
}

impl Relation {
    fn between(parent: &Run, child: &Run) -> Self {
        // A redo copies the calls that do not depend on its seat, without their start times.
        let is_copied = |call: &Call| child.calls.iter().any(|own| own.key == call.key && own.started.is_none());
        let redone =
            parent.calls.iter().find(|call| call.phase.speaks() && call.stop != Stop::Cancelled && !is_copied(call));
        match redone {
            _ if is_followed_up(parent, child) => Self::FollowUp,
            Some(call) if child.untimed && child.question == parent.question => Self::Redo(call.seat.clone()),
            _ => Self::SamePlan,
        }
    }
}

pub fn is_followed_up(earlier: &Run, later: &Run) -> bool {
    let turns = |run: &Run| run.settings.earlier.as_ref().map_or(0, |before| before.questions.len());
    turns(later) > turns(earlier)
}
