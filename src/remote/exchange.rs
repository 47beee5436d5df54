//! Makes a round's calls to servers, whatever API they speak: at once, with retries, until a stall or a cancellation.

use std::{
    cell::RefCell,
    fmt,
    pin::pin,
    rc::Rc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use futures_util::{
    StreamExt,
    future::{self, Either},
    stream,
};
use indexmap::IndexMap;
use tokio::time::sleep;

use super::{
    endpoint::Endpoint,
    estimate,
    http::{self, Backoff, Failure},
    transcript::Transcript,
};
use crate::{
    cabinet::Usd,
    domain::{Call, Cancel, Event, Seconds, Sink, Stop, Tokens},
    stream::Watchdog,
};

/// A call that has not begun, and where it goes.
pub struct RemoteCall<'a> {
    pub call: Call,
    pub endpoint: &'a Endpoint,
    pub stall_limit: Option<Duration>,
    /// Whether the model is expected to reason.
    pub reasons: bool,
    pub cancel: Cancel,
}

/// A call in flight.
pub struct Exchange<'a> {
    /// Its token counts are estimates, unless the server's are put in their place.
    pub call: Call,
    pub endpoint: &'a Endpoint,
    pub transcript: Transcript<'a>,
    /// Set by a paid service.
    pub cost: Option<Usd>,
    pub send: &'a dyn Fn(Event),
    /// The round's and the call's own. Either one stops it.
    cancels: [Cancel; 2],
    watchdog: Rc<RefCell<Watchdog>>,
    /// When the latest attempt began, and when its first text came.
    began: Instant,
    first_text: Option<Instant>,
}

/// Why a call was abandoned.
#[derive(Debug)]
enum Halt {
    Cancelled,
    Stalled(Duration),
}

/// Blocks until `make` has made each call, as [`Backend::run`](crate::domain::Backend::run) does.
pub fn run(
    calls: Vec<RemoteCall<'_>>,
    cancel: &Cancel,
    sink: Sink<'_>,
    make: impl AsyncFn(&mut Exchange<'_>) -> Result<Stop>,
) {
    let runtime = match http::runtime() {
        Ok(runtime) => runtime,
        Err(error) => {
            let error = anyhow!(error).context("cannot use the network");
            return calls.into_iter().for_each(|queued| sink(Event::Finished(Box::new(queued.call.failed(&error)))));
        }
    };
    let sink = RefCell::new(sink);
    let send = |event| sink.borrow_mut()(event);
    let make_one = async |queued: RemoteCall<'_>| {
        if !cancel.is_set() && !queued.cancel.is_set() {
            let mut exchange = Exchange::begin(queued, cancel, &send);
            let outcome = make(&mut exchange).await;
            exchange.finish(outcome);
        }
    };
    let mut queues = IndexMap::<_, Vec<_>>::new();
    for call in calls {
        queues.entry(call.endpoint.address.to_string()).or_default().push(call);
    }
    runtime.block_on(future::join_all(queues.into_values().map(|queue| {
        let concurrency = queue.iter().map(|call| call.endpoint.limits.concurrency).min();
        stream::iter(queue).for_each_concurrent(concurrency, &make_one)
    })));
    // A name that is still being looked up is not waited for.
    runtime.shutdown_background();
}

impl<'a> Exchange<'a> {
    fn begin(remote_call: RemoteCall<'a>, round: &Cancel, send: &'a dyn Fn(Event)) -> Self {
        let RemoteCall { mut call, endpoint, stall_limit, reasons, cancel } = remote_call;
        call.tokens.prompt = estimate::at_most(&call.messages);
        let (key, model) = (call.key.clone(), call.model.name.clone());
        send(Event::Started { key, phase: call.phase, model, prompt_tokens: call.tokens.prompt });
        let watchdog = Rc::new(RefCell::new(Watchdog::new(stall_limit.or(Some(endpoint.limits.stall)))));
        let transcript = Transcript::new(&endpoint.secrets, reasons, &call.stop_strings);
        let cancels = [round.clone(), cancel];
        Self {
            call,
            endpoint,
            transcript,
            cost: None,
            send,
            cancels,
            watchdog,
            began: Instant::now(),
            first_text: None,
        }
    }

    /// Repeats `attempt` after each transient [`Failure`], until it has streamed any text.
    /// On a stall or a cancellation it is dropped wherever it has got to.
    pub async fn persist<T>(&mut self, attempt: impl AsyncFn(&mut Self) -> Result<T>) -> Result<T> {
        let (mut backoff, cancels) = (Backoff::new(self.endpoint.limits.attempts), self.cancels.clone());
        loop {
            let watchdog = self.watchdog.clone();
            self.began = Instant::now();
            let error = match watched(attempt(self), &cancels, &watchdog).await? {
                Ok(outcome) => return Ok(outcome),
                Err(error) => error,
            };
            let transient = error.downcast_ref::<Failure>().filter(|failure| failure.is_transient());
            let Some(failure) = transient.filter(|_| self.first_text.is_none()) else { return Err(error) };
            let wait = backoff.after(failure)?;
            (self.send)(Event::Noted(format!(
                "{}; trying again in {:.1} s",
                self.describe(&error),
                wait.as_secs_f64()
            )));
            watched(sleep(wait), &cancels, &RefCell::new(Watchdog::new(None))).await?;
        }
    }

    /// Takes the next piece of reasoning, and of the reply proper. Only text counts as progress.
    pub fn append(&mut self, reasoning: &str, reply: &str) {
        if reasoning.is_empty() && reply.is_empty() {
            return;
        }
        self.watchdog.borrow_mut().reset();
        self.first_text.get_or_insert_with(Instant::now);
        if !reasoning.is_empty() {
            self.transcript.reason(reasoning);
        }
        let fresh = if reply.is_empty() { None } else { self.transcript.write(reply) };
        self.wrote(fresh);
    }

    fn wrote(&self, fresh: Option<String>) {
        let (key, tokens, reasoning) = (self.call.key.clone(), self.transcript.pieces, fresh.is_none());
        (self.send)(Event::Wrote { key, text: fresh.unwrap_or_default(), tokens, reasoning });
    }

    /// The error as it is shown: after the address, and with no credential.
    fn describe(&self, error: &anyhow::Error) -> String {
        format!("{}: {}", self.endpoint.address, self.endpoint.secrets.mask_error(&format!("{error:#}")))
    }

    fn finish(mut self, outcome: Result<Stop>) {
        // A request that was turned away read no tokens.
        if outcome.is_err() && self.first_text.is_none() && self.call.tokens.completion == 0 {
            self.call.tokens = Tokens::default();
        }
        let rest = self.transcript.close();
        if !rest.is_empty() {
            self.wrote(Some(rest));
        }
        let (output, reasoning) = (self.transcript.answer().to_owned(), self.transcript.reasoning());
        let (stop, error) = match outcome {
            Ok(Stop::Refusal) => (Stop::Refusal, Some(anyhow!("it declined to answer"))),
            Ok(Stop::Length) if output.is_empty() && !reasoning.is_empty() => {
                (Stop::Error, Some(anyhow!("it spent every token on reasoning; raise the model's `thinking_budget`")))
            }
            Ok(stop) => (stop, None),
            Err(error) => match error.downcast_ref() {
                Some(Halt::Cancelled) => (Stop::Cancelled, None),
                Some(Halt::Stalled(_)) => (Stop::Timeout, Some(error)),
                None => (Stop::Error, Some(error)),
            },
        };
        let error = error.map(|error| self.describe(&error));
        let first_text = self.first_text.unwrap_or_else(Instant::now);
        let decode = self.first_text.map_or(0.0, |first| first.elapsed().as_secs_f64());
        let seconds = Seconds { load: 0.0, prefill: (first_text - self.began).as_secs_f64(), decode };
        let mut call =
            Call { output, reasoning, stop, error, seconds, cost_usd: self.cost.map(Usd::dollars), ..self.call };
        if call.tokens.completion == 0 {
            call.tokens.completion = self.transcript.pieces;
        }
        if call.tokens.reasoning == 0 {
            call.tokens.reasoning = self.transcript.reasoning_pieces.min(call.tokens.completion);
        }
        (self.send)(Event::Finished(Box::new(call)));
    }
}

/// Does `work`, unless it is cancelled or `watchdog` sees no progress for too long.
async fn watched<T>(
    work: impl Future<Output = T>,
    cancels: &[Cancel],
    watchdog: &RefCell<Watchdog>,
) -> Result<T, Halt> {
    watchdog.borrow_mut().reset();
    let watch = async {
        while !cancels.iter().any(Cancel::is_set) {
            let tick = watchdog.borrow().tick();
            sleep(tick).await;
            if let Some(limit) = watchdog.borrow_mut().waited() {
                return Halt::Stalled(limit);
            }
        }
        Halt::Cancelled
    };
    match future::select(pin!(watch), pin!(work)).await {
        Either::Left((halt, _)) => Err(halt),
        Either::Right((outcome, _)) => Ok(outcome),
    }
}

impl fmt::Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("it was cancelled"),
            Self::Stalled(limit) => write!(f, "it made no progress for {} s", limit.as_secs_f64()),
        }
    }
}

impl std::error::Error for Halt {}
