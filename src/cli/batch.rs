//! `ask --batch`: many questions, taken through the cabinet together.

use std::path::Path;

use anyhow::{Context, Result};

use super::{
    Exit, Invocation,
    conduct::{Conduct, summarise},
    interrupt, output,
    watch::Watch,
};
use crate::{
    cabinet::Cabinet,
    documents,
    domain::{Event, Refusal, Run, Status, text},
    driver, protocol, refuse,
    runs::Store,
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

/// Refuses them all if any is refused, before anything is loaded. Exits as the worst of them does.
pub fn drive(
    invocation: &Invocation,
    conduct: &Conduct,
    questions: &[(usize, String)],
    ask: impl Fn(&str) -> Result<(Run, Cabinet)>,
    store: Option<&Store>,
) -> Result<Exit> {
    let cancel = interrupt::listen()?;
    let (first, cabinet) = ask(&questions[0].1)?;
    let mut fleet = conduct.fleet(invocation, &cabinet, &first)?;
    for (line, question) in questions {
        protocol::forecast(&ask(question)?.0, &fleet).with_context(|| format!("line {line}")).map_err(Refusal::of)?;
    }
    let passages = first.settings.documents.iter().flat_map(|document| &document.passages);
    let document_bytes: usize = passages.map(|passage| passage.text.len()).sum();
    let at_once = (DOCUMENT_BYTES_AT_ONCE / document_bytes.max(1)).clamp(1, AT_ONCE);
    let mut statuses = Vec::new();
    for wave in questions.chunks(at_once).take_while(|_| !cancel.is_set()) {
        let (first, mut watch) = (statuses.len() + 1, Watch::new(false));
        let runs = wave.iter().map(|(_, question)| Ok((ask(question)?.0, cancel.clone()))).collect::<Result<_>>()?;
        let (mut last, mut missing) = (None, vec![Vec::new(); wave.len()]);
        let runs = driver::drive_all(runs, &mut fleet, store, &mut |index, event| {
            missing[index].extend(output::missing_part(&event));
            // Every run hears what the machine does, and it is shown once.
            if let Some(event) = numbered(event, first + index).filter(|event| last.as_ref() != Some(event)) {
                last = Some(event.clone());
                watch.show(event);
            }
        })?;
        drop(watch);
        for ((run, missing), number) in runs.iter().zip(missing).zip(first..) {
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
            conduct.print(run, invocation.common.json)?;
            summarise(run, store.is_some());
            statuses.push(run.status);
        }
    }
    let worst = [Status::Interrupted, Status::Failed, Status::Degraded].into_iter().find(|bad| statuses.contains(bad));
    Ok(if statuses.len() < questions.len() { Exit::Interrupted } else { worst.map_or(Exit::Complete, Exit::from) })
}

/// An event that says which question it is about, or None if it is not for showing.
fn numbered(mut event: Event, number: usize) -> Option<Event> {
    if let Some(key) = event.key_mut() {
        key.insert_str(0, &format!("{number}/"));
    }
    match &mut event {
        Event::Warned(warning) => warning.text.insert_str(0, &format!("Question {number}: ")),
        Event::Planned(_) | Event::Triaged(_) => return None,
        _ => {}
    }
    Some(event)
}
