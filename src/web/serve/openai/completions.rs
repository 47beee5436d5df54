//! `/v1/chat/completions`.

use axum::{
    Json,
    extract::State,
    response::{IntoResponse, sse},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::{
    conversation::Conversation,
    parameters::Parameters,
    run::{ClientRun, Delta, Ending},
};
use crate::{
    domain::Tokens,
    web::serve::{api::event_stream, app::SharedApp, error::ApiResult, extract::InlineFiles},
};

pub async fn create(State(app): State<SharedApp>, mut request: InlineFiles<Parameters>) -> ApiResult {
    let with_usage = request.0.take::<Value>("stream_options")?.is_some_and(|options| options["include_usage"] == true);
    let read = |parameters: &mut Parameters| Conversation::read("messages", None, parameters.require("messages")?);
    let run = ClientRun::start(app, request, read).await?;
    if run.streams { streamed(run, with_usage).await } else { whole(run).await }
}

async fn whole(run: ClientRun) -> ApiResult {
    let (content, ending) = run.whole().await?;
    let message = json!({ "role": "assistant", "content": content, "refusal": null });
    let choice = json!({ "index": 0, "message": message, "logprobs": null, "finish_reason": finish_reason(&ending) });
    let mut completion = envelope(&run, "chat.completion", json!([choice]));
    (completion["usage"], completion["council"]) = (usage(ending.tokens), ending.council);
    Ok(Json(completion).into_response())
}

async fn streamed(run: ClientRun, with_usage: bool) -> ApiResult {
    run.admitted().await?;
    let opening = chunk(&run, json!({ "role": "assistant", "content": "" }), None).to_string();
    let rest = run.deltas().flat_map(move |delta| {
        stream::iter(delta.map_or_else(|fault| vec![fault.json().to_string()], |delta| frames(&run, delta, with_usage)))
    });
    Ok(event_stream(stream::iter([opening]).chain(rest).map(|data| sse::Event::default().data(data))))
}

fn frames(run: &ClientRun, Delta { text, ending }: Delta, with_usage: bool) -> Vec<String> {
    let mut frames = vec![chunk(run, json!({ "content": text }), None).to_string()];
    if let Some(ending) = ending {
        let mut last = chunk(run, json!({}), Some(finish_reason(&ending)));
        let mut counts = envelope(run, "chat.completion.chunk", json!([]));
        (last["council"], counts["usage"]) = (ending.council, usage(ending.tokens));
        frames.push(last.to_string());
        frames.extend(with_usage.then(|| counts.to_string()));
        frames.push("[DONE]".into());
    }
    frames
}

fn envelope(run: &ClientRun, object: &str, choices: Value) -> Value {
    let (id, created) = (format!("chatcmpl-{}", run.live.run.id), run.live.run.created.as_second());
    json!({ "id": id, "object": object, "created": created, "model": run.model, "choices": choices })
}

fn chunk(run: &ClientRun, delta: Value, finish_reason: Option<&str>) -> Value {
    envelope(run, "chat.completion.chunk", json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]))
}

fn finish_reason(ending: &Ending) -> &'static str {
    if ending.was_cut { "length" } else { "stop" }
}

fn usage(Tokens { prompt, completion, .. }: Tokens) -> Value {
    json!({ "prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion })
}
