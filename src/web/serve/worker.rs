//! The one thread that owns the models. It keeps them loaded between questions.

use std::{collections::HashMap, time::Instant};

use anyhow::Result;

use super::{
    app::App,
    live::{LiveRun, RunEnd},
    memory_status::MemoryStatus,
    queue::{Task, Waiting, lock},
};
use crate::{
    domain::Run,
    driver::{BackendRouter, RunBatch},
};

/// Returns when the queue closes, with every model freed.
pub fn work(app: &App) {
    let mut router = BackendRouter::new(&app.home, app.options.engine.clone(), app.options.policy);
    router.keep_warm = true;
    while let Some(task) = app.queue.next() {
        match task {
            Task::Idle if !router.engine.as_mut().is_some_and(|engine| engine.planner.blocks_another_process()) => {}
            Task::Idle | Task::Unload => (router.engine, *lock(&app.memory_status)) = (None, MemoryStatus::default()),
            Task::Run(arrived) => run(app, &mut router, arrived),
        }
    }
}

/// Questions that come meanwhile join at the next round.
fn run(app: &App, router: &mut BackendRouter, mut arrived: Vec<Waiting>) {
    let (mut batch, mut lives, kind) = (RunBatch::default(), HashMap::new(), arrived[0].kind.clone());
    let mut numbers = 0..;
    let append = |live: &LiveRun, event| {
        lock(&app.memory_status).note(&event);
        live.append(event);
    };
    loop {
        for Waiting { job, live, .. } in arrived {
            let mut jobs = vec![job];
            let opened = open(app, router, batch.runs().chain([&jobs[0].run]));
            live.log.send_modify(|log| log.began = Some(Instant::now()));
            match opened.and_then(|()| batch.admit(&mut jobs, router, &mut |_, event| append(&live, event))) {
                Ok(()) => lives.extend(numbers.next().map(|number| (number, live))),
                Err(cause) => {
                    app.queue.abandon(jobs.remove(0), &live, Some(&cause));
                    // If the others' models will not open again, their own calls say so.
                    _ = open(app, router, batch.runs());
                }
            }
        }
        let mut over = Vec::new();
        let ended = &mut |number, run| {
            app.queue.end(&lives[&number], RunEnd { run, refused: false });
            over.push(number);
        };
        if !batch.step(router, &mut |number, event| append(&lives[&number], event), ended) {
            return;
        }
        // On a busy server a batch never ends.
        lives.retain(|number, _| !over.contains(number));
        arrived = app.queue.joining(&kind, batch.runs().count());
    }
}

fn open<'a>(app: &App, router: &mut BackendRouter, runs: impl Iterator<Item = &'a Run>) -> Result<()> {
    let runs: Vec<_> = runs.collect();
    let Some(first) = runs.first() else { return Ok(()) };
    router.open(&app.config, &runs)?;
    let budget = router.engine.as_mut().and_then(|engine| engine.planner.budget().ok());
    lock(&app.memory_status).open(&first.settings.cabinet, budget.map(|budget| budget.bytes));
    Ok(())
}
