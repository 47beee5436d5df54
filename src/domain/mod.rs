//! The product's vocabulary: runs, plans, calls and events. Depends on no other module.

mod backend;
mod build;
mod call;
mod document;
mod event;
mod finding;
mod key;
mod plan;
mod refusal;
mod review;
mod run;
mod settings;
pub mod text;

pub use backend::{Backend, Cancel, Demand, Sizer};
pub use build::Build;
pub use call::{CHAIRMAN, Call, LEAD, Message, ModelId, Phase, Request, Role, Sampling, Seconds, Stop, Tokens, Work};
pub use document::*;
pub use event::{Event, Sink};
pub use finding::*;
pub use key::Key;
pub use plan::Plan;
pub use refusal::Refusal;
pub use review::{Council, Critique, Member, Problem, Response, Review, Severity, Stakes, Triage, Verdict};
pub use run::{FORMAT, Load, Memory, Mode, Pause, Pressure, Run, Status, Warning, Weight};
pub use settings::{Earlier, Prompts, Seat, Settings, Speaker};

/// Fields added since format 1 are left out when empty, so that an older record is written back as it was.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
