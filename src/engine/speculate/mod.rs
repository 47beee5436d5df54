//! Speculative decoding: draft tokens, and a cost model that decides how many to verify.

pub mod cost_model;
pub mod draft_model;
mod ngram;
pub mod speculator;
