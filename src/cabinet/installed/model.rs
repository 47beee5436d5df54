use anyhow::{Result, anyhow};
use serde::Serialize;
use strum::Display;

use crate::cabinet::Model;

#[derive(Clone, Copy, Debug, PartialEq, Display, Serialize)]
pub enum App {
    Ollama,
    #[strum(to_string = "LM Studio")]
    #[serde(rename = "LM Studio")]
    LmStudio,
}

pub struct InstalledModel {
    pub app: App,
    /// What `--model` may call it, the most familiar first. The last is the [`Self::reference`].
    pub(super) names: Vec<String>,
    pub(super) model: Result<Model>,
}

impl InstalledModel {
    /// An error says why it cannot run here, and what to do.
    pub fn model(&self) -> Result<&Model> {
        self.model.as_ref().map_err(|fault| anyhow!("{fault:#}"))
    }

    /// A name that means this model whatever else is installed.
    pub fn reference(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    pub(super) fn answers_to(&self, name: &str) -> bool {
        self.names.iter().any(|own| own.eq_ignore_ascii_case(name))
    }
}
