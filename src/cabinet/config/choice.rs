//! `--model`: a cabinet made from another by changing its models. It is named for what changed, as in
//! `experts+legal=qwen3:8b`, and a run's record keeps the [`ModelChoice`] that makes it again.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::file::{CabinetEntry, ConfigFile, MAX_SEATS, known};
use crate::{
    cabinet::{Home, Installed, Model, digest, expand_home},
    domain::{LEAD, ModelChoice, Settings, text},
    regex,
};

/// A choice, resolved.
#[derive(Clone, Debug)]
pub struct Chosen {
    /// In terms that hold from any folder, and whatever else is installed.
    pub choice: ModelChoice,
    pub name: String,
    pub entry: CabinetEntry,
    /// The model that replaces any which a council names.
    pub everywhere: Option<String>,
    /// Those that `models.toml` does not have.
    pub models: IndexMap<String, Model>,
}

/// Where a model's name is looked up, besides other programs' folders.
struct ModelFinder<'a> {
    file: &'a ConfigFile,
    home: &'a Home,
    /// Those found that `file` does not have.
    added: IndexMap<String, Model>,
}

impl Chosen {
    pub fn resolve(mut choice: ModelChoice, file: &ConfigFile, home: &Home) -> Result<Self> {
        known("cabinet", &choice.cabinet, &file.cabinets)?;
        let mut entry = file.cabinets[&choice.cabinet].clone();
        let (mut name, mut finder) = (choice.cabinet.clone(), ModelFinder { file, home, added: IndexMap::new() });
        let everywhere = choice.everywhere.as_mut().map(|given| finder.add(given)).transpose()?;
        if let Some(model) = &everywhere {
            entry.seats.values_mut().chain([&mut entry.lead]).for_each(|seated| seated.clone_from(model));
            entry.note = None;
            name += &format!("+{model}");
        }
        choice.seats.sort_keys();
        for (seat, given) in &mut choice.seats {
            let seats = || text::list([LEAD].into_iter().chain(file.seats.keys().map(String::as_str)));
            let is_seat = seat == LEAD || file.seats.contains_key(seat);
            ensure!(is_seat, "--model names the seat `{seat}`, and the seats are {}", seats());
            let model = finder.add(given)?;
            name += &format!("+{seat}={model}");
            match seat.as_str() {
                LEAD => entry.lead = model,
                _ => drop(entry.seats.insert(seat.clone(), model)),
            }
        }
        ensure!(entry.seats.len() <= MAX_SEATS, "a cabinet may have {MAX_SEATS} seats at most");
        Ok(Self { choice, name, entry, everywhere, models: finder.added })
    }

    /// The options that make this cabinet.
    pub fn options(&self) -> String {
        let ModelChoice { cabinet, everywhere, seats } = &self.choice;
        let models = everywhere.iter().cloned().chain(seats.iter().map(|(seat, model)| format!("{seat}={model}")));
        models.fold(format!("--cabinet {cabinet}"), |line, model| format!("{line} --model {}", quoted(&model)))
    }
}

impl ModelFinder<'_> {
    /// Gives the name of the model that `given` means, and rewrites `given` to mean it for good.
    fn add(&mut self, given: &mut String) -> Result<String> {
        let Some((mut model, reference)) = self.find(given)? else { return Ok(given.clone()) };
        *given = reference;
        let is_another = |other: &Model| other.source() != model.source();
        if self.file.models.contains_key(&model.name) || self.added.get(&model.name).is_some_and(is_another) {
            model.name += &format!("-{}", &digest::key(given)[..4]);
        }
        let name = model.name.clone();
        self.added.insert(name.clone(), model);
        Ok(name)
    }

    /// The model and a lasting reference to it, or None for one of `models.toml`. A copy that is on this machine
    /// is preferred to a download.
    fn find(&self, given: &str) -> Result<Option<(Model, String)>> {
        ensure!(given != self.file.embedding, "{given} ranks passages, and cannot answer; give --model another");
        let own = self.file.models.get(given);
        if own.is_some_and(|model| model.repo.is_none() || model.locate(self.home).is_ok()) {
            return Ok(None);
        }
        let path = std::path::absolute(expand_home(Path::new(given)))?;
        let at_path = || Ok(Some((Model::of_file(&path), path.to_str().context("the path is not UTF-8")?.into())));
        if own.is_none() && path.is_file() {
            return at_path();
        }
        let installed = Installed::discover();
        if let Some(found) = installed.find(given)?.filter(|found| own.is_none() || found.model().is_ok()) {
            return Ok(Some((found.model()?.clone(), found.reference().into())));
        }
        match on_hub(given) {
            _ if own.is_some() => Ok(None),
            Some(model) => Ok(Some((model.clone(), format!("hf:{}", model.name)))),
            None if path.is_dir() => at_path(),
            None if regex!(r"(?i)^[/.~]|\.gguf$").is_match(given) => bail!("{} does not exist", path.display()),
            None => bail!(
                "there is no model `{given}`. Give a GGUF's path, OWNER/REPO:QUANT, or a name.\nOurs are {}.\n{}",
                text::list(self.file.models.keys().filter(|name| **name != self.file.embedding)),
                installed.summary()
            ),
        }
    }
}

/// What makes a run's cabinet.
pub fn of_run(settings: &Settings) -> ModelChoice {
    settings.choice.clone().unwrap_or_else(|| ModelChoice::none(&settings.cabinet))
}

/// As one word for a shell. Only a NUL cannot be quoted, and no path or argument holds one.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into()
}

pub fn parse(cabinet: &str, models: &[String]) -> Result<ModelChoice> {
    let mut choice = ModelChoice::none(cabinet);
    for given in models {
        // A file's name may hold `=` too.
        let seated = given.split_once('=').filter(|(seat, _)| !seat.contains('/') && !Path::new(given).is_file());
        let (replaced, model) = match seated {
            Some((seat, model)) => (choice.seats.insert(seat.into(), model.into()), model),
            None => (choice.everywhere.replace(given.clone()), given.as_str()),
        };
        ensure!(!model.is_empty(), "--model `{given}` names no model");
        if let Some(first) = replaced {
            bail!(
                "--model gives both {first} and {model} for one seat; give each its own, as in --model legal={model}"
            );
        }
    }
    Ok(choice)
}

/// `OWNER/REPO:QUANT`, or `OWNER/REPO:FILE.gguf` where the repo has several files of that quantisation.
fn on_hub(given: &str) -> Option<Model> {
    let parts =
        regex!(r"^(?:hf:|hf\.co/|huggingface\.co/)?(([\w-][\w.-]*/[\w-][\w.-]*):([\w./-]+))$").captures(given)?;
    let file = match &parts[3] {
        file if file.ends_with(".gguf") => file.into(),
        // Neither F16 nor Q6_K may match within a longer name, such as BF16 or Q6_K_L.
        quant => format!("*[-._]{quant}{{.,[-.]*.}}gguf"),
    };
    Some(Model { name: parts[1].into(), repo: Some(parts[2].into()), file: Some(file), ..Model::default() })
}

#[cfg(test)]
mod tests;
