//! How a model sets its reasoning apart from its answer.

use serde::{Deserialize, Serialize};

/// A reply is `open`, the reasoning, `close`, `bridge`, the answer and `end`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReasoningMarkers {
    /// Empty if every reply begins with reasoning.
    pub open: String,
    /// Empty for a model that only wraps its answer.
    pub close: String,
    #[serde(default)]
    pub bridge: String,
    /// Empty if only the end of the turn ends the answer.
    #[serde(default)]
    pub end: String,
}

impl ReasoningMarkers {
    pub fn new(open: &str, close: &str, bridge: &str, end: &str) -> Self {
        Self { open: open.into(), close: close.into(), bridge: bridge.into(), end: end.into() }
    }

    /// The commonest, which are looked for in the replies of a model that is not known to use others.
    pub fn think() -> Self {
        Self::new("<think>", "</think>", "\n\n", "")
    }

    /// Whether the answer has a header of its own, as harmony's final channel has.
    pub fn wraps_answer(&self) -> bool {
        !self.bridge.trim().is_empty()
    }
}
