//! The one thread that owns the models. It keeps one cabinet open between questions.

use std::time::Instant;

use anyhow::Result;

use super::{
    App,
    docket::{Job, Matter, Task},
    holdings::Holdings,
    live::End,
    lock,
};
use crate::{
    cabinet::Cabinet,
    domain::{Event, Run, Status},
    driver::{self, Fleet},
    engine::Options,
    remote::Reach,
};

struct Open {
    cabinet: String,
    models: Vec<String>,
    fleet: Fleet,
}

/// Returns when the docket closes, with every model freed.
pub fn work(app: &App) {
    let mut open = None;
    while let Some(task) = app.docket.next() {
        match task {
            Task::Unload => shut(app, &mut open),
            Task::Hear(jobs) => match fleet_for(app, &mut open, &jobs[0].matter) {
                Ok(fleet) => hear(app, fleet, jobs),
                Err(cause) => jobs.into_iter().for_each(|job| app.docket.abandon(job, Some(&cause))),
            },
        }
    }
}

/// A back end as the server uses one: every model stays loaded for as long as it fits, and the Lead longest.
pub fn open_fleet<'a>(
    app: &App,
    cabinet: &Cabinet,
    models: impl IntoIterator<Item = &'a str>,
    reach: Reach,
) -> Result<Fleet> {
    let models: Vec<_> = models.into_iter().map(|model| &cabinet.models[model]).collect();
    let (memory_budget, lead) = (app.options.memory_budget, Some(cabinet.lead.clone()));
    Fleet::open(&models, &app.home, Options { memory_budget, lead, keep_warm: true, ..Options::default() }, reach)
}

fn shut(app: &App, open: &mut Option<Open>) {
    *open = None;
    *lock(&app.holdings) = Holdings::default();
}

fn fleet_for<'a>(app: &App, open: &'a mut Option<Open>, matter: &Matter) -> Result<&'a mut Fleet> {
    let (cabinet, models) = (&matter.cabinet, matter.models());
    let serves = |open: &Open| {
        open.cabinet == cabinet.name && models.iter().all(|model| open.models.iter().any(|opened| opened == model))
    };
    if let Some(kept) = open.take_if(|open| serves(open)) {
        return Ok(&mut open.insert(kept).fleet);
    }
    // Opening loads no weights, so a cabinet that cannot be opened costs nobody their warm models.
    let mut fleet = open_fleet(app, cabinet, models.iter().copied(), app.options.reach)?;
    shut(app, open);
    let budget = fleet.engine().map(|engine| engine.budget()).transpose()?;
    *lock(&app.holdings) = Holdings::new(&cabinet.name, budget.map(|budget| budget.bytes));
    let models = models.into_iter().map(String::from).collect();
    Ok(&mut open.insert(Open { cabinet: cabinet.name.clone(), models, fleet }).fleet)
}

fn hear(app: &App, fleet: &mut Fleet, mut jobs: Vec<Job>) {
    for job in &mut jobs {
        // The driver takes a lease of its own.
        job.lease = None;
        job.live.log.send_modify(|log| log.began = Some(Instant::now()));
    }
    let runs = jobs.iter().map(|job| (job.matter.run.clone(), job.live.cancel.clone())).collect();
    let store = jobs[0].matter.saved.then_some(&app.store);
    let end = |job: &Job, run| app.docket.end(&job.live, End { run, refused: false });
    let driven = driver::drive_all(runs, fleet, store, &mut |index, event| {
        let job = &jobs[index];
        lock(&app.holdings).note(&event);
        if event != Event::Ended {
            return job.live.append(event);
        }
        // It need not wait for the rest of its batch, unless its last save failed and the record is behind.
        let is_final = |run: &Run| run.status != Status::Interrupted || job.live.cancel.is_set();
        if let Some(run) = store.and_then(|store| store.load(&job.live.run.id).ok()).filter(is_final) {
            end(job, run);
        }
    });
    match driven {
        Ok(runs) => jobs.iter().zip(runs).for_each(|(job, run)| end(job, run)),
        // One run that is refused refuses its batch, before anything is loaded. Halving finds it.
        Err(_) if jobs.len() > 1 => {
            let mut later = jobs.split_off(jobs.len() / 2);
            later.iter_mut().for_each(|job| job.lease = store.and_then(|store| store.lease(&job.live.run.id).ok()));
            [jobs, later].into_iter().for_each(|half| hear(app, fleet, half));
        }
        Err(cause) => app.docket.abandon(jobs.remove(0), Some(&cause)),
    }
}
