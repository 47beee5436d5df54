//! A request's parameters. Each is honoured, ignored because it cannot change an answer, or refused by name.

use std::ops::RangeInclusive;

use anyhow::Result;
use axum::http::StatusCode;
use clap::ValueEnum;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

use super::conversation::Conversation;
use crate::{
    domain::{Mode, Refusal, Sampling, Settings, text},
    driver::{Job, Question},
    refuse,
    web::serve::{
        app::App,
        error::{ApiError, ApiResult},
    },
};

/// They say who is asking, or how to bill, cache, load or speed up a model.
#[rustfmt::skip]
const IGNORED: [&str; 25] = [
    "user", "metadata", "safety_identifier", "chat_id", "session_id", "service_tier", "storage_routing",
    "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "cache_prompt", "prediction",
    "keep_alive", "num_batch", "num_gpu", "num_thread", "use_mlock", "use_mmap", "timings_per_token",
    "parallel_tool_calls", "max_tool_calls", "truncation", "stream_options",
    "reasoning.summary", "reasoning.generate_summary",
];
/// Their fields count as parameters, named like `reasoning.effort`.
const GROUPS: [&str; 2] = ["reasoning", "text"];
const MOST_STOP_STRINGS: usize = 16;
const LONGEST_STOP_STRING: usize = 200;

/// Those that have not been taken yet.
#[derive(Deserialize)]
#[serde(from = "Map<String, Value>")]
pub struct Parameters(Map<String, Value>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Strings {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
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

impl From<Map<String, Value>> for Parameters {
    fn from(given: Map<String, Value>) -> Self {
        let mut all = Map::new();
        for (name, value) in given {
            match value {
                Value::Object(fields) if GROUPS.contains(&name.as_str()) => {
                    all.extend(fields.into_iter().map(|(field, value)| (format!("{name}.{field}"), value)));
                }
                value => _ = all.insert(name, value),
            }
        }
        all.retain(|_, value| !value.is_null());
        Self(all)
    }
}

impl Parameters {
    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let taken = self.0.shift_remove(name).map(serde_json::from_value).transpose();
        taken.map_err(|fault| Refusal(format!("bad `{name}`: {fault}")).into())
    }

    pub fn require<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        let Some(value) = self.take(name)? else { refuse!("`{name}` is missing") };
        Ok(value)
    }

    /// Takes one parameter under all of its `names`, of which the earliest counts.
    fn take_any<T: DeserializeOwned>(&mut self, names: &[&str]) -> Result<Option<T>> {
        names.iter().try_fold(None, |found, name| Ok(found.or(self.take(name)?)))
    }

    fn take_within(&mut self, name: &str, range: RangeInclusive<f32>) -> Result<Option<f32>> {
        let given = self.take(name)?;
        if given.is_some_and(|given| !range.contains(&given)) {
            refuse!("`{name}` must be from {} to {}", range.start(), range.end());
        }
        Ok(given)
    }

    /// Takes all that are left.
    pub fn into_job(mut self, app: &App, model_name: &str, conversation: Conversation) -> ApiResult<Job> {
        let (mode, cabinet) = model(app, model_name)?;
        let question = Question {
            text: conversation.question,
            documents: conversation.documents,
            follow_up: conversation.follow_up,
            mode: Some(mode),
            cabinet: cabinet.map(String::from),
            matter: self.take("matter")?,
            max_tokens: self.take_token_limit()?,
            seed: self.take("seed")?.map(i64::cast_unsigned),
            think: self.take_thinking()?,
            ..Question::default()
        };
        let mut job = app.create(question, self.take("store")? != Some(false))?;
        let settings = &mut job.run.settings;
        settings.earlier = settings.earlier.take().or(conversation.earlier);
        settings.stop_strings = self.take_stop_strings()?;
        self.take_sampling(settings)?;
        if let Some((name, _)) = self.0.iter().find(|(name, value)| !changes_nothing(name, value)) {
            refuse!("the council does not support `{name}`, and ignoring it could change the answer; leave it out");
        }
        Ok(job)
    }

    /// Local servers take a negative limit for none.
    fn take_token_limit(&mut self) -> Result<Option<usize>> {
        let limit = self.take_any::<i64>(&["max_output_tokens", "max_completion_tokens", "max_tokens"])?;
        Ok(limit.and_then(|limit| limit.try_into().ok()))
    }

    fn take_thinking(&mut self) -> Result<Option<bool>> {
        let effort = self.take_any(&["reasoning_effort", "reasoning.effort"])?;
        Ok(self.take("think")?.or(effort.map(|effort| !matches!(effort, Effort::None | Effort::Minimal))))
    }

    fn take_stop_strings(&mut self) -> Result<Vec<String>> {
        let strings = match self.take("stop")? {
            Some(Strings::One(string)) => vec![string],
            Some(Strings::Many(strings)) => strings,
            None => Vec::new(),
        };
        if strings.len() > MOST_STOP_STRINGS || strings.iter().any(|string| string.len() > LONGEST_STOP_STRING) {
            refuse!("`stop` may hold {MOST_STOP_STRINGS} strings of {LONGEST_STOP_STRING} bytes each");
        }
        Ok(strings.into_iter().filter(|string| !string.is_empty()).collect())
    }

    /// It is for whoever writes the final answer. A seat's sampling is part of what its model is, and members must
    /// differ, so they get only the penalties.
    fn take_sampling(&mut self, settings: &mut Settings) -> Result<()> {
        let temperature = self.take_within("temperature", 0.0..=2.0)?;
        let top_p = self.take_within("top_p", 0.0..=1.0)?;
        let top_k = self.take::<i32>("top_k")?.map(|count| count.try_into().unwrap_or(0));
        let presence = self.take_within("presence_penalty", -2.0..=2.0)?;
        let frequency = self.take_within("frequency_penalty", -2.0..=2.0)?;
        let repeat = self.take_within("repeat_penalty", 1.0..=2.0)?;
        if top_p == Some(0.0) {
            refuse!("`top_p` must be above 0");
        }
        let penalised = |own: Sampling| Sampling {
            presence_penalty: presence.unwrap_or(own.presence_penalty),
            frequency_penalty: frequency.unwrap_or(own.frequency_penalty),
            repeat_penalty: repeat.unwrap_or(own.repeat_penalty),
            ..own
        };
        let of_writer = |own: Sampling| Sampling {
            temperature: temperature.unwrap_or(own.temperature),
            top_p: top_p.unwrap_or(own.top_p),
            top_k: top_k.unwrap_or(own.top_k),
            ..penalised(own)
        };
        settings.lead.sampling = of_writer(settings.lead.sampling);
        if let Some(council) = &mut settings.council {
            council.chairman.sampling = of_writer(council.chairman.sampling);
            council.members.iter_mut().for_each(|member| member.speaker.sampling = penalised(member.speaker.sampling));
        }
        Ok(())
    }
}

/// Clients send many parameters at their defaults.
fn changes_nothing(name: &str, value: &Value) -> bool {
    match name {
        "n" | "typical_p" => value.as_f64() == Some(1.0),
        "top_logprobs" | "min_p" | "mirostat" => value.as_f64() == Some(0.0),
        "logprobs" | "background" => value == false,
        // Text is a valid reply to an offer of tools, unless a call is demanded.
        "tools" | "functions" => value.is_array(),
        "tool_choice" | "function_call" => {
            value == "none" || value == "auto" || value["mode"] == "auto" || value["allowed_tools"]["mode"] == "auto"
        }
        // The others are parts of tool calls and of reasoning, and no reply has those.
        "include" => value.as_array().is_some_and(|parts| !parts.contains(&json!("message.output_text.logprobs"))),
        "logit_bias" => *value == json!({}),
        "response_format" | "text.format" => *value == json!({ "type": "text" }),
        "verbosity" | "text.verbosity" => value == "medium",
        "modalities" => *value == json!(["text"]),
        _ => IGNORED.contains(&name),
    }
}
