//! From prompts to replies: prefill, batched decoding and sampling.

pub mod batch;
pub mod conclusion;
pub mod executor;
mod lookahead;
mod loop_detector;
pub mod prefill;
pub mod sampler;
pub mod sequence;
