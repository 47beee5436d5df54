//! The models that Ollama and LM Studio have, as their headers describe them.

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use serde::Serialize;

use crate::{
    cabinet::{App, Home, Installed, Model},
    engine::Header,
};

#[derive(Serialize)]
pub struct InstalledRow<'a> {
    /// As `--model` takes it.
    pub name: &'a str,
    pub app: App,
    pub bytes: Option<u64>,
    pub quantization: Option<String>,
    /// Why it cannot answer.
    pub problem: Option<String>,
}

impl<'a> InstalledRow<'a> {
    pub fn all(installed: &'a Installed, home: &Home) -> Vec<Self> {
        let rows = installed.models.par_iter().map(|found| {
            let header = found.model().and_then(|model| read_header(model, home));
            Self {
                name: installed.name_of(found),
                app: found.app,
                problem: header.as_ref().err().map(|problem| format!("{problem:#}")),
                bytes: header.as_ref().ok().map(|header| header.file_bytes),
                quantization: header.ok().map(|header| header.quantization),
            }
        });
        rows.collect()
    }
}

fn read_header(model: &Model, home: &Home) -> Result<Header> {
    Header::cached(home, &model.locate(home)?.files).map_err(|fault| anyhow!("{fault:#}\n{}", model.remedy()))
}
