//! Saved KV state for the start of a prompt, which spares its prefill.

pub mod disk;
pub mod memory;
