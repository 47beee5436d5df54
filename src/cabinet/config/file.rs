//! `models.toml` as it is written, and its checks.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use strum::VariantNames;

use crate::{
    cabinet::{
        Model, Prices, TemplateName,
        councils::CouncilEntry,
        overlay::{self, overlay},
        prompts,
    },
    domain::{LEAD, text},
    regex,
};

const BUILT_IN: &str = include_str!("../../../models.toml");

/// The plan's grammar has a branch for each subset of the seats.
pub const MAX_SEATS: usize = 8;

/// Every key is optional here, so that a user's file parses alone and its errors carry its own line numbers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ConfigFile {
    pub default_cabinet: String,
    pub default_council: String,
    /// The model that ranks passages by meaning. Empty is none.
    pub embedding: String,
    pub models: IndexMap<String, Model>,
    pub seats: IndexMap<String, SeatEntry>,
    pub cabinets: IndexMap<String, CabinetEntry>,
    pub councils: IndexMap<String, CouncilEntry>,
    pub prices: Prices,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SeatEntry {
    pub description: String,
    prompt: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CabinetEntry {
    pub note: Option<String>,
    pub lead: String,
    pub seats: IndexMap<String, String>,
}

impl ConfigFile {
    pub fn built_in() -> Result<Self> {
        Ok(toml::from_str(BUILT_IN)?)
    }

    /// A user's file, laid over the built-in one.
    pub fn read(path: &Path) -> Result<Self> {
        let user = text::read_file(path)?;
        let merge = || {
            overlay::parse::<Self>(&user)?;
            let mut merged = toml::from_str(BUILT_IN)?;
            overlay(
                &mut merged,
                toml::from_str(&user)?,
                std::path::absolute(path)?.parent().context("it has no folder")?,
            );
            let mut file: Self = merged.try_into()?;
            file.place_seats();
            file.validate()?;
            anyhow::Ok(file)
        };
        merge().with_context(|| format!("bad config {}", path.display()))
    }

    /// A seat that has only a description, and that no cabinet names, joins each cabinet on its Lead's model.
    fn place_seats(&mut self) {
        for (name, seat) in &self.seats {
            if seat.prompt.is_none() && !self.cabinets.values().any(|cabinet| cabinet.seats.contains_key(name)) {
                for cabinet in self.cabinets.values_mut() {
                    cabinet.seats.insert(name.clone(), cabinet.lead.clone());
                }
            }
        }
    }

    fn validate(&self) -> Result<()> {
        for name in self.models.keys().chain(self.seats.keys()).chain(self.cabinets.keys()).chain(self.councils.keys())
        {
            ensure!(
                regex!(r"^\w[\w.-]*$").is_match(name),
                "the name `{name}` may hold only letters, digits, `_`, `-` and `.`"
            );
        }
        for (name, model) in &self.models {
            model
                .validate()
                .and_then(|()| validate_template(model))
                .and_then(|()| self.validate_draft(model))
                .with_context(|| format!("[models.{name}]"))?;
        }
        for (name, seat) in &self.seats {
            seat.validate(name).with_context(|| format!("[seats.{name}]"))?;
        }
        for (name, cabinet) in &self.cabinets {
            self.validate_cabinet(cabinet).with_context(|| format!("[cabinets.{name}]"))?;
        }
        for (name, council) in &self.councils {
            // Which model a seat stands for depends on the cabinet, so here any will do.
            let mut speaker = |given: &str| {
                if given != LEAD && !self.seats.contains_key(given) {
                    known("model", given, &self.models)?;
                }
                Ok(Model::default().speaker())
            };
            council.resolve(name, &mut speaker).with_context(|| format!("[councils.{name}]"))?;
        }
        self.validate_embedding().context("embedding")?;
        known("council", &self.default_council, &self.councils).context("default_council")?;
        known("cabinet", &self.default_cabinet, &self.cabinets).context("default_cabinet")
    }

    pub fn embedding(&self) -> Option<&str> {
        Some(self.embedding.as_str()).filter(|name| !name.is_empty())
    }

    fn validate_embedding(&self) -> Result<()> {
        let Some(name) = self.embedding() else { return Ok(()) };
        known("model", name, &self.models)?;
        ensure!(self.models[name].endpoint.is_none(), "{name} runs on a server; passages are embedded only here");
        Ok(())
    }

    fn validate_draft(&self, model: &Model) -> Result<()> {
        model.draft.iter().filter(|draft| !draft.is_empty()).try_for_each(|draft| known("model", draft, &self.models))
    }

    fn validate_cabinet(&self, cabinet: &CabinetEntry) -> Result<()> {
        ensure!(!cabinet.lead.is_empty(), "`lead` is missing");
        ensure!((1..=MAX_SEATS).contains(&cabinet.seats.len()), "`seats` must name from 1 to {MAX_SEATS} seats");
        known("model", &cabinet.lead, &self.models)?;
        for (seat, model) in &cabinet.seats {
            known("seat", seat, &self.seats)?;
            known("model", model, &self.models)?;
        }
        Ok(())
    }
}

impl SeatEntry {
    fn validate(&self, name: &str) -> Result<()> {
        ensure!(
            !prompts::RESERVED.contains(&name) && !name.starts_with("member-"),
            "`{name}` is reserved; choose another name"
        );
        ensure!(!self.description.trim().is_empty(), "`description` is missing; the Lead routes by it");
        self.prompt_text(name).map(drop)
    }

    pub fn prompt_text(&self, name: &str) -> Result<String> {
        match &self.prompt {
            Some(path) => prompts::from_file(path),
            None => Ok(prompts::built_in(name).unwrap_or_else(|| prompts::for_seat(&self.description))),
        }
    }
}

fn validate_template(model: &Model) -> Result<()> {
    if let Some(template) = &model.template {
        let exists = TemplateName::from_str(template).is_ok() || Path::new(template).is_file();
        ensure!(
            exists,
            "`template` must be one of {}, or a file; {template} is neither",
            text::list(TemplateName::VARIANTS)
        );
    }
    Ok(())
}

pub fn known<T>(kind: &str, name: &str, entries: &IndexMap<String, T>) -> Result<()> {
    ensure!(entries.contains_key(name), "there is no {kind} `{name}`; the {kind}s are {}", text::list(entries.keys()));
    Ok(())
}
