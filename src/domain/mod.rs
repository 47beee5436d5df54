//! The product's vocabulary: runs, plans, calls and events. Depends on no other module.

mod backend;
mod build;
mod call;
mod event;
mod plan;
mod refusal;
mod run;
mod settings;
pub mod text;

pub use backend::{Backend, Cancel, Demand, Sizer};
pub use build::Build;
pub use call::{Call, Message, ModelId, Phase, Request, Role, Sampling, Seconds, Stop, Tokens};
pub use event::{Event, Sink};
pub use plan::Plan;
pub use refusal::Refusal;
pub use run::{FORMAT, Finding, Load, Memory, Mode, Pause, Pressure, Run, Status, Warning, Weight};
pub use settings::{Prompts, Seat, Settings, Speaker};
