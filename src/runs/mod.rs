//! Saved runs.

mod metrics;
mod search;
mod store;

pub use metrics::{CONFIDENT, Metrics, ModeMetrics, Rate};
pub use search::Query;
pub use store::{Lease, Store};
