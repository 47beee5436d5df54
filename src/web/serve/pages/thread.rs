//! A conversation from its first turn to its latest.

use axum::extract::{Path, State};
use minijinja::{Value, context, value::Serde};

use super::{
    lineage,
    render::{self, render},
    run::progress_values,
};
use crate::{
    cabinet::digest,
    domain::Run,
    web::{
        serve::{
            app::{App, SharedApp},
            error::ApiResult,
            eta::SpeedHistory,
            requests,
        },
        view::RunView,
    },
};

pub async fn page(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        let store = app.runs.holding(&id)?.store;
        let latest = lineage::latest_turn(app, &store, store.load(&id)?)?;
        let earlier = latest.turns();
        let mut turns: Vec<_> = earlier.iter().flat_map(|id| store.load(id)).collect();
        let lost = earlier.len() - turns.len();
        let live = app.queue.live(&latest.id);
        turns.push(live.as_ref().map_or(latest, |live| live.run.clone()));
        let drawn = turns.iter().map(|run| turn(app, run)).collect::<ApiResult<Vec<_>>>()?;
        let progress = live.as_ref().map(|live| {
            let values = progress_values(app, live, &SpeedHistory::of(app, &live.run.settings.cabinet));
            render(app, "progress", values).map(Value::from_safe_string)
        });
        let values = context! {
            matter => store.matter(),
            title => turns[0].question.as_str(),
            turns => drawn,
            lost,
            latest => turns.last().map(|run| run.id.as_str()),
            progress => progress.transpose()?,
            run => Serde(turns.iter().rfind(|run| run.answer.is_some())),
        };
        render::page(app, "thread", values)
    })
    .await
}

fn turn(app: &App, run: &Run) -> ApiResult<Value> {
    let values = context! {
        view => Serde(RunView::new(run)),
        awaits_approval => requests::awaits_approval(run),
    };
    // Two turns may cite the same place in different versions of a file, and each must open its own.
    let html = render(app, "turn", values)?.replace("=\"cited-", &format!("=\"cited-{}-", digest::key(&run.id)));
    Ok(Value::from_safe_string(html))
}
