use anyhow::{Context, Result};
use include_dir::{Dir, File, include_dir};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{domain::Key, refuse};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/cases");

/// A question from `cases/`, with a rubric for a person or a key for code.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// The name of its file, or in `cases/keyed/` of its table.
    #[serde(skip_deserializing)]
    pub id: String,
    pub title: Option<String>,
    /// What the case is there to show.
    pub tests: String,
    pub question: String,
    /// By seat; `lead` is the final answer.
    #[serde(default)]
    pub rubric: IndexMap<String, Rubric>,
    pub key: Option<Key>,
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
        let mut cases = IndexMap::new();
        for file in FILES.files() {
            cases.insert(file.path().file_stem().unwrap_or_default().to_string_lossy().into_owned(), parse(file)?);
        }
        for file in FILES.dirs().flat_map(Dir::files) {
            cases.extend(parse::<IndexMap<String, Self>>(file)?);
        }
        Ok(cases.into_iter().map(|(id, case)| Self { id, ..case }).collect())
    }

    pub fn find(id: &str) -> Result<Self> {
        match Self::all()?.into_iter().find(|case| case.id == id) {
            Some(case) => Ok(case),
            None => refuse!("there is no case `{id}`; see `council cases`"),
        }
    }
}

fn parse<T: serde::de::DeserializeOwned>(file: &File<'_>) -> Result<T> {
    toml::from_slice(file.contents()).with_context(|| format!("cases/{}", file.path().display()))
}
