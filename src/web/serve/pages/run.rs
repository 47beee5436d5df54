//! One run: as it happens, once it is over, and call by call.

use std::sync::Arc;

use axum::{
    extract::{Path, State},
    response::{Response, sse},
};
use futures_util::{FutureExt, StreamExt, future, stream};
use indexmap::IndexSet;
use minijinja::{Value, context, value::Serde};

use super::{
    lineage::Lineage,
    render::{self, matter_names, redrawn, render},
};
use crate::{
    domain::{Event, Run, sections},
    web::{
        serve::{
            api,
            app::{App, SharedApp},
            error::ApiResult,
            eta::SpeedHistory,
            live::{LiveRun, LogItem},
            progress::RunProgress,
            requests,
        },
        view::{self, RunView},
    },
};

pub async fn page(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| match app.queue.live(&id) {
        Some(live) => {
            let progress = progress_values(app, &live, &SpeedHistory::of(app, &live.run.settings.cabinet));
            render::page(app, "running", context! { lineage => Serde(Lineage::of(app, &live.run)?), ..progress })
        }
        None => render::page(app, "run", context! { matters => matter_names(app)?, ..saved(app, &app.record(&id)?)? }),
    })
    .await
}

pub async fn inspector(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        let is_live = app.queue.live(&id).is_some();
        render::page(app, "inspector", context! { is_live, ..saved(app, &app.record(&id)?)? })
    })
    .await
}

/// Draws the record now, and again after each call, since that is when it is saved.
pub async fn live_inspector(State(app): State<SharedApp>, Path(id): Path<String>) -> Response {
    let Some(live) = app.queue.live(&id) else { return redrawn(app, |_| Ok(None)) };
    let next = live.log.borrow().events.len();
    let is_saved = |item: &LogItem| matches!(item, LogItem::Event(_, Event::Planned(_) | Event::Finished(_)));
    let saves = live.follow(next).filter(move |item| future::ready(is_saved(item))).map(drop);
    let drawings = stream::iter([()]).chain(saves).filter_map(move |()| {
        let id = id.clone();
        let draw = move |app: &App| render(app, "workings", saved(app, &app.record(&id)?)?);
        app.clone().blocking(draw).map(|drawn| drawn.ok().map(|html| sse::Event::default().data(html)))
    });
    api::event_stream(drawings.chain(stream::iter([render::ended()])))
}

pub async fn live(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    let Some(live) = app.queue.live(&id) else { return Ok(redrawn(app, |_| Ok(None))) };
    let cabinet = live.run.settings.cabinet.clone();
    let history = Arc::new(app.clone().blocking(move |app| Ok(SpeedHistory::of(app, &cabinet))).await?);
    Ok(redrawn(app, move |app| {
        (!live.has_ended()).then(|| render(app, "progress", progress_values(app, &live, &history))).transpose()
    }))
}

pub fn progress_values(app: &App, live: &LiveRun, history: &SpeedHistory) -> Value {
    let (run, progress) = (&live.run, RunProgress::of(&live.run, &live.log.borrow()));
    let (tensions, rest) = sections(&progress.answer, false);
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

fn saved(app: &App, run: &Run) -> ApiResult<Value> {
    let speakers: IndexSet<_> = run.calls.iter().filter(|call| call.phase.speaks()).map(|call| &call.seat).collect();
    let last = view::answering_calls(run).next_back();
    Ok(context! {
        view => Serde(RunView::new(run)),
        awaits_approval => requests::awaits_approval(run),
        speakers => Serde(speakers),
        writer => last.map(|call| call.model.name.as_str()),
        writer_speed => view::speed(view::answering_calls(run)),
        unfinished => last.filter(|_| run.answer.is_none()).map(|call| call.output.as_str()),
        gauge => Serde(app.gauge()),
        lineage => Serde(Lineage::of(app, run)?),
    })
}
