//! The models that Ollama and LM Studio have, as their headers describe them.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    cabinet::{App, Home, Installed, Model},
    engine::{EngineOptions, Header, MemoryPlanner, WorkingSet},
};

#[derive(Serialize)]
pub struct InstalledRow<'a> {
    /// As `--model` takes it.
    pub name: &'a str,
    pub app: App,
    pub path: Option<&'a Path>,
    pub bytes: Option<u64>,
    pub quantization: Option<String>,
    /// Why it cannot answer.
    pub problem: Option<String>,
}

impl<'a> InstalledRow<'a> {
    pub fn all(installed: &'a Installed, home: &Home) -> Vec<Self> {
        let rows = installed.models.par_iter().map(|found| {
            let header = found.model().and_then(|model| chat_header(model, home));
            Self {
                name: installed.name_of(found),
                app: found.app,
                path: found.model().ok().and_then(|model| model.path.as_deref()),
                problem: header.as_ref().err().map(|problem| format!("{problem:#}")),
                bytes: header.as_ref().ok().map(|header| header.file_bytes),
                quantization: header.ok().map(|header| header.quantization),
            }
        });
        rows.collect()
    }
}

/// An error if the header shows that the model cannot answer.
fn chat_header(model: &Model, home: &Home) -> Result<Header> {
    let planner = MemoryPlanner::open(&WorkingSet::of([model]), home, EngineOptions::default())?;
    Header::cached(home, &planner.entry(&model.name)?.located.files)
}
