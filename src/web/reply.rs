//! What another program is told of a run: its answer, warnings, sources and findings. Never its calls, or who its
//! members were.

use std::cmp::Reverse;

use anyhow::Result;
use minijinja::{context, value::Serde};
use serde_json::{Value, json};

use super::{dispute, prose::EmbedEscaper, sources::SourcesView, templates};
use crate::{
    domain::{Council, Event, Run, Settings, Status, Warning, Weight},
    regex,
    stream::StopStrings,
};

/// Makes a reply in Markdown out of a run's events, piece by piece.
///
/// The answer ends before its first stop string. Back ends stop only a call whose text is the answer as it stands,
/// which a verdict, a ballot and a corrected answer are not.
pub struct ReplyWriter {
    council: Option<Council>,
    stop_strings: StopStrings,
    /// Warnings that a part is missing, which go above the answer if they come before it.
    above: Vec<String>,
    has_begun: bool,
    /// The end of the answer, while it may be the start of a stop string.
    held: String,
    has_stopped: bool,
    escaper: EmbedEscaper,
}

impl ReplyWriter {
    pub fn new(settings: &Settings) -> Self {
        let (council, stop_strings) = (settings.council.clone(), StopStrings::new(settings.stop_strings.clone()));
        let (above, held, escaper) = Default::default();
        Self { council, stop_strings, above, has_begun: false, held, has_stopped: false, escaper }
    }

    /// What `event` adds to the reply, which may be nothing.
    pub fn take(&mut self, event: &Event) -> Result<String> {
        match event {
            Event::Warned(Warning { weight: Weight::Missing, text }) if !self.has_begun => {
                self.above.push(text.clone())
            }
            Event::Answered(text) if !self.has_stopped => return Ok(self.opening()? + &self.settle(text)),
            _ => {}
        }
        Ok(String::new())
    }

    /// The rest of the reply, once `run` has its answer.
    pub fn close(&mut self, run: &Run) -> Result<String> {
        let mut below = dispute::with_warnings(run);
        below.retain(|warning| !self.above.contains(warning));
        let (sources, notes) = (SourcesView::of(run), all_anonymous(self.council.as_ref(), &run.notes));
        let more = context! { agreement => run.agreement(), sources => Serde(sources), notes => Serde(notes) };
        let coda = format!("\n\n{}", self.render(&below, more)?);
        Ok(self.escaper.finish(&self.held) + coda.trim_end())
    }

    pub fn has_stopped(&self) -> bool {
        self.has_stopped
    }

    fn opening(&mut self) -> Result<String> {
        if std::mem::replace(&mut self.has_begun, true) {
            Ok(String::new())
        } else {
            self.render(&self.above, context! {})
        }
    }

    /// What can be sent, now that the answer has grown by `text`.
    fn settle(&mut self, text: &str) -> String {
        self.held += text;
        if let Some(stop) = self.stop_strings.find(&self.held, 0) {
            self.held.truncate(stop);
            self.has_stopped = true;
        }
        let settled = self.stop_strings.settled(&self.held).len();
        self.escaper.push(self.held.drain(..settled).as_str())
    }

    fn render(&self, warnings: &[String], more: minijinja::Value) -> Result<String> {
        let warnings = all_anonymous(self.council.as_ref(), warnings);
        templates::render("reply.md", context! { warnings => Serde(warnings), ..more })
    }
}

/// What the reply says in words, as data.
pub fn summary(run: &Run) -> Value {
    let council = run.settings.council.as_ref();
    let findings = run.findings.iter().filter(|finding| finding.seat.is_none()).map(
        |finding| json!({ "kind": finding.kind, "text": finding.text, "message": anonymous(council, &finding.message) }),
    );
    json!({
        "status": run.status, "confidence": run.confidence(), "conclusion": run.conclusion,
        "warnings": all_anonymous(council, &dispute::with_warnings(run)), "findings": findings.collect::<Vec<_>>(),
    })
}

/// Why there is no answer, if there is none.
pub fn failure(run: &Run) -> Option<String> {
    let cause = run.error.as_deref().unwrap_or("the run was stopped");
    (!matches!(run.status, Status::Complete | Status::Degraded))
        .then(|| anonymous(run.settings.council.as_ref(), cause))
}

fn all_anonymous(council: Option<&Council>, texts: &[String]) -> Vec<String> {
    texts.iter().map(|text| anonymous(council, text)).collect()
}

/// Takes the members' names, models and servers out of a warning or a note.
fn anonymous(council: Option<&Council>, text: &str) -> String {
    let Some(council) = council else { return text.into() };
    // The cause of a failure may name a model's file, or whatever its server calls it. The record keeps it.
    let text = regex!(r"(?s)( is missing(?: from this (?:review|vote))?|the chairman failed): .*").replace(text, "$1");
    let text = regex!(r"\bmember-[0-9]+(?: \([^()\s]+\))?").replace_all(&text, "a member");
    let text = regex!(r"https?://[^\s,;]*[^\s,;:.]").replace_all(&text, "its server");
    let mut models: Vec<_> = council.members.iter().map(|member| regex::escape(&member.speaker.model)).collect();
    models.sort_by_key(|name| Reverse(name.len()));
    let names = regex::Regex::new(&format!(r"\b(?:{})\b", models.join("|"))).expect("the names are escaped");
    names.replace_all(&text, "a model").into_owned()
}
