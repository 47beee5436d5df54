//! Finds the passages of the user's documents that bear on a question.

mod bm25;
mod terms;
#[cfg(test)]
mod tests;

pub use bm25::Index;
