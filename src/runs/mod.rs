//! Saved runs, the sweeps that made some of them, and what they add up to.

mod comparison;
mod gist;
mod history;
mod marks;
mod measures;
mod metrics;
mod search;
mod store;
pub(crate) mod stored;
mod sweeps;

pub use comparison::{Comparison, Entry};
pub use gist::Gist;
pub use history::{Deletion, Listing, Summary};
pub use marks::{Item, Level, Mark, Marks, Met};
pub use measures::{Figures, Measure, Score, Unit};
pub use metrics::{CONFIDENT, Metrics, ModeMetrics, Rate};
pub use search::Query;
pub use store::{Lease, Store};
pub use sweeps::{Contender, Skip, Sweep, SweepLease, Sweeps, Trial};
