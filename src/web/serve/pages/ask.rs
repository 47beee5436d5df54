//! The form for a question: empty, or filled in from a case or a saved run.

use axum::extract::{Query, State};
use minijinja::{Value, context, value::Serde};
use serde::Deserialize;

use super::{
    lineage::is_followed_up,
    render::{self, choices, matter_names},
};
use crate::{
    cabinet::Case,
    domain::{Document, Run},
    runs,
    web::serve::{
        app::{App, SharedApp},
        error::ApiResult,
    },
};

const RECENT_RUNS: usize = 5;

#[derive(Deserialize)]
pub struct Prefill {
    case: Option<String>,
    from: Option<String>,
    cabinet: Option<String>,
}

pub async fn page(State(app): State<SharedApp>, Query(prefill): Query<Prefill>) -> ApiResult {
    app.blocking(move |app| {
        let (form, cabinet) = match (prefill.case, prefill.from) {
            (Some(case), _) => (context! { question => Case::find(&case)?.question, draft => case }, None),
            (_, Some(id)) => app.record(&id).map(|run| (same_form(app, &run), Some(run.settings.cabinet)))?,
            _ => (context! {}, None),
        };
        let values = context! {
            form,
            choices => choices(app, prefill.cabinet.or(cabinet).as_deref()),
            matters => matter_names(app)?,
            gauge => Serde(app.gauge()),
            recent => Serde(app.runs.store.list(&runs::Query::new(""), RECENT_RUNS)?.runs),
        };
        render::page(app, "ask", values)
    })
    .await
}

/// The form as it was when it made `run`.
fn same_form(app: &App, run: &Run) -> Value {
    let settings = &run.settings;
    let earlier = run.ancestors.iter().rev().flat_map(|id| app.record(id)).find(|other| is_followed_up(other, run));
    let earlier = earlier.filter(|earlier| earlier.answer.as_ref() == settings.earlier.as_ref().map(|own| &own.answer));
    // A follow-up gets these from its earlier run again.
    let inherited = || earlier.iter().flat_map(|earlier| &earlier.settings.documents);
    let is_own =
        |document: &&Document| !document.of_matter && inherited().all(|other| other.passages != document.passages);
    context! {
        draft => run.id.as_str(),
        matter => app.runs.holding(&run.id).ok().and_then(|service| service.store.matter().map(String::from)),
        from => run.id.as_str(),
        question => run.question.as_str(),
        mode => run.mode.to_string(),
        council => settings.council.as_ref().map(|council| council.name.as_str()),
        max_tokens => settings.max_tokens,
        seed => settings.seed,
        fast => settings.fast,
        think => settings.thinking == Some(true),
        redact => settings.redact,
        skips_plan => !settings.plan_only && settings.plan.is_none(),
        files => Serde(Vec::from_iter(settings.documents.iter().filter(is_own).map(|document| &document.name))),
        earlier => earlier.as_ref().map(|earlier| context! { id => earlier.id.as_str(), question => earlier.question.as_str() }),
        lost_earlier => settings.earlier.is_some() && earlier.is_none(),
    }
}
