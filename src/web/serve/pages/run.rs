//! One run: as it happens, once it is over, and call by call.

use std::sync::Arc;

use axum::extract::{Path, State};
use indexmap::IndexSet;
use minijinja::{Value, context, value::Serde};

use super::render::{self, redrawn, render};
use crate::{
    domain::Run,
    web::{
        serve::{
            app::App, app::SharedApp, error::ApiResult, eta::SpeedHistory, extract::UPLOAD_BYTES, live::LiveRun,
            progress::RunProgress, requests,
        },
        view::{self, ExportFormat, RunView},
    },
};

pub async fn page(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| match app.queue.live(&id) {
        Some(live) => render::page(
            app,
            "running",
            progress_values(app, &live, &SpeedHistory::of(&app.runs.store, &live.run.settings.cabinet)),
        ),
        None => render::page(app, "run", saved(app, &app.record(&id)?)),
    })
    .await
}

pub async fn inspector(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| render::page(app, "inspector", saved(app, &app.record(&id)?))).await
}

pub async fn live(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    let Some(live) = app.queue.live(&id) else { return Ok(redrawn(app, |_| Ok(None))) };
    let cabinet = live.run.settings.cabinet.clone();
    let history = Arc::new(app.clone().blocking(move |app| Ok(SpeedHistory::of(&app.runs.store, &cabinet))).await?);
    Ok(redrawn(app, move |app| {
        (!live.has_ended()).then(|| render(app, "progress", progress_values(app, &live, &history))).transpose()
    }))
}

fn progress_values(app: &App, live: &LiveRun, history: &SpeedHistory) -> Value {
    let (run, progress) = (&live.run, RunProgress::of(&live.run, &live.log.borrow()));
    let (tensions, rest) = view::sections(&progress.answer, false);
    context! {
        run => Serde(run),
        progress => Serde(&progress),
        tensions => tensions.map(|tensions| &progress.answer[tensions]),
        answer => &progress.answer[rest],
        ahead => app.queue.ahead_of(&run.id),
        stopping => live.cancel.is_set(),
        left => history.seconds_left(&progress, run.settings.max_tokens),
        gauge => Serde(app.gauge()),
    }
}

fn saved(app: &App, run: &Run) -> Value {
    let speakers: IndexSet<_> = run.calls.iter().filter(|call| call.phase.speaks()).map(|call| &call.seat).collect();
    let writing = || run.calls.iter().filter(|call| call.phase.answers());
    context! {
        view => Serde(RunView::new(run, ExportFormat::Html)),
        awaits_approval => requests::awaits_approval(run),
        speakers => Serde(speakers),
        writer => writing().next_back().map(|call| call.model.name.as_str()),
        writer_speed => view::speed(writing()),
        unfinished => writing().next_back().filter(|_| run.answer.is_none()).map(|call| call.output.as_str()),
        gauge => Serde(app.gauge()),
        upload_bytes => UPLOAD_BYTES,
    }
}
