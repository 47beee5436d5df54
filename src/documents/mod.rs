//! Reads a user's files, splits them into passages and outlines them.

mod colour;
mod docx;
mod files;
mod folders;
mod format;
mod headings;
mod html;
pub mod limits;
mod mail;
mod names;
mod notation;
mod office;
mod outline;
mod panics;
mod pdf;
mod places;
mod plain;
mod sheets;
mod slides;
mod split;
mod symbols;
mod tables;
mod xml;

#[cfg(test)]
pub(crate) mod tests;

pub use files::{
    from_text, is_plain_text, is_stdin, load_stdin, read, read_bytes, read_confined, read_even_empty, read_piped,
    read_whole,
};
pub use outline::outline;
pub use places::{describe, omissions};
