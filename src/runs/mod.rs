//! Saved runs, the sweeps that made some of them, and what they add up to.

mod comparison;
mod conversations;
mod differences;
mod index;
pub(crate) mod json_files;
mod listing;
mod marks;
mod measures;
mod metrics;
mod search;
mod store;
mod summary;
mod sweeps;

pub use comparison::{ComparedRun, Comparison};
pub use conversations::{Conversation, Conversations};
pub use differences::Ranking;
pub use index::RunIndex;
pub use listing::{ListedRun, Listing};
pub use marks::{Item, Level, Mark, Marks, Met};
pub use measures::{FieldFigures, Figures, Measure, MeasureUnit, Score};
pub use metrics::{Metrics, ModeMetrics, Rate};
pub use search::Query;
pub use store::{Lease, Store, Unavailable};
pub use summary::RunSummary;
pub use sweeps::{Contender, Skip, Sweep, SweepLease, Sweeps, Trial};
