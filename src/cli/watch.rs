//! Shows a run as it happens: progress on stderr, and the answer on stdout.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use console::style;
use indicatif::{MultiProgress, ProgressBar};

use super::{bars, output};
use crate::domain::{Call, Event, Plan, Stop, Triage, Warning, Weight, text};

pub struct Watch {
    /// Off when stdout is for JSON.
    streams_answer: bool,
    board: MultiProgress,
    loading: Option<ProgressBar>,
    calls: HashMap<String, Live>,
    /// What is absent from the answer, to be said above it.
    missing: Vec<String>,
    /// The answer has begun and its last line is not ended.
    mid_answer: bool,
    /// Why stdout stopped taking the answer.
    pub failure: Option<io::Error>,
}

struct Live {
    bar: ProgressBar,
    prompt_tokens: usize,
    /// When the first token came, and the count then.
    first: Option<(Instant, usize)>,
}

impl Watch {
    pub fn new(streams_answer: bool) -> Self {
        Self {
            streams_answer,
            board: MultiProgress::new(),
            loading: None,
            calls: HashMap::new(),
            missing: Vec::new(),
            mid_answer: false,
            failure: None,
        }
    }

    pub fn show(&mut self, event: Event) {
        match event {
            Event::Triaged(triage) => self.say(&triage_line(&triage)),
            Event::Answered(text) if self.streams_answer => self.answer(&text),
            Event::Planned(plan) => self.say(&plan_lines(&plan)),
            Event::Warned(warning) => self.warn(warning),
            Event::Noted(note) => self.say(&note),
            Event::Loading { model, bytes } => {
                self.loading = Some(self.spinner(format!("Loading {model}"), text::size(bytes)))
            }
            Event::Loaded(load) => {
                self.loading = None;
                self.whisper(&format!("Loaded {} ({}) in {:.1} s", load.model, text::size(load.bytes), load.seconds));
            }
            Event::Evicted { model } => self.whisper(&format!("Unloaded {model}")),
            Event::Started { key, model, prompt_tokens, .. } => {
                let bar = self.spinner(label(&key, &model), format!("reading {prompt_tokens} tokens"));
                if bar.is_hidden() {
                    self.say(&format!("{}: {}", bar.prefix(), bar.message()));
                }
                self.calls.insert(key, Live { bar, prompt_tokens, first: None });
            }
            Event::Prefilled { key, tokens } => {
                if let Some(live) = self.calls.get(&key) {
                    live.bar.set_message(format!("read {tokens} of {} tokens", live.prompt_tokens));
                }
            }
            Event::Wrote { key, tokens, reasoning, .. } => self.wrote(&key, tokens, reasoning),
            Event::Finished(call) => {
                self.loading = None;
                self.calls.remove(&call.key);
                if std::mem::take(&mut self.mid_answer) {
                    self.write("\n");
                    self.say("");
                }
                self.say(&call_line(&call));
            }
            Event::Answered(_) | Event::Budgeted(_) | Event::Paused(_) | Event::Stopping => {}
        }
    }

    fn spinner(&self, label: String, message: String) -> ProgressBar {
        let bar = self.board.add(bars::transient("{spinner} {prefix}: {msg}", 0).with_prefix(label));
        bar.set_message(message);
        bar.enable_steady_tick(Duration::from_millis(120));
        bar
    }

    fn wrote(&mut self, key: &str, tokens: usize, reasoning: bool) {
        let Some(live) = self.calls.get_mut(key) else { return };
        let (since, from) = *live.first.get_or_insert_with(|| (Instant::now(), tokens));
        let speed = (tokens - from) as f64 / since.elapsed().as_secs_f64().max(0.001);
        let activity = if reasoning { "thinking" } else { "writing" };
        live.bar.set_message(format!("{activity}, {tokens} tokens, {speed:.1} tokens/s"));
    }

    fn answer(&mut self, text: &str) {
        if !std::mem::replace(&mut self.mid_answer, true) {
            self.calls.drain().for_each(|(_, live)| live.bar.finish_and_clear());
            self.say("");
            // A reader of stdout alone must know too.
            for absent in std::mem::take(&mut self.missing) {
                self.write(&format!("> Warning: {}\n\n", absent.replace('\n', " ")));
            }
        }
        self.write(text);
    }

    fn warn(&mut self, Warning { weight, text }: Warning) {
        self.board.suspend(|| output::aside(&output::warning_line(&text)));
        let seen_together = io::stdout().is_terminal() && io::stderr().is_terminal();
        if weight == Weight::Missing && !seen_together {
            self.missing.push(text);
        }
    }

    fn write(&mut self, text: &str) {
        if self.failure.is_none() {
            self.failure = output::stream(text).err();
        }
    }

    fn say(&self, text: &str) {
        self.board.suspend(|| output::note(text));
    }

    fn whisper(&self, text: &str) {
        self.board.suspend(|| output::aside(&style(output::inert(text)).for_stderr().dim().to_string()));
    }
}

fn label(key: &str, model: &str) -> String {
    let name = match key.split(':').collect::<Vec<_>>()[..] {
        [_, critic, author] => format!("{critic} on {author}"),
        [_, seat] => seat.into(),
        _ => key.into(),
    };
    format!("{name} ({model})")
}

pub fn triage_line(Triage { mode, reason }: &Triage) -> String {
    format!("Mode {mode}, because {reason}.")
}

/// How a call went, in one line.
pub fn call_line(call: &Call) -> String {
    let mut parts = vec![format!("{} tokens in", call.tokens.prompt), format!("{} out", call.tokens.completion)];
    parts.extend((call.tokens.reasoning > 0).then(|| format!("{} of them reasoning", call.tokens.reasoning)));
    parts.push(format!("{:.1} s", call.seconds.prefill + call.seconds.decode));
    parts.extend(call.tokens_per_second().map(|speed| format!("{speed:.1} tokens/s")));
    parts.extend((call.stop != Stop::End).then(|| format!("stopped: {}", call.stop)));
    format!("{}: {}", label(&call.key, &call.model.name), text::list(parts))
}

pub fn plan_lines(plan: &Plan) -> String {
    let mut lines = vec![format!("Plan: {}", plan.core_question)];
    lines.extend(plan.sub_questions.iter().map(|(seat, question)| format!("  {seat}: {question}")));
    lines.extend(plan.routes.is_empty().then(|| "  No seat is needed, so the Lead answers directly.".into()));
    lines.extend(plan.requires_recency_disclosure.then(|| format!("  May be out of date: {}", plan.recency_notes)));
    lines.join("\n")
}
