//! Saved runs.

mod metrics;
mod store;

pub use metrics::{CONFIDENT, Metrics, ModeMetrics, Rate};
pub use store::{Lease, Store};
