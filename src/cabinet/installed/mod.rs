//! The models that other programs keep on this machine. Their folders are only ever read.

mod go_template;
mod lm_studio;
mod model;
mod ollama;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use walkdir::WalkDir;

pub use self::model::{App, InstalledModel};
use crate::domain::text;

#[derive(Default)]
pub struct Installed {
    pub models: Vec<InstalledModel>,
    /// What was there and could not be read.
    pub faults: Vec<String>,
    searched: Vec<PathBuf>,
}

impl Installed {
    pub fn discover() -> Self {
        let mut installed = Self::default();
        for folder in ollama::folders() {
            let manifests = installed.files_under(&folder.join("manifests"));
            installed.add(ollama::models(&folder, &manifests));
        }
        for folder in lm_studio::folders() {
            let files = installed.files_under(&folder);
            installed.add(lm_studio::models(&folder, &files));
        }
        installed
    }

    /// An error if several models have that name.
    pub fn find(&self, name: &str) -> Result<Option<&InstalledModel>> {
        let matches: Vec<_> = self.named(name).collect();
        if matches.len() > 1 {
            let names = text::list(matches.iter().map(|model| self.name_of(model)));
            bail!("`{name}` could mean several models; give one of {names}");
        }
        Ok(matches.first().copied())
    }

    /// The most familiar name that no other model has.
    pub fn name_of<'a>(&self, model: &'a InstalledModel) -> &'a str {
        model.names.iter().find(|name| self.named(name).count() == 1).map_or(model.reference(), String::as_str)
    }

    /// What was found, or else where it was sought.
    pub fn summary(&self) -> String {
        let found = if self.models.is_empty() {
            let searched = text::list(self.searched.iter().map(|folder| folder.to_string_lossy()));
            format!("Ollama and LM Studio have no models in {searched}. Set OLLAMA_MODELS if Ollama's are elsewhere.")
        } else {
            format!("Ollama and LM Studio have {}.", text::list(self.models.iter().map(|model| self.name_of(model))))
        };
        [&[found], &self.faults[..]].concat().join("\n")
    }

    fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a InstalledModel> {
        self.models.iter().filter(move |model| model.answers_to(name))
    }

    /// An earlier folder's model hides a later one's of the same reference.
    fn add(&mut self, mut models: Vec<InstalledModel>) {
        models.retain(|model| self.named(model.reference()).next().is_none());
        self.models.append(&mut models);
    }

    /// Paths from `folder`, through links, and without hidden files such as macOS's `.DS_Store`.
    fn files_under(&mut self, folder: &Path) -> Vec<String> {
        const DEEPEST: usize = 5;
        self.searched.push(folder.into());
        if matches!(folder.try_exists(), Ok(false)) {
            return Vec::new();
        }
        let walk = WalkDir::new(folder).follow_links(true).min_depth(1).max_depth(DEEPEST).sort_by_file_name();
        let mut files = Vec::new();
        for entry in walk.into_iter().filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    files.extend(entry.path().strip_prefix(folder).ok().and_then(Path::to_str).map(String::from));
                }
                Ok(_) => {}
                Err(fault) => self.faults.push(fault.to_string()),
            }
        }
        files
    }
}
