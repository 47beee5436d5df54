//! Anthropic's Messages API. Each function sends one request.

use anyhow::{Context, Result, anyhow, bail};
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::{
    domain::{Call, Role, Stop, Tokens},
    remote::{Exchange, http::Failure},
};

/// How a reply that arrived whole ended.
pub struct Ending {
    pub stop: Result<Stop>,
    /// Absent if the figures were incomplete.
    pub usage: Option<Tokens>,
}

/// The system prompt is the same on every run, so it is marked for caching. The model takes no sampling settings.
fn prompt(call: &Call) -> Value {
    let said = |role| call.messages.iter().filter(move |message| message.role == role);
    let mut body = json!({ "model": call.model.name, "messages": said(Role::User).collect::<Vec<_>>() });
    let system = said(Role::System).map(|message| message.content.as_str()).collect::<Vec<_>>().join("\n\n");
    if !system.trim().is_empty() {
        body["system"] = json!([{ "type": "text", "text": system, "cache_control": { "type": "ephemeral" } }]);
    }
    body
}

fn tokens(count: &Value) -> Option<usize> {
    Some(u32::try_from(count.as_u64()?).ok()? as usize)
}

/// The tokens in the call's prompt. This is free.
pub async fn count(exchange: &Exchange<'_>) -> Result<usize> {
    let reply = exchange.endpoint.ask("v1/messages/count_tokens", &prompt(&exchange.call)).await?;
    tokens(&reply["input_tokens"]).context("it gave no count of the prompt's tokens")
}

/// Streams a reply. This costs money.
pub async fn create(exchange: &mut Exchange<'_>) -> Result<Ending> {
    let (endpoint, mut body) = (exchange.endpoint, prompt(&exchange.call));
    body["max_tokens"] = exchange.call.max_tokens.into();
    body["stream"] = true.into();
    let (mut usage, mut reason) = (json!({}), None);
    let mut events = endpoint.stream("v1/messages", &body).await?;
    while let Some(data) = events.next().await.transpose()? {
        let event = endpoint.parse(&data)?;
        let delta = |name: &str| event["delta"][name].as_str();
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                update(&mut usage, &event["message"]["usage"]);
                // Only the last count of the output is the whole of it.
                usage["output_tokens"].take();
            }
            "content_block_delta" => {
                exchange.append(delta("thinking").unwrap_or_default(), delta("text").unwrap_or_default());
            }
            "message_delta" => {
                update(&mut usage, &event["usage"]);
                reason = delta("stop_reason").map(String::from).or(reason);
            }
            "message_stop" => {
                let usage = read_usage(&usage);
                exchange.call.tokens = usage.unwrap_or(exchange.call.tokens);
                return Ok(Ending { stop: stop(reason.as_deref()), usage });
            }
            "error" => {
                let text = format!("it reported an error: {}", endpoint.quote(&data));
                let kind = event["error"]["type"].as_str().unwrap_or_default();
                let may_pass = ["overloaded_error", "api_error", "timeout_error", "rate_limit_error"].contains(&kind);
                return Err(if may_pass { Failure::broken(text).into() } else { anyhow!(text) });
            }
            // The API may add kinds of event at any time.
            _ => {}
        }
    }
    Err(Failure::unfinished().into())
}

/// The figures are running totals, and an event may leave any of them out.
fn update(usage: &mut Value, latest: &Value) {
    for (name, count) in latest.as_object().into_iter().flatten().filter(|(_, count)| !count.is_null()) {
        usage[name] = count.clone();
    }
}

fn read_usage(usage: &Value) -> Option<Tokens> {
    let optional = |name| usage.get(name).map_or(Some(0), tokens);
    let (cached, cache_written) = (optional("cache_read_input_tokens")?, optional("cache_creation_input_tokens")?);
    let prompt = tokens(&usage["input_tokens"])? + cached + cache_written;
    Some(Tokens { prompt, cached, cache_written, completion: tokens(&usage["output_tokens"])?, reasoning: 0 })
}

fn stop(reason: Option<&str>) -> Result<Stop> {
    match reason.context("it gave no reason for stopping")? {
        "end_turn" | "stop_sequence" => Ok(Stop::End),
        "max_tokens" | "model_context_window_exceeded" => Ok(Stop::Length),
        "refusal" => Ok(Stop::Refusal),
        other => bail!("it stopped without finishing, and gave the reason `{other}`"),
    }
}
