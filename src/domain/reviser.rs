use serde::{Deserialize, Serialize};

/// Lets code rewrite a short stretch of a reply before anyone sees it, and before the model writes on from it.
/// `text` is the reasoning or the answer so far, whichever is being written.
pub trait Reviser: Send {
    /// Whether the tokens after `text` are to be held back for [`Self::revise`].
    fn holds_after(&self, text: &str) -> bool;

    /// Is asked after each held token.
    fn revise(&self, text: &str, held: Held<'_>) -> Revision;
}

#[derive(Clone, Copy, Default)]
pub struct Held<'a> {
    pub text: &'a str,
    /// No more will come, so the reviser may not wait.
    pub is_last: bool,
    /// It begins with the reviser's own [`Revision::Probe`].
    pub is_probe: bool,
}

#[derive(Debug, PartialEq)]
pub enum Revision {
    /// More must be written first.
    Wait,
    /// The held text stands.
    Keep,
    /// This text takes its place and is held too, to see how the model goes on from it.
    Probe(String),
    /// This text takes its place, and the model goes on from there. It may be the same.
    Write(String, Vec<ComputedFigure>),
}

/// A figure whose value comes from code, not from the model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ComputedFigure {
    pub working: String,
    /// As it stands in the reply.
    pub result: String,
    /// What the model had written, if that differed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replaced: Option<String>,
}
