//! The structure of a contract's text: its numbered sections, and the links between passages.

mod links;
mod sections;
#[cfg(test)]
mod tests;

pub use self::{
    links::{Links, Span, reachable},
    sections::mentions,
};
