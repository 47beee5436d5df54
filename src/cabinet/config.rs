mod choice;
mod file;

use std::{
    borrow::Cow,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};

use self::{
    choice::{Chosen, quoted},
    file::{ConfigFile, known},
};
use super::{Home, Model, Prices, prompts};
use crate::{
    domain::{Council, LEAD, Mode, ModelChoice, Refusal, Seat, Settings},
    refuse,
};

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
        // A link whose file has gone is a fault, and not the absence of a config.
        let own = (usual.exists() || usual.is_symlink()).then_some(usual.as_path());
        let Some(path) = given.or(own) else { return Self::built_in(home) };
        let file = ConfigFile::read(path).map_err(Refusal::of)?;
        Ok(Self { file, chosen: None, home: home.clone(), given: given.map(Path::to_owned) })
    }

    pub fn built_in(home: &Home) -> Result<Self> {
        Ok(Self { file: ConfigFile::built_in()?, chosen: None, home: home.clone(), given: None })
    }

    /// Makes these the defaults, where given.
    pub fn prefer(&mut self, cabinet: Option<&str>, council: Option<&str>) {
        cabinet.into_iter().for_each(|name| self.file.default_cabinet = name.into());
        council.into_iter().for_each(|name| self.file.default_council = name.into());
    }

    /// Changes the models of `cabinet`, or of the default one, and makes the result the default. Each of `models`
    /// is `MODEL` or `SEAT=MODEL`. Every fault is a [`Refusal`].
    pub fn choose(self, cabinet: Option<&str>, models: &[String]) -> Result<Self> {
        if models.is_empty() {
            return Ok(self);
        }
        let choice = choice::parse(cabinet.unwrap_or(&self.file.default_cabinet), models).map_err(Refusal::of)?;
        self.with(choice)
    }

    /// With this one's choice made on another cabinet, if one is given, which is then the default.
    pub fn based_on(&self, cabinet: Option<&str>) -> Result<Cow<'_, Self>> {
        self.laid_over(cabinet.map(ModelChoice::none))
    }

    /// For a follow-up: the default is the `earlier` run's cabinet, with this one's choice made on it.
    pub fn after(&self, earlier: Option<&Settings>) -> Result<Cow<'_, Self>> {
        self.laid_over(earlier.map(choice::of_run))
    }

    fn laid_over(&self, base: Option<ModelChoice>) -> Result<Cow<'_, Self>> {
        let Some(mut base) = base else { return Ok(Cow::Borrowed(self)) };
        match self.chosen.as_ref().map(|chosen| chosen.choice.clone()) {
            Some(own) if own.everywhere.is_some() => base = ModelChoice { cabinet: base.cabinet, ..own },
            Some(own) => base.seats.extend(own.seats),
            None => {}
        }
        self.clone().with(base).map(Cow::Owned)
    }

    /// With this choice, in place of any that it had, as the default cabinet.
    fn with(mut self, choice: ModelChoice) -> Result<Self> {
        self.chosen = None;
        self.file.default_cabinet.clone_from(&choice.cabinet);
        if choice != ModelChoice::none(&choice.cabinet) {
            let chosen = Chosen::resolve(choice, &self.file, &self.home).map_err(Refusal::of)?;
            self.file.default_cabinet.clone_from(&chosen.name);
            self.chosen = Some(chosen);
        }
        Ok(self)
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
        let config = self.clone().with(choice::of_run(settings))?;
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
            stop_strings: Vec::new(),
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

#[cfg(test)]
mod tests;
