use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{CallKey, Cancel, CitablePassage, ComputedFigure, Phase, Reviser, is_default};

/// Whose a message is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    System,
    User,
}

/// One turn of a prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub content: String,
}

impl Message {
    /// The two messages of every call.
    pub fn pair(system: &str, user: &str) -> Vec<Self> {
        vec![Self { role: Role::System, content: system.into() }, Self { role: Role::User, content: user.into() }]
    }
}

/// How a token is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    /// 0 always takes the likeliest token.
    pub temperature: f32,
    /// 0 is off.
    pub top_k: u32,
    /// 1 is off.
    pub top_p: f32,
    /// 1 is off.
    pub repeat_penalty: f32,
    /// Taken from the logit of a token that the reply holds, as in OpenAI's API. 0 is off.
    #[serde(skip_serializing_if = "is_default")]
    pub presence_penalty: f32,
    /// Likewise, for each time that it holds it.
    #[serde(skip_serializing_if = "is_default")]
    pub frequency_penalty: f32,
}

impl Sampling {
    pub const GREEDY: Self = Self {
        temperature: 0.0,
        top_k: 0,
        top_p: 1.0,
        repeat_penalty: 1.0,
        presence_penalty: 0.0,
        frequency_penalty: 0.0,
    };
}

impl Default for Sampling {
    fn default() -> Self {
        Self { temperature: 0.2, ..Self::GREEDY }
    }
}

/// Makes the reviser for the reply to a request.
pub type NewReviser = fn(&Request) -> Box<dyn Reviser>;

/// A call that a protocol wants made.
#[derive(Clone, Debug)]
pub struct Request {
    pub key: CallKey,
    pub seat: String,
    pub model: String,
    pub messages: Vec<Message>,
    pub sampling: Sampling,
    pub seed: u32,
    /// For the answer. Reasoning has the model's own budget.
    pub max_tokens: usize,
    /// The answer ends just before the first of these that it holds. Reasoning does not.
    pub stop_strings: Vec<String>,
    /// A grammar in llguidance's Lark dialect. It binds the answer, after any reasoning.
    /// It must cap every part that has to be followed by more, since a loop there is not stopped.
    pub grammar: Option<String>,
    /// Only a back end that does its own decoding can use it.
    pub reviser: Option<NewReviser>,
    /// Those that the reply may cite and quote, in reading order.
    pub passages: Vec<CitablePassage>,
    /// Its short answer is wanted too. A back end that does its own decoding draws that out after the reply.
    pub wants_conclusion: bool,
    /// A local model that can reason does so, even if it is set not to, for this many tokens unless it has a budget.
    pub thinking: Option<usize>,
    /// The call times out if it makes no progress for this long, however long it has run.
    pub stall_limit: Option<Duration>,
    /// How many calls write this answer between them. Each gets that share of the model's thinking budget.
    pub parts: usize,
    /// The next round's prompts begin as this one does, so a back end may keep it in a prefix cache.
    pub continued: bool,
    /// Set when this call is no longer wanted, though others in its round may be.
    pub cancel: Cancel,
}

impl Request {
    /// A greedy call with no grammar.
    pub fn new(phase: Phase, seat: &str, model: &str, messages: Vec<Message>, max_tokens: usize) -> Self {
        Self {
            key: CallKey::new(phase, seat),
            seat: seat.into(),
            model: model.into(),
            messages,
            sampling: Sampling::GREEDY,
            seed: 0,
            max_tokens,
            stop_strings: Vec::new(),
            grammar: None,
            reviser: None,
            passages: Vec::new(),
            wants_conclusion: false,
            thinking: None,
            stall_limit: None,
            parts: 1,
            continued: false,
            cancel: Cancel::default(),
        }
    }
}

/// The file or server that made a call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelId {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
    /// The server that ran it, in which case there is no path or digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<String>,
}

/// Why a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stop {
    End,
    Length,
    Loop,
    Timeout,
    /// A server declined to answer.
    Refusal,
    Cancelled,
    Error,
}

/// What a call read and wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    pub prompt: usize,
    /// The part of `prompt` that this call did not have to prefill.
    pub cached: usize,
    /// The part of `prompt` that a paid service wrote to its cache.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cache_written: usize,
    pub completion: usize,
    /// The part of `completion` spent on reasoning.
    pub reasoning: usize,
}

/// Where a call's time went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seconds {
    pub load: f64,
    pub prefill: f64,
    pub decode: f64,
}

/// What the engine did to write a reply, after its prefill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Work {
    /// Forward passes. One that served several calls is shared equally among them.
    pub passes: f64,
    /// The weights that those passes read, and the draft model's, shared likewise.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// Draft tokens from speculative decoding, and those of them that were accepted.
    pub drafted: usize,
    pub accepted: usize,
}

/// A call as it was made.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub key: CallKey,
    pub phase: Phase,
    pub seat: String,
    pub model: ModelId,
    pub messages: Vec<Message>,
    pub sampling: Sampling,
    pub seed: u32,
    /// The limit in force: the request's, or less where the context held less.
    pub max_tokens: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop_strings: Vec<String>,
    pub output: String,
    /// Where in `output`, in bytes, the grammar closed a field that had reached its cap.
    pub cuts: Vec<usize>,
    /// The figures in its reasoning and output that the calculator computed, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub computed: Vec<ComputedFigure>,
    /// The few words that the model gave when it was cued, straight after its output, for its final answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conclusion: Option<String>,
    pub reasoning: String,
    /// Whether the back end closed the reasoning, because it ran out of budget or looped.
    pub reasoning_cut: bool,
    pub stop: Stop,
    pub error: Option<String>,
    pub tokens: Tokens,
    pub seconds: Seconds,
    /// When it began, in seconds from the start of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub work: Work,
    /// What a paid service charged, by its usage figures and the configured prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl Call {
    /// A call that has written nothing yet, and so counts as cancelled until it stops otherwise.
    pub fn begin(request: &Request, model: ModelId) -> Self {
        Self {
            key: request.key.clone(),
            phase: request.key.phase(),
            seat: request.seat.clone(),
            model,
            messages: request.messages.clone(),
            sampling: request.sampling,
            seed: request.seed,
            max_tokens: request.max_tokens,
            stop_strings: request.stop_strings.clone(),
            output: String::new(),
            cuts: Vec::new(),
            computed: Vec::new(),
            conclusion: None,
            reasoning: String::new(),
            reasoning_cut: false,
            stop: Stop::Cancelled,
            error: None,
            tokens: Tokens::default(),
            seconds: Seconds::default(),
            started: None,
            work: Work::default(),
            cost_usd: None,
        }
    }

    #[must_use]
    pub fn failed(self, error: &anyhow::Error) -> Self {
        Self { stop: Stop::Error, error: Some(format!("{error:#}")), ..self }
    }

    /// The output, or why there is none to use.
    pub fn usable(&self) -> Result<&str> {
        match self.stop {
            Stop::Error | Stop::Timeout | Stop::Refusal | Stop::Cancelled => {
                bail!("{}", self.error.as_deref().unwrap_or("it was cancelled"))
            }
            _ if self.output.is_empty() => bail!("it wrote no answer"),
            _ => Ok(&self.output),
        }
    }

    /// The line of `output` up to each of the `cuts`.
    pub fn cut_lines(&self) -> impl Iterator<Item = &str> {
        self.cuts.iter().filter_map(|&cut| self.output.get(..cut)?.rsplit('\n').next())
    }

    /// Decode speed. None for a call that ended on the token which its prefill gave.
    pub fn tokens_per_second(&self) -> Option<f64> {
        (self.seconds.decode > 0.0).then(|| self.tokens.completion as f64 / self.seconds.decode)
    }
}
