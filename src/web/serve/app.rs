//! What the handlers and the worker share.

use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use indexmap::IndexMap;
use tokio::task::spawn_blocking;

use super::{
    error::{ApiError, ApiResult},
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
    matters::Matter,
    protocol::{self, shape},
    refuse,
    remote::NetworkPolicy,
    runs::{RunIndex, Store},
    web::shared_folders::SharedFolders,
};

pub struct ServerOptions {
    /// 0 takes any that is free.
    pub port: u16,
    pub engine: EngineOptions,
    pub policy: NetworkPolicy,
    pub limits: QueueLimits,
    /// The token is also given to chat apps, so it adds to a matter only the paths in these.
    pub folders: SharedFolders,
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

    /// In whichever matter it is. An id that would lead out of a folder is no run's.
    pub fn record(&self, id: &str) -> ApiResult<Run> {
        Ok(self.runs.holding(id)?.store.load(id)?)
    }

    pub fn matter(&self, name: &str) -> ApiResult<Matter> {
        let missing = || ApiError::new(StatusCode::NOT_FOUND, format!("there is no matter `{name}`"));
        self.runs.matters.find(name)?.ok_or_else(missing)
    }

    /// The runs of this matter, or those that have none. A form's empty choice is none.
    pub fn store(&self, matter: Option<&str>) -> ApiResult<Store> {
        let matter = matter.filter(|name| !name.is_empty()).map(|name| self.matter(name)).transpose()?;
        Ok(matter.map_or_else(|| self.runs.store.clone(), |matter| matter.store()))
    }

    pub fn create(&self, question: Question, saved: bool) -> ApiResult<Job> {
        question.follow_up.as_deref().filter(|id| *id != "last").map(|id| self.runs.holding(id)).transpose()?;
        Ok(self.runs.create(&self.config, question, saved)?)
    }

    /// [`Self::create`], with more documents. Each of `saved` is a run's id, a slash, and the name of one of its own.
    pub fn create_with(&self, mut question: Question, saved: &[String]) -> ApiResult<Job> {
        let (mut sources, mut documents) = (IndexMap::new(), Vec::new());
        for reference in saved {
            let (id, name) = reference.split_once('/').unwrap_or((reference, ""));
            if !sources.contains_key(id) {
                sources.insert(id, self.record(id)?);
            }
            let found = sources[id].settings.documents.iter().find(|document| document.name == name);
            let Some(document) = found else { refuse!("run {id} has no file `{name}`") };
            if question.documents.iter().any(|other| other.name == name) {
                refuse!("two files are called {name}; rename one");
            }
            documents.push(Document { of_matter: false, ..document.clone() });
        }
        question.documents.splice(..0, documents);
        let job = self.create(question, true)?;
        sources.values().try_for_each(|source| self.runs.check_is_in(source, job.run.settings.matter_name()))?;
        Ok(job)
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
