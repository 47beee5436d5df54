//! The models that an engine may use, as far as their headers and `models.toml` describe them.

use std::{fmt::Display, path::PathBuf, sync::Mutex};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::{chat_template::ChatTemplate, header::Header, reasoning};
use crate::{
    cabinet::{Home, Located, Model, ReasoningMarkers, digest},
    domain::Event,
    engine::system::tuning::Tuning,
};

const DEFAULT_THINKING_BUDGET: usize = 1536;
/// Without `context`, no more than this is used of what a header offers.
const DEFAULT_CONTEXT_CAP: usize = 32768;
/// Context kept for the markers around reasoning and for a conclusion, which count against no limit.
pub const MARKER_TOKENS: usize = 48;

/// One GGUF, however many entries of `models.toml` name it.
pub struct ModelFile {
    /// The first entry that named it.
    pub name: String,
    pub path: PathBuf,
    pub header: Header,
    /// What to do if it proves corrupt.
    pub remedy: String,
    /// Changes with the weights, the build or the machine. It keys whatever is cached of this model.
    pub identity: String,
    pub tuning: Mutex<Tuning>,
    /// Loaded and evicted with this one.
    pub draft: Option<Box<ModelFile>>,
    /// Why it has none, though one is set.
    pub draft_fault: Option<String>,
}

/// One entry of `models.toml`.
pub struct ModelEntry {
    pub model: Model,
    /// Entries with the same number share one file, and so one load.
    pub file: usize,
    pub located: Located,
    /// The source of its chat template.
    pub template: String,
    pub markers: ReasoningMarkers,
    /// In tokens.
    pub context: usize,
    /// Whether it is able to reason before it answers.
    pub reasons: bool,
    /// 0 for a model that does not reason, or must not.
    pub thinking_budget: usize,
}

pub struct ModelRegistry {
    /// Every file that has been selected. It only grows, so a file keeps its number and may stay loaded.
    pub files: Vec<ModelFile>,
    /// The working set.
    pub entries: IndexMap<String, ModelEntry>,
    pub home: Home,
    /// Whatever about this machine changes a model's logits or speed.
    machine: String,
    opens_drafts: bool,
}

impl ModelRegistry {
    pub fn new(home: &Home, machine: String, opens_drafts: bool) -> Self {
        Self { files: Vec::new(), entries: IndexMap::new(), home: home.clone(), machine, opens_drafts }
    }

    pub fn select(&mut self, models: &[Model]) -> Result<()> {
        let located = models.iter().map(|model| model.locate(&self.home)).collect::<Result<Vec<_>>>()?;
        let files: Vec<_> = models.par_iter().zip(&located).map(|(model, found)| self.open(model, found)).collect();
        let files = files.into_iter().collect::<Result<Vec<_>>>()?;
        self.entries.clear();
        for ((model, located), opened) in models.iter().zip(located).zip(files) {
            let known = self.files.iter().position(|file| file.identity == opened.identity);
            let entry = ModelEntry::new(model, located, known.unwrap_or(self.files.len()), &opened.header);
            self.entries.insert(model.name.clone(), entry.with_context(|| format!("model {}", model.name))?);
            self.files.extend(known.is_none().then_some(opened));
        }
        Ok(())
    }

    /// The number of `model`'s file, which needs no chat template and joins no working set.
    pub fn add_file(&mut self, model: &Model) -> Result<usize> {
        let opened = self.open(model, &model.locate(&self.home)?)?;
        let known = self.files.iter().position(|file| file.identity == opened.identity);
        self.files.extend(known.is_none().then_some(opened));
        Ok(known.unwrap_or(self.files.len() - 1))
    }

    fn open(&self, model: &Model, located: &Located) -> Result<ModelFile> {
        let (name, remedy) = (model.name.clone(), model.remedy());
        let header = Header::cached(&self.home, &located.files).map_err(|cause| unusable(&name, &cause, &remedy))?;
        let open_draft = |draft: &Model| self.open(draft, &draft.locate(&self.home)?).map(Box::new);
        let (draft, draft_fault) = match model.draft_model.as_deref().filter(|_| self.opens_drafts).map(open_draft) {
            Some(Err(fault)) => (None, Some(format!("{fault:#}"))),
            draft => (draft.and_then(Result::ok), None),
        };
        let identity = digest::key(&(&self.machine, digest::version(&located.files)?));
        let tuning = digest::key(&(&identity, draft.as_ref().map(|draft| &draft.identity)));
        let tuning = Tuning::open(self.home.cache().join("tuning").join(tuning));
        Ok(ModelFile { name, path: located.files[0].clone(), header, remedy, identity, tuning, draft, draft_fault })
    }
}

/// A draft model only saves time, so its fault fails nothing.
pub fn without_draft(fault: impl Display) -> Event {
    Event::Noted(format!("Going on without a draft model, which would make this faster: {fault:#}"))
}

pub fn unusable(model: &str, cause: &anyhow::Error, remedy: &str) -> anyhow::Error {
    anyhow!("model {model}: {cause:#}\n{remedy}")
}

impl ModelEntry {
    pub(in crate::engine) fn new(model: &Model, located: Located, file: usize, header: &Header) -> Result<Self> {
        ensure!(!header.is_bidirectional, "it is an embedding or diffusion model. Choose a chat model");
        let template = ChatTemplate::source_for(
            model.template.as_deref(),
            header.chat_template.as_deref().or(model.fallback_template.as_deref()),
        )?;
        // Past its trained context a model writes nonsense, so the header overrules a larger setting.
        let context = model.context.unwrap_or(DEFAULT_CONTEXT_CAP).min(header.trained_context);
        let found = model.reasoning.clone().or_else(|| reasoning::markers_of(&template));
        let reasons = found.as_ref().map_or(header.has_think_token, |markers| !markers.close.is_empty());
        let markers = found.unwrap_or_else(ReasoningMarkers::think);
        let usual = if reasons { DEFAULT_THINKING_BUDGET } else { 0 };
        let wanted = if model.thinking == Some(false) { 0 } else { model.thinking_budget.unwrap_or(usual) };
        let thinking_budget = wanted.min(context / 2);
        Ok(Self { model: model.clone(), file, located, template, markers, context, reasons, thinking_budget })
    }

    /// The tokens for a prompt and its answer, after those that reasoning and its markers may take.
    pub fn capacity(&self) -> usize {
        self.context.saturating_sub(self.thinking_budget + MARKER_TOKENS)
    }
}
