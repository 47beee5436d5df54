//! The pages, from `templates/serve/`.

mod cabinet;
mod pairs;
mod run;

use std::time::Duration;

use axum::{
    Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{Html, IntoResponse, Response, sse},
    routing::get,
};
use clap::ValueEnum;
use futures_util::stream;
use minijinja::{Value, context, value::Serde};
use serde::Deserialize;

use super::{
    App, Shared,
    api::{self, Search, USUAL_LIMIT},
    fault::{Fault, Reply},
    posted::UPLOAD_BYTES,
};
use crate::{
    cabinet::{Case, Model},
    domain::Mode,
    web::templates,
};

const RECENT_RUNS: usize = 5;
/// Often enough to read as a stream, and seldom enough to leave the processor to the models.
const REDRAW: Duration = Duration::from_millis(200);

pub fn routes() -> Router<Shared> {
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
#[derive(Deserialize)]
struct Deleted {
    deleted: Option<usize>,
    #[serde(default)]
    kept: String,
}

fn render(app: &App, name: &str, values: Value) -> Reply<String> {
    let root = Value::from_safe_string(app.root.clone());
    Ok(templates::render(&format!("serve/{name}.html"), context! { root, ..values })?)
}

fn page(app: &App, name: &str, values: Value) -> Reply {
    Ok(Html(render(app, name, values)?).into_response())
}

/// Sends a part of a page whenever `draw` makes it differently, and `ended` once it gives None.
/// It is drawn only when the client has taken the last one, so a slow client just sees fewer.
fn redrawn(app: Shared, draw: impl Fn(&App) -> Reply<Option<String>> + Clone + Send + Sync + 'static) -> Response {
    api::event_stream(stream::unfold(Some(String::new()), move |shown| {
        let (app, draw) = (app.clone(), draw.clone());
        async move {
            let shown = shown?;
            loop {
                if !shown.is_empty() {
                    tokio::time::sleep(REDRAW).await;
                }
                match app.clone().off_thread(draw.clone()).await {
                    Ok(Some(html)) if html == shown => {}
                    Ok(Some(html)) => return Some((sse::Event::default().data(&html), Some(html))),
                    // The page is loaded again, and shows any fault then.
                    Ok(None) | Err(_) => return Some((sse::Event::default().event("ended").data("."), None)),
                }
            }
        }
    }))
}

/// What a form may choose among.
fn choices(app: &App, cabinet: Option<&str>) -> Value {
    let modes = Mode::value_variants().iter().map(|mode| {
        let about = mode.to_possible_value().and_then(|value| Some(value.get_help()?.to_string()));
        context! { name => mode.to_string(), about }
    });
    let cabinets = app.config.cabinet_names().map(|name| {
        let cabinet = app.config.cabinet(Some(name)).ok();
        let is_absent = |model: &&Model| model.endpoint.is_none() && model.locate(&app.home).is_err();
        let absent = cabinet.iter().flat_map(|cabinet| cabinet.models.values()).find(is_absent);
        let fetch = absent.map(|model| model.fetch_command.clone());
        context! { name, fetch, note => cabinet.and_then(|cabinet| cabinet.note) }
    });
    let cabinet = cabinet.filter(|given| app.config.cabinet_names().any(|name| name == *given));
    let cases: Vec<&Case> = Case::built_in().iter().filter(|case| !case.rubric.is_empty()).collect();
    context! {
        modes => modes.collect::<Vec<_>>(),
        cabinets => cabinets.collect::<Vec<_>>(),
        cabinet => cabinet.unwrap_or(app.config.default_cabinet()),
        councils => Serde(app.config.councils().collect::<Vec<_>>()),
        cases => Serde(cases),
    }
}

async fn ask(State(app): State<Shared>, Query(prefill): Query<Prefill>) -> Reply {
    app.off_thread(move |app| {
        let question = match (prefill.case, prefill.from) {
            (Some(case), _) => Case::find(&case)?.question,
            (_, Some(run)) => app.record(&run)?.question,
            _ => String::new(),
        };
        let (choices, gauge, recent) =
            (choices(app, prefill.cabinet.as_deref()), Serde(app.gauge()), Serde(app.listing("", RECENT_RUNS)?.runs));
        page(app, "ask", context! { question, choices, gauge, recent, upload_bytes => UPLOAD_BYTES })
    })
    .await
}

async fn results(State(app): State<Shared>, Query(query): Query<Search>, Query(just): Query<Deleted>) -> Reply {
    app.off_thread(move |app| {
        let limit = query.limit.unwrap_or(USUAL_LIMIT);
        let listing = app.listing(&query.search, limit)?;
        let faults: Vec<_> = listing.faults.iter().map(|fault| format!("{fault:#}")).collect();
        let kept: Vec<_> = just.kept.split(',').filter(|id| app.find(id).is_ok()).collect();
        let values = context! {
            search => query.search.trim(), more => limit.saturating_add(USUAL_LIMIT), listing => Serde(listing),
            faults, deleted => just.deleted, kept => Serde(kept),
        };
        page(app, "results", values)
    })
    .await
}

async fn memory(State(app): State<Shared>) -> Response {
    redrawn(app, |app| render(app, "gauge", context! { gauge => Serde(app.gauge()) }).map(Some))
}

async fn asset(Path(name): Path<String>) -> Reply {
    let (kind, text) = match name.as_str() {
        "style.css" => ("text/css; charset=utf-8", Some(templates::STYLESHEET)),
        "serve.css" => ("text/css; charset=utf-8", templates::source("serve/serve.css")),
        "serve.js" => ("text/javascript; charset=utf-8", templates::source("serve/serve.js")),
        "icon.svg" => ("image/svg+xml", templates::source("serve/icon.svg")),
        _ => ("", None),
    };
    let text = text.ok_or_else(|| Fault::new(StatusCode::NOT_FOUND, "there is no such file"))?;
    Ok(([(header::CONTENT_TYPE, kind)], text).into_response())
}
