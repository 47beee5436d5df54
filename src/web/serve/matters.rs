//! `/api/matters`, and moving a run into one.

use std::path::{Path as FilePath, PathBuf};

use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde::Deserialize;
use serde_json::json;

use super::{
    api::{Search, USUAL_LIMIT},
    app::{App, SharedApp},
    error::ApiResult,
    extract::{JsonBody, WithFiles},
};
use crate::{
    cabinet::expand_home,
    driver::Deletion,
    matters::{Contents, Matter},
    refuse,
    web::templates,
};

pub fn routes() -> Router<SharedApp> {
    Router::new()
        .route("/api/matters", get(list).post(create))
        .route("/api/matters/{name}", get(read).delete(delete))
        .route("/api/matters/{name}/add", post(add))
        .route("/api/matters/{name}/remove", post(remove))
        .route("/api/runs/{id}/move", post(move_run))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewMatter {
    name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Destination {
    matter: Option<String>,
}

/// The matter, with its page.
fn changed(app: &App, matter: &Matter) -> Response {
    let mut reply = json!(matter);
    reply["page"] = json!(format!("{}/matters/{}", app.root, templates::urlencode(&matter.name)));
    Json(reply).into_response()
}

async fn list(State(app): State<SharedApp>) -> ApiResult {
    app.blocking(|app| Ok(Json(app.runs.matters.list()?).into_response())).await
}

async fn create(State(app): State<SharedApp>, JsonBody(NewMatter { name }): JsonBody<NewMatter>) -> ApiResult {
    app.blocking(move |app| {
        let matter = app.runs.matters.create(&name, Contents::default())?;
        Ok((StatusCode::CREATED, changed(app, &matter)).into_response())
    })
    .await
}

async fn read(State(app): State<SharedApp>, Path(name): Path<String>, Query(query): Query<Search>) -> ApiResult {
    app.blocking(move |app| Ok(Json(app.matter(&name)?.overview(query.limit.unwrap_or(USUAL_LIMIT))?).into_response()))
        .await
}

async fn add(
    State(app): State<SharedApp>,
    Path(name): Path<String>,
    WithFiles(contents, uploads): WithFiles<Contents>,
) -> ApiResult {
    app.blocking(move |app| {
        let paths = contents.paths.iter().map(|path| shared_path(app, path)).collect::<ApiResult<_>>()?;
        let contents = Contents { paths, uploads: uploads.into_files()?, ..contents };
        if contents.is_empty() {
            refuse!("there is nothing to add");
        }
        Ok(changed(app, &app.runs.matters.add(&app.matter(&name)?.name, contents)?))
    })
    .await
}

/// A path that is copied from Finder may come in quotes. A refusal does not say whether it exists.
fn shared_path(app: &App, given: &FilePath) -> ApiResult<PathBuf> {
    let given = given.to_string_lossy();
    let path = expand_home(given.trim().trim_matches(['\'', '"']).as_ref());
    if !path.is_absolute() {
        refuse!("give the whole path of `{given}`, starting with / or ~/");
    } else if !app.options.folders.allows(&path) {
        refuse!(
            "`{given}` is not in a folder that was named to `council serve`; upload a copy, or add it with `council \
             matter add`"
        );
    }
    Ok(path)
}

async fn remove(
    State(app): State<SharedApp>,
    Path(name): Path<String>,
    JsonBody(contents): JsonBody<Contents>,
) -> ApiResult {
    app.blocking(move |app| Ok(changed(app, &app.runs.matters.remove(&app.matter(&name)?.name, contents)?))).await
}

async fn delete(State(app): State<SharedApp>, Path(name): Path<String>) -> ApiResult {
    app.blocking(move |app| {
        let Deletion { deleted, derived, .. } = app.runs.delete_matter(&app.matter(&name)?.name)?;
        // Warm models still have its last prompts in their caches.
        app.queue.unload();
        let page = format!("{}/matters?deleted={}&kept={}", app.root, deleted.len(), derived.join(","));
        Ok(Json(json!({ "deleted": deleted, "derived": derived, "page": page })).into_response())
    })
    .await
}

async fn move_run(
    State(app): State<SharedApp>,
    Path(id): Path<String>,
    JsonBody(Destination { matter }): JsonBody<Destination>,
) -> ApiResult {
    app.blocking(move |app| {
        let moved = app.runs.holding(&id)?.move_conversation(&id, matter.as_deref())?;
        Ok(Json(json!({ "moved": moved, "page": format!("{}/runs/{id}", app.root) })).into_response())
    })
    .await
}
