//! Finds the passages of the user's documents that bear on a question.

mod bm25;
mod cache;
mod dense;
mod fusion;
mod terms;
#[cfg(test)]
mod tests;
mod windows;

pub use self::{
    cache::{EmbeddingCache, VectorMemory},
    fusion::rank,
};
