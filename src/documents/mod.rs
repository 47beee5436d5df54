//! Reads a user's files, splits them into passages, outlines them and finds the passages that match a question.

mod docx;
mod files;
mod headings;
mod index;
pub mod limits;
mod outline;
mod panics;
mod pdf;
mod places;
mod plain;
mod split;
mod terms;
#[cfg(test)]
mod tests;

pub use files::{is_stdin, read, read_bytes, read_even_empty, read_whole};
pub use index::Index;
pub use outline::outline;
pub use places::{describe, omissions};
