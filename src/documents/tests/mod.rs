mod docx;
mod files;
mod folders;
mod fuzz;
mod html;
mod mail;
pub(crate) mod pdf;
mod plain;
mod sheets;

mod summaries;

use anyhow::Result;

use super::read;
use crate::domain::{Document, Refusal};

fn try_read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Document> {
    Ok(try_read_all(name, bytes)?.remove(0))
}

fn try_read_all(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<Document>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join(name);
    std::fs::write(&path, bytes)?;
    read(&[path])
}

pub(crate) fn document(name: &str, bytes: impl AsRef<[u8]>) -> Document {
    try_read(name, bytes).unwrap()
}

#[track_caller]
fn assert_refused(name: &str, bytes: impl AsRef<[u8]>, cause: &str) {
    let message = try_read(name, bytes).unwrap_err().downcast::<Refusal>().unwrap().0;
    assert!(message.contains(name) && message.contains(cause), "{message}");
}

fn text(document: &Document) -> String {
    document.passages.iter().map(|passage| passage.text.as_str()).collect()
}

fn names(documents: &[Document]) -> Vec<&str> {
    documents.iter().map(|document| document.name.as_str()).collect()
}

/// The heading of the passage that holds these words.
fn heading_over<'a>(document: &'a Document, words: &str) -> &'a str {
    &document.passages.iter().find(|passage| passage.text.contains(words)).unwrap().heading
}

/// Sentences such as fill a lease, one to a line.
pub(crate) fn boilerplate(seed: u64, sentences: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let choices = [
        "The Tenant|The Landlord|Each party|The Guarantor",
        "shall keep|may inspect|must insure|shall not alter|will give notice about",
        "the premises|the common parts|any payment under this lease|the records|the early works",
        "during the term|at its own cost|within ten days|before the end of each year|as the law requires",
    ];
    let choices = choices.map(|choices| choices.split('|').collect::<Vec<_>>());
    (0..sentences)
        .map(|_| choices.each_ref().map(|words| words[random.usize(..words.len())]).join(" ") + ".\n")
        .collect()
}
