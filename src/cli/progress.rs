//! Shows a run as it happens: progress on stderr, and the answer on stdout.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use console::style;
use indicatif::{HumanDuration, MultiProgress, ProgressBar};

use super::{bars, output};
use crate::domain::{Call, CallKey, Event, Plan, Stop, Triage, text};

pub struct ProgressView {
    /// Off when stdout is for JSON.
    streams_answer: bool,
    bars: MultiProgress,
    loading: Option<ProgressBar>,
    embedding: Option<ProgressBar>,
    calls: HashMap<CallKey, CallBar>,
    /// What is absent from the answer, to be said above it.
    missing: Vec<String>,
    /// Once the answer has begun, the lines for stderr that wait for its end.
    held: Option<Vec<String>>,
    /// Why stdout stopped taking the answer.
    pub failure: Option<io::Error>,
}

struct CallBar {
    bar: ProgressBar,
    prompt_tokens: usize,
    /// When the first token came, and the count then.
    first: Option<(Instant, usize)>,
}

impl ProgressView {
    pub fn new(streams_answer: bool) -> Self {
        Self {
            streams_answer,
            bars: MultiProgress::new(),
            loading: None,
            embedding: None,
            calls: HashMap::new(),
            missing: Vec::new(),
            held: None,
            failure: None,
        }
    }

    pub fn show(&mut self, event: Event) {
        let seen_together = || io::stdout().is_terminal() && io::stderr().is_terminal();
        self.missing.extend(output::missing_part(&event).filter(|_| !seen_together()));
        // Indexing may also end in a fault or a cancellation, and then the run moves on.
        self.embedding.take_if(|_| matches!(event, Event::Loading { .. } | Event::Started { .. } | Event::Ended));
        match event {
            Event::Loading { .. } | Event::Started { .. } if self.held.is_some() => {}
            Event::Triaged(triage) => self.say(&triage_line(&triage)),
            Event::Answered(text) if self.streams_answer => self.answer(&text),
            Event::Planned(plan) => self.say(&plan_lines(&plan)),
            Event::Warned(warning) => self.aside(output::warning_line(&warning.text)),
            Event::Noted(note) => self.say(&note),
            Event::Loading { model, bytes } => {
                self.loading = Some(self.spinner(format!("Loading {model}"), text::size(bytes)))
            }
            Event::Loaded(load) => {
                self.loading = None;
                self.say_dim(&format!("Loaded {} ({}) in {:.1} s", load.model, text::size(load.bytes), load.seconds));
            }
            Event::Embedded { done, total } => self.embedded(done, total),
            Event::Evicted { model } => self.say_dim(&format!("Unloaded {model}")),
            Event::Started { key, model, prompt_tokens, .. } => {
                let bar = self.spinner(label(&key, &model), format!("reading {prompt_tokens} tokens"));
                if bar.is_hidden() {
                    self.say(&format!("{}: {}", bar.prefix(), bar.message()));
                }
                self.calls.insert(key, CallBar { bar, prompt_tokens, first: None });
            }
            Event::Prefilled { key, tokens } => {
                if let Some(call) = self.calls.get(&key) {
                    call.bar.set_message(format!("read {tokens} of {} tokens", call.prompt_tokens));
                }
            }
            Event::Wrote { key, tokens, reasoning, .. } => self.wrote(&key, tokens, reasoning),
            Event::Finished(call) => {
                self.loading = None;
                self.calls.remove(&call.key);
                self.say(&call_line(&call));
            }
            Event::Ended => self.end_answer(),
            Event::Answered(_) | Event::Budgeted(_) | Event::Paused(_) | Event::Stopping => {}
        }
    }

    fn spinner(&self, label: String, message: String) -> ProgressBar {
        let bar = self.bars.add(bars::transient("{spinner} {prefix}: {msg}", 0).with_prefix(label));
        bar.set_message(message);
        bar.enable_steady_tick(Duration::from_millis(120));
        bar
    }

    fn embedded(&mut self, done: usize, total: usize) {
        if done == 0 {
            let bar = bars::transient("{prefix} [{bar:24}] {percent}%{msg}", total as u64);
            let bar = self.bars.add(bar.with_prefix("Indexing the documents"));
            if bar.is_hidden() {
                self.say(&bar.prefix());
            }
            bar.tick();
            self.embedding = Some(bar);
        }
        self.embedding.take_if(|_| done == total);
        if let Some(bar) = self.embedding.as_ref().filter(|_| done > 0) {
            bar.set_position(done as u64);
            bar.set_message(format!(", {:#} left", HumanDuration(bar.eta())));
        }
    }

    fn wrote(&mut self, key: &CallKey, tokens: usize, reasoning: bool) {
        let Some(call) = self.calls.get_mut(key) else { return };
        let (since, from) = *call.first.get_or_insert_with(|| (Instant::now(), tokens));
        let speed = tokens.saturating_sub(from) as f64 / since.elapsed().as_secs_f64().max(0.001);
        let activity = if reasoning { "thinking" } else { "writing" };
        call.bar.set_message(format!("{activity}, {tokens} tokens, {speed:.1} tokens/s"));
    }

    fn answer(&mut self, text: &str) {
        if self.held.is_none() {
            self.calls.drain().for_each(|(_, call)| call.bar.finish_and_clear());
            self.say("");
            self.held = Some(vec![String::new()]);
            let missing = std::mem::take(&mut self.missing).concat();
            self.write(&missing);
        }
        self.write(text);
    }

    fn end_answer(&mut self) {
        let Some(held) = self.held.take() else { return };
        let missing = std::mem::take(&mut self.missing).concat();
        self.write(&format!("{}\n", format!("\n\n{missing}").trim_end()));
        held.into_iter().for_each(|line| self.aside(line));
    }

    fn write(&mut self, text: &str) {
        if self.failure.is_none() {
            self.failure = output::stream(text).err();
        }
    }

    fn say(&mut self, text: &str) {
        self.aside(output::inert(text).into());
    }

    fn say_dim(&mut self, text: &str) {
        self.aside(style(output::inert(text)).for_stderr().dim().to_string());
    }

    fn aside(&mut self, styled: String) {
        match &mut self.held {
            Some(held) => held.push(styled),
            None => self.bars.suspend(|| output::aside(&styled)),
        }
    }
}

/// In a batch, it starts with the question's number.
fn label(key: &CallKey, model: &str) -> String {
    let question = if key.run > 0 { format!("{}/", key.run) } else { String::new() };
    match (key.seat(), key.subject(), key.part()) {
        (Some(critic), Some(subject), _) => format!("{question}{critic} on {subject} ({model})"),
        (Some(seat), _, [part]) => format!("{question}{seat}#{part} ({model})"),
        (seat, ..) => format!("{question}{} ({model})", seat.unwrap_or(key)),
    }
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
    for (seat, question) in &plan.sub_questions {
        lines.push(format!("  {seat}: {question}"));
        lines.extend(plan.points.get(seat).into_iter().flatten().map(|point| format!("    - {point}")));
    }
    lines.extend(plan.routes.is_empty().then(|| "  No seat is needed, so the Lead answers directly.".into()));
    lines.extend(plan.requires_recency_disclosure.then(|| format!("  May be out of date: {}", plan.recency_notes)));
    lines.join("\n")
}
