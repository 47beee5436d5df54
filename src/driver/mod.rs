//! The one way to run: `service` makes a job, `router` opens its models, and `run_batch` takes it through its rounds.

mod emitter;
pub mod long_text;
mod matter_runs;
mod question;
mod recorder;
mod router;
mod run_batch;
mod run_service;
#[cfg(test)]
mod tests;

pub use self::{
    question::{Question, token_limit},
    recorder::Job,
    router::{BackendRouter, working_set},
    run_batch::{RunBatch, drive, run_batch},
    run_service::{Deletion, RunService, mask_refusal, plan_of},
};
pub use long_text::LONGEST_QUESTION;
