//! `/v1`: the council behind OpenAI's chat API, with each mode as a model.

mod reply;
mod request;

use std::{pin::pin, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    response::{IntoResponse, sse},
    routing::{get, post},
};
use clap::ValueEnum;
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use self::{
    reply::{Close, Delta},
    request::ChatRequest,
};
use super::{SharedApp, api::event_stream, error::ApiResult, extract::JsonBody, live::LiveRun};
use crate::domain::Mode;

/// How long a stream's status is held back, in case the engine refuses the question. After that a refusal is an event.
const ADMISSION: Duration = Duration::from_secs(10);

pub fn routes() -> Router<SharedApp> {
    Router::new()
        .route("/v1/models", get(models))
        .route("/v1/models/{name}", get(model))
        .route("/v1/chat/completions", post(complete))
}

/// A run that is stopped if its client leaves, since nobody else is waiting for it.
struct ChatRun {
    app: SharedApp,
    live: Arc<LiveRun>,
    model: String,
}

fn describe(name: &str) -> Value {
    json!({ "id": name, "object": "model", "created": 0, "owned_by": "council" })
}

async fn models() -> Json<Value> {
    let modes: Vec<_> = Mode::value_variants().iter().map(|mode| describe(&mode.to_string())).collect();
    Json(json!({ "object": "list", "data": modes }))
}

async fn model(State(app): State<SharedApp>, Path(name): Path<String>) -> ApiResult<Json<Value>> {
    request::model(&app, &name).map(|_| Json(describe(&name)))
}

async fn complete(State(app): State<SharedApp>, JsonBody(request): JsonBody<ChatRequest>) -> ApiResult {
    let (model, streams, shared) = (request.model.clone(), request.stream == Some(true), app.clone());
    let with_usage = request.stream_options.as_ref().is_some_and(|options| options.include_usage == Some(true));
    let begin = app.blocking(move |app| {
        let live = app.submit(vec![request.job(app)?], false)?.remove(0);
        Ok(ChatRun { app: shared, live, model })
    });
    let chat = begin.await?;
    if streams { chat.stream(with_usage).await } else { chat.whole().await }
}

impl ChatRun {
    fn envelope(&self, object: &str, choices: Value) -> Value {
        let (id, created) = (format!("chatcmpl-{}", self.live.run.id), self.live.run.created.as_second());
        json!({ "id": id, "object": object, "created": created, "model": self.model, "choices": choices })
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        self.envelope("chat.completion.chunk", json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]))
    }

    async fn whole(self) -> ApiResult {
        let (mut pieces, mut content) = (pin!(reply::pieces(self.live.clone())), String::new());
        while let Some(Delta { text, close }) = pieces.next().await.transpose()? {
            content += &text;
            let Some(Close { finish_reason, usage, council }) = close else { continue };
            let message = json!({ "role": "assistant", "content": content, "refusal": null });
            let choice = json!({ "index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason });
            let mut completion = self.envelope("chat.completion", json!([choice]));
            (completion["usage"], completion["council"]) = (usage, council);
            return Ok(Json(completion).into_response());
        }
        unreachable!("the last piece closes the reply")
    }

    async fn stream(self, with_usage: bool) -> ApiResult {
        _ = tokio::time::timeout(ADMISSION, self.live.wait_for(|log| !log.events.is_empty())).await;
        let early_failure = self.live.log.borrow().end.as_deref().and_then(reply::failure);
        early_failure.map_or(Ok(()), Err)?;

        let opening = self.chunk(json!({ "role": "assistant", "content": "" }), None).to_string();
        let rest = reply::pieces(self.live.clone()).flat_map(move |piece| {
            stream::iter(
                piece.map_or_else(|fault| vec![fault.json().to_string()], |piece| self.frames(piece, with_usage)),
            )
        });
        Ok(event_stream(stream::iter([opening]).chain(rest).map(|data| sse::Event::default().data(data))))
    }

    fn frames(&self, Delta { text, close }: Delta, with_usage: bool) -> Vec<String> {
        let mut frames = vec![self.chunk(json!({ "content": text }), None).to_string()];
        if let Some(Close { finish_reason, usage, council }) = close {
            let mut last = self.chunk(json!({}), Some(finish_reason));
            let mut counts = self.envelope("chat.completion.chunk", json!([]));
            (last["council"], counts["usage"]) = (council, usage);
            frames.push(last.to_string());
            frames.extend(with_usage.then(|| counts.to_string()));
            frames.push("[DONE]".into());
        }
        frames
    }
}

impl Drop for ChatRun {
    fn drop(&mut self) {
        if !self.live.has_ended() {
            let (app, live) = (self.app.clone(), self.live.clone());
            tokio::task::spawn_blocking(move || app.queue.stop(&live));
        }
    }
}
