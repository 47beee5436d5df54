//! The run behind a request, and its reply in pieces.

use std::{future::ready, pin::pin, sync::Arc, time::Duration};

use anyhow::Result;
use axum::http::StatusCode;
use futures_util::{Stream, StreamExt, TryStreamExt};
use serde_json::Value;

use super::{conversation::Conversation, parameters::Parameters};
use crate::{
    domain::{Status, Stop, Tokens},
    web::{
        reply::{self, ReplyWriter},
        serve::{
            app::SharedApp,
            error::{ApiError, ApiResult},
            extract::InlineFiles,
            live::{LiveRun, LogItem, RunEnd},
        },
        view,
    },
};

/// How long a stream's status is held back, in case the engine refuses the question. After that a refusal is an event.
const ADMISSION: Duration = Duration::from_secs(10);

/// A run that is stopped if its client leaves, since nobody else is waiting for it.
pub struct ClientRun {
    app: SharedApp,
    pub live: Arc<LiveRun>,
    /// As the client named it.
    pub model: String,
    pub streams: bool,
}

/// The reply's text is its pieces joined, whether or not it is streamed.
pub struct Delta {
    pub text: String,
    /// With the last piece.
    pub ending: Option<Ending>,
}

pub struct Ending {
    /// The answer reached its limit of tokens.
    pub was_cut: bool,
    /// Of every call.
    pub tokens: Tokens,
    /// For programs: what the text says in words.
    pub council: Value,
}

impl ClientRun {
    /// `read` takes the parameters that hold the conversation.
    pub async fn start(
        app: SharedApp,
        request: InlineFiles<Parameters>,
        read: fn(&mut Parameters) -> Result<Conversation>,
    ) -> ApiResult<Self> {
        let shared = app.clone();
        let start = app.blocking(move |app| {
            let InlineFiles(mut parameters, _turn) = request;
            let (model, streams) = (parameters.require::<String>("model")?, parameters.take("stream")? == Some(true));
            let conversation = read(&mut parameters)?;
            let live = app.submit(vec![parameters.into_job(app, &model, conversation)?], false)?.remove(0);
            Ok(Self { app: shared, live, model, streams })
        });
        start.await
    }

    pub async fn whole(&self) -> ApiResult<(String, Ending)> {
        let (mut deltas, mut whole) = (pin!(self.deltas()), String::new());
        while let Some(Delta { text, ending }) = deltas.try_next().await? {
            whole += &text;
            if let Some(ending) = ending {
                return Ok((whole, ending));
            }
        }
        unreachable!("the last piece ends the reply")
    }

    /// Gives the fault of a run that fails at once, while that can still be the response's status.
    pub async fn admitted(&self) -> ApiResult<()> {
        _ = tokio::time::timeout(ADMISSION, self.live.wait_for(|log| !log.events.is_empty())).await;
        self.live.log.borrow().end.as_deref().map_or(Ok(()), answered)
    }

    pub fn deltas(&self) -> impl Stream<Item = ApiResult<Delta>> + Send + use<> {
        let mut writer = ReplyWriter::new(&self.live.run.settings);
        let deltas = self.live.clone().follow(0).map(move |item| match item {
            LogItem::Event(_, event) => Ok(Delta { text: writer.take(&event)?, ending: None }),
            LogItem::End(end) => last_delta(&mut writer, &end),
        });
        deltas.try_filter(|delta| ready(!delta.text.is_empty() || delta.ending.is_some()))
    }
}

impl Drop for ClientRun {
    fn drop(&mut self) {
        if !self.live.has_ended() {
            let (app, live) = (self.app.clone(), self.live.clone());
            tokio::task::spawn_blocking(move || app.queue.stop(&live));
        }
    }
}

fn answered(RunEnd { run, refused }: &RunEnd) -> ApiResult<()> {
    let Some(cause) = reply::failure(run) else { return Ok(()) };
    let status = match run.status {
        _ if *refused => StatusCode::BAD_REQUEST,
        Status::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Err(ApiError::new(status, cause))
}

fn last_delta(writer: &mut ReplyWriter, end: &RunEnd) -> ApiResult<Delta> {
    answered(end)?;
    let (calls, text, tokens) = (&end.run.calls, writer.close(&end.run)?, view::total_tokens(&end.run));
    let was_cut = !writer.has_stopped() && calls.iter().any(|call| call.phase.answers() && call.stop == Stop::Length);
    Ok(Delta { text, ending: Some(Ending { was_cut, tokens, council: reply::summary(&end.run) }) })
}
