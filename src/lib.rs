//! Answers hard questions with a council of local models, fully offline.
//!
//! Each module imports only from those listed after it. docs/architecture.md says what each is for.
//!
//! ```no_run
//! use council::{
//!     cabinet::{Config, Home},
//!     domain::{Cancel, Mode, Run},
//!     engine::{Engine, Options},
//! };
//!
//! let home = Home::from_env()?;
//! let cabinet = Config::load(&home, None)?.cabinet(Some("small"))?;
//! let options = Options { lead: Some(cabinet.lead.clone()), ..Options::default() };
//! let mut engine = Engine::open(&cabinet.models.values().collect::<Vec<_>>(), &home, options)?;
//! let run = Run::new(Mode::Experts, "Should our clinic lease or buy a scanner?", cabinet.settings());
//! let run = council::driver::drive(run, &mut engine, None, &Cancel::default(), &mut |_event| {})?;
//! println!("{}", run.answer.unwrap_or_default());
//! # anyhow::Ok(())
//! ```

pub mod cli;

pub mod web;

pub mod bench;

pub mod driver;

pub mod protocol;

pub mod checks;

pub mod documents;

pub mod runs;

pub mod models;

pub mod remote;

pub mod engine;

pub mod cabinet;

pub mod domain;
