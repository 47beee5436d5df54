//! A matter's documents, read afresh for each question.

use std::fs;

use anyhow::{Context, Result};

use super::Matter;
use crate::{
    documents::{self, limits},
    domain::{Document, Refusal},
    refuse,
};

impl Matter {
    /// As they are now. A named file that can no longer be read is a refusal, since an answer would lack it.
    pub fn documents(&self) -> Result<Vec<Document>> {
        let upload = |name: &String| {
            Ok((name.clone(), fs::read(self.upload_path(name)).with_context(|| format!("cannot read {name}"))?))
        };
        let read = || -> Result<_> {
            let uploads = documents::read_bytes(self.uploads.iter().map(upload).collect::<Result<Vec<_>>>()?)?;
            Ok(joined(uploads, " (uploaded)", documents::read(&Vec::from_iter(&self.paths))?))
        };
        match read() {
            Ok(all) => Ok(all.into_iter().map(|document| Document { of_matter: true, ..document }).collect()),
            Err(fault) => refuse!("{fault:#}\nPut that right, or remove it from the matter `{}`.", self.name),
        }
    }

    /// A question's own documents, and then the matter's. A follow-up keeps that order.
    pub fn documents_after(&self, attached: Vec<Document>) -> Result<Vec<Document>> {
        let all = joined(attached, " (attached)", self.documents()?);
        limits::check_all_text(all.iter().map(Document::bytes).sum()).map_err(Refusal::of)?;
        Ok(all)
    }
}

/// One of `first` that has the name of one of `rest` is left out if it is the same, and otherwise gets `suffix`.
fn joined(mut first: Vec<Document>, suffix: &str, rest: Vec<Document>) -> Vec<Document> {
    first.retain(|one| !rest.iter().any(|other| one.name == other.name && one.passages == other.passages));
    for one in &mut first {
        while rest.iter().any(|other| other.name == one.name) {
            one.name += suffix;
        }
    }
    first.extend(rest);
    first
}
