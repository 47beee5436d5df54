//! Reads a user's files, splits them into passages and outlines them.

mod docx;
mod files;
mod headings;

pub mod limits;
mod outline;
mod panics;
mod pdf;
mod places;
mod plain;
mod split;

#[cfg(test)]
pub(crate) mod tests;

pub use files::{is_stdin, read, read_bytes, read_even_empty, read_whole};

pub use outline::outline;
pub use places::{describe, omissions};
