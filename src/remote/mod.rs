//! The back end for models on OpenAI-compatible servers, and the HTTP plumbing that other clients share.

mod chat;
mod endpoint;
pub(crate) mod estimate;
pub(crate) mod exchange;
pub(crate) mod http;
mod secrets;
mod transcript;

use std::{env, time::Duration};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};

use self::chat::ServedModel;
pub(crate) use self::{
    endpoint::{Endpoint, EndpointLimits},
    exchange::{Exchange, RemoteCall},
};
use crate::{
    cabinet::{Address, Model},
    domain::{
        Backend, Call, Cancel, ContextEstimate, Event, Message, ModelId, Refusal, Request, Sink, TokenCounter, Warning,
        Weight, text,
    },
    refuse,
};

const DEFAULT_CONTEXT: usize = 8192;
const DEFAULT_CONCURRENCY: usize = 4;
const DEFAULT_STALL_SECONDS: f64 = 300.0;
const ATTEMPTS: u32 = 5;

/// Where text may be sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NetworkPolicy {
    /// For planning: sizes are known, no key is needed, and every call fails.
    Nowhere,
    ThisMachine,
    /// The user has passed `--allow-remote`.
    Anywhere,
}

impl NetworkPolicy {
    pub fn given(allow_remote: bool) -> Self {
        if allow_remote { Self::Anywhere } else { Self::ThisMachine }
    }

    pub fn includes(self, address: &Address) -> bool {
        self == Self::Anywhere || self == Self::ThisMachine && address.is_loopback()
    }
}

/// Runs the models that have an `endpoint`. It connects, and starts an async runtime, only during a round.
#[derive(Default)]
pub struct Remote {
    models: IndexMap<String, ServedModel>,
}

impl Remote {
    /// Takes those of `models` that have an endpoint. Refuses one that is against the policy, or whose key is not set.
    pub fn open(models: &[Model], policy: NetworkPolicy) -> Result<Self> {
        let mut served = IndexMap::new();
        for model in models {
            let Some(address) = model.address().map_err(Refusal::of)? else { continue };
            let sharing = models.iter().filter(|other| other.shown_endpoint() == model.shown_endpoint());
            let limits = EndpointLimits {
                concurrency: sharing.filter_map(|other| other.concurrency).min().unwrap_or(DEFAULT_CONCURRENCY),
                attempts: ATTEMPTS,
                stall: Duration::try_from_secs_f64(model.stall_seconds.unwrap_or(DEFAULT_STALL_SECONDS))?,
            };
            let context = model.context.unwrap_or(DEFAULT_CONTEXT);
            let entry = ServedModel {
                name: model.served_name.clone().unwrap_or_else(|| model.name.clone()),
                endpoint: (policy != NetworkPolicy::Nowhere)
                    .then(|| endpoint(model, &address, policy, limits))
                    .transpose()?,
                address,
                server: model.server.unwrap_or_default(),
                sampling: model.sampling,
                context,
                thinking: model.thinking,
                thinking_budget: model.thinking_budget.unwrap_or(0).min(context / 2),
            };
            served.insert(model.name.clone(), entry);
        }
        Ok(Self { models: served })
    }

    pub fn serves(&self, model: &str) -> bool {
        self.models.contains_key(model)
    }

    /// The part of a forecast that is left for the local engine.
    pub fn unserved(&self, forecast: &[Vec<ContextEstimate>]) -> Vec<Vec<ContextEstimate>> {
        let local =
            |round: &Vec<ContextEstimate>| round.iter().filter(|call| !self.serves(&call.model)).cloned().collect();
        forecast.iter().map(local).collect()
    }

    /// Each server once, without credentials.
    pub fn endpoints(&self) -> IndexSet<String> {
        self.models.values().map(|model| model.address.to_string()).collect()
    }

    fn served(&self, model: &str) -> Result<&ServedModel> {
        self.models.get(model).with_context(|| format!("model {model} was not opened"))
    }

    fn remote_call(&self, request: &Request) -> Result<RemoteCall<'_>> {
        let model = self.served(&request.model)?;
        let id =
            ModelId { name: request.model.clone(), endpoint: Some(model.address.to_string()), ..ModelId::default() };
        Ok(RemoteCall {
            call: Call { sampling: chat::supported(model, request.sampling), ..Call::begin(request, id) },
            endpoint: model.endpoint.as_ref().context("it was opened only for planning")?,
            stall_limit: request.stall_limit,
            reasons: model.thinking_budget > 0,
            cancel: request.cancel.clone(),
        })
    }
}

fn endpoint(model: &Model, address: &Address, policy: NetworkPolicy, limits: EndpointLimits) -> Result<Endpoint> {
    let name = &model.name;
    if !policy.includes(address) {
        refuse!("model {name} runs at {address}, which is off this machine. To send text there, pass --allow-remote");
    }
    let paid = env::var("ANTHROPIC_BASE_URL").ok().and_then(|given| Address::parse(given.trim()).ok());
    let is_paid = paid.is_some_and(|paid| paid.url("").origin() == address.url("").origin());
    if is_paid || model.api_key_env.as_deref() == Some("ANTHROPIC_API_KEY") {
        refuse!(
            "model {name} uses ANTHROPIC_BASE_URL's server or ANTHROPIC_API_KEY, which are only for `council bench \
             compare`, under its spending cap"
        );
    }
    let key = match &model.api_key_env {
        None => None,
        Some(variable) => match env::var(variable).unwrap_or_default().trim() {
            "" => refuse!("model {name} takes its key from {variable}, which is not set"),
            key => Some(key.to_owned()),
        },
    };
    let bearer = key.as_ref().map(|key| format!("Bearer {key}"));
    let header = bearer.as_deref().map(|bearer| ("authorization", bearer));
    Endpoint::new(address.clone(), header.as_slice(), key.as_deref(), limits)
        .with_context(|| format!("model {name}"))
        .map_err(Refusal::of)
}

impl ServedModel {
    /// Says which of its settings its server is not asked for.
    fn unsent(&self, name: &str) -> Option<Event> {
        let (sent, wanted) = (chat::supported(self, self.sampling), self.sampling);
        let settings = [
            ("temperature", sent.temperature != wanted.temperature),
            ("top_k", sent.top_k != wanted.top_k),
            ("top_p", sent.top_p != wanted.top_p),
            ("repeat_penalty", sent.repeat_penalty != wanted.repeat_penalty),
            ("presence_penalty", sent.presence_penalty != wanted.presence_penalty),
            ("frequency_penalty", sent.frequency_penalty != wanted.frequency_penalty),
            ("thinking", self.thinking.is_some() && !chat::has_thinking_switch(self)),
        ];
        let unsent: Vec<_> = settings.into_iter().filter_map(|(setting, differs)| differs.then_some(setting)).collect();
        let text = format!(
            "{name} runs without these settings, which OpenAI's API lacks{}: {}. If its server is llama.cpp or vllm, \
             set `server` to that.",
            if chat::has_fixed_sampling(self) { " for a model that reasons" } else { "" },
            text::list(&unsent)
        );
        (!unsent.is_empty()).then_some(Event::Warned(Warning { weight: Weight::Marked, text }))
    }
}

impl TokenCounter for Remote {
    fn capacity(&self, model: &str) -> Result<usize> {
        self.served(model).map(|model| model.context - model.thinking_budget)
    }

    fn count(&self, _: &str, messages: &[Message]) -> Result<usize> {
        Ok(estimate::at_most(messages))
    }
}

impl Backend for Remote {
    fn admit(&mut self, _: &[Vec<ContextEstimate>], sink: Sink<'_>) -> Result<()> {
        for (name, model) in &self.models {
            model
                .endpoint
                .iter()
                .filter_map(|endpoint| endpoint.notice(name))
                .chain(model.unsent(name))
                .for_each(&mut *sink);
        }
        Ok(())
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let mut calls = Vec::new();
        for request in round {
            match self.remote_call(request) {
                Ok(call) => calls.push(call),
                Err(error) => {
                    let id = ModelId { name: request.model.clone(), ..ModelId::default() };
                    sink(Event::Finished(Box::new(Call::begin(request, id).failed(&error))));
                }
            }
        }
        exchange::run(calls, cancel, sink, async |exchange| {
            chat::complete(self.served(&exchange.call.model.name)?, exchange).await
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Opening connects to nothing, so these addresses are only ever judged.
    fn open(endpoint: &str, policy: NetworkPolicy) -> Result<Remote> {
        Remote::open(&[Model { name: "big".into(), endpoint: Some(endpoint.into()), ..Model::default() }], policy)
    }

    #[test]
    fn a_server_off_this_machine_needs_consent_and_is_named_when_a_run_begins() {
        let refusal = open("http://gpu.example/v1", NetworkPolicy::ThisMachine).err().unwrap();
        assert!(refusal.is::<Refusal>() && refusal.to_string().contains("--allow-remote"));
        let mut events = Vec::new();
        let mut remote = open("http://gpu.example/v1", NetworkPolicy::Anywhere).unwrap();
        remote.admit(&[], &mut |event| events.push(event)).unwrap();
        assert!(matches!(&events[..], [Event::Warned(warning)] if warning.text.ends_with("http://gpu.example/v1")));
    }

    #[test]
    fn anthropic_is_refused_whatever_the_consent() {
        for policy in [NetworkPolicy::Nowhere, NetworkPolicy::ThisMachine, NetworkPolicy::Anywhere] {
            let refusal = open("https://api.anthropic.com/v1", policy).err().unwrap();
            assert!(refusal.is::<Refusal>() && refusal.to_string().contains("bench compare"));
        }
    }
}
