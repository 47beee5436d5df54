//! Checks on text, made by code.

pub mod redaction;
