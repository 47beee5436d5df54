//! `/v1/responses`. A response's output is one message with one text.

use anyhow::Result;
use axum::{
    Json,
    extract::State,
    response::{IntoResponse, sse},
};
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    conversation::{Conversation, Message},
    parameters::Parameters,
    run::{ClientRun, Delta, Ending},
};
use crate::{
    domain::Tokens,
    refuse,
    web::serve::{
        api::event_stream,
        app::SharedApp,
        error::{ApiError, ApiResult},
        extract::InlineFiles,
    },
};

/// Before a run's id.
const ID_PREFIX: &str = "resp_";

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of messages")]
enum Input {
    Question(String),
    Messages(Vec<Message>),
}

/// The type of a stream's event, and its other fields.
type StreamEvent = (&'static str, Value);

pub async fn create(State(app): State<SharedApp>, request: InlineFiles<Parameters>) -> ApiResult {
    let run = ClientRun::start(app, request, conversation).await?;
    if run.streams {
        return streamed(run).await;
    }
    let (text, ending) = run.whole().await?;
    Ok(Json(finished(&run, &text, ending)).into_response())
}

fn conversation(parameters: &mut Parameters) -> Result<Conversation> {
    let messages = match parameters.require("input")? {
        Input::Question(text) => vec![Message::new("user", text)],
        Input::Messages(messages) => messages,
    };
    let conversation = Conversation::read("input", parameters.take("instructions")?, messages)?;
    let previous = parameters.take::<String>("previous_response_id")?;
    if previous.is_some() && conversation.earlier.is_some() {
        refuse!("give the earlier turns either in `input` or by `previous_response_id`");
    }
    Ok(Conversation { follow_up: previous.map(|id| id.trim_start_matches(ID_PREFIX).into()), ..conversation })
}

async fn streamed(run: ClientRun) -> ApiResult {
    run.admitted().await?;
    let (opening, mut whole) = (opening_events(&run), String::new());
    let rest = run.deltas().map(move |delta| match delta {
        Ok(Delta { text, ending }) => {
            whole += &text;
            let delta = ("response.output_text.delta", of_text(&run, "delta", text.into()));
            let closing = ending.into_iter().flat_map(|ending| closing_events(&run, &whole, ending));
            [delta].into_iter().chain(closing).collect()
        }
        Err(fault) => failing_events(&run, &fault),
    });
    let events = stream::iter([opening]).chain(rest).flat_map(stream::iter).enumerate();
    Ok(event_stream(events.map(|(number, (kind, mut event))| {
        (event["type"], event["sequence_number"]) = (kind.into(), number.into());
        sse::Event::default().event(kind).data(event.to_string())
    })))
}

fn opening_events(run: &ClientRun) -> Vec<StreamEvent> {
    let begun = json!({ "response": response(run, "in_progress") });
    vec![
        ("response.created", begun.clone()),
        ("response.in_progress", begun),
        ("response.output_item.added", json!({ "output_index": 0, "item": message(run, "in_progress", None) })),
        ("response.content_part.added", of_text(run, "part", text_part(""))),
    ]
}

fn closing_events(run: &ClientRun, text: &str, ending: Ending) -> Vec<StreamEvent> {
    let last = if ending.was_cut { "response.incomplete" } else { "response.completed" };
    let response = finished(run, text, ending);
    vec![
        ("response.output_text.done", of_text(run, "text", text.into())),
        ("response.content_part.done", of_text(run, "part", text_part(text))),
        ("response.output_item.done", json!({ "output_index": 0, "item": response["output"][0] })),
        (last, json!({ "response": response })),
    ]
}

/// OpenAI's clients raise only on an event with an `error`, and would otherwise end the stream in silence.
fn failing_events(run: &ClientRun, fault: &ApiError) -> Vec<StreamEvent> {
    let (mut response, mut error) = (response(run, "failed"), fault.json());
    response["error"] = json!({ "code": "server_error", "message": fault.message });
    error["message"] = fault.message.as_str().into();
    vec![("response.failed", json!({ "response": response })), ("error", error)]
}

/// An event about the message's text, which carries `value` as its `field`.
fn of_text(run: &ClientRun, field: &str, value: Value) -> Value {
    json!({ "item_id": message_id(run), "output_index": 0, "content_index": 0, "logprobs": [], field: value })
}

fn text_part(text: &str) -> Value {
    json!({ "type": "output_text", "text": text, "annotations": [] })
}

fn message_id(run: &ClientRun) -> String {
    format!("msg_{}", run.live.run.id)
}

fn message(run: &ClientRun, status: &str, text: Option<&str>) -> Value {
    let content = Vec::from_iter(text.map(text_part));
    json!({ "id": message_id(run), "type": "message", "role": "assistant", "status": status, "content": content })
}

/// With no output yet.
fn response(run: &ClientRun, status: &str) -> Value {
    json!({
        "id": format!("{ID_PREFIX}{}", run.live.run.id), "object": "response", "status": status,
        "created_at": run.live.run.created.as_second(), "model": run.model, "output": [],
        "error": null, "incomplete_details": null, "tools": [], "tool_choice": "none", "parallel_tool_calls": false,
    })
}

fn finished(run: &ClientRun, text: &str, Ending { was_cut, tokens, council }: Ending) -> Value {
    let status = if was_cut { "incomplete" } else { "completed" };
    let mut response = response(run, status);
    response["output"] = json!([message(run, status, Some(text))]);
    response["incomplete_details"] = was_cut.then(|| json!({ "reason": "max_output_tokens" })).into();
    (response["usage"], response["council"]) = (usage(tokens), council);
    response
}

fn usage(Tokens { prompt, cached, cache_written, completion, reasoning }: Tokens) -> Value {
    json!({
        "input_tokens": prompt, "input_tokens_details": { "cached_tokens": cached, "cache_write_tokens": cache_written },
        "output_tokens": completion, "output_tokens_details": { "reasoning_tokens": reasoning },
        "total_tokens": prompt + completion,
    })
}
