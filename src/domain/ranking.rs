use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::PassageId;

/// What passages are ranked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// A seat's sub-question. May be empty.
    pub asked: String,
    /// The user's question.
    pub question: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ranking {
    /// Every passage, best first, and ties in reading order.
    pub passages: Vec<PassageId>,
    /// Otherwise only words were compared.
    pub by_meaning: bool,
}

/// Turns text into vectors, whose cosine is higher the closer two texts are in meaning.
pub trait Embedder {
    /// Changes whenever its vectors would.
    fn identity(&self) -> &str;

    /// One vector for each of `texts`.
    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>>;
}
