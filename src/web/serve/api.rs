//! `/api`: runs and what is built in, as JSON. The pages change nothing except through these.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode, header},
    response::{
        IntoResponse, Response,
        sse::{self, KeepAlive, Sse},
    },
    routing::{get, post},
};
use clap::ValueEnum;
use futures_util::{Stream, StreamExt, future, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    App, Shared,
    docket::Matter,
    fault::Reply,
    live::{self, Entry},
    order::{self, Approval, Redo},
    pairs::{Marking, PairOrder},
    posted::{Posted, WithFiles},
};
use crate::{
    cabinet::{Case, prompts},
    domain::{Event, Mode, Run},
    driver::Question,
    refuse,
    runs::{self, Listing, Marks},
    web::memo::{self, Format},
};

pub const USUAL_LIMIT: usize = 50;

pub fn routes() -> Router<Shared> {
    Router::new()
        .route("/api/runs", get(list).post(start))
        .route("/api/runs/{id}", get(read).delete(delete))
        .route("/api/runs/{id}/events", get(events))
        .route("/api/runs/{id}/cancel", post(cancel))
        .route("/api/runs/{id}/approve", post(approve))
        .route("/api/runs/{id}/resume", post(resume))
        .route("/api/runs/{id}/redo", post(redo))
        .route("/api/runs/{id}/export", get(export))
        .route("/api/pairs", post(start_pair))
        .route("/api/pairs/{id}/cancel", post(cancel_pair))
        .route("/api/pairs/{id}/resume", post(resume_pair))
        .route("/api/pairs/{id}/marks", post(mark_pair))
        .route("/api/prompts", get(system_prompts))
        .route("/api/cases", get(async || Json(json!({ "cases": Case::built_in() }))))
        .route("/api/memory", get(async |State(app): State<Shared>| Json(app.gauge())).delete(unload))
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    pub search: String,
    pub limit: Option<usize>,
}

#[derive(Deserialize)]
struct Deleting {
    #[serde(default)]
    derived: bool,
}

#[derive(Deserialize)]
struct Export {
    format: Option<String>,
}

#[derive(Deserialize)]
pub struct Choice {
    pub cabinet: Option<String>,
    pub council: Option<String>,
}

impl App {
    pub(super) fn listing(&self, search: &str, limit: usize) -> Reply<Listing> {
        let mut listing = self.store.list(&runs::Query::new(search), limit)?;
        for run in &mut listing.runs {
            run.status = live::status(run.status, self.docket.live(&run.id).is_some());
        }
        Ok(listing)
    }
}

/// Server-sent events, with a comment now and then so that a client does not give up on a long silence.
pub fn event_stream(events: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    Sse::new(events.map(Ok::<_, std::convert::Infallible>)).keep_alive(KeepAlive::default()).into_response()
}

fn accepted(app: &App, kind: &str, id: &str) -> Response {
    (StatusCode::ACCEPTED, Json(json!({ "id": id, "page": format!("{}/{kind}/{id}", app.root) }))).into_response()
}

async fn submit(app: Shared, matter: impl FnOnce(&App) -> Reply<Matter> + Send + 'static) -> Reply {
    app.off_thread(|app| Ok(accepted(app, "runs", &app.docket.submit(vec![matter(app)?])?[0].run.id))).await
}

async fn start(State(app): State<Shared>, WithFiles(question, uploads): WithFiles<Question>) -> Reply {
    submit(app, move |app| app.matter(Question { documents: uploads.read()?, ..question })).await
}

async fn approve(State(app): State<Shared>, Path(id): Path<String>, Posted(approval): Posted<Approval>) -> Reply {
    submit(app, move |app| app.sequel(&id, |run| approval.apply(run))).await
}

async fn resume(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    submit(app, move |app| app.sequel(&id, order::resume)).await
}

async fn redo(State(app): State<Shared>, Path(id): Path<String>, Posted(redo): Posted<Redo>) -> Reply {
    submit(app, move |app| app.sequel(&id, |run| redo.apply(run))).await
}

/// A run that has just ended by itself is no fault.
async fn cancel(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    app.off_thread(move |app| {
        match app.docket.live(&id) {
            Some(live) => app.docket.stop(&live),
            None => app.find(&id)?,
        }
        Ok(accepted(app, "runs", &id))
    })
    .await
}

async fn list(State(app): State<Shared>, Query(Search { search, limit }): Query<Search>) -> Reply<Json<Value>> {
    let Listing { runs, total, faults } =
        app.off_thread(move |app| app.listing(&search, limit.unwrap_or(USUAL_LIMIT))).await?;
    let unreadable: Vec<_> = faults.iter().map(|fault| format!("{fault:#}")).collect();
    Ok(Json(json!({ "runs": runs, "total": total, "unreadable": unreadable })))
}

async fn read(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    app.off_thread(move |app| Ok(Json(app.record(&id)?).into_response())).await
}

async fn delete(State(app): State<Shared>, Path(id): Path<String>, Query(deleting): Query<Deleting>) -> Reply {
    app.off_thread(move |app| {
        app.find(&id)?;
        let derived = if deleting.derived { app.store.derived(std::slice::from_ref(&id))? } else { Vec::new() };
        derived.iter().chain([&id]).try_for_each(|id| app.ensure_idle(id))?;
        let runs::Deletion { deleted, derived } =
            app.store.delete_all(vec![id], deleting.derived, &Marks::new(&app.home), |_| {})?;
        let page = format!("{}/runs?deleted={}&kept={}", app.root, deleted.len(), derived.join(","));
        Ok(Json(json!({ "deleted": deleted, "derived": derived, "page": page })).into_response())
    })
    .await
}

async fn export(State(app): State<Shared>, Path(id): Path<String>, Query(export): Query<Export>) -> Reply {
    let (format, kind, extension) = match export.format.map(|format| Format::from_str(&format, true)) {
        None | Some(Ok(Format::Markdown)) => (Format::Markdown, "text/markdown; charset=utf-8", "md"),
        Some(Ok(Format::Html)) => (Format::Html, "text/html; charset=utf-8", "html"),
        Some(Err(_)) => refuse!("`format` is markdown or html"),
    };
    let name = format!("attachment; filename=\"council-{id}.{extension}\"");
    let memo = app.off_thread(move |app| Ok(memo::render(&app.record(&id)?, format)?)).await?;
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, &name)], memo).into_response())
}

/// From the run's first event, or the one after `Last-Event-ID`. A run that is not going on has only its end.
async fn events(State(app): State<Shared>, Path(id): Path<String>, headers: HeaderMap) -> Reply {
    let ended = |run: &Run| sse::Event::default().event("ended").data(json!(run).to_string());
    let Some(live) = app.docket.live(&id) else {
        let end = app.off_thread(move |app| Ok(ended(&app.record(&id)?))).await?;
        return Ok(event_stream(stream::iter([end])));
    };
    let first = headers.get("last-event-id").and_then(|last| last.to_str().ok()?.parse::<usize>().ok()?.checked_add(1));
    Ok(event_stream(live.follow(first.unwrap_or(0)).filter_map(move |entry| {
        future::ready(match entry {
            Entry::End(end) => Some(ended(&end.run)),
            Entry::Event(place, event) => describe(event)
                .map(|(name, data)| sse::Event::default().id(place.to_string()).event(name).data(data.to_string())),
        })
    })))
}

fn describe(event: Event) -> Option<(&'static str, Value)> {
    Some(match event {
        Event::Triaged(triage) => ("triaged", json!(triage)),
        Event::Planned(plan) => ("planned", json!(plan)),
        Event::Warned(warning) => ("warned", json!({ "text": warning.text })),
        Event::Noted(text) => ("noted", json!({ "text": text })),
        Event::Loading { model, bytes } => ("loading", json!({ "model": model, "bytes": bytes })),
        Event::Loaded(load) => ("loaded", json!(load)),
        Event::Evicted { model } => ("evicted", json!({ "model": model })),
        Event::Started { key, phase, model, prompt_tokens } => {
            ("started", json!({ "key": key, "phase": phase, "model": model, "prompt_tokens": prompt_tokens }))
        }
        Event::Prefilled { key, tokens } => ("prefilled", json!({ "key": key, "tokens": tokens })),
        Event::Wrote { key, text, tokens, reasoning } => {
            ("wrote", json!({ "key": key, "text": text, "tokens": tokens, "reasoning": reasoning }))
        }
        Event::Answered(text) => ("answered", json!({ "text": text })),
        Event::Finished(call) => ("finished", json!(call)),
        Event::Budgeted(_) | Event::Paused(_) | Event::Stopping | Event::Ended => return None,
    })
}

async fn start_pair(State(app): State<Shared>, Posted(order): Posted<PairOrder>) -> Reply {
    app.off_thread(|app| Ok(accepted(app, "pairs", &order.begin(app)?))).await
}

async fn resume_pair(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    app.off_thread(move |app| {
        app.resume_pair(&id)?;
        Ok(accepted(app, "pairs", &id))
    })
    .await
}

async fn cancel_pair(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    app.off_thread(move |app| {
        app.pending(app.pair(&id)?.sweep.as_ref()).iter().for_each(|live| app.docket.stop(live));
        Ok(accepted(app, "pairs", &id))
    })
    .await
}

async fn mark_pair(State(app): State<Shared>, Path(id): Path<String>, Posted(marking): Posted<Marking>) -> Reply {
    app.off_thread(move |app| {
        let unmarked = marking.record(app, &id)?;
        Ok(Json(json!({ "unmarked": unmarked, "page": format!("{}/pairs/{id}", app.root) })).into_response())
    })
    .await
}

async fn system_prompts(State(app): State<Shared>, Query(choice): Query<Choice>) -> Reply<Json<Value>> {
    app.off_thread(move |app| {
        let settings =
            app.config.cabinet_for(Mode::Auto, choice.cabinet.as_deref(), choice.council.as_deref())?.settings();
        Ok(Json(json!({ "prompts": prompts::named(&settings) })))
    })
    .await
}

async fn unload(State(app): State<Shared>) -> impl IntoResponse {
    app.docket.unload();
    (StatusCode::ACCEPTED, Json(json!({})))
}
