use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{domain::text, refuse};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/cases");

/// A question from `cases/`, with what a good answer holds.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The file's name.
    #[serde(skip_deserializing)]
    pub id: String,
    pub title: String,
    /// What the case is there to show.
    pub tests: String,
    pub question: String,
    /// By seat; `lead` is the final answer.
    pub rubric: IndexMap<String, Rubric>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    pub must: Vec<String>,
    pub should: Vec<String>,
    pub red_flags: Vec<String>,
}

impl Case {
    pub fn all() -> Result<Vec<Self>> {
        let parse = |file: &include_dir::File<'_>| {
            let id = file.path().file_stem().unwrap_or_default().to_string_lossy().into_owned();
            let case: Self = toml::from_slice(file.contents()).with_context(|| format!("case {id}"))?;
            Ok(Self { id, ..case })
        };
        FILES.files().map(parse).collect()
    }

    pub fn find(id: &str) -> Result<Self> {
        let cases = Self::all()?;
        match cases.iter().find(|case| case.id == id) {
            Some(case) => Ok(case.clone()),
            None => refuse!("there is no case `{id}`; the cases are {}", text::list(cases.iter().map(|case| &case.id))),
        }
    }
}
