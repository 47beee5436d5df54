//! The models that an engine may use, as far as their headers and `models.toml` describe them.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard},
};

use anyhow::{Context, Result, anyhow};
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;

use super::{header::Header, reply::Reasoning, sequence::MARKER_TOKENS, template::Template, tuning::Tuning};
use crate::{
    cabinet::{Home, Located, Model, digest},
    domain::Request,
};

const DEFAULT_THINKING_BUDGET: usize = 1536;
/// Without `context`, no more than this is used of what a header offers.
const DEFAULT_CONTEXT_CAP: usize = 32768;

/// One GGUF, however many entries of `models.toml` name it.
pub struct ModelFile {
    /// The first entry that names it.
    pub name: String,
    pub path: PathBuf,
    pub header: Header,
    /// What to do if it proves corrupt.
    pub remedy: String,
    /// Changes with the weights, the build or the machine. It keys whatever is cached of this model.
    pub identity: String,
    tuning: Mutex<Tuning>,
    /// Loaded and evicted with this one.
    pub draft: Option<Box<ModelFile>>,
}

pub struct Entry {
    pub model: Model,
    pub file: usize,
    pub located: Located,
    /// The source of its chat template.
    pub template: String,
    pub context: usize,
    /// 0 for a model that does not reason.
    pub thinking_budget: usize,
}

pub struct Inventory {
    pub files: Vec<ModelFile>,
    pub entries: IndexMap<String, Entry>,
    pub home: Home,
}

impl Inventory {
    /// `machine` is whatever about this one changes a model's numbers or speed.
    pub fn open(models: &[&Model], home: &Home, machine: &str, drafts: bool) -> Result<Self> {
        let (mut located, mut paths, mut firsts) = (Vec::new(), IndexSet::new(), Vec::new());
        for &model in models {
            let found = model.locate(home)?;
            let (file, is_new) = paths.insert_full(found.files[0].canonicalize()?);
            if is_new {
                firsts.push((model, found.clone()));
            }
            located.push((model, found, file));
        }
        let open = |(model, found): &(&Model, Located)| ModelFile::open(model, found, home, machine, drafts);
        let files = firsts.par_iter().map(open).collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>>>()?;
        let entry = |(model, found, file): (&Model, Located, usize)| {
            let entry = Entry::new(model, found, file, &files[file].header);
            Ok((model.name.clone(), entry.with_context(|| format!("model {}", model.name))?))
        };
        Ok(Self { entries: located.into_iter().map(entry).collect::<Result<_>>()?, files, home: home.clone() })
    }

    pub fn entry(&self, name: &str) -> Result<&Entry> {
        self.entries.get(name).with_context(|| format!("model {name} was not opened"))
    }
}

impl ModelFile {
    fn open(model: &Model, located: &Located, home: &Home, machine: &str, drafts: bool) -> Result<Self> {
        let remedy = model.remedy();
        let header =
            Header::remembered(home, &located.files).map_err(|cause| unusable(&model.name, &cause, &remedy))?;
        let open_draft = |draft: &Model| Self::open(draft, &draft.locate(home)?, home, machine, false).map(Box::new);
        let draft = model.draft_model.as_deref().filter(|_| drafts).map(open_draft).transpose()?;
        let identity = digest::key(&(machine, digest::version(&located.files)?));
        let tuning = digest::key(&(&identity, draft.as_ref().map(|draft| &draft.identity)));
        Ok(Self {
            name: model.name.clone(),
            path: located.files[0].clone(),
            header,
            remedy,
            identity,
            tuning: Mutex::new(Tuning::open(home.cache().join("tuning").join(tuning))),
            draft,
        })
    }

    pub fn tuning(&self) -> MutexGuard<'_, Tuning> {
        self.tuning.lock().expect("tuning does not panic")
    }
}

pub fn unusable(model: &str, cause: &anyhow::Error, remedy: &str) -> anyhow::Error {
    anyhow!("model {model}: {cause:#}\n{remedy}")
}

impl Entry {
    fn new(model: &Model, located: Located, file: usize, header: &Header) -> Result<Self> {
        let template = Template::source_for(model.template.as_deref(), header.chat_template.as_deref())?;
        // Past its trained context a model writes nonsense, so the header overrules a larger setting.
        let context = model.context.unwrap_or(DEFAULT_CONTEXT_CAP).min(header.trained_context);
        let Reasoning { open, always, .. } = Reasoning::of(&template);
        let reasons = *always || header.has_think_token || template.contains(open);
        let wanted = model.thinking_budget.unwrap_or(if reasons { DEFAULT_THINKING_BUDGET } else { 0 });
        Ok(Self { model: model.clone(), file, located, template, context, thinking_budget: wanted.min(context / 2) })
    }

    /// The context that reasoning and its markers may take.
    pub fn reserve(&self) -> usize {
        self.thinking_budget + MARKER_TOKENS
    }

    pub fn thinking_share(&self, request: &Request) -> usize {
        self.thinking_budget / request.parts.max(1)
    }

    pub fn room(&self) -> usize {
        self.context.saturating_sub(self.reserve())
    }
}
