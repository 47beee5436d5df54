//! A chat completion's request, as a run.

use anyhow::Context;
use axum::http::StatusCode;
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    domain::{Earlier, Mode, Refusal, text},
    driver::{Job, Question},
    refuse,
    web::serve::{
        app::App,
        error::{ApiError, ApiResult},
    },
};

/// They say who is asking, or how to bill it, and change no answer.
const LABELS: [&str; 6] =
    ["user", "metadata", "safety_identifier", "service_tier", "prompt_cache_key", "parallel_tool_calls"];

#[derive(Deserialize)]
pub struct ChatRequest {
    pub model: String,
    messages: Vec<ChatMessage>,
    pub stream: Option<bool>,
    pub stream_options: Option<StreamOptions>,
    max_tokens: Option<usize>,
    max_completion_tokens: Option<usize>,
    seed: Option<i64>,
    temperature: Option<f32>,
    top_p: Option<f32>,
    store: Option<bool>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
pub struct StreamOptions {
    pub include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct ChatMessage {
    role: String,
    #[serde(default)]
    content: Value,
    #[serde(default)]
    tool_calls: Option<Vec<Value>>,
}

/// `MODE`, or `MODE:CABINET`.
pub fn model<'a>(app: &App, name: &'a str) -> ApiResult<(Mode, Option<&'a str>)> {
    let (mode, cabinet) = name.split_once(':').map_or((name, None), |(mode, cabinet)| (mode, Some(cabinet)));
    let has_cabinet = cabinet.is_none_or(|given| app.config.cabinet_names().any(|known| known == given));
    Mode::from_str(mode, false).ok().filter(|_| has_cabinet).map(|mode| (mode, cabinet)).ok_or_else(|| {
        let modes = text::list(Mode::value_variants().iter().map(Mode::to_string));
        let cabinets = text::list(app.config.cabinet_names());
        let message =
            format!("there is no model `{name}`; give one of {modes}, or MODE:CABINET with one of {cabinets}");
        ApiError::new(StatusCode::NOT_FOUND, message)
    })
}

impl ChatRequest {
    pub fn job(self, app: &App) -> ApiResult<Job> {
        if let Some((name, _)) = self.others.iter().find(|(name, value)| !changes_nothing(name, value)) {
            refuse!("the council does not support `{name}`, and ignoring it would change the answer; leave it out");
        } else if self.temperature.is_some_and(|given| !(0.0..=2.0).contains(&given)) {
            refuse!("`temperature` must be from 0 to 2");
        } else if self.top_p.is_some_and(|given| given <= 0.0 || given > 1.0) {
            refuse!("`top_p` must be above 0 and at most 1");
        }
        let ((mode, cabinet), (question, earlier)) = (model(app, &self.model)?, conversation(&self.messages)?);
        let question = Question {
            text: question,
            mode: Some(mode),
            cabinet: cabinet.map(String::from),
            max_tokens: self.max_completion_tokens.or(self.max_tokens),
            seed: self.seed.map(i64::cast_unsigned),
            ..Question::default()
        };
        let mut job = app.create(question, self.store != Some(false))?;
        let settings = &mut job.run.settings;
        settings.earlier = earlier;
        // They are for whoever writes the final answer. A seat's sampling is part of what its model is.
        for writer in [&mut settings.lead].into_iter().chain(settings.council.as_mut().map(|one| &mut one.chairman)) {
            writer.sampling.temperature = self.temperature.unwrap_or(writer.sampling.temperature);
            writer.sampling.top_p = self.top_p.unwrap_or(writer.sampling.top_p);
        }
        Ok(job)
    }
}

/// Clients send many parameters at their defaults.
fn changes_nothing(name: &str, value: &Value) -> bool {
    value.is_null()
        || match name {
            "n" => value.as_f64() == Some(1.0),
            "presence_penalty" | "frequency_penalty" | "top_logprobs" => value.as_f64() == Some(0.0),
            "logprobs" => value == false,
            "stop" => *value == json!([]),
            // Text is a valid reply to an offer of tools, unless a call is demanded.
            "tools" | "functions" => value.is_array(),
            "tool_choice" | "function_call" => {
                value == "none" || value == "auto" || value["allowed_tools"]["mode"] == "auto"
            }
            "logit_bias" => *value == json!({}),
            "response_format" => *value == json!({ "type": "text" }),
            "modalities" => *value == json!(["text"]),
            _ => LABELS.contains(&name),
        }
}

/// The question, and the turns before it. All of it is the user's text, a system message too, and none is left out.
/// Earlier answers are kept apart from the questions, so that the checks do not take them for the user's own facts.
fn conversation(messages: &[ChatMessage]) -> ApiResult<(String, Option<Earlier>)> {
    let (mut instructions, mut asked, mut questions, mut answers) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (place, message) in messages.iter().enumerate() {
        let text = message.text().with_context(|| format!("messages[{place}]")).map_err(Refusal::of)?;
        let text = text::typed("a message", &text)?;
        match message.role.as_str() {
            "system" | "developer" | "user" | "assistant" if text.is_empty() => {}
            "system" | "developer" => instructions.push(text),
            "user" => asked.push(text),
            "assistant" => {
                questions.extend((!asked.is_empty()).then(|| std::mem::take(&mut asked).join("\n\n")));
                answers.push((questions.len(), text));
            }
            role => refuse!("messages[{place}]: the council does not support the role `{role}`"),
        }
    }
    if asked.is_empty() {
        refuse!("`messages` must end with a question from the user");
    }
    asked.extend((!instructions.is_empty()).then(|| format!("Standing instructions:\n{}", instructions.join("\n\n"))));
    let labelled = |(number, text): &(usize, String)| match number {
        _ if answers.len() == 1 => text.clone(),
        0 => format!("Before the first question:\n{text}"),
        _ => format!("To earlier question {number}:\n{text}"),
    };
    let answer = answers.iter().map(labelled).collect::<Vec<_>>().join("\n\n");
    Ok((asked.join("\n\n"), (!answers.is_empty()).then_some(Earlier { questions, answer, ..Earlier::default() })))
}

impl ChatMessage {
    fn text(&self) -> anyhow::Result<String> {
        anyhow::ensure!(self.tool_calls.as_ref().is_none_or(Vec::is_empty), "the council does not support tools");
        let parts = match &self.content {
            Value::Null => Some(Vec::new()),
            Value::String(text) => Some(vec![text.as_str()]),
            Value::Array(parts) => parts.iter().map(|part| part["text"].as_str()).collect(),
            _ => None,
        };
        Ok(parts.context("the council reads only text; give files on its page, or to /api/runs")?.join("\n\n"))
    }
}
