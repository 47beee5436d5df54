//! Finds the passages of the user's documents that bear on a question.

mod bm25;
mod fusion;
mod terms;
#[cfg(test)]
mod tests;

pub use self::{bm25::Index, fusion::rank};
