//! Answers hard questions with a council of local models, fully offline.
//!
//! Fetch a cabinet with `council fetch-models`, open a [`Chamber`], and put a [`Question`] to it:
//!
//! ```no_run
//! use council::{Chamber, Options, Question};
//!
//! let mut chamber = Chamber::open(Options::default())?;
//! let documents = council::read_documents(&["lease.pdf"])?;
//! let run = chamber.ask(Question { documents, ..Question::new("Can we leave early, and at what cost?") })?;
//! println!("{}: {}", run.status, run.answer.unwrap_or_default());
//! # anyhow::Ok(())
//! ```
//!
//! `examples/ask.rs` streams an answer and follows it up.

// Each module imports only from those listed after it. docs/internals/architecture.md says what each is for.
mod cli;

mod chamber;

mod mcp;

mod web;

mod bench;

mod driver;

mod protocol;

mod retrieval;

mod matters;

mod documents;

mod runs;

mod checks;

mod clauses;

mod models;

mod remote;

mod engine;

mod stream;

mod cabinet;

mod domain;

pub use self::{
    chamber::{Chamber, Options, check},
    documents::read as read_documents,
    domain::{Cancel, Event, Mode, Refusal, Run, Stakes, Status},
    driver::Question,
};

/// The parts of a [`Run`] and of an [`Event`]. They serialise as the record that `docs/reference/runs.md` describes.
pub mod record {
    pub use crate::domain::{
        Ballot, Build, Call, CallKey, Council, Critique, Document, Earlier, EarlierAnswer, Finding, FindingKind, Load,
        MatterContext, Member, Memory, Message, ModelChoice, ModelId, Passage, PassageId, Pause, Phase, Plan, Pressure,
        Problem, Prompts, Ranking, Response, Review, Role, Sampling, Seat, Seconds, Settings, Severity, SourceSpan,
        Speaker, Stop, Tokens, Triage, Unit, Verdict, Vote, Warning, Weight, Work,
    };
}

/// For this package's binary and tests. Any release may change it.
#[doc(hidden)]
pub mod internal {
    pub use crate::{
        bench::anthropic::{Anthropic, Ledger, Totals},
        cabinet::{Address, Cabinet, Config, Home, HubCache, Usd},
        cli::main,
        domain::{Backend, Embedder, PassageId, Query, Request},
        driver::{BackendRouter, RunService, drive},
        engine::{Engine, EngineOptions, WorkingSet, replay},
        remote::NetworkPolicy,
        retrieval::{EmbeddingCache, rank},
    };
}
