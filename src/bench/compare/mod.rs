//! A sweep: every case through every mode, a batch at a time, saved as it goes.

mod denial;
mod design;
mod modes;
mod shares;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Context, Result, anyhow};

use self::denial::StopIfDenied;
pub use self::{
    design::Design,
    modes::{ModeSetup, USUAL_MODES},
};
use crate::{
    cabinet::Home,
    domain::{Backend, Cancel, Event, Run, Status},
    driver::{Job, RunBatch, RunService},
    engine::{KeepAwake, ThermalPolicy},
    refuse,
    runs::{Sweep, SweepLease, Sweeps, Trial},
};

/// The sweep's file is rewritten for each batch, and this many already take weeks.
const MAX_TRIALS: usize = 5_000;

/// Opens the back end for a run, without loading weights, or says why it cannot.
pub type Opener<'a> = &'a mut dyn FnMut(&ModeSetup, &Run) -> Result<Box<dyn Backend>>;

#[expect(clippy::large_enum_variant, reason = "each is passed on at once, and none is stored")]
pub enum SweepEvent<'a> {
    /// A batch of `count` trials begins or goes on, with this one. Those of a mode that cannot run are not counted.
    Began {
        trial: &'a Trial,
        count: usize,
        done: usize,
        of: usize,
    },
    /// With its run's place in the batch.
    Event(usize, Event),
    Ended(&'a Run),
    Skipped {
        what: &'a str,
        reason: &'a str,
    },
}

/// A sweep that this process alone may run.
pub struct Sweeper {
    pub sweep: Sweep,
    pub resumed: bool,
    design: Design,
    pub lease: SweepLease,
    service: RunService,
}

impl Sweeper {
    /// Takes up the newest sweep of the same design if it is unfinished, nobody is running it and `fresh` is not set.
    /// Otherwise begins one.
    pub fn open(design: Design, home: &Home, fresh: bool) -> Result<Self> {
        let trials = design.repeats.saturating_mul(design.cases.len() * design.modes.len());
        if !(1..=MAX_TRIALS).contains(&trials) {
            refuse!("a sweep makes from 1 to {MAX_TRIALS} runs, and this one would make {trials}");
        }
        let (sweeps, service, new) = (Sweeps::new(home), RunService::new(home), design.sweep());
        let same = sweeps.ids()?.into_iter().flat_map(|id| sweeps.load(&id)).find(|old| old.design == new.design);
        if let Some(old) = same.filter(|old| !old.finished && !fresh)
            && let Some(lease) = sweeps.lease(&old.id)?
        {
            // Read again, since its last holder may have added to it.
            return Ok(Self { sweep: sweeps.load(&old.id)?, resumed: true, design, lease, service });
        }
        let lease = sweeps.lease(&new.id)?.context("another sweep began at the same instant; try again")?;
        lease.save(&new)?;
        Ok(Self { sweep: new, resumed: false, design, lease, service })
    }

    /// Makes each trial that has not ended, and returns the sweep as it then stands.
    ///
    /// Each batch has a back end to itself, dropped before the next is opened. So only one mode's models are ever in
    /// memory, and every batch pays for its own loads, as a question asked alone does.
    pub fn run(mut self, open: Opener<'_>, cancel: &Cancel, watch: &mut dyn FnMut(SweepEvent<'_>)) -> Result<Sweep> {
        let (thermal, _awake) = (ThermalPolicy::from_env()?, KeepAwake::hold());
        let mut ended: Vec<_> = self.sweep.trials.iter().map(|trial| self.has_ended(trial)).collect();
        let ready = self.ready_modes(&ended, open, watch)?;
        let mut batches = self.batches(&ready);
        batches.iter_mut().for_each(|batch| batch.retain(|trial| !ended[*trial]));
        let mut done = ended.iter().filter(|ended| **ended).count();
        let (of, mut denials) = (done + batches.concat().len(), vec![None; self.design.modes.len()]);
        for (place, batch) in batches.iter().filter(|batch| !batch.is_empty()).enumerate() {
            let denial = &mut denials[batch[0] % self.design.modes.len()];
            done += batch.len();
            if denial.is_some() {
                batch.iter().for_each(|trial| self.sweep.trials[*trial].skipped.clone_from(denial));
                continue;
            }
            if place > 0 {
                thermal.pause("the next run", cancel, &mut |event| watch(SweepEvent::Event(0, event)));
            }
            if cancel.is_set() {
                break;
            }
            let (trial, count) = (&self.sweep.trials[batch[0]], batch.len());
            watch(SweepEvent::Began { trial, count, done: done - count, of });
            *denial = self.run_batch(batch, open, cancel, watch).unwrap_or_else(|cause| {
                batch.iter().for_each(|trial| self.skip(*trial, &cause, watch));
                None
            });
            batch.iter().for_each(|trial| ended[*trial] = self.has_ended(&self.sweep.trials[*trial]));
            self.lease.save(&self.sweep)?;
        }
        self.sweep.finished = ended.iter().all(|ended| *ended);
        self.lease.save(&self.sweep)?;
        Ok(self.sweep)
    }

    fn saved_run(&self, trial: &Trial) -> Option<Run> {
        self.service.store.load(trial.run.as_ref()?).ok()
    }

    /// A run that failed is a result like any other: trying it again would flatter its mode.
    fn has_ended(&self, trial: &Trial) -> bool {
        self.saved_run(trial).is_some_and(|run| !matches!(run.status, Status::Running | Status::Interrupted))
    }

    /// Trials are stored by repeat, then case, then mode.
    fn setup(&self, trial: usize) -> &ModeSetup {
        &self.design.modes[trial % self.design.modes.len()]
    }

    /// Every mode gets the same seed in a repeat.
    fn new_run(&self, trial: usize) -> Run {
        let (setup, cases) = (self.setup(trial), &self.sweep.cases);
        let case = &cases[trial / self.design.modes.len() % cases.len()];
        let seed = self.sweep.seed.wrapping_add(self.sweep.trials[trial].repeat as u64);
        let settings = self.design.settings(setup, seed);
        Run { case: Some(case.id.clone()), ..Run::new(setup.mode, &case.question, settings) }
    }

    /// Tries each mode's back end first, so that the user hears at once of one that cannot run.
    fn ready_modes(
        &mut self,
        ended: &[bool],
        open: Opener<'_>,
        watch: &mut dyn FnMut(SweepEvent<'_>),
    ) -> Result<Vec<usize>> {
        let mut ready = Vec::new();
        for (mode, setup) in self.design.modes.iter().enumerate() {
            let waiting: Vec<_> =
                (mode..ended.len()).step_by(self.design.modes.len()).filter(|at| !ended[*at]).collect();
            let tried = waiting.first().map(|trial| open(setup, &self.new_run(*trial)).map(drop));
            let skipped = tried.and_then(Result::err).map(|cause| format!("{cause:#}"));
            match &skipped {
                Some(reason) => watch(SweepEvent::Skipped { what: &setup.name, reason }),
                None => ready.push(mode),
            }
            waiting.into_iter().for_each(|trial| self.sweep.trials[trial].skipped.clone_from(&skipped));
        }
        self.lease.save(&self.sweep)?;
        Ok(ready)
    }

    /// Trials of one mode and repeat. The modes that can run take turns to go first, from batch to batch and from
    /// repeat to repeat, since a machine that has warmed up is slower.
    fn batches(&self, ready: &[usize]) -> Vec<Vec<usize>> {
        let (cases, modes, mut batches) =
            (Vec::from_iter(0..self.sweep.cases.len()), self.design.modes.len(), Vec::new());
        for repeat in 0..self.sweep.repeats {
            for (first, chunk) in (repeat..).zip(cases.chunks(self.design.batch)) {
                let trials = |mode| chunk.iter().map(|case| (repeat * cases.len() + case) * modes + mode).collect();
                batches.extend(ready.iter().cycle().skip(first).take(ready.len()).map(trials));
            }
        }
        batches
    }

    /// The trial's run as far as it got, or a new one. Its id is saved first, so that a crash cannot orphan its record.
    pub fn job(&mut self, trial: usize) -> Result<Job> {
        let job = self.unsaved_job(trial)?;
        self.lease.save(&self.sweep).map(|()| job)
    }

    fn unsaved_job(&mut self, trial: usize) -> Result<Job> {
        let job = match self.saved_run(&self.sweep.trials[trial]) {
            Some(saved) => self.service.reopen(&saved.id, |run| Ok(Run { status: Status::Running, ..run }))?,
            None => self.service.start(self.new_run(trial), true)?,
        };
        self.sweep.trials[trial].run = Some(job.run.id.clone());
        Ok(job)
    }

    /// A case that is refused, as too long for the mode or for its memory, is skipped alone. Gives the reason if a call
    /// was denied.
    fn run_batch(
        &mut self,
        batch: &[usize],
        open: Opener<'_>,
        cancel: &Cancel,
        watch: &mut dyn FnMut(SweepEvent<'_>),
    ) -> Result<Option<String>> {
        let started = Instant::now();
        let backend = open(self.setup(batch[0]), &self.new_run(batch[0]))?;
        let mut backend = StopIfDenied { backend, cancel, denial: None };
        let jobs: Vec<_> = batch.iter().map(|trial| self.unsaved_job(*trial)).collect();
        self.lease.save(&self.sweep)?;
        // Each trial that was admitted, with the number of calls that its run already had.
        let (mut trials, mut running) = (Vec::new(), RunBatch::default());
        for (&trial, job) in batch.iter().zip(jobs) {
            let admitted = job.and_then(|job| {
                let (made, sink) = (job.run.calls.len(), &mut |place, event| watch(SweepEvent::Event(place, event)));
                running.admit(&mut vec![job], &mut backend, sink).map(|()| made)
            });
            match admitted {
                Ok(made) => trials.push((trial, made)),
                Err(cause) => self.skip(trial, &cause, watch),
            }
        }
        let (mut runs, sink) = (BTreeMap::new(), &mut |place, event| watch(SweepEvent::Event(place, event)));
        while running.step(&mut backend, sink, &mut |place, run| _ = runs.insert(place, run)) {}

        let calls: Vec<_> = runs.values().zip(&trials).map(|(run, (_, made))| &run.calls[*made..]).collect();
        let shares = shares::of(started.elapsed().as_secs_f64(), &calls);
        for (((trial, made), run), share) in trials.into_iter().zip(runs.values()).zip(shares) {
            // After a crash the time of its earlier calls is lost, and a part would pass for the whole.
            let earlier = self.sweep.trials[trial].seconds.or((made == 0).then_some(0.0));
            self.sweep.trials[trial].seconds = earlier.filter(|_| run.untimed).map(|earlier| earlier + share);
            match backend.denial.as_ref().filter(|_| run.status == Status::Interrupted) {
                Some(denial) => self.skip(trial, &anyhow!("{denial}"), watch),
                None => watch(SweepEvent::Ended(run)),
            }
        }
        Ok(backend.denial)
    }

    fn skip(&mut self, trial: usize, cause: &anyhow::Error, watch: &mut dyn FnMut(SweepEvent<'_>)) {
        let Trial { case, mode, skipped, .. } = &mut self.sweep.trials[trial];
        let reason = skipped.insert(format!("{cause:#}"));
        watch(SweepEvent::Skipped { what: &format!("{case} in {mode}"), reason });
    }
}
