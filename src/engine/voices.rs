//! What it takes to speak to an inventory's models: vocabularies, templates and grammars. No weights are loaded.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use llguidance::Matcher;
use rayon::prelude::*;

use super::{
    chat::Chat,
    grammar::Grammars,
    inventory::{Entry, Inventory, ModelFile, unusable},
    prefill::Start,
    sequence::Sequence,
    vocabulary::Vocabulary,
};
use crate::{
    cabinet::{Home, digest},
    domain::{Call, Event, ModelId, Request, Sink, Warning, Weight, text},
    refuse,
};

/// A call is refused if its prompt leaves less than this for the answer.
const SHORTEST_ANSWER: usize = 64;

pub struct Voices {
    /// In the order of the inventory's files.
    files: Vec<Tongue>,
    /// By the names of its entries.
    chats: IndexMap<String, Chat>,
    ids: IndexMap<String, ModelId>,
}

struct Tongue {
    vocabulary: Arc<Vocabulary>,
    grammars: OnceLock<Result<Grammars, String>>,
}

impl Voices {
    pub fn load(inventory: &Inventory) -> Result<Self> {
        let files: Vec<_> = inventory.files.par_iter().map(Tongue::load).collect();
        let files = files.into_iter().collect::<Result<Vec<_>>>()?;
        let chat = |(name, entry): (&String, &Entry)| {
            let chat = Chat::new(files[entry.file].vocabulary.clone(), &entry.template);
            Ok((name.clone(), chat.with_context(|| format!("model {name}"))?))
        };
        Ok(Self { chats: inventory.entries.iter().map(chat).collect::<Result<_>>()?, files, ids: IndexMap::new() })
    }

    pub fn chat(&self, entry: &Entry) -> &Chat {
        &self.chats[&entry.model.name]
    }

    /// Whether this file's model can take back tokens that it has read.
    pub fn can_rewind(&self, file: usize) -> bool {
        self.files[file].vocabulary.can_rewind()
    }

    /// Learns each file's digest for the record, and warns of a template that does not suit its model.
    pub fn identify(&mut self, inventory: &Inventory, sink: Sink<'_>) -> Result<()> {
        for (name, entry) in &inventory.entries {
            self.ids.insert(name.clone(), identify(entry, &inventory.home, sink)?);
            let foreign = self.chat(entry).foreign_markers()?;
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

    /// Readies a call, with its answer limited to what the context holds. The prompt is never cut.
    pub fn sequence(&self, entry: &Entry, request: &Request) -> Result<Sequence<'_>> {
        let chat = self.chat(entry);
        let prompt = chat.prompt(&request.messages)?;
        let (length, room) = (prompt.tokens.len(), entry.room());
        let max_tokens = request.max_tokens.min(room.saturating_sub(length));
        ensure!(
            max_tokens >= request.max_tokens.clamp(1, SHORTEST_ANSWER),
            "its prompt is {length} tokens, and {} holds {room} for a prompt and its answer",
            request.model
        );
        let matcher = request.grammar.as_ref().map(|grammar| self.files[entry.file].matcher(grammar)).transpose()?;
        let fixed = chat.fixed_length(&request.messages, &prompt.tokens)?;
        let (call, thinking) = (Call { max_tokens, ..self.call(request) }, entry.thinking_share(request));
        let mut sequence = Sequence::new(call, chat, prompt, thinking, matcher);
        sequence.start = Start { fixed, shared: 0, continued: request.continued };
        sequence.withdrawn = request.withdrawn.clone();
        Ok(sequence)
    }
}

impl Tongue {
    fn load(file: &ModelFile) -> Result<Self> {
        let load =
            |file: &ModelFile| Vocabulary::load(&file.path).map_err(|cause| unusable(&file.name, &cause, &file.remedy));
        let vocabulary = load(file)?;
        if let Some(draft) = &file.draft {
            let drafted = load(draft)?;
            if !drafted.matches(&vocabulary) || !drafted.can_rewind() {
                refuse!("{} cannot be the `draft` of {}, since their vocabularies differ", draft.name, file.name);
            }
        }
        Ok(Self { vocabulary: Arc::new(vocabulary), grammars: OnceLock::new() })
    }

    fn matcher(&self, grammar: &str) -> Result<Matcher> {
        let grammars =
            self.grammars.get_or_init(|| Grammars::new(&self.vocabulary).map_err(|error| format!("{error:#}")));
        grammars.as_ref().map_err(|error| anyhow!("{error}"))?.matcher(grammar)
    }
}

/// A digest that `fetch-models` verified is trusted. A user's own file is read, once for each version.
fn identify(Entry { model, located, .. }: &Entry, home: &Home, sink: Sink<'_>) -> Result<ModelId> {
    let (name, path) = (&model.name, &located.files[0]);
    let sha256 = match located.digests[0].as_ref().filter(|digest| digest::is_sha256(digest)) {
        Some(sha256) => sha256.clone(),
        None => digest::remembered_sha256(home, path, || {
            sink(Event::Noted(format!("Computing the SHA-256 of {name}, once")))
        })?,
    };
    located.check_pin(&sha256).with_context(|| format!("model {name}"))?;
    Ok(ModelId { name: name.clone(), path: path.clone(), sha256, endpoint: None })
}
