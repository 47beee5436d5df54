//! OpenAI's chat completions: the request, and reading its stream.

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::StreamExt;
use serde::Serialize;
use serde_json::Value;

use super::{Endpoint, Exchange, estimate, http::Failure};
use crate::{
    cabinet::{Address, MIN_CONTEXT, ServerKind},
    domain::{Call, Message, Sampling, Stop, Tokens},
    regex,
};

const LOWER_CONTEXT: &str = "Give the server a longer context, or lower the model's `context` to match it";

/// OpenAI refuses more.
const MOST_STOP_STRINGS: usize = 4;

pub struct ServedModel {
    /// The server's name for it.
    pub name: String,
    pub address: Address,
    pub server: ServerKind,
    pub sampling: Sampling,
    pub context: usize,
    pub thinking: Option<bool>,
    pub thinking_budget: usize,
    /// Absent under `NetworkPolicy::Nowhere`.
    pub endpoint: Option<Endpoint>,
}

#[derive(Serialize)]
struct CompletionBody<'a> {
    model: &'a str,
    messages: &'a [Message],
    stream: bool,
    stream_options: Value,
    seed: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    top_p: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    presence_penalty: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    frequency_penalty: Option<f32>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    stop: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    chat_template_kwargs: Option<Value>,
    #[serde(flatten)]
    server_settings: ServerSettings,
}

/// The settings that servers name differently. Those that are off are sent too, since a server's default is not off.
#[derive(Serialize)]
#[serde(untagged)]
enum ServerSettings {
    Generic { max_tokens: usize },
    OpenAi { max_completion_tokens: usize },
    LlamaCpp { max_tokens: usize, top_k: u32, min_p: f32, repeat_penalty: f32 },
    Vllm { max_tokens: usize, top_k: i64, min_p: f32, repetition_penalty: f32 },
}

/// OpenAI's reasoning models refuse a request that sets `temperature` or `top_p`.
pub fn has_fixed_sampling(model: &ServedModel) -> bool {
    model.server == ServerKind::OpenAi && model.thinking_budget > 0
}

/// Whether its server passes variables on to the chat template.
pub fn has_thinking_switch(model: &ServedModel) -> bool {
    matches!(model.server, ServerKind::LlamaCpp | ServerKind::Vllm)
}

/// The part of `sampling` that this model can be asked for, with the API's defaults for the rest.
pub fn supported(model: &ServedModel, sampling: Sampling) -> Sampling {
    match model.server {
        _ if has_fixed_sampling(model) => Sampling { temperature: 1.0, ..Sampling::GREEDY },
        ServerKind::LlamaCpp | ServerKind::Vllm => sampling,
        ServerKind::Generic | ServerKind::OpenAi => Sampling { top_k: 0, repeat_penalty: 1.0, ..sampling },
    }
}

fn body<'a>(model: &'a ServedModel, call: &'a Call) -> CompletionBody<'a> {
    let Sampling { temperature, top_k, top_p, repeat_penalty, presence_penalty, frequency_penalty } = call.sampling;
    let max_tokens = call.max_tokens + model.thinking_budget;
    let server_settings = match model.server {
        ServerKind::Generic => ServerSettings::Generic { max_tokens },
        ServerKind::OpenAi => ServerSettings::OpenAi { max_completion_tokens: max_tokens },
        ServerKind::LlamaCpp => ServerSettings::LlamaCpp { max_tokens, top_k, min_p: 0.0, repeat_penalty },
        ServerKind::Vllm => {
            let top_k = if top_k == 0 { -1 } else { top_k.into() };
            ServerSettings::Vllm { max_tokens, top_k, min_p: 0.0, repetition_penalty: repeat_penalty }
        }
    };
    let settable = |value| (!has_fixed_sampling(model)).then_some(value);
    CompletionBody {
        model: &model.name,
        messages: &call.messages,
        stream: true,
        stream_options: serde_json::json!({ "include_usage": true }),
        seed: call.seed,
        temperature: settable(temperature),
        top_p: settable(top_p),
        presence_penalty: Some(presence_penalty).filter(|penalty| *penalty != 0.0),
        frequency_penalty: Some(frequency_penalty).filter(|penalty| *penalty != 0.0),
        stop: sent_stop_strings(model, call),
        chat_template_kwargs: (model.thinking.filter(|_| has_thinking_switch(model)))
            .map(|thinking| serde_json::json!({ "enable_thinking": thinking })),
        server_settings,
    }
}

/// A server would stop the reasoning at one too, so a model that may reason is sent none. The transcript heeds all.
fn sent_stop_strings<'a>(model: &ServedModel, call: &'a Call) -> &'a [String] {
    let may_reason = model.thinking.unwrap_or(model.thinking_budget > 0) || has_fixed_sampling(model);
    &call.stop_strings[..if may_reason { 0 } else { call.stop_strings.len().min(MOST_STOP_STRINGS) }]
}

/// What a stream has said besides its text.
#[derive(Default)]
struct StreamEnd {
    stop: Option<Stop>,
    declined: bool,
    truncated: bool,
    usage: Option<Tokens>,
}

pub async fn complete(model: &ServedModel, exchange: &mut Exchange<'_>) -> Result<Stop> {
    let ending = exchange.persist(async |exchange| attempt(model, exchange).await).await.map_err(advise)?;
    let call = &mut exchange.call;
    ensure!(!ending.truncated, "it ran out of context and dropped part of the text. {LOWER_CONTEXT}");
    if let Some(usage) = ending.usage {
        call.tokens = usage;
        let cut = was_cut(&call.messages, usage.prompt, model);
        ensure!(!cut, "it read only {} tokens, so it dropped part of the prompt. {LOWER_CONTEXT}", usage.prompt);
        if ending.stop == Some(Stop::Length) && usage.completion > 0 {
            call.max_tokens = call.max_tokens.min(usage.completion);
        }
    }
    if ending.declined { Ok(Stop::Refusal) } else { ending.stop.context("it gave no reason for stopping") }
}

/// Some servers cut a prompt to their own context, and only the count of what they `read` shows it.
fn was_cut(messages: &[Message], read: usize, model: &ServedModel) -> bool {
    // A whole prompt is seldom exactly as long as a usual context, so from a server that may be an
    // old Ollama such a count needs less proof.
    let fills_a_context =
        model.server == ServerKind::Generic && read.is_power_of_two() && (2048..model.context).contains(&read);
    let expected = if fills_a_context { estimate::at_most(messages) * 3 / 4 } else { 0 };
    (MIN_CONTEXT..expected.max(estimate::at_least(messages))).contains(&read)
}

async fn attempt(model: &ServedModel, exchange: &mut Exchange<'_>) -> Result<StreamEnd> {
    let (endpoint, call) = (exchange.endpoint, exchange.call.clone());
    let (body, mut ending) = (body(model, &call), StreamEnd::default());
    let mut events = endpoint.stream("chat/completions", &body).await?;
    while let Some(event) = events.next().await {
        let data = match event {
            Ok(data) if data.trim() == "[DONE]" => break,
            Ok(data) if data.trim().is_empty() => continue,
            Ok(data) => data,
            // Only the usage figures were still to come.
            Err(_) if ending.stop.is_some() => break,
            Err(error) => return Err(error),
        };
        let chunk = endpoint.parse(&data)?;
        if !chunk["error"].is_null() || chunk["object"] == "error" {
            let text = format!("it reported an error: {}", endpoint.quote(&data));
            let is_final = matches!(chunk["error"]["code"].as_u64(), Some(400..=407));
            return Err(if is_final { anyhow!(text) } else { Failure::broken(text).into() });
        }
        let delta = |name: &str| chunk["choices"][0]["delta"][name].as_str().filter(|text| !text.is_empty());
        // The server's limit covers the reasoning too, so the answer's own is kept here.
        if model.thinking_budget > 0 && delta("content").is_some() && exchange.transcript.has_answered(call.max_tokens)
        {
            return Ok(StreamEnd { stop: Some(Stop::Length), usage: None, ..ending });
        }
        let reasoning = delta("reasoning_content").or(delta("reasoning"));
        exchange.append(reasoning.unwrap_or_default(), delta("content").or(delta("refusal")).unwrap_or_default());
        ending.declined |= delta("refusal").is_some();
        ending.note(&chunk)?;
        if exchange.transcript.has_met_stop_string() {
            return Ok(StreamEnd { stop: Some(Stop::End), ..ending });
        }
    }
    ensure!(ending.stop.is_some(), Failure::unfinished());
    Ok(ending)
}

impl StreamEnd {
    fn note(&mut self, chunk: &Value) -> Result<()> {
        self.truncated |= chunk["truncated"] == true || chunk["__verbose"]["truncated"] == true;
        let count = |place| chunk.pointer(place)?.as_u64().and_then(|count| u32::try_from(count).ok());
        if let Some(prompt) = count("/usage/prompt_tokens") {
            let cached = count("/usage/prompt_tokens_details/cached_tokens").or(count("/timings/cache_n"));
            self.usage = Some(Tokens {
                prompt: prompt as usize,
                cached: cached.unwrap_or(0).min(prompt) as usize,
                completion: count("/usage/completion_tokens").unwrap_or(0) as usize,
                reasoning: count("/usage/completion_tokens_details/reasoning_tokens").unwrap_or(0) as usize,
                ..Tokens::default()
            });
        }
        self.stop = match chunk["choices"][0]["finish_reason"].as_str() {
            None | Some("") => self.stop,
            Some("stop" | "eos" | "eos_token" | "stop_sequence") => Some(Stop::End),
            Some("length" | "model_length") => Some(Stop::Length),
            Some("content_filter") => Some(Stop::Refusal),
            Some(other) => bail!("it stopped without finishing, and gave the reason `{other}`"),
        };
        Ok(())
    }
}

/// Adds the fix for a complaint that has a usual one.
fn advise(error: anyhow::Error) -> anyhow::Error {
    let text = format!("{error:#}");
    let advice = if regex!(r"(?i)context.(length|size|window)|too (long|many tokens)").is_match(&text) {
        LOWER_CONTEXT
    } else if regex!("(?i)roles must alternate|system role (is )?not supported").is_match(&text) {
        "Start the server with a chat template that takes a system message"
    } else if regex!("^it answered 40[13]").is_match(&text) {
        "Check the key in the variable that the model's `api_key_env` names"
    } else if text.starts_with("it answered 404") {
        "Check the model's `name`, and its `endpoint`, which usually ends in /v1"
    } else {
        return error;
    };
    anyhow!("{}. {advice}", text.trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::domain::{ModelId, Phase, Request};

    #[test]
    fn penalties_are_sent_when_set_and_stop_strings_unless_they_could_end_reasoning() {
        let sent = |request: &Request, thinking_budget| {
            let model = ServedModel {
                name: "big".into(),
                address: Address::parse("http://localhost/v1").unwrap(),
                server: ServerKind::Generic,
                sampling: Sampling::GREEDY,
                context: 8192,
                thinking: None,
                thinking_budget,
                endpoint: None,
            };
            let body = json!(body(&model, &Call::begin(request, ModelId::default())));
            ["presence_penalty", "frequency_penalty", "stop"].map(|key| body.get(key).cloned())
        };
        let mut request = Request::new(Phase::Single, "lead", "big", Message::pair("S", "U"), 10);
        assert_eq!(sent(&request, 0), [None, None, None]);
        (request.sampling.presence_penalty, request.sampling.frequency_penalty) = (0.5, -1.0);
        request.stop_strings = ["a", "b", "c", "d", "e"].map(String::from).into();
        assert_eq!(sent(&request, 0), [json!(0.5), json!(-1.0), json!(["a", "b", "c", "d"])].map(Some));
        assert_eq!(sent(&request, 100)[2], None);
    }
}
