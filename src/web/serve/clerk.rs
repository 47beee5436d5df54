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
    domain::{Event, Run, Status},
    driver::{self, Fleet, Standby},
};

/// Returns when the docket closes, with every model freed.
pub fn work(app: &App) {
    let mut standby = app.standby();
    while let Some(task) = app.docket.next() {
        match task {
            Task::Idle if !standby.is_in_the_way() => {}
            Task::Idle | Task::Unload => {
                standby.unload();
                *lock(&app.holdings) = Holdings::default();
            }
            Task::Hear(jobs) => match fleet_for(app, &mut standby, &jobs[0].matter) {
                Ok(fleet) => hear(app, fleet, jobs),
                Err(cause) => jobs.into_iter().for_each(|job| app.docket.abandon(job, Some(&cause))),
            },
        }
    }
}

fn fleet_for<'a>(app: &App, standby: &'a mut Standby, Matter { cabinet, run, .. }: &Matter) -> Result<&'a mut Fleet> {
    let was_open = standby.serves(cabinet, run);
    let fleet = standby.fleet(cabinet, run)?;
    if !was_open {
        let budget = fleet.local.as_mut().map(|engine| engine.planner.budget()).transpose()?;
        *lock(&app.holdings) = Holdings::new(&cabinet.name, budget.map(|budget| budget.bytes));
    }
    Ok(fleet)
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
