//! Speculative decoding: a tree of draft tokens, and a cost model that decides how much of it to verify.

mod candidates;
pub mod cost_model;
pub mod draft_model;
mod ngram;
pub mod pricing;
pub mod replay;
pub mod speculator;
