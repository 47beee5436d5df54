//! What a chat client is told of a run: its answer, warnings and findings. Never its calls, or who its members were.

use std::{cmp::Reverse, sync::Arc};

use axum::http::StatusCode;
use futures_util::{Stream, StreamExt};
use minijinja::{context, value::Serde};
use serde_json::{Value, json};

use crate::{
    domain::{Event, Run, Status, Stop, Warning, Weight},
    regex,
    web::{
        serve::{
            error::{ApiError, ApiResult},
            live::{LiveRun, LogItem, RunEnd},
        },
        sources::SourcesView,
        templates,
        view::RunTotals,
    },
};

/// The reply's text is its pieces joined, whether or not it is streamed.
pub struct Delta {
    pub text: String,
    /// With the last piece.
    pub close: Option<Close>,
}

pub struct Close {
    pub finish_reason: &'static str,
    pub usage: Value,
    /// For programs: what the text says in words.
    pub council: Value,
}

#[derive(Default)]
struct Writer {
    /// Warnings that a part is missing, which go above the answer if they come before it.
    above: Vec<String>,
    has_begun: bool,
}

pub fn pieces(live: Arc<LiveRun>) -> impl Stream<Item = ApiResult<Delta>> + Send {
    let mut writer = Writer::default();
    live.clone().follow(0).filter_map(move |entry| {
        std::future::ready(match entry {
            LogItem::Event(_, Event::Warned(Warning { weight: Weight::Missing, text })) if !writer.has_begun => {
                writer.above.push(text);
                None
            }
            LogItem::Event(_, Event::Answered(text)) => Some(writer.answer(&live.run, text)),
            LogItem::Event(..) => None,
            LogItem::End(end) => Some(writer.close(&end)),
        })
    })
}

/// Why there is no answer, if there is none.
pub fn failure(RunEnd { run, refused }: &RunEnd) -> Option<ApiError> {
    let status = match run.status {
        Status::Complete | Status::Degraded => return None,
        _ if *refused => StatusCode::BAD_REQUEST,
        Status::Interrupted => StatusCode::SERVICE_UNAVAILABLE,
        Status::Failed | Status::Running => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Some(ApiError::new(status, anonymous(run, run.error.as_deref().unwrap_or("the run was stopped"))))
}

impl Writer {
    fn answer(&mut self, run: &Run, text: String) -> ApiResult<Delta> {
        let first = !std::mem::replace(&mut self.has_begun, true);
        let above = self.above.iter().filter(|_| first).map(|warning| anonymous(run, warning));
        Ok(Delta { text: around_answer(above.collect(), context! {})? + &text, close: None })
    }

    fn close(&self, end: &RunEnd) -> ApiResult<Delta> {
        failure(end).map_or(Ok(()), Err)?;
        let run = &end.run;
        let hidden = |texts: &[String]| texts.iter().map(|text| anonymous(run, text)).collect::<Vec<_>>();
        let below: Vec<_> = run.warnings.iter().filter(|warning| !self.above.contains(warning)).cloned().collect();

        let coda = around_answer(
            hidden(&below),
            context! { agreement => run.agreement(), sources => Serde(SourcesView::of(run)), notes => Serde(hidden(&run.notes)) },
        )?;

        let findings = run.findings.iter().filter(|finding| finding.seat.is_none()).map(
            |finding| json!({ "kind": finding.kind, "text": finding.text, "message": anonymous(run, &finding.message) }),
        );
        let RunTotals { prompt, completion, .. } = RunTotals::of(run);
        let cut = run.calls.iter().any(|call| call.phase.answers() && call.stop == Stop::Length);
        let close = Close {
            finish_reason: if cut { "length" } else { "stop" },
            usage: json!({ "prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion }),
            council: json!({
                "status": run.status, "confidence": run.confidence(), "conclusion": run.conclusion, "warnings": hidden(&run.warnings),
                "findings": findings.collect::<Vec<_>>(),
            }),
        };
        Ok(Delta { text: format!("\n\n{coda}").trim_end().into(), close: Some(close) })
    }
}

fn around_answer(warnings: Vec<String>, more: minijinja::Value) -> ApiResult<String> {
    Ok(templates::render("serve/chat.md", context! { warnings => Serde(warnings), ..more })?)
}

/// Takes the members' names, models and servers out of a warning or a note.
fn anonymous(run: &Run, text: &str) -> String {
    let Some(council) = &run.settings.council else { return text.into() };
    // The cause of a failure may name a model's file, or whatever its server calls it. The record keeps it.
    let text = regex!(r"(?s)( is missing(?: from this (?:review|vote))?|the chairman failed): .*").replace(text, "$1");
    let text = regex!(r"\bmember-[0-9]+(?: \([^()\s]+\))?").replace_all(&text, "a member");
    let text = regex!(r"https?://[^\s,;]*[^\s,;:.]").replace_all(&text, "its server");
    let mut models: Vec<_> = council.members.iter().map(|member| regex::escape(&member.speaker.model)).collect();
    models.sort_by_key(|name| Reverse(name.len()));
    let names = regex::Regex::new(&format!(r"\b(?:{})\b", models.join("|"))).expect("the names are escaped");
    names.replace_all(&text, "a model").into_owned()
}
