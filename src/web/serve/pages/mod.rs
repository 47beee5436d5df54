//! The pages, from `templates/serve/`.

mod cabinet;
mod pairs;
mod render;
mod run;

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use minijinja::{context, value::Serde};
use serde::Deserialize;

use self::render::{choices, page, redrawn, render};
use super::{
    api::{Search, USUAL_LIMIT},
    app::SharedApp,
    error::{ApiError, ApiResult},
    extract::UPLOAD_BYTES,
};
use crate::{
    cabinet::Case,
    runs::{self, Sweeps},
    web::templates,
};

const RECENT_RUNS: usize = 5;

pub fn routes() -> Router<SharedApp> {
    Router::new()
        .route("/", get(ask))
        .route("/runs", get(results))
        .route("/runs/{id}", get(run::page))
        .route("/runs/{id}/live", get(run::live))
        .route("/runs/{id}/inspector", get(run::inspector))
        .route("/pairs", get(pairs::list))
        .route("/pairs/{id}", get(pairs::page))
        .route("/pairs/{id}/live", get(pairs::live))
        .route("/cabinet", get(cabinet::page))
        .route("/memory/live", get(memory))
        .route("/assets/{name}", get(asset))
}

/// What to fill the form in with.
#[derive(Deserialize)]
struct Prefill {
    case: Option<String>,
    from: Option<String>,
    cabinet: Option<String>,
}

/// What a deletion has just done.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Deleted {
    deleted: Option<usize>,
    kept: String,
    sweeps: String,
}

async fn ask(State(app): State<SharedApp>, Query(prefill): Query<Prefill>) -> ApiResult {
    app.blocking(move |app| {
        let question = match (prefill.case, prefill.from) {
            (Some(case), _) => Case::find(&case)?.question,
            (_, Some(run)) => app.record(&run)?.question,
            _ => String::new(),
        };
        let (choices, gauge) = (choices(app, prefill.cabinet.as_deref()), Serde(app.gauge()));
        let recent = Serde(app.runs.store.list(&runs::Query::new(""), RECENT_RUNS)?.runs);
        page(app, "ask", context! { question, choices, gauge, recent, upload_bytes => UPLOAD_BYTES })
    })
    .await
}

async fn results(State(app): State<SharedApp>, Query(query): Query<Search>, Query(just): Query<Deleted>) -> ApiResult {
    app.blocking(move |app| {
        let limit = query.limit.unwrap_or(USUAL_LIMIT);
        let listing = app.runs.store.list(&runs::Query::new(&query.search), limit)?;
        let faults: Vec<_> = listing.faults.iter().map(|fault| format!("{fault:#}")).collect();
        let kept: Vec<_> = just.kept.split(',').filter(|id| app.find(id).is_ok()).collect();
        let mut sweeps = Sweeps::new(&app.home).ids()?;
        sweeps.retain(|id| just.sweeps.split(',').any(|given| given == id));
        let values = context! {
            search => query.search.trim(), more => limit.saturating_add(USUAL_LIMIT), listing => Serde(listing),
            faults, deleted => just.deleted, kept => Serde(kept), sweeps,
        };
        page(app, "results", values)
    })
    .await
}

async fn memory(State(app): State<SharedApp>) -> Response {
    redrawn(app, |app| render(app, "gauge", context! { gauge => Serde(app.gauge()) }).map(Some))
}

async fn asset(Path(name): Path<String>) -> ApiResult {
    let (kind, text) = match name.as_str() {
        "style.css" => ("text/css; charset=utf-8", Some(templates::STYLESHEET)),
        "serve.css" => ("text/css; charset=utf-8", templates::source("serve/serve.css")),
        "serve.js" => ("text/javascript; charset=utf-8", templates::source("serve/serve.js")),
        "icon.svg" => ("image/svg+xml", templates::source("serve/icon.svg")),
        _ => ("", None),
    };
    let text = text.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, kind)], text).into_response())
}
