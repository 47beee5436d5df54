//! Blind marking: a person sees a question, an answer and a rubric, and nothing about the run.

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::{
    cabinet::digest,
    domain::sections,
    refuse,
    runs::{ComparedRun, Comparison, Mark, Marks},
};

/// One answer to mark. Safe to show, or to send to a marker, as it is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sheet {
    /// Stands for the run, whose own id would tell when it was made.
    pub token: String,
    pub question: String,
    pub answer: String,
    pub marks: Vec<Mark>,
}

/// A sheet for each answer that has a rubric. The cases keep their order, and the answers to each are shuffled,
/// in the same way every time.
pub fn sheets(comparison: &Comparison) -> Vec<Sheet> {
    let mut entries: Vec<_> = comparison.markable().collect();
    entries.sort_by_cached_key(|entry| (entry.case, token(entry)));
    let sheet = |entry: &ComparedRun| Sheet {
        token: token(entry),
        question: entry.run.question.clone(),
        answer: blinded(entry.run.answer.as_deref().unwrap_or_default()).into(),
        marks: entry.marks.clone(),
    };
    entries.into_iter().map(sheet).collect()
}

/// The run behind a sheet, which is for after the marking.
pub fn reveal<'a>(comparison: &'a Comparison, sheet: &str) -> Result<&'a ComparedRun> {
    find(&by_token(comparison), sheet)
}

fn by_token(comparison: &Comparison) -> HashMap<String, &ComparedRun> {
    comparison.markable().map(|entry| (token(entry), entry)).collect()
}

fn find<'a>(entries: &HashMap<String, &'a ComparedRun>, sheet: &str) -> Result<&'a ComparedRun> {
    match entries.get(sheet) {
        Some(entry) => Ok(entry),
        None => refuse!("the answer `{sheet}` is not in this sweep; name the right one with --sweep"),
    }
}

/// Saves the sheets' marks, or none of them if a sheet does not belong. A blank leaves an earlier mark as it is.
pub fn record(comparison: &Comparison, sheets: &[Sheet], store: &Marks) -> Result<()> {
    let (entries, mut marked) = (by_token(comparison), Vec::new());
    for sheet in sheets {
        let entry = find(&entries, &sheet.token)?;
        if !sheet.marks.iter().map(|mark| &mark.item).eq(entry.marks.iter().map(|mark| &mark.item)) {
            refuse!("the rubric of the answer `{}` was changed; fill in only `met`", sheet.token);
        }
        marked.push((entry, &sheet.marks));
    }
    for (entry, given) in marked {
        store.set(&entry.run.id, &comparison.cases[entry.case], given.iter().map(|mark| mark.met))?;
    }
    Ok(())
}

/// Call this when the marker is shown the modes, so that a later change is not reported as blind.
pub fn note_reveal(comparison: &Comparison, store: &Marks) -> Result<()> {
    comparison.markable().try_for_each(|entry| store.note_reveal(&entry.run.id))
}

/// Only a council writes tensions, so they and the headings are left out.
fn blinded(answer: &str) -> &str {
    answer[sections(answer, true).1].trim()
}

fn token(entry: &ComparedRun) -> String {
    digest::key(&("sheet", &entry.run.id))
}
