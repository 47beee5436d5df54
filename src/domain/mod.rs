//! The product's vocabulary: runs, plans, calls and events. Depends on no other module.

mod backend;
mod build;
mod call;
mod event;
mod key;
mod plan;
mod refusal;
mod review;
mod run;
mod settings;
pub mod text;

pub use backend::{Backend, Cancel, Demand, Sizer};
pub use build::Build;
pub use call::{Call, Message, ModelId, Phase, Request, Role, Sampling, Seconds, Stop, Tokens};
pub use event::{Event, Sink};
pub use key::Key;
pub use plan::Plan;
pub use refusal::Refusal;
pub use review::{Council, Critique, Member, Problem, Response, Review, Severity, Stakes, Triage, Verdict};
pub use run::{FORMAT, Finding, Load, Memory, Mode, Pause, Pressure, Run, Status, Warning, Weight};
pub use settings::{Prompts, Seat, Settings, Speaker};
