//! One back end for models that may be in this process or on servers.

use std::{fmt, sync::mpsc, thread};

use anyhow::Result;

use crate::{
    cabinet::{Cabinet, Config, Home, Model},
    domain::{Backend, Cancel, ContextEstimate, Embedder, LEAD, Message, Mode, Request, Run, Sink, TokenCounter, text},
    engine::{Engine, EngineOptions, WorkingSet},
    protocol::shape,
    remote::{NetworkPolicy, Remote},
};

/// Routes each request by its model. It prints as where the models run.
pub struct BackendRouter {
    /// Absent until a local model is needed. Dropping it frees them all.
    pub engine: Option<Engine>,
    /// More runs will come, so every model stays loaded for as long as it fits.
    pub keep_warm: bool,
    /// Ranks passages by meaning. It runs in the engine, wherever the other models do.
    pub embedding: Option<Model>,
    /// The one whose models the engine has.
    cabinet: String,
    remote: Remote,
    home: Home,
    options: EngineOptions,
    policy: NetworkPolicy,
}

/// The models that `run` may call, and what to keep loaded for it.
pub fn working_set(cabinet: &Cabinet, run: &Run) -> WorkingSet {
    let models = shape::models(run);
    WorkingSet {
        pinned: models.first().map(|model| model.to_string()),
        // A member may be called again after it has answered, so its model is worth keeping.
        keep_warm: matches!(run.mode, Mode::Vote | Mode::Review | Mode::Auto),
        ..WorkingSet::of(models.iter().map(|model| &cabinet.models[*model]))
    }
}

impl BackendRouter {
    pub fn new(home: &Home, options: EngineOptions, policy: NetworkPolicy) -> Self {
        let (cabinet, remote) = Default::default();
        Self { engine: None, keep_warm: false, embedding: None, cabinet, remote, home: home.clone(), options, policy }
    }

    /// Opens the models that these runs of one cabinet may call, and no others. The first run's last speaker is pinned.
    pub fn open(&mut self, config: &Config, runs: &[&Run]) -> Result<()> {
        let mut all = WorkingSet { keep_warm: self.keep_warm, ..WorkingSet::default() };
        for run in runs {
            let cabinet = config.cabinet_of(&run.settings, shape::models(run))?;
            let mut set = working_set(&cabinet, run);
            self.embedding = cabinet.embedding;
            set.models.retain(|model| !all.models.contains(model));
            all.models.append(&mut set.models);
            (all.pinned, all.keep_warm) = (all.pinned.or(set.pinned), all.keep_warm || set.keep_warm);
        }
        self.select(&runs[0].settings.cabinet, all)?;
        let has_documents = runs.iter().any(|run| !run.settings.documents.is_empty());
        if let (Some(engine), Some(model), true) = (&mut self.engine, &self.embedding, has_documents) {
            // A fault is told when it is needed.
            let _ = engine.add_embedding_model(model);
        }
        Ok(())
    }

    /// Loads no weights and connects to nothing, so a failure costs nobody their warm models. An endpoint that the
    /// policy forbids is refused before any file is read. Another cabinet's models are unloaded.
    pub fn select(&mut self, cabinet: &str, mut set: WorkingSet) -> Result<()> {
        self.remote = Remote::open(&set.models, self.policy)?;
        set.models.retain(|model| !self.remote.serves(&model.name));
        match &mut self.engine {
            Some(engine) if self.cabinet == cabinet => engine.select(&set)?,
            _ if set.models.is_empty() => self.engine = None,
            _ => self.engine = Some(Engine::open(&set, &self.home, self.options.clone())?),
        }
        self.cabinet = cabinet.into();
        Ok(())
    }

    fn counter(&self, model: &str) -> &dyn TokenCounter {
        match &self.engine {
            Some(engine) if !self.remote.serves(model) => engine,
            _ => &self.remote,
        }
    }
}

impl TokenCounter for BackendRouter {
    fn capacity(&self, model: &str) -> Result<usize> {
        self.counter(model).capacity(model)
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        self.counter(model).count(model, messages)
    }
}

impl Backend for BackendRouter {
    fn admit(&mut self, forecast: &[Vec<ContextEstimate>], sink: Sink<'_>) -> Result<()> {
        let local = self.remote.unserved(forecast);
        self.engine.iter_mut().try_for_each(|engine| engine.admit(&local, sink))?;
        self.remote.admit(forecast, sink)
    }

    fn embedder(&mut self, cancel: &Cancel, sink: Sink<'_>) -> Result<Option<Box<dyn Embedder + '_>>> {
        let Some(model) = &self.embedding else { return Ok(None) };
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => none.insert(Engine::open(&WorkingSet::default(), &self.home, self.options.clone())?),
        };
        Ok(Some(Box::new(engine.embedding_model(model, cancel, sink)?)))
    }

    fn release(&mut self) {
        self.engine.iter_mut().for_each(Backend::release);
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        // A follow-up may go on from the Lead's answer.
        let is_kept = |call: &Request| {
            self.keep_warm && call.seat == LEAD && call.key.phase().answers() && call.key.part().is_empty()
        };
        let calls = round.iter().map(|call| Request { continued: call.continued || is_kept(call), ..call.clone() });
        let (served, local): (Vec<_>, Vec<_>) = calls.partition(|call| self.remote.serves(&call.model));
        let Self { engine, remote, .. } = self;
        match engine {
            Some(engine) if served.is_empty() => engine.run(&local, cancel, sink),
            Some(engine) if !local.is_empty() => together([(engine, &local), (remote, &served)], cancel, sink),
            _ => remote.run(round, cancel, sink),
        }
    }
}

/// Runs each back end's share on a thread, so that neither's events wait on the other's silence.
fn together(shares: [(&mut (dyn Backend + Send), &[Request]); 2], cancel: &Cancel, sink: Sink<'_>) {
    let (sender, events) = mpsc::channel();
    thread::scope(|scope| {
        for (backend, share) in shares {
            let sender = sender.clone();
            scope.spawn(move || backend.run(share, cancel, &mut |event| drop(sender.send(event))));
        }
        drop(sender);
        events.into_iter().for_each(sink);
    });
}

impl fmt::Display for BackendRouter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hardware = self.engine.iter().map(|engine| engine.planner.hardware().to_string());
        let servers = Some(text::list(self.remote.endpoints())).filter(|servers| !servers.is_empty());
        f.write_str(&hardware.chain(servers).collect::<Vec<_>>().join(", and on "))
    }
}
