//! One back end for a cabinet whose models may be in this process or on servers.

use std::{fmt, sync::mpsc, thread};

use anyhow::Result;

use crate::{
    cabinet::{Cabinet, Home, Model},
    domain::{Backend, Cancel, Demand, Message, Mode, Request, Run, Sink, Sizer, text},
    engine::{Engine, Options, Planner},
    protocol,
    remote::{Reach, Remote},
};

/// Routes each request by its model. It prints as where the models run.
pub struct Fleet<Local = Engine> {
    /// Absent if every model is on a server.
    pub local: Option<Local>,
    remote: Remote,
}

impl Fleet {
    /// Loads no weights and connects to nothing. An endpoint out of `reach` is refused before any file is read.
    pub fn open(models: &[&Model], home: &Home, options: Options, reach: Reach) -> Result<Self> {
        Self::divide(models, options, reach, |local, options| Engine::open(local, home, options))
    }
}

impl Fleet<Planner> {
    /// One that only sizes calls. It needs no key and no vocabulary.
    pub fn for_planning(models: &[&Model], home: &Home, options: Options) -> Result<Self> {
        Self::divide(models, options, Reach::Nowhere, |local, options| Planner::open(local, home, options))
    }
}

impl<Local: Sizer> Fleet<Local> {
    fn divide(
        models: &[&Model],
        options: Options,
        reach: Reach,
        open: impl FnOnce(&[&Model], Options) -> Result<Local>,
    ) -> Result<Self> {
        let remote = Remote::open(models, reach)?;
        let local: Vec<_> = models.iter().copied().filter(|model| !remote.serves(&model.name)).collect();
        let options = Options { lead: options.lead.filter(|lead| !remote.serves(lead)), ..options };
        Ok(Self { local: (!local.is_empty()).then(|| open(&local, options)).transpose()?, remote })
    }

    /// The part of a forecast that falls to this process.
    pub fn local_part(&self, forecast: &[Vec<Demand>]) -> Vec<Vec<Demand>> {
        let local = |round: &Vec<Demand>| -> Vec<_> {
            round.iter().filter(|demand| !self.remote.serves(&demand.model)).cloned().collect()
        };
        forecast.iter().map(local).filter(|round| !round.is_empty()).collect()
    }

    fn sizer(&self, model: &str) -> &dyn Sizer {
        match &self.local {
            Some(local) if !self.remote.serves(model) => local,
            _ => &self.remote,
        }
    }
}

impl<Local: Sizer> Sizer for Fleet<Local> {
    fn room(&self, model: &str) -> Result<usize> {
        self.sizer(model).room(model)
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        self.sizer(model).count(model, messages)
    }
}

impl Backend for Fleet {
    fn admit(&mut self, forecast: &[Vec<Demand>], sink: Sink<'_>) -> Result<()> {
        let local = self.local_part(forecast);
        self.local.iter_mut().try_for_each(|engine| engine.admit(&local, sink))?;
        self.remote.admit(forecast, sink)
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let Self { local: engine, remote } = self;
        let (served, local): (Vec<_>, Vec<_>) = round.iter().cloned().partition(|call| remote.serves(&call.model));
        match engine {
            Some(engine) if served.is_empty() => engine.run(round, cancel, sink),
            Some(engine) if !local.is_empty() => together([(engine, &local), (remote, &served)], cancel, sink),
            _ => remote.run(round, cancel, sink),
        }
    }
}

/// The models that `run` may call, and `options` with what to keep loaded for it.
pub fn engagement<'a>(cabinet: &'a Cabinet, run: &Run, options: Options) -> (Vec<&'a Model>, Options) {
    let models: Vec<_> = protocol::models(run).into_iter().map(|model| &cabinet.models[model]).collect();
    // A member critiques after it has answered, so its model is worth keeping.
    let keep_warm = options.keep_warm || matches!(run.mode, Mode::Review | Mode::Auto);
    let options = Options { lead: Some(models[0].name.clone()), keep_warm, ..options };
    (models, options)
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

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hardware = self.local.iter().map(|engine| engine.planner.hardware().to_string());
        let servers = Some(text::list(self.remote.endpoints())).filter(|servers| !servers.is_empty());
        f.write_str(&hardware.chain(servers).collect::<Vec<_>>().join(", and on "))
    }
}
