//! `/v1`: the council behind OpenAI's Chat Completions and Responses APIs, with each mode as a model.
//!
//! Both turn their [`parameters`] and their [`conversation`] into a [`run`], and differ only in how they frame its reply.

mod completions;
mod conversation;
mod parameters;
mod responses;
mod run;

use axum::{
    Json, Router,
    extract::{Path, State},
    routing::{get, post},
};
use clap::ValueEnum;
use serde_json::{Value, json};

use super::{SharedApp, error::ApiResult};
use crate::domain::Mode;

pub fn routes() -> Router<SharedApp> {
    Router::new()
        .route("/v1/models", get(models))
        .route("/v1/models/{name}", get(model))
        .route("/v1/chat/completions", post(completions::create))
        .route("/v1/responses", post(responses::create))
}

fn describe(name: &str) -> Value {
    json!({ "id": name, "object": "model", "created": 0, "owned_by": "council" })
}

async fn models() -> Json<Value> {
    let modes: Vec<_> = Mode::value_variants().iter().map(|mode| describe(&mode.to_string())).collect();
    Json(json!({ "object": "list", "data": modes }))
}

async fn model(State(app): State<SharedApp>, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    parameters::model(&app, &name).map(|_| Json(describe(&name)))
}
