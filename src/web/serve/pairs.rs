//! An A/B pair is a sweep of one case in two modes, so `bench score` and `report` see it like any other.

use std::{sync::Arc, thread, time::Duration};

use axum::http::StatusCode;
use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    app::App,
    error::{ApiError, ApiResult},
    live::LiveRun,
};
use crate::{
    bench::{
        compare::{Design, ModeSetup, Sweeper},
        score,
    },
    cabinet::Case,
    domain::{Mode, Status},
    driver::{self, Deletion},
    refuse,
    runs::{Comparison, Marks, Met, Sweep, SweepLease, Sweeps},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PairRequest {
    case: String,
    first: PairSide,
    second: PairSide,
    max_tokens: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PairSide {
    mode: Mode,
    cabinet: Option<String>,
}

/// By the token of a sheet, and then by an item's place in the rubric, from 0.
#[derive(Deserialize)]
pub struct Marking(IndexMap<String, IndexMap<usize, Met>>);

impl PairRequest {
    /// Puts both runs in the queue, and gives the sweep's id.
    pub fn begin(self, app: &App, check: bool) -> ApiResult<String> {
        let (case, max_tokens) = (Case::find(&self.case)?, driver::token_limit(self.max_tokens)?);
        let setup = |PairSide { mode, cabinet }| -> ApiResult<_> {
            let cabinet = app.config.cabinet_for(mode, cabinet.as_deref(), None)?;
            Ok(ModeSetup { name: format!("{mode}:{}", cabinet.name), mode, cabinet, paid: None })
        };
        let modes = vec![setup(self.first)?, setup(self.second)?];
        if modes[0].name == modes[1].name {
            refuse!("both sides are {}; change a mode or a cabinet", modes[0].name);
        } else if case.rubric.is_empty() {
            refuse!("the case {} has no rubric to mark", case.id);
        }
        let design =
            Design { cases: vec![case], documents: Vec::new(), modes, repeats: 1, seed: None, max_tokens, batch: 1 };
        let mut sweeper = Sweeper::open(design, &app.home, true)?;
        sweeper.sweep.from_page = Some(true);
        let mut jobs = vec![sweeper.job(0)?, sweeper.job(1)?];
        // Whichever goes first may pay for a load, and would be known by its place.
        fastrand::shuffle(&mut jobs);
        let (id, Sweeper { sweep, lease, .. }) = (sweeper.sweep.id.clone(), sweeper);
        match app.check(&jobs, check).and_then(|()| app.submit(jobs, true)) {
            Ok(lives) => save_when_ended(sweep, lease, lives),
            Err(error) => {
                drop(lease);
                app.runs.delete_sweep(&id)?;
                return Err(error);
            }
        }
        Ok(id)
    }
}

/// Holds the lease until these runs end, and then saves whether the sweep is finished.
fn save_when_ended(mut sweep: Sweep, lease: SweepLease, lives: Vec<Arc<LiveRun>>) {
    tokio::spawn(async move {
        sweep.finished = true;
        for live in lives {
            live.wait_for(|_| false).await;
            sweep.finished &= live.log.borrow().end.as_ref().is_some_and(|end| end.run.status != Status::Interrupted);
        }
        // The page goes by the runs themselves, so it loses nothing if this fails.
        _ = tokio::task::spawn_blocking(move || lease.save(&sweep)).await;
    });
}

/// [`save_when_ended`] keeps the lease for a moment after the runs have ended, so that long is waited.
fn lease_again(sweeps: &Sweeps, id: &str) -> ApiResult<SweepLease> {
    for _ in 0..100 {
        match sweeps.lease(id)? {
            Some(lease) => return Ok(lease),
            None => thread::sleep(Duration::from_millis(20)),
        }
    }
    Err(ApiError::new(StatusCode::CONFLICT, format!("another process is running the pair `{id}`")))
}

impl Marking {
    /// Gives how many of the answers are still not marked in full.
    pub fn record(self, app: &App, id: &str) -> ApiResult<usize> {
        let comparison = app.pair(id)?;
        let (offered, mut marked) = (score::sheets(&comparison), Vec::new());
        for (token, given) in self.0 {
            let Some(mut sheet) = offered.iter().find(|sheet| sheet.token == token).cloned() else {
                refuse!("the answer `{token}` is not in this pair");
            };
            // What was read a moment ago must not undo a mark from another tab.
            sheet.marks.iter_mut().for_each(|mark| mark.met = None);
            for (place, met) in given {
                let Some(mark) = sheet.marks.get_mut(place) else { refuse!("the rubric has no item {place}") };
                mark.met = Some(met);
            }
            marked.push(sheet);
        }
        score::record(&comparison, &marked, &Marks::new(&app.home))?;
        Ok(app.pair(id)?.unmarked())
    }
}

impl App {
    /// Resuming from a run's own page would show its answer under its mode.
    pub(super) fn resume_pair(&self, id: &str) -> ApiResult<()> {
        let unanswered = self.pair(id)?.entries.into_iter().filter(|entry| entry.run.answer.is_none());
        let jobs = unanswered.map(|entry| self.runs.resume(&entry.run.id)).collect::<anyhow::Result<_>>()?;
        let sweeps = Sweeps::new(&self.home);
        let lease = lease_again(&sweeps, id)?;
        save_when_ended(sweeps.load(id)?, lease, self.submit(jobs, true)?);
        Ok(())
    }

    /// With its runs and their marks.
    pub(super) fn delete_pair(&self, id: &str) -> ApiResult<Deletion> {
        if !self.pending(self.pair(id)?.sweep.as_ref()).is_empty() {
            return Err(ApiError::new(StatusCode::CONFLICT, "this pair is still running; stop it first"));
        }
        drop(lease_again(&Sweeps::new(&self.home), id)?);
        Ok(self.runs.delete_sweep(id)?)
    }

    /// The runs of a pair that are waiting or going on.
    pub(super) fn pending(&self, sweep: Option<&Sweep>) -> Vec<Arc<LiveRun>> {
        sweep.into_iter().flat_map(Sweep::runs).filter_map(|id| self.queue.live(id)).collect()
    }

    pub(super) fn pair(&self, id: &str) -> ApiResult<Comparison> {
        let sweeps = Sweeps::new(&self.home);
        let known = sweeps.ids()?.iter().any(|known| known == id);
        match known.then(|| sweeps.load(id)).transpose()?.filter(Sweep::is_pair) {
            Some(sweep) => Ok(Comparison::of_sweep(sweep, &self.home)),
            None => Err(ApiError::new(StatusCode::NOT_FOUND, format!("there is no pair `{id}`"))),
        }
    }
}
