//! The one thread that owns the models. It keeps them loaded between questions.

use std::{sync::Arc, time::Instant};

use anyhow::Result;

use super::{
    app::App,
    live::{LiveRun, RunEnd},
    memory_status::MemoryStatus,
    queue::{Task, lock},
};
use crate::driver::{self, BackendRouter, Job};

/// Returns when the queue closes, with every model freed.
pub fn work(app: &App) {
    let mut router = BackendRouter::new(&app.home, app.options.engine.clone(), app.options.policy);
    router.keep_warm = true;
    while let Some(task) = app.queue.next() {
        match task {
            Task::Idle if !router.engine.as_mut().is_some_and(|engine| engine.planner.blocks_another_process()) => {}
            Task::Idle | Task::Unload => (router.engine, *lock(&app.memory_status)) = (None, MemoryStatus::default()),
            Task::Run(jobs, lives) => run_or_bisect(app, &mut router, jobs, &lives),
        }
    }
}

/// One run that is refused refuses its batch, before anything is loaded. Halving finds it.
fn run_or_bisect(app: &App, router: &mut BackendRouter, mut jobs: Vec<Job>, lives: &[Arc<LiveRun>]) {
    match run(app, router, &mut jobs, lives) {
        Ok(()) => {}
        Err(cause) if jobs.len() == 1 => app.queue.abandon(jobs.remove(0), &lives[0], Some(&cause)),
        Err(_) => {
            let half = jobs.len() / 2;
            let later = jobs.split_off(half);
            run_or_bisect(app, router, jobs, &lives[..half]);
            run_or_bisect(app, router, later, &lives[half..]);
        }
    }
}

fn run(app: &App, router: &mut BackendRouter, jobs: &mut [Job], lives: &[Arc<LiveRun>]) -> Result<()> {
    router.open(&app.config, &jobs.iter().map(|job| &job.run).collect::<Vec<_>>())?;
    let budget = router.engine.as_mut().and_then(|engine| engine.planner.budget().ok());
    lock(&app.memory_status).open(&jobs[0].run.settings.cabinet, budget.map(|budget| budget.bytes));
    lives.iter().for_each(|live| live.log.send_modify(|log| log.began = Some(Instant::now())));
    let mut sink = |index: usize, event| {
        lock(&app.memory_status).note(&event);
        lives[index].append(event);
    };
    driver::run_batch(jobs, router, &mut sink, &mut |index, run| {
        app.queue.end(&lives[index], RunEnd { run, refused: false })
    })
}
