//! What the pages share: their templates' common values, and redrawing a part as it changes.

use std::time::Duration;

use axum::response::{Html, IntoResponse, Response, sse};
use clap::ValueEnum;
use futures_util::stream;
use minijinja::{Value, context, value::Serde};

use crate::{
    cabinet::{Case, Model},
    domain::Mode,
    web::{
        serve::{
            api,
            app::{App, SharedApp},
            error::ApiResult,
            extract::UPLOAD_BYTES,
        },
        templates,
    },
};

/// Often enough to read as a stream, and seldom enough to leave the processor to the models.
const REDRAW: Duration = Duration::from_millis(200);

pub fn render(app: &App, name: &str, values: Value) -> ApiResult<String> {
    let root = Value::from_safe_string(app.root.clone());
    Ok(templates::render(&format!("serve/{name}.html"), context! { root, upload_bytes => UPLOAD_BYTES, ..values })?)
}

pub fn page(app: &App, name: &str, values: Value) -> ApiResult {
    Ok(Html(render(app, name, values)?).into_response())
}

/// Sends a part of a page whenever `draw` makes it differently, and `ended` once it gives None.
/// It is drawn only when the client has taken the last one, so a slow client just sees fewer.
pub fn redrawn(
    app: SharedApp,
    draw: impl Fn(&App) -> ApiResult<Option<String>> + Clone + Send + Sync + 'static,
) -> Response {
    api::event_stream(stream::unfold(Some(String::new()), move |shown| {
        let (app, draw) = (app.clone(), draw.clone());
        async move {
            let shown = shown?;
            loop {
                if !shown.is_empty() {
                    tokio::time::sleep(REDRAW).await;
                }
                match app.clone().blocking(draw.clone()).await {
                    Ok(Some(html)) if html == shown => {}
                    Ok(Some(html)) => return Some((sse::Event::default().data(&html), Some(html))),
                    // The page is loaded again, and shows any fault then.
                    Ok(None) | Err(_) => return Some((ended(), None)),
                }
            }
        }
    }))
}

pub fn ended() -> sse::Event {
    sse::Event::default().event("ended").data(".")
}

pub fn matter_names(app: &App) -> ApiResult<Vec<String>> {
    Ok(app.runs.matters.readable()?.into_iter().map(|matter| matter.name).collect())
}

/// What a form may choose among.
pub fn choices(app: &App, cabinet: Option<&str>) -> Value {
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
