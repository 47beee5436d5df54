//! What the handlers and the worker share.

use std::sync::{Arc, Mutex};

use tokio::task::spawn_blocking;

use super::{
    error::ApiResult,
    live::LiveRun,
    memory_status::{Gauge, MemoryStatus},
    queue::{QueueLimits, RunQueue, lock},
    token::AccessToken,
};
use crate::{
    cabinet::{Config, Home},
    domain::{Document, Refusal, Run},
    driver::{self, BackendRouter, Job, Question, RunService},
    engine::EngineOptions,
    protocol::{self, shape},
    refuse, regex,
    remote::NetworkPolicy,
    runs::{RunIndex, Unavailable},
};

pub struct ServerOptions {
    /// 0 takes any that is free.
    pub port: u16,
    pub engine: EngineOptions,
    pub policy: NetworkPolicy,
    pub limits: QueueLimits,
}

pub struct App {
    pub home: Home,
    pub config: Config,
    /// With the port that was really taken.
    pub options: ServerOptions,
    pub runs: RunService,
    pub index: RunIndex,
    pub token: AccessToken,
    /// The secret start of a browser's addresses, which admits it in place of the token. A cookie would not do, since
    /// browsers send one to every port of a host. It is new at each start, since an open tab goes on sending it to
    /// whoever has the port next.
    pub root: String,
    pub queue: RunQueue,
    pub memory_status: Mutex<MemoryStatus>,
}

pub type SharedApp = Arc<App>;

impl App {
    /// Does work that reads files or takes long, away from the threads that tend the connections.
    pub async fn blocking<T: Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(&Self) -> ApiResult<T> + Send + 'static,
    ) -> ApiResult<T> {
        spawn_blocking(move || work(&self)).await?
    }

    /// Refuses an id that is not a saved run's, and so any that would lead out of the folder.
    pub fn find<'a>(&self, id: &'a str) -> ApiResult<&'a str> {
        let found = is_file_name(id) && self.runs.store.path(id).exists();
        Ok(found.then_some(id).ok_or_else(|| Unavailable::Missing(id.into()))?)
    }

    pub fn record(&self, id: &str) -> ApiResult<Run> {
        Ok(self.runs.store.load(self.find(id)?)?)
    }

    pub fn create(&self, question: Question, saved: bool) -> ApiResult<Job> {
        question.follow_up.as_deref().map(|id| self.find(id)).transpose()?;
        Ok(self.runs.create(&self.config, question, saved)?)
    }

    /// `reference` is a saved run's id, a slash, and the name of one of its documents.
    pub fn saved_document(&self, reference: &str) -> ApiResult<Document> {
        let (id, name) = reference.split_once('/').unwrap_or((reference, ""));
        let found = self.record(id)?.settings.documents.into_iter().find(|document| document.name == name);
        let Some(document) = found else { refuse!("run {id} has no file `{name}`") };
        Ok(document)
    }

    /// If `wanted`, refuses now what the worker would when their turn came: a model that is missing, or a text that
    /// its context cannot hold. It reads vocabularies and no weights, for one request at a time.
    pub fn check(&self, jobs: &[Job], wanted: bool) -> ApiResult<()> {
        static CHECKING: Mutex<()> = Mutex::new(());
        for Job { run, .. } in jobs.iter().filter(|_| wanted) {
            let _turn = lock(&CHECKING);
            let mut router = BackendRouter::new(&self.home, self.options.engine.clone(), self.options.policy);
            let forecast = router.open(&self.config, &[run]).and_then(|()| protocol::forecast(run, &router));
            forecast.map_err(|cause| driver::mask_refusal(run.settings.redact, Refusal::of(cause)))?;
        }
        Ok(())
    }

    /// Refuses at once a saved run whose models are no longer in the config.
    pub fn submit(&self, jobs: Vec<Job>, alone: bool) -> ApiResult<Vec<Arc<LiveRun>>> {
        for Job { run, .. } in &jobs {
            self.config.cabinet_of(&run.settings, shape::models(run))?;
        }
        self.queue.submit(jobs, alone)
    }

    pub fn gauge(&self) -> Gauge {
        let (running, waiting) = self.queue.load();
        lock(&self.memory_status).gauge(running, waiting)
    }
}

pub fn is_file_name(id: &str) -> bool {
    regex!(r"^\w[\w.-]{0,100}$").is_match(id)
}
