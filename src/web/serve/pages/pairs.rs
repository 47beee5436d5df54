//! A/B: two answers to one case, with nothing that tells their modes apart until both are marked.

use axum::{
    extract::{Path, State},
    response::Response,
};
use minijinja::{Value, context, value::Serde};

use super::render::{self, choices, redrawn, render};
use crate::{
    bench::score::{self, Sheet},
    runs::{Comparison, Marks, Score, Sweep, Sweeps},
    web::{
        serve::{
            app::{App, SharedApp},
            error::ApiResult,
        },
        view::Outcome,
    },
};

pub async fn list(State(app): State<SharedApp>) -> ApiResult {
    app.blocking(|app| {
        let sweeps = Sweeps::new(&app.home);
        let pairs = sweeps.ids()?.into_iter().flat_map(|id| sweeps.load(&id)).filter(Sweep::is_pair);
        let rows: Vec<_> = pairs.map(|sweep| summary(app, &Comparison::of_sweep(sweep, &app.home))).collect();
        render::page(app, "pairs", context! { pairs => rows, choices => choices(app, None) })
    })
    .await
}

pub async fn page(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        let comparison = app.pair(&id)?;
        let sheets = score::sheets(&comparison);
        if comparison.unmarked() == 0 && sheets.len() == 2 {
            score::note_reveal(&comparison, &Marks::new(&app.home))?;
        }
        let revealed = sheets.iter().filter(|_| comparison.unmarked() == 0).map(|sheet| reveal(&comparison, sheet));
        let unanswered = comparison.entries.iter().map(|entry| &entry.run).filter(|run| run.answer.is_none());
        let values = context! {
            pair => summary(app, &comparison),
            sheets => Serde(&sheets),
            ranking => Serde(comparison.ranking().filter(|_| comparison.unmarked() == 0)),
            marks_after_reveal => comparison.marks_after_reveal(),
            revealed => revealed.collect::<ApiResult<Vec<_>>>()?,
            unanswered => Serde(unanswered.collect::<Vec<_>>()),
        };
        render::page(app, "pair", values)
    })
    .await
}

pub async fn live(State(app): State<SharedApp>, Path(id): Path<String>) -> ApiResult<Response> {
    let of = id.clone();
    let sweep = app.clone().blocking(move |app| Ok(app.pair(&of)?.sweep)).await?;
    Ok(redrawn(app, move |app| {
        let pending = app.pending(sweep.as_ref()).len();
        (pending > 0)
            .then(|| render(app, "pending", context! { pair => context! { id => id.as_str(), pending } }))
            .transpose()
    }))
}

fn summary(app: &App, comparison: &Comparison) -> Value {
    let (sweep, pending) = (comparison.sweep.as_ref(), app.pending(comparison.sweep.as_ref()).len());
    let state = match (comparison.markable().count(), comparison.unmarked()) {
        _ if pending > 0 => "running",
        (2, 0) => "marked",
        (2, _) => "to mark",
        _ => "incomplete",
    };
    let mut modes: Vec<_> = comparison.modes.iter().map(|mode| mode.name.as_str()).collect();
    modes.sort_unstable();
    context! {
        id => sweep.map(|sweep| sweep.id.as_str()), created => Serde(sweep.map(|sweep| sweep.created)),
        case => Serde(&comparison.cases[0]), modes => Serde(modes), state, pending,
    }
}

fn reveal(comparison: &Comparison, sheet: &Sheet) -> ApiResult<Value> {
    let (entry, mut score) = (score::reveal(comparison, &sheet.token)?, Score::default());
    score.add(&entry.marks);
    Ok(context! {
        mode => Serde(&comparison.modes[entry.mode]), score => Serde(score), run => Serde(&entry.run),
        ..Value::from(Serde(Outcome::new(&entry.run)))
    })
}
