//! The working set's vocabularies, chat templates and grammar factories. No weights are loaded.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, anyhow};
use llguidance::Matcher;
use rayon::prelude::*;

use super::{
    chat_template::ChatTemplate,
    grammar::GrammarFactory,
    prompt::PromptEncoder,
    registry::{ModelEntry, ModelFile, ModelRegistry, unusable, without_draft},
    vocabulary::Vocabulary,
};
use crate::{
    cabinet::{Home, digest},
    domain::{Build, Call, Event, ModelId, Request, Sink, Warning, Weight, text},
    refuse, regex,
};

const OTHER_MODEL: &str =
    "Choose another model, update council, or run this one on a server and give its `endpoint` in models.toml.";

type LazyGrammarFactory = OnceLock<Result<GrammarFactory, String>>;

#[derive(Default)]
pub struct Tokenizers {
    /// By the registry's file numbers.
    files: HashMap<usize, (Arc<Vocabulary>, LazyGrammarFactory)>,
    /// By the names of its entries: as each is set, and as it is made to reason.
    encoders: HashMap<String, [PromptEncoder; 2]>,
    /// The draft models', by their files' identities.
    drafts: HashMap<String, Result<PromptEncoder>>,
    ids: HashMap<String, ModelId>,
}

impl Tokenizers {
    /// A vocabulary that is loaded already is kept.
    pub fn load(&mut self, registry: &ModelRegistry) -> Result<()> {
        let files = registry.entries.values().map(|entry| entry.file);
        let new: BTreeSet<_> = files.filter(|file| !self.files.contains_key(file)).collect();
        let loaded: Vec<_> = new.par_iter().map(|&file| load_vocabulary(&registry.files[file])).collect();
        for (file, vocabulary) in new.into_iter().zip(loaded) {
            self.files.insert(file, (Arc::new(vocabulary?), OnceLock::new()));
        }
        for draft in registry.files.iter().filter_map(|file| file.draft.as_deref()) {
            self.drafts.entry(draft.identity.clone()).or_insert_with(|| draft_encoder(draft));
        }
        for (name, entry) in &registry.entries {
            let thinking = entry.model.thinking.filter(|_| entry.reasons);
            let encoder = |thinking| {
                let vocabulary = self.files[&entry.file].0.clone();
                let encoder = PromptEncoder::with_markers(vocabulary, &entry.template, entry.markers.clone(), thinking);
                encoder.with_context(|| format!("model {name}"))
            };
            let encoders = [encoder(thinking)?, encoder(entry.reasons.then_some(true))?.forced_to_reason()];
            self.encoders.insert(name.clone(), encoders);
        }
        Ok(())
    }

    pub fn encoder(&self, entry: &ModelEntry, must_reason: bool) -> &PromptEncoder {
        &self.encoders[&entry.model.name][usize::from(must_reason)]
    }

    pub fn vocabulary(&self, file: usize) -> &Vocabulary {
        &self.files[&file].0
    }

    /// None if the draft model cannot be used.
    pub fn draft_encoder(&self, draft: &ModelFile) -> Option<&PromptEncoder> {
        self.drafts[&draft.identity].as_ref().ok()
    }

    /// Says why a draft model that is set will not be used.
    pub fn note_draft_faults(&self, registry: &ModelRegistry, sink: Sink<'_>) {
        let fault = |file: &ModelFile| {
            let unusable = file.draft.as_ref().and_then(|draft| self.drafts[&draft.identity].as_ref().err());
            file.draft_fault.clone().or(unusable.map(|fault| format!("{fault:#}")))
        };
        let faults =
            BTreeSet::from_iter(registry.entries.values().filter_map(|entry| fault(&registry.files[entry.file])));
        faults.into_iter().for_each(|fault| sink(without_draft(fault)));
    }

    pub fn matcher(&self, file: usize, grammar: &str) -> Result<Matcher> {
        let (vocabulary, factory) = &self.files[&file];
        let factory = factory.get_or_init(|| GrammarFactory::new(vocabulary).map_err(|error| format!("{error:#}")));
        factory.as_ref().map_err(|error| anyhow!("{error}"))?.matcher(grammar)
    }

    /// Learns each file's digest for the record, and warns of a template that does not suit its model.
    pub fn identify(&mut self, registry: &ModelRegistry, sink: Sink<'_>) -> Result<()> {
        self.note_draft_faults(registry, sink);
        for (name, entry) in &registry.entries {
            self.ids.insert(name.clone(), identify(entry, &registry.home, sink)?);
            if entry.model.thinking == Some(true) && !entry.reasons {
                sink(Event::Noted(format!("{name} is not a reasoning model, so it answers without thinking")));
            }
            let foreign = self.encoder(entry, false).foreign_markers()?;
            if !foreign.is_empty() {
                let text = format!(
                    "The template of {name} writes {}, which that model does not know. Check `template` in \
                     models.toml.",
                    text::list(foreign)
                );
                sink(Event::Warned(Warning { weight: Weight::Marked, text }));
            }
        }
        Ok(())
    }

    /// A call that has not begun.
    pub fn call(&self, request: &Request) -> Call {
        let unknown = || ModelId { name: request.model.clone(), ..ModelId::default() };
        Call::begin(request, self.ids.get(&request.model).cloned().unwrap_or_else(unknown))
    }
}

fn load_vocabulary(file: &ModelFile) -> Result<Vocabulary> {
    Vocabulary::load(&file.path).map_err(|cause| {
        let lacking = regex!("(?:unknown|unsupported) (model architecture|pre-tokenizer type|tokenizer): ('.*?')");
        let Some([what, name]) = lacking.captures(&cause.to_string()).map(|found| found.extract().1.map(String::from))
        else {
            return unusable(&file.name, &cause, &file.remedy);
        };
        let (path, version) = (file.path.display(), Build::current().llama_cpp);
        let cause = anyhow!("{path} has the {what} {name}, which this council's llama.cpp ({version}) cannot run");
        unusable(&file.name, &cause, OTHER_MODEL)
    })
}

/// A draft model reads the conversation in its own template. Without one that works ChatML does, since it decides no
/// token.
fn draft_encoder(file: &ModelFile) -> Result<PromptEncoder> {
    let vocabulary = load_vocabulary(file)?;
    if file.header.shape.recurrent_bytes > 0 {
        refuse!("{} cannot be a `draft`, since a recurrent model cannot take back a token", file.name);
    }
    let (vocabulary, chatml) = (Arc::new(vocabulary), ChatTemplate::source_for(Some("chatml"), None)?);
    let encoder = |template: &String| PromptEncoder::new(vocabulary.clone(), template, None);
    file.header.chat_template.as_ref().and_then(|own| encoder(own).ok()).map_or_else(|| encoder(&chatml), Ok)
}

/// A digest that `fetch-models` verified is trusted. A user's own file is read, once for each version.
fn identify(ModelEntry { model, located, .. }: &ModelEntry, home: &Home, sink: Sink<'_>) -> Result<ModelId> {
    let (name, path) = (&model.name, &located.files[0]);
    let sha256 = match located.digests[0].as_ref().filter(|digest| digest::is_sha256(digest)) {
        Some(sha256) => sha256.clone(),
        None => home.cached("sha256", &digest::version(&[path])?, || {
            sink(Event::Noted(format!("Computing the SHA-256 of {name}, once")));
            digest::sha256(path, &mut |_| {})
        })?,
    };
    located.check_pin(&sha256).with_context(|| format!("model {name}"))?;
    Ok(ModelId { name: name.clone(), path: path.clone(), sha256, endpoint: None })
}
