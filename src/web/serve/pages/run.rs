//! One run: as it happens, once it is over, and call by call.

use std::sync::Arc;

use axum::extract::{Path, State};
use indexmap::IndexSet;
use minijinja::{Value, context, value::Serde};

use super::{redrawn, render};
use crate::{
    domain::Run,
    web::{
        serve::{App, Shared, board::Board, fault::Reply, live::Live, order, pace::Pace, posted::UPLOAD_BYTES},
        view::{self, Format, RunView},
    },
};

pub async fn page(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    app.off_thread(move |app| match app.docket.live(&id) {
        Some(live) => {
            super::page(app, "running", progress(app, &live, &Pace::of(&app.store, &live.run.settings.cabinet)))
        }
        None => super::page(app, "run", saved(app, &app.record(&id)?)),
    })
    .await
}

pub async fn inspector(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    app.off_thread(move |app| super::page(app, "inspector", saved(app, &app.record(&id)?))).await
}

pub async fn live(State(app): State<Shared>, Path(id): Path<String>) -> Reply {
    let Some(live) = app.docket.live(&id) else { return Ok(redrawn(app, |_| Ok(None))) };
    let cabinet = live.run.settings.cabinet.clone();
    let pace = Arc::new(app.clone().off_thread(move |app| Ok(Pace::of(&app.store, &cabinet))).await?);
    Ok(redrawn(app, move |app| {
        (!live.has_ended()).then(|| render(app, "board", progress(app, &live, &pace))).transpose()
    }))
}

fn progress(app: &App, live: &Live, pace: &Pace) -> Value {
    let (run, board) = (&live.run, Board::of(&live.run, &live.log.borrow()));
    let (tensions, rest) = view::sections(&board.answer, false);
    context! {
        run => Serde(run),
        board => Serde(&board),
        tensions => tensions.map(|tensions| &board.answer[tensions]),
        answer => &board.answer[rest],
        ahead => app.docket.ahead_of(&run.id),
        stopping => live.cancel.is_set(),
        left => pace.seconds_left(&board, run.settings.max_tokens),
        gauge => Serde(app.gauge()),
    }
}

fn saved(app: &App, run: &Run) -> Value {
    let speakers: IndexSet<_> = run.calls.iter().filter(|call| call.phase.speaks()).map(|call| &call.seat).collect();
    let writing = || run.calls.iter().filter(|call| call.phase.answers());
    context! {
        view => Serde(RunView::new(run, Format::Html)),
        awaits_approval => order::awaits_approval(run),
        speakers => Serde(speakers),
        writer => writing().next_back().map(|call| call.model.name.as_str()),
        writer_speed => view::speed(writing()),
        unfinished => writing().next_back().filter(|_| run.answer.is_none()).map(|call| call.output.as_str()),
        gauge => Serde(app.gauge()),
        upload_bytes => UPLOAD_BYTES,
    }
}
