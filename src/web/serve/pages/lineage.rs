//! The run that one came from, and the runs that came from it.

use serde::Serialize;

use crate::{
    domain::{Call, Run, Stop},
    runs::Store,
    web::serve::{app::App, error::ApiResult},
};

#[derive(Serialize)]
pub struct Lineage {
    /// The one that it is kept in.
    matter: Option<String>,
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
        let store = app.runs.holding(&run.id)?.store;
        let parent = run.ancestors.last().filter(|id| store.has(id)).and_then(|id| store.load(id).ok());
        let children = children(app, &store, run)?.rev();
        Ok(Self {
            matter: store.matter().map(String::from),
            parent: parent.map(|parent| link(&parent, Relation::between(&parent, run))),
            children: children.map(|child| link(&child, Relation::between(run, &child))).collect(),
        })
    }
}

/// Newest first.
fn children<'a>(app: &App, store: &'a Store, run: &Run) -> ApiResult<impl DoubleEndedIterator<Item = Run> + use<'a>> {
    let later = store.ids()?.into_iter().take_while(|id| *id > run.id).map(|id| (store, id)).collect();
    let found = app.index.filter(later, |other| other.parent.as_ref() == Some(&run.id));
    Ok(found.into_iter().flat_map(|(store, id)| store.load(&id)))
}

/// Where the conversation went from `run`, by the newest follow-up or redo at each step.
pub fn latest_turn(app: &App, store: &Store, mut run: Run) -> ApiResult<Run> {
    loop {
        let continues = |child: &Run| !matches!(Relation::between(&run, child), Relation::SamePlan);
        match children(app, store, &run)?.find(continues) {
            Some(child) => run = child,
            None => return Ok(run),
        }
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
