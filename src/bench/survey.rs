//! A cabinet's models and its memory plan, found without loading any weights.

mod catalog;
mod installed;

use std::path::PathBuf;

use anyhow::Result;
use indexmap::IndexSet;
use serde::Serialize;

pub use self::{
    catalog::{Catalog, CatalogEntry},
    installed::InstalledRow,
};
use crate::{
    cabinet::{Cabinet, Home, Model},
    domain::{CHAIRMAN, ContextEstimate, Message, Mode, Phase, Run, TokenCounter},
    driver,
    engine::{Budget, EngineOptions, Header, MemoryPlanner},
    protocol,
    remote::{NetworkPolicy, Remote},
};

/// Of English prose, in the vocabularies that chat models use.
const BYTES_PER_TOKEN: usize = 4;

pub struct Survey<'a> {
    /// The Lead and the seats, then the council's members and chairman.
    pub rows: Vec<ModelRow<'a>>,
    /// None until every model is fetched, and where all of them are on servers.
    pub plan: Result<Option<LoadPlan>>,
}

#[derive(Serialize)]
pub struct ModelRow<'a> {
    pub seat: &'a str,
    pub model: &'a str,
    pub path: Option<PathBuf>,
    pub endpoint: Option<String>,
    pub bytes: Option<u64>,
    pub quantization: Option<String>,
    pub licence: Option<&'a str>,
    pub backbone_cutoff: Option<&'a str>,
    pub fine_tune_date: Option<&'a str>,
    /// Why it cannot run yet.
    pub problem: Option<String>,
}

#[derive(Serialize)]
pub struct LoadPlan {
    pub budget: Budget,
    pub steps: Vec<LoadStep>,
    pub predicted_peak_bytes: u64,
    pub all_loaded_bytes: u64,
}

#[derive(Serialize)]
pub struct LoadStep {
    pub calls: IndexSet<String>,
    pub loaded: Vec<String>,
    pub peak_bytes: u64,
}

impl<'a> Survey<'a> {
    pub fn of(cabinet: &'a Cabinet, home: &Home, options: EngineOptions, keep_warm: bool) -> Self {
        let members = cabinet.council.iter().flat_map(|council| {
            let members = council.members.iter().map(|member| (member.name.as_str(), &member.speaker));
            let speakers = members.chain([(CHAIRMAN, &council.chairman)]);
            speakers.map(|(name, speaker)| (name, &cabinet.models[&speaker.model]))
        });
        let rows =
            cabinet.lead_and_seats().chain(members).map(|(seat, model)| ModelRow::new(seat, model, home)).collect();
        let survey = Self { rows, plan: Ok(None) };
        if survey.is_fetched() {
            Self { plan: LoadPlan::of(cabinet, home, options, keep_warm), ..survey }
        } else {
            survey
        }
    }

    pub fn is_fetched(&self) -> bool {
        self.rows.iter().all(|row| row.path.is_some() || row.endpoint.is_some())
    }

    /// Each line once, so that the command which fetches them all is given once, last.
    pub fn problems(&self) -> Vec<&str> {
        let mut lines: IndexSet<_> =
            self.rows.iter().filter_map(|row| row.problem.as_deref()).flat_map(str::lines).collect();
        lines.sort_by_key(|line| line.starts_with("Run: "));
        lines.into_iter().collect()
    }
}

impl<'a> ModelRow<'a> {
    fn new(seat: &'a str, model: &'a Model, home: &Home) -> Self {
        let located = model.locate(home);
        let header = located.as_ref().map_err(|problem| format!("{problem:#}"));
        let header =
            header.and_then(|located| Header::cached(home, &located.files).map_err(|problem| format!("{problem:#}")));
        Self {
            seat,
            model: &model.name,
            path: located.ok().map(|located| located.files[0].clone()),
            endpoint: model.shown_endpoint(),
            bytes: header.as_ref().ok().map(|header| header.file_bytes),
            quantization: header.as_ref().ok().map(|header| header.quantization.clone()),
            licence: model.licence.as_deref(),
            backbone_cutoff: model.backbone_cutoff.as_deref(),
            fine_tune_date: model.fine_tune_date.as_deref(),
            problem: header.err().filter(|_| model.endpoint.is_none()),
        }
    }
}

/// Counts from headers alone. Its estimates do for a sample question, and never for a real one.
struct RoughCounter<'a>(&'a MemoryPlanner, &'a Remote);

impl TokenCounter for RoughCounter<'_> {
    fn capacity(&self, model: &str) -> Result<usize> {
        self.1.capacity(model).or_else(|_| Ok(self.0.entry(model)?.capacity()))
    }

    fn count(&self, _: &str, messages: &[Message]) -> Result<usize> {
        Ok(messages.iter().map(|message| message.content.len().div_ceil(BYTES_PER_TOKEN)).sum())
    }
}

impl LoadPlan {
    /// For a question of ordinary length: a review if the cabinet has a council. None if every model is on a server.
    pub fn of(cabinet: &Cabinet, home: &Home, options: EngineOptions, keep_warm: bool) -> Result<Option<Self>> {
        let run = Run::sample(if cabinet.council.is_some() { Mode::Review } else { Mode::Experts }, cabinet.settings());
        let mut set = driver::working_set(cabinet, &run);
        let remote = Remote::open(&set.models, NetworkPolicy::Nowhere)?;
        set.models.retain(|model| !remote.serves(&model.name));
        set.keep_warm |= keep_warm;
        if set.models.is_empty() {
            return Ok(None);
        }
        let mut planner = MemoryPlanner::open(&set, home, options)?;
        let forecast = remote.unserved(&protocol::forecast(&run, &RoughCounter(&planner, &remote))?);
        let name = |ContextEstimate { key, .. }: &ContextEstimate| match (key.phase(), key.seat()) {
            (Phase::Consult, Some(seat)) => seat.to_owned(),
            (phase, _) => phase.to_string(),
        };
        let steps = planner.plan(&forecast)?.into_iter().map(|step| {
            let calls = step.calls.into_iter().map(name).collect();
            LoadStep { calls, loaded: step.loaded, peak_bytes: step.peak_bytes }
        });
        let (steps, all_loaded_bytes) = (steps.collect::<Vec<_>>(), planner.all_loaded_bytes());
        let predicted_peak_bytes = steps.iter().map(|step| step.peak_bytes).max().unwrap_or(0);
        Ok(Some(Self { budget: planner.budget()?, steps, predicted_peak_bytes, all_loaded_bytes }))
    }
}
