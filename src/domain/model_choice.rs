use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// How `--model` changed a cabinet. Each model is as that option takes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// The cabinet of `models.toml` that was changed.
    pub cabinet: String,
    /// The model of the Lead, every seat, every member and the chairman, unless `seats` has another.
    pub everywhere: Option<String>,
    pub seats: IndexMap<String, String>,
}

impl ModelChoice {
    /// That cabinet as it is.
    pub(crate) fn none(cabinet: &str) -> Self {
        Self { cabinet: cabinet.into(), ..Self::default() }
    }
}
