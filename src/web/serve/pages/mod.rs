//! The pages, from `templates/serve/`.

mod ask;
mod cabinet;
mod deleted;
mod lineage;
mod matters;
mod pairs;
mod render;
mod run;
mod thread;

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use minijinja::{context, value::Serde};

use self::{
    deleted::Deleted,
    render::{page, redrawn, render},
};
use super::{
    api::{Search, USUAL_LIMIT},
    app::SharedApp,
    error::{ApiError, ApiResult},
};
use crate::{
    runs::{self, Sweeps},
    web::templates,
};

pub fn routes() -> Router<SharedApp> {
    Router::new()
        .route("/", get(ask::page))
        .route("/matters", get(matters::list))
        .route("/matters/{name}", get(matters::page))
        .route("/runs", get(results))
        .route("/runs/{id}", get(run::page))
        .route("/runs/{id}/thread", get(thread::page))
        .route("/runs/{id}/live", get(run::live))
        .route("/runs/{id}/inspector", get(run::inspector))
        .route("/runs/{id}/inspector/live", get(run::live_inspector))
        .route("/pairs", get(pairs::list))
        .route("/pairs/{id}", get(pairs::page))
        .route("/pairs/{id}/live", get(pairs::live))
        .route("/cabinet", get(cabinet::page))
        .route("/memory/live", get(memory))
        .route("/assets/{name}", get(asset))
}

async fn results(State(app): State<SharedApp>, Query(query): Query<Search>, Query(just): Query<Deleted>) -> ApiResult {
    app.blocking(move |app| {
        let limit = query.limit.unwrap_or(USUAL_LIMIT);
        let store = app.store(query.matter.as_deref())?;
        let listing = store.list(&runs::Query::new(&query.search), limit)?;
        let faults: Vec<_> = listing
            .faults
            .iter()
            .map(|(id, fault)| context! { id => id.as_str(), cause => format!("{fault:#}") })
            .collect();
        let mut sweeps = Sweeps::new(&app.home).ids()?;
        sweeps.retain(|id| just.sweeps.split(',').any(|given| given == id));
        let values = context! {
            search => query.search.trim(), more => limit.saturating_add(USUAL_LIMIT), listing => Serde(listing),
            faults, deleted => just.deleted, kept => Serde(just.kept(app)), sweeps,
            matter => store.matter(), has_matters => !app.runs.matters.is_empty()?,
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
        "icon.svg" => ("image/svg+xml", templates::source("serve/icon.svg")),
        _ => ("text/javascript; charset=utf-8", templates::source(&format!("serve/scripts/{name}"))),
    };
    let text = text.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, "there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, kind)], text).into_response())
}
