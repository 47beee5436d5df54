//! The library's way in.

use std::path::PathBuf;

use anyhow::Result;

use crate::{
    cabinet::{Config, Home, HubCache},
    checks::{self, Author, Evidence},
    domain::{Cancel, Document, Event, Finding, Run},
    driver::{self, BackendRouter, Question, RunService},
    engine::EngineOptions,
    remote::NetworkPolicy,
};

/// How a [`Chamber`] is set up. The defaults are those of the `council` command.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The folder for config and state, in place of `COUNCIL_HOME` or the platform's usual ones.
    pub home: Option<PathBuf>,
    /// A `models.toml` to lay over the built-in one, in place of the user's.
    pub config: Option<PathBuf>,
    /// Each is `MODEL` for every seat, or `SEAT=MODEL`, as `--model` takes it. They change any question's cabinet.
    pub models: Vec<String>,
    /// The most memory to use, in bytes.
    pub memory_budget: Option<u64>,
    /// Let text go to an `endpoint` that is off this machine.
    pub allow_remote: bool,
    /// Keep no records.
    pub no_save: bool,
}

/// Answers questions, and keeps its models loaded between them for as long as they fit.
///
/// Drop it before the process exits: on a Mac, llama.cpp aborts at exit if a model is still loaded.
pub struct Chamber {
    config: Config,
    service: RunService,
    saves: bool,
    router: BackendRouter,
}

impl Chamber {
    /// Reads the config. No model is opened until a question needs it.
    pub fn open(options: Options) -> Result<Self> {
        let home = match &options.home {
            Some(folder) => Home::at(&std::path::absolute(folder)?, HubCache::from_env()?),
            None => Home::from_env()?,
        };
        let config = Config::load(&home, options.config.as_deref())?.choose(None, &options.models)?;
        let engine = EngineOptions { memory_budget: options.memory_budget, ..EngineOptions::default() };
        let mut router = BackendRouter::new(&home, engine, NetworkPolicy::given(options.allow_remote));
        router.keep_warm = true;
        Ok(Self { config, service: RunService::new(&home), saves: !options.no_save, router })
    }

    /// Blocks until the run is over, and gives its record.
    ///
    /// An error means that nothing was loaded or saved: it is a [`Refusal`](crate::Refusal) if the question is at
    /// fault. After that the run is returned whatever happens, so read its `status` and `warnings`.
    pub fn ask(&mut self, question: Question) -> Result<Run> {
        self.ask_with(question, &Cancel::default(), |_| {})
    }

    /// [`Self::ask`], which any thread may `cancel`. `watch` gets each event, on this thread.
    pub fn ask_with(&mut self, question: Question, cancel: &Cancel, mut watch: impl FnMut(Event)) -> Result<Run> {
        let config = self.config.based_on(question.cabinet.as_deref())?;
        let cabinet = question.cabinet.as_ref().map(|_| config.default_cabinet().to_owned());
        let mut job = self.service.create(&config, Question { cabinet, ..question }, self.saves)?;
        job.cancel = cancel.clone();
        self.router.open(&self.config, &[&job.run])?;
        driver::drive(job, &mut self.router, &mut watch)
    }
}

/// Checks the sums, figures and citations in any text, as `council check` does. It needs no model.
///
/// ```
/// let findings = council::check("Rent is 12 × $4,200 = $54,000.", &[]);
/// assert_eq!(findings[0].kind, council::record::FindingKind::WrongFigure);
/// ```
pub fn check(text: &str, sources: &[Document]) -> Vec<Finding> {
    checks::check(text, &Evidence::of_documents(sources), Author::default())
}
