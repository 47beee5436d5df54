//! Claude through Anthropic's API, behind a spending cap. Only the bench uses it.

mod client;
mod guard;
mod ledger;

use std::{env, time::Duration};

use anyhow::{Context, Result, ensure};

use self::guard::{Guard, OVER_CAP};
pub use self::ledger::{Ledger, Totals};
use crate::{
    cabinet::{Address, Cabinet, Home, Prices, Usd},
    domain::{
        Backend, Call, Cancel, ContextEstimate, Message, ModelId, Refusal, Request, Sampling, Settings, Sink, Speaker,
        TokenCounter,
    },
    remote::{Endpoint, EndpointLimits, RemoteCall, estimate, exchange},
};

const USUAL_ADDRESS: &str = "https://api.anthropic.com";
const API_VERSION: &str = "2023-06-01";
const CONTEXT: usize = 200_000;
/// Its answers often pass 3,000 tokens, and a baseline that is cut short proves nothing.
const LONGEST_ANSWER: usize = 8192;
/// What the API applies, since this model lets none of it be set.
const SAMPLING: Sampling = Sampling { temperature: 1.0, ..Sampling::GREEDY };
const LIMITS: EndpointLimits = EndpointLimits { concurrency: 4, attempts: 8, stall: Duration::from_secs(300) };

/// A back end that gives every call to the model of its prices, whatever model the request names.
pub struct Anthropic {
    endpoint: Endpoint,
    guard: Guard,
}

impl Anthropic {
    /// Sends nothing. The error says why no call could be made, and is a [`Refusal`] if a variable is malformed.
    pub fn from_env(home: &Home, prices: Prices) -> Result<Self> {
        Self::from_variables(home, prices, &|name| Some(env::var_os(name)?.to_string_lossy().into()))
    }

    /// [`Self::from_env`], with the variables from elsewhere.
    pub fn from_variables(home: &Home, prices: Prices, variable: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let set = |name| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let cap = set("BENCH_BUDGET_USD").map_or(Ok(Usd(0)), |given| given.parse());
        let cap = cap.context("BENCH_BUDGET_USD").map_err(Refusal::of)?;
        ensure!(cap > Usd(0), "BENCH_BUDGET_USD is 0; set it to the most that the bench may spend, in dollars");
        let key = set("ANTHROPIC_API_KEY").context("ANTHROPIC_API_KEY is not set")?;
        let address = address(set("ANTHROPIC_BASE_URL").as_deref().unwrap_or(USUAL_ADDRESS));
        let address = address.context("ANTHROPIC_BASE_URL").map_err(Refusal::of)?;

        let ledger = Ledger::new(home);
        let committed = ledger.totals()?.committed();
        ensure!(committed < cap, "the ledger already holds {committed}, and BENCH_BUDGET_USD is {cap}");
        let workspace = set("ANTHROPIC_WORKSPACE_ID");
        let mut headers = vec![("x-api-key", key.as_str()), ("anthropic-version", API_VERSION)];
        headers.extend(workspace.as_deref().map(|id| ("anthropic-workspace-id", id)));
        let endpoint = Endpoint::new(address, &headers, Some(&key), LIMITS);
        Ok(Self { endpoint: endpoint.map_err(Refusal::of)?, guard: Guard { cap, prices, ledger } })
    }

    /// The cabinet's seats, council and prompts, with `model` as every speaker.
    pub fn settings(cabinet: &Cabinet, model: &str) -> Settings {
        let mut settings = Settings {
            cabinet: "opus".into(),
            cabinet_note: Some(format!("a uniform cabinet: {model} plays the Lead and every seat")),
            ..cabinet.settings()
        };
        let seats = settings.seats.iter_mut().map(|seat| &mut seat.speaker);
        let council = settings.council.iter_mut().flat_map(|council| {
            council.members.iter_mut().map(|member| &mut member.speaker).chain([&mut council.chairman])
        });
        for speaker in seats.chain(council).chain([&mut settings.lead]) {
            *speaker =
                Speaker { model: model.into(), sampling: SAMPLING, cutoff: None, max_tokens: Some(LONGEST_ANSWER) };
        }
        settings
    }

    /// Whether the cap is why this call failed. It works on a stored record too.
    pub fn refused_by_cap(call: &Call) -> bool {
        let reason = call.error.as_deref().and_then(|error| error.strip_prefix(call.model.endpoint.as_deref()?));
        reason.is_some_and(|reason| reason.starts_with(&format!(": {OVER_CAP}")))
    }
}

fn address(given: &str) -> Result<Address> {
    let address = Address::parse(given)?;
    ensure!(address.is_encrypted() || address.is_loopback(), "it must use https, or the key would travel in the clear");
    Ok(address)
}

impl TokenCounter for Anthropic {
    fn capacity(&self, _: &str) -> Result<usize> {
        Ok(CONTEXT)
    }

    fn count(&self, _: &str, messages: &[Message]) -> Result<usize> {
        Ok(estimate::at_most(messages))
    }
}

impl Backend for Anthropic {
    fn admit(&mut self, _: &[Vec<ContextEstimate>], sink: Sink<'_>) -> Result<()> {
        self.guard.ledger.totals()?;
        self.endpoint.notice(&self.guard.prices.model).into_iter().for_each(sink);
        Ok(())
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let id = ModelId {
            name: self.guard.prices.model.clone(),
            endpoint: Some(self.endpoint.address.to_string()),
            ..ModelId::default()
        };
        let remote_call = |request: &Request| RemoteCall {
            call: Call { sampling: SAMPLING, ..Call::begin(request, id.clone()) },
            endpoint: &self.endpoint,
            stall_limit: request.stall_limit,
            reasons: false,
            cancel: request.cancel.clone(),
        };
        exchange::run(round.iter().map(remote_call).collect(), cancel, sink, async |call| self.guard.call(call).await);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_leaves_this_machine_only_encrypted() {
        assert!(address(USUAL_ADDRESS).unwrap().is_anthropic() && address("http://127.0.0.1:1").is_ok());
        assert!(address("http://api.anthropic.com").unwrap_err().to_string().contains("https"));
    }
}
