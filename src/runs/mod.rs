//! Saved runs.

mod store;

pub use store::{Lease, Store};
