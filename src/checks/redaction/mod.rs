//! Masks private values: those known by their form or label, those in a table's labelled columns, and the names that
//! a matter lists. docs/reference/privacy.md says what it misses.

mod inputs;
mod kind;
mod known;
mod labels;
mod redactor;
mod rules;
mod tables;
#[cfg(test)]
mod tests;

pub use kind::describe_masks;
pub use redactor::{Redactor, describe_run};
pub(super) use rules::places;
