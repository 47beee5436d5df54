//! One back end for a cabinet whose models may be in this process or on servers.

use std::{fmt, sync::mpsc, thread};

use anyhow::Result;

use crate::{
    cabinet::{Home, Model},
    domain::{Backend, Cancel, Demand, Message, Request, Sink, Sizer, text},
    engine::{Engine, Options},
    remote::{Reach, Remote},
};

/// Routes each request by its model. It prints as where the models run.
pub struct Fleet {
    /// Absent if no model is local.
    engine: Option<Engine>,
    remote: Remote,
}

impl Fleet {
    /// Loads no weights and connects to nothing. An endpoint out of `reach` is refused before any file is read.
    pub fn open(models: &[&Model], home: &Home, options: Options, reach: Reach) -> Result<Self> {
        let remote = Remote::open(models, reach)?;
        let local: Vec<_> = models.iter().copied().filter(|model| !remote.serves(&model.name)).collect();
        let options = Options { lead: options.lead.filter(|lead| !remote.serves(lead)), ..options };
        let engine = (!local.is_empty()).then(|| Engine::open(&local, home, options)).transpose()?;
        Ok(Self { engine, remote })
    }

    pub fn engine(&mut self) -> Option<&mut Engine> {
        self.engine.as_mut()
    }

    /// The part of a forecast that falls to the engine.
    pub fn local(&self, forecast: &[Vec<Demand>]) -> Vec<Vec<Demand>> {
        let local = |round: &Vec<Demand>| -> Vec<_> {
            round.iter().filter(|demand| !self.remote.serves(&demand.model)).cloned().collect()
        };
        forecast.iter().map(local).filter(|round| !round.is_empty()).collect()
    }

    fn sizer(&self, model: &str) -> &dyn Sizer {
        match &self.engine {
            Some(engine) if !self.remote.serves(model) => engine,
            _ => &self.remote,
        }
    }
}

impl Sizer for Fleet {
    fn room(&self, model: &str) -> Result<usize> {
        self.sizer(model).room(model)
    }

    fn count(&self, model: &str, messages: &[Message]) -> Result<usize> {
        self.sizer(model).count(model, messages)
    }
}

impl Backend for Fleet {
    fn admit(&mut self, forecast: &[Vec<Demand>], sink: Sink<'_>) -> Result<()> {
        let local = self.local(forecast);
        self.engine.iter_mut().try_for_each(|engine| engine.admit(&local, sink))?;
        self.remote.admit(forecast, sink)
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let Self { engine, remote } = self;
        let (served, local): (Vec<_>, Vec<_>) = round.iter().cloned().partition(|call| remote.serves(&call.model));
        match engine {
            Some(engine) if served.is_empty() => engine.run(round, cancel, sink),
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

impl fmt::Display for Fleet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hardware = self.engine.iter().map(|engine| engine.hardware().to_string());
        let servers = Some(text::list(self.remote.endpoints())).filter(|servers| !servers.is_empty());
        f.write_str(&hardware.chain(servers).collect::<Vec<_>>().join(", and on "))
    }
}
