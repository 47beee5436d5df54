//! `/api`: runs and what is built in, as JSON. The pages change nothing except through these.

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::{HeaderMap, StatusCode},
    response::{
        IntoResponse, Response,
        sse::{self, KeepAlive, Sse},
    },
    routing::{self, get, post},
};
use futures_util::{Stream, StreamExt, future, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    app::{App, SharedApp},
    error::ApiResult,
    export::export,
    extract::{JsonBody, WithFiles},
    live::LogItem,
    pairs::{Marking, PairRequest},
    requests::{Approval, Redo},
};
use crate::{
    cabinet::{Case, prompts},
    domain::{Event, Mode, Run},
    driver::{Deletion, Job, Question},
    runs::{self, Listing},
    web::templates,
};

pub const USUAL_LIMIT: usize = 50;

pub fn routes() -> Router<SharedApp> {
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
        .route("/api/pairs/{id}", routing::delete(delete_pair))
        .route("/api/pairs/{id}/cancel", post(cancel_pair))
        .route("/api/pairs/{id}/resume", post(resume_pair))
        .route("/api/pairs/{id}/marks", post(mark_pair))
        .route("/api/prompts", get(system_prompts))
        .route("/api/cases", get(async || Json(json!({ "cases": Case::built_in() }))))
        .route("/api/memory", get(async |State(app): State<SharedApp>| Json(app.gauge())).delete(unload))
}

#[derive(Deserialize)]
pub struct Search {
    #[serde(default)]
    pub search: String,
    pub limit: Option<usize>,
    pub matter: Option<String>,
}

/// Whether to refuse a run that cannot begin, in place of saving it as failed.
#[derive(Deserialize)]
struct Checking {
    #[serde(default)]
    check: bool,
}

#[derive(Deserialize)]
struct Deleting {
    #[serde(default)]
    derived: bool,
}

#[derive(Deserialize)]
pub struct Choice {
    pub cabinet: Option<String>,
    pub council: Option<String>,
}

/// Server-sent events, with a comment now and then so that a client does not give up on a long silence.
pub fn event_stream(events: impl Stream<Item = sse::Event> + Send + 'static) -> Response {
    Sse::new(events.map(Ok::<_, std::convert::Infallible>)).keep_alive(KeepAlive::default()).into_response()
}

fn accepted(app: &App, kind: &str, id: &str) -> Response {
    accepted_at(id, format!("{}/{kind}/{id}", app.root))
}

fn accepted_at(id: &str, page: String) -> Response {
    (StatusCode::ACCEPTED, Json(json!({ "id": id, "page": page }))).into_response()
}

async fn submit(app: SharedApp, check: bool, job: impl FnOnce(&App) -> ApiResult<Job> + Send + 'static) -> ApiResult {
    app.blocking(move |app| {
        let jobs = vec![job(app)?];
        app.check(&jobs, check)?;
        let Run { id, settings, .. } = &app.submit(jobs, false)?[0].run;
        // A follow-up is answered in its conversation, unless its plan is to be edited first.
        Ok(match settings.earlier.is_some() && !settings.plan_only {
            true => accepted_at(id, format!("{}/runs/{id}/thread#turn-{id}", app.root)),
            false => accepted(app, "runs", id),
        })
    })
    .await
}

async fn start(
    State(app): State<SharedApp>,
    Query(Checking { check }): Query<Checking>,
    WithFiles(question, uploads): WithFiles<Question>,
) -> ApiResult {
    submit(app, check, move |app| uploads.create(app, question)).await
}

/// Always checked, so that a plan which cannot run stays open to editing.
async fn approve(
    State(app): State<SharedApp>,
    Path(id): Path<String>,
    JsonBody(approval): JsonBody<Approval>,
) -> ApiResult {
    submit(app, true, move |app| Ok(app.runs.holding(&id)?.reopen(&id, |run| approval.apply(run))?)).await
}

async fn resume(
    State(app): State<SharedApp>,
    Path(id): Path<String>,
    Query(Checking { check }): Query<Checking>,
) -> ApiResult {
    submit(app, check, move |app| Ok(app.runs.holding(&id)?.resume(&id)?)).await
}

async fn redo(
    State(app): State<SharedApp>,
    Path(id): Path<String>,
    Query(Checking { check }): Query<Checking>,
    JsonBody(Redo { seat, note, seed }): JsonBody<Redo>,
) -> ApiResult {
    submit(app, check, move |app| Ok(app.runs.holding(&id)?.redo(&id, &seat, note.as_deref(), seed)?)).await
}

/// A run that has just ended by itself is no fault.
async fn cancel(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        match app.queue.live(&id) {
            Some(live) => app.queue.stop(&live),
            None => _ = app.runs.holding(&id)?,
        }
        Ok(accepted(app, "runs", &id))
    })
    .await
}

async fn list(State(app): State<SharedApp>, Query(query): Query<Search>) -> ApiResult<Json<Value>> {
    let (words, limit) = (runs::Query::new(&query.search), query.limit.unwrap_or(USUAL_LIMIT));
    let Listing { runs, total, faults } =
        app.blocking(move |app| Ok(app.store(query.matter.as_deref())?.list(&words, limit)?)).await?;
    let unreadable: Vec<_> = faults.iter().map(|(_, fault)| format!("{fault:#}")).collect();
    Ok(Json(json!({ "runs": runs, "total": total, "unreadable": unreadable })))
}

async fn read(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| Ok(Json(app.record(&id)?).into_response())).await
}

async fn delete(State(app): State<SharedApp>, Path(id): Path<String>, Query(deleting): Query<Deleting>) -> ApiResult {
    app.blocking(move |app| {
        let service = app.runs.holding(&id)?;
        Ok(deleted(app, service.store.matter(), service.delete(vec![id], deleting.derived, |_| {})?))
    })
    .await
}

fn deleted(app: &App, matter: Option<&str>, Deletion { deleted, derived, sweeps }: Deletion) -> Response {
    let (count, kept, held) = (deleted.len(), derived.join(","), sweeps.join(","));
    let matter = matter.map(|name| format!("&matter={}", templates::urlencode(name))).unwrap_or_default();
    let page = format!("{}/runs?deleted={count}&kept={kept}&sweeps={held}{matter}", app.root);
    Json(json!({ "deleted": deleted, "derived": derived, "sweeps": sweeps, "page": page })).into_response()
}

/// From the run's first event, or the one after `Last-Event-ID`. A run that is not going on has only its end.
async fn events(State(app): State<SharedApp>, Path(id): Path<String>, headers: HeaderMap) -> ApiResult {
    let ended = |run: &Run| sse::Event::default().event("ended").data(json!(run).to_string());
    let Some(live) = app.queue.live(&id) else {
        let end = app.blocking(move |app| Ok(ended(&app.record(&id)?))).await?;
        return Ok(event_stream(stream::iter([end])));
    };
    let first = headers.get("last-event-id").and_then(|last| last.to_str().ok()?.parse::<usize>().ok()?.checked_add(1));
    Ok(event_stream(live.follow(first.unwrap_or(0)).filter_map(move |entry| {
        future::ready(match entry {
            LogItem::End(end) => Some(ended(&end.run)),
            LogItem::Event(place, event) => describe(event)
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
        Event::Embedded { done, total } => ("embedded", json!({ "done": done, "total": total })),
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

async fn start_pair(
    State(app): State<SharedApp>,
    Query(Checking { check }): Query<Checking>,
    JsonBody(request): JsonBody<PairRequest>,
) -> ApiResult {
    app.blocking(move |app| Ok(accepted(app, "pairs", &request.begin(app, check)?))).await
}

async fn delete_pair(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| Ok(deleted(app, None, app.delete_pair(&id)?))).await
}

async fn resume_pair(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        app.resume_pair(&id)?;
        Ok(accepted(app, "pairs", &id))
    })
    .await
}

async fn cancel_pair(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        app.pending(app.pair(&id)?.sweep.as_ref()).iter().for_each(|live| app.queue.stop(live));
        Ok(accepted(app, "pairs", &id))
    })
    .await
}

async fn mark_pair(
    State(app): State<SharedApp>,
    Path(id): Path<String>,
    JsonBody(marking): JsonBody<Marking>,
) -> ApiResult {
    app.blocking(move |app| {
        let unmarked = marking.record(app, &id)?;
        Ok(Json(json!({ "unmarked": unmarked, "page": format!("{}/pairs/{id}", app.root) })).into_response())
    })
    .await
}

async fn system_prompts(State(app): State<SharedApp>, Query(choice): Query<Choice>) -> ApiResult<Json<Value>> {
    app.blocking(move |app| {
        let settings =
            app.config.cabinet_for(Mode::Auto, choice.cabinet.as_deref(), choice.council.as_deref())?.settings();
        Ok(Json(json!({ "prompts": prompts::named(&settings) })))
    })
    .await
}

async fn unload(State(app): State<SharedApp>) -> impl IntoResponse {
    app.queue.unload();
    (StatusCode::ACCEPTED, Json(json!({})))
}
