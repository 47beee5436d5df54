mod choice;

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use strum::VariantNames;

use self::choice::Chosen;
use super::{
    Home, Model, Prices, TemplateName,
    councils::CouncilEntry,
    overlay::{self, overlay},
    prompts,
};
use crate::{
    domain::{Council, LEAD, Mode, ModelChoice, Refusal, Seat, Settings, text},
    refuse, regex,
};

const BUILT_IN: &str = include_str!("../../models.toml");

/// The plan's grammar has a branch for each subset of the seats.
const MAX_SEATS: usize = 8;

/// Every key is optional here, so that a user's file parses alone and its errors carry its own line numbers.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ConfigFile {
    default_cabinet: String,
    default_council: String,
    /// The model that ranks passages by meaning. Empty is none.
    embedding: String,
    models: IndexMap<String, Model>,
    seats: IndexMap<String, SeatEntry>,
    cabinets: IndexMap<String, CabinetEntry>,
    councils: IndexMap<String, CouncilEntry>,
    prices: Prices,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SeatEntry {
    description: String,
    prompt: Option<PathBuf>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CabinetEntry {
    note: Option<String>,
    lead: String,
    seats: IndexMap<String, String>,
}

/// The built-in `models.toml` with the user's laid over it, checked throughout.
#[derive(Clone, Debug)]
pub struct Config {
    file: ConfigFile,
    /// The cabinet that `--model` adds.
    chosen: Option<Chosen>,
    home: Home,
    /// The `--config` that commands in messages must repeat.
    given: Option<PathBuf>,
}

/// A Lead and its seats, resolved.
#[derive(Clone, Debug)]
pub struct Cabinet {
    pub name: String,
    pub note: Option<String>,
    /// How `--model` made it from another.
    pub choice: Option<ModelChoice>,
    pub lead: String,
    pub seats: Vec<Seat>,
    /// Set by [`Config::add_council`].
    pub council: Option<Council>,
    /// Each model once, the Lead first, with the council's.
    pub models: IndexMap<String, Model>,
    /// Ranks passages by meaning. The cabinet works without it.
    pub embedding: Option<Model>,
}

impl Config {
    /// Reads `given`, or else the `models.toml` in `home` if there is one. Every fault is a [`Refusal`].
    pub fn load(home: &Home, given: Option<&Path>) -> Result<Self> {
        let usual = home.config_file();
        let Some(path) = given.or(usual.exists().then_some(&usual)) else { return Self::built_in(home) };
        let file = ConfigFile::read(path).map_err(Refusal::of)?;
        Ok(Self { file, chosen: None, home: home.clone(), given: given.map(Path::to_owned) })
    }

    pub fn built_in(home: &Home) -> Result<Self> {
        Ok(Self { file: toml::from_str(BUILT_IN)?, chosen: None, home: home.clone(), given: None })
    }

    /// Makes these the defaults, where given.
    pub fn prefer(&mut self, cabinet: Option<&str>, council: Option<&str>) {
        cabinet.into_iter().for_each(|name| self.file.default_cabinet = name.into());
        council.into_iter().for_each(|name| self.file.default_council = name.into());
    }

    pub fn default_cabinet(&self) -> &str {
        &self.file.default_cabinet
    }

    pub fn prices(&self) -> Prices {
        self.file.prices.clone()
    }

    pub fn cabinet_names(&self) -> impl Iterator<Item = &str> {
        self.chosen.iter().map(|chosen| &chosen.name).chain(self.file.cabinets.keys()).map(String::as_str)
    }

    /// The cabinet of that name, or the default one.
    pub fn cabinet(&self, name: Option<&str>) -> Result<Cabinet> {
        let name = name.unwrap_or(&self.file.default_cabinet);
        let entry = match self.chosen(name) {
            Some(chosen) => &chosen.entry,
            None => {
                known("cabinet", name, &self.file.cabinets).map(|()| &self.file.cabinets[name]).map_err(Refusal::of)?
            }
        };
        let (options, choice) = (self.options(name), self.chosen(name).map(|chosen| chosen.choice.clone()));
        let used: IndexSet<_> = [&entry.lead].into_iter().chain(entry.seats.values()).collect();
        let models: IndexMap<_, _> =
            used.into_iter().map(|model| (model.clone(), self.model(model, &options))).collect();
        let seats = entry.seats.iter().map(|(seat, model)| self.seat(seat, &models[model])).collect::<Result<_>>()?;
        let uniform =
            (models.len() == 1).then(|| "a uniform cabinet: one model plays the Lead and every seat".to_owned());
        let notes: Vec<_> = uniform.into_iter().chain(entry.note.clone().filter(|note| !note.is_empty())).collect();
        let note = (!notes.is_empty()).then(|| notes.join("; "));
        let embedding = self.file.embedding().map(|model| self.model(model, &options));
        Ok(Cabinet {
            name: name.into(),
            note,
            choice,
            lead: entry.lead.clone(),
            seats,
            council: None,
            models,
            embedding,
        })
    }

    /// The same, with a council if `mode` may need one.
    pub fn cabinet_for(&self, mode: Mode, name: Option<&str>, council: Option<&str>) -> Result<Cabinet> {
        let mut cabinet = self.cabinet(name)?;
        if mode.needs_council() {
            self.add_council(&mut cabinet, council)?;
        }
        Ok(cabinet)
    }

    /// The cabinet and council that a saved run had. Refuses it if one of its `models` is no longer among theirs.
    pub fn cabinet_of(&self, settings: &Settings, models: IndexSet<&str>) -> Result<Cabinet> {
        let config = self.clone().with(settings.model_choice())?;
        let mut cabinet = config.cabinet(None)?;
        if let Some(council) = &settings.council {
            config.add_council(&mut cabinet, Some(&council.name))?;
        }
        if let Some(gone) = models.iter().find(|model| !cabinet.models.contains_key(**model)) {
            refuse!(
                "the run used {gone}, which the cabinet {} no longer has; give the --config that it had",
                cabinet.name
            );
        }
        cabinet.models.values_mut().for_each(|model| model.thinking = settings.thinking.or(model.thinking));
        Ok(cabinet)
    }

    /// Each council's name and description.
    pub fn councils(&self) -> impl Iterator<Item = (&str, &str)> {
        self.file.councils.iter().map(|(name, council)| (name.as_str(), council.description.as_str()))
    }

    /// Gives a cabinet the council of that name, or the default one, and the models that it needs.
    pub fn add_council(&self, cabinet: &mut Cabinet, name: Option<&str>) -> Result<()> {
        let name = name.unwrap_or(&self.file.default_council);
        known("council", name, &self.file.councils).map_err(Refusal::of)?;
        let everywhere = self.chosen(&cabinet.name).and_then(|chosen| chosen.everywhere.as_deref());
        let options = format!("{} --council {name}", self.options(&cabinet.name));
        let council = self.file.councils[name].resolve(name, &mut |given| {
            let model = match cabinet.lead_and_seats().find(|(seat, _)| *seat == given) {
                Some((_, model)) => model.name.clone(),
                None if let Some(model) = everywhere => model.into(),
                None if self.file.models.contains_key(given) => given.into(),
                None => anyhow::bail!("the cabinet {} has no seat `{given}`", cabinet.name),
            };
            Ok(cabinet.models.entry(model).or_insert_with_key(|model| self.model(model, &options)).speaker())
        });
        cabinet.council = Some(council.with_context(|| format!("council {name}")).map_err(Refusal::of)?);

        Ok(())
    }

    fn chosen(&self, cabinet: &str) -> Option<&Chosen> {
        self.chosen.as_ref().filter(|chosen| chosen.name == cabinet)
    }

    /// The options that select a cabinet.
    fn options(&self, cabinet: &str) -> String {
        self.chosen(cabinet).map_or_else(|| format!("--cabinet {cabinet}"), Chosen::options)
    }

    /// A model, with the options that make `fetch-models` fetch it.
    fn model(&self, name: &str, options: &str) -> Model {
        let config = |path: &PathBuf| format!(" --config {}", quoted(&path.to_string_lossy()));
        let fetch_command =
            format!("council fetch-models {options}{}", self.given.as_ref().map(config).unwrap_or_default());
        let entry = |name: &str| {
            self.chosen.as_ref().and_then(|chosen| chosen.models.get(name)).unwrap_or_else(|| &self.file.models[name])
        };
        let alone =
            |name: &str| Model { name: name.into(), fetch_command: fetch_command.clone(), ..entry(name).clone() };
        let draft = entry(name).draft.as_deref().filter(|draft| !draft.is_empty());
        Model { draft_model: draft.map(|draft| Box::new(alone(draft))), ..alone(name) }
    }

    fn seat(&self, name: &str, model: &Model) -> Result<Seat> {
        let entry = &self.file.seats[name];
        let description = entry.description.trim().into();
        Ok(Seat { name: name.into(), description, prompt: entry.prompt_text(name)?, speaker: model.speaker() })
    }
}

impl Cabinet {
    /// The models that only draft for the others. The cabinet works without them, more slowly.
    pub fn drafts(&self) -> Vec<&Model> {
        let drafts = self.models.values().filter_map(|model| model.draft_model.as_deref());
        let by_name: IndexMap<_, _> = drafts.map(|draft| (&draft.name, draft)).collect();
        by_name.into_values().filter(|draft| !self.models.contains_key(&draft.name)).collect()
    }

    /// The settings for an ordinary run, with a fresh seed.
    pub fn settings(&self) -> Settings {
        Settings {
            cabinet: self.name.clone(),
            cabinet_note: self.note.clone(),
            choice: self.choice.clone(),
            lead: self.models[&self.lead].speaker(),
            seats: self.seats.clone(),
            prompts: prompts::for_lead(&self.seats),
            seed: Settings::random_seed(),
            max_tokens: None,
            routes: None,
            plan: None,
            plan_only: false,
            council: self.council.clone(),
            stakes: None,
            redact: false,
            fast: false,
            thinking: None,
            without_calculator: false,
            documents: Vec::new(),
            earlier: None,
            matter: None,
            corrections: IndexMap::new(),
        }
    }

    /// `lead` and each seat, with its model.
    pub fn lead_and_seats(&self) -> impl Iterator<Item = (&str, &Model)> {
        let seats = self.seats.iter().map(|seat| (seat.name.as_str(), &self.models[&seat.speaker.model]));
        [(LEAD, &self.models[&self.lead])].into_iter().chain(seats)
    }
}

impl ConfigFile {
    fn read(path: &Path) -> Result<Self> {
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

    fn embedding(&self) -> Option<&str> {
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

    fn prompt_text(&self, name: &str) -> Result<String> {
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

/// As one word for a shell.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn known<T>(kind: &str, name: &str, entries: &IndexMap<String, T>) -> Result<()> {
    ensure!(entries.contains_key(name), "there is no {kind} `{name}`; the {kind}s are {}", text::list(entries.keys()));
    Ok(())
}

#[cfg(test)]
mod tests;
