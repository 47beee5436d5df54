//! The list of matters, and one matter.

use axum::extract::{Path, Query, State};
use minijinja::{context, value::Serde};

use super::{
    deleted::Deleted,
    render::{self, choices},
};
use crate::web::serve::{api::Search, app::SharedApp, error::ApiResult};

const CONVERSATIONS: usize = 20;

pub async fn list(State(app): State<SharedApp>, Query(just): Query<Deleted>) -> ApiResult {
    app.blocking(move |app| {
        let listing = app.runs.matters.list()?;
        let values = context! { listing => Serde(listing), deleted => just.deleted, kept => Serde(just.kept(app)) };
        render::page(app, "matters", values)
    })
    .await
}

pub async fn page(State(app): State<SharedApp>, Path(name): Path<String>, Query(query): Query<Search>) -> ApiResult {
    app.blocking(move |app| {
        let (matter, limit) = (app.matter(&name)?, query.limit.unwrap_or(CONVERSATIONS));
        let values = context! {
            matter => Serde(matter.overview(limit)?),
            key => matter.key(),
            folders => Vec::from_iter(app.options.folders.paths().iter().map(|folder| folder.display().to_string())),
            more => limit.saturating_add(CONVERSATIONS),
            form => context! { matter => matter.name.as_str(), draft => matter.key() },
            choices => choices(app, None),
        };
        render::page(app, "matter", values)
    })
    .await
}
