//! The product's vocabulary: runs, plans, calls and events. Depends on no other module.

mod answer_key;
mod backend;
mod build;
mod call;
mod call_key;
mod cancel;
pub mod citation;
mod conversation;
mod document;
mod event;
mod finding;
mod mode;
mod model_choice;
mod plan;
mod ranking;
mod refusal;
mod review;
mod reviser;
mod run;
mod sections;
mod settings;
mod sources;
pub mod text;
mod vote;

pub use answer_key::AnswerKey;
pub use backend::{Backend, ContextEstimate, TokenCounter};
pub use build::Build;
pub use call::{Call, Message, ModelId, Request, Role, Sampling, Seconds, Stop, Tokens, Work};
pub use call_key::{CHAIRMAN, CallKey, LEAD, Phase};
pub use cancel::Cancel;
pub use citation::CitablePassage;
pub use conversation::{Earlier, EarlierAnswer, MatterContext};
pub use document::*;
pub use event::{Event, Sink};
pub use finding::*;
pub use mode::{Mode, Stakes, Triage};
pub use model_choice::ModelChoice;
pub use plan::Plan;
pub use ranking::{Embedder, Query, Ranking};
pub use refusal::Refusal;
pub use review::{Critique, Problem, Response, Review, Severity, Verdict};
pub use reviser::{ComputedFigure, Held, Reviser, Revision};
pub use run::{FORMAT, Load, Memory, Pause, Pressure, Run, Status, Warning, Weight};
pub use sections::{SYNTHESIS, TENSIONS, sections};
pub use settings::{Council, Member, Prompts, Seat, Settings, Speaker};
pub use sources::{SOURCES_CAUTION, Source};
pub use vote::{Ballot, CONFIDENT, Vote};

/// Fields added since format 1 are left out when empty, so that an older record is written back as it was.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
