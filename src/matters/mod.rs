//! A client's documents, standing facts and runs, each in a folder that nothing else reads.

mod contents;
mod documents;
mod matter;
mod store;
#[cfg(test)]
mod tests;

pub use self::{
    contents::Contents,
    matter::Matter,
    store::{Matters, place},
};
