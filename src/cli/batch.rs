//! `ask --batch`: many questions, taken through the cabinet together.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result};

use super::{
    Exit, Invocation, interrupt, output,
    progress::ProgressView,
    run_options::{RunOptions, summarise},
};
use crate::{
    cabinet::Config,
    documents,
    domain::{Document, Event, Refusal, text},
    driver::{self, Job},
    protocol, refuse,
};

/// Each run in progress holds a file open, and macOS allows a process 256.
const AT_ONCE: usize = 100;
/// Each also holds its own copy of the documents, outside the memory budget.
const DOCUMENT_BYTES_AT_ONCE: usize = 50_000_000;

/// The questions, with their line numbers. `-` is standard input.
pub fn questions(path: &Path) -> Result<Vec<(usize, String)>> {
    let read = if documents::is_stdin(path) { text::read(std::io::stdin()) } else { text::read_file(path) };
    let lines = read.map_err(Refusal::of)?;
    let numbered = (1..).zip(lines.lines().map(str::trim)).filter(|(_, line)| !line.is_empty());
    let questions: Vec<_> = numbered.map(|(number, line)| (number, line.to_owned())).collect();
    if questions.is_empty() {
        refuse!("{} holds no questions", path.display());
    }
    Ok(questions)
}

/// How many runs on these documents may be in progress together.
pub fn at_once(documents: &[Document]) -> usize {
    let bytes: usize = documents.iter().flat_map(|document| &document.passages).map(|passage| passage.text.len()).sum();
    (DOCUMENT_BYTES_AT_ONCE / bytes.max(1)).clamp(1, AT_ONCE)
}

/// Refuses them all if any is refused, before anything is loaded. Exits as the worst of them does.
pub fn drive(
    invocation: &Invocation,
    config: &Config,
    options: &RunOptions,
    questions: &[(usize, String)],
    create: impl Fn(&str, bool) -> Result<Job>,
    saved: bool,
) -> Result<Exit> {
    let (cancel, first) = (interrupt::listen()?, create(&questions[0].1, false)?.run);
    let mut router = options.open(invocation, config, &first)?;
    for (line, question) in questions {
        let run = create(question, false)?.run;
        protocol::forecast(&run, &router).with_context(|| format!("line {line}")).map_err(Refusal::of)?;
    }
    let mut exits = Vec::new();
    for wave in questions.chunks(at_once(&first.settings.documents)).take_while(|_| !cancel.is_set()) {
        let (first, mut view) = (exits.len() + 1, BatchView::default());
        let mut jobs = wave.iter().map(|(_, question)| create(question, saved)).collect::<Result<Vec<_>>>()?;
        jobs.iter_mut().for_each(|job| job.cancel = cancel.clone());
        let (mut missing, mut runs) = (vec![Vec::new(); wave.len()], BTreeMap::new());
        let mut sink = |index: usize, event| {
            missing[index].extend(output::missing_part(&event));
            view.show(event, Some(first + index));
        };
        driver::run_batch(jobs, &mut router, &mut sink, &mut |index, run| _ = runs.insert(index, run))?;
        drop(view);
        for ((run, missing), number) in runs.values().zip(missing).zip(first..) {
            if !invocation.common.json {
                let answer = run.answer.clone().or(run.error.as_ref().map(|error| format!("> Error: {error}")));
                let gap = if number > 1 { "\n" } else { "" };
                output::line(format!(
                    "{gap}# {number}. {}\n\n{}{}",
                    run.question,
                    missing.concat(),
                    answer.unwrap_or_default()
                ))?;
            }
            options.print(run, invocation.common.json)?;
            summarise(run, saved);
            exits.push(options.exit(run));
        }
    }
    let worst =
        [Exit::Interrupted, Exit::Failed, Exit::Wrong, Exit::Degraded].into_iter().find(|bad| exits.contains(bad));
    Ok(if exits.len() < questions.len() { Exit::Interrupted } else { worst.unwrap_or(Exit::Complete) })
}

/// The progress of runs that go on together.
pub struct BatchView {
    view: ProgressView,
    last: Option<Event>,
}

impl Default for BatchView {
    fn default() -> Self {
        Self { view: ProgressView::new(false), last: None }
    }
}

impl BatchView {
    /// `number` is the question's, if there are several. Every run is told what the machine does, and it is shown once.
    pub fn show(&mut self, event: Event, number: Option<usize>) {
        let Some(number) = number else { return self.view.show(event) };
        if let Some(event) = numbered(event, number).filter(|event| self.last.as_ref() != Some(event)) {
            self.last = Some(event.clone());
            self.view.show(event);
        }
    }
}

/// An event that says which question it is about, or None if it is not for showing.
fn numbered(mut event: Event, number: usize) -> Option<Event> {
    if let Some(key) = event.key_mut() {
        key.run = number;
    }
    match &mut event {
        Event::Warned(warning) => warning.text.insert_str(0, &format!("Question {number}: ")),
        Event::Planned(_) | Event::Triaged(_) => return None,
        _ => {}
    }
    Some(event)
}
