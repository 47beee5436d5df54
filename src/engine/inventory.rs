//! The models that an engine may use, found and checked without loading their weights.

use std::{
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, OnceLock},
};

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::{IndexMap, IndexSet};
use llguidance::Matcher;

use super::{
    chat::Chat,
    grammar::Grammars,
    header::Header,
    prefill::Start,
    sequence::{MARKER_TOKENS, Sequence},
    template::Template,
    tuning::Tuning,
    vocabulary::Vocabulary,
};
use crate::{
    cabinet::{Home, Located, Model, digest},
    domain::{Call, Event, ModelId, Request, Sink, Warning, Weight, text},
    refuse,
};

const DEFAULT_THINKING_BUDGET: usize = 1536;
/// Without `context`, no more than this is used of what a header offers.
const DEFAULT_CONTEXT_CAP: usize = 32768;
/// A call is refused if its prompt leaves less than this for the answer.
const SHORTEST_ANSWER: usize = 64;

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
    pub vocabulary: Arc<Vocabulary>,
    grammars: OnceLock<Result<Grammars, String>>,
}

pub struct Entry {
    pub model: Model,
    pub file: usize,
    pub chat: Chat,
    pub context: usize,
    /// 0 for a model that does not reason.
    pub thinking_budget: usize,
    located: Located,
    id: OnceLock<ModelId>,
}

pub struct Inventory {
    pub files: Vec<ModelFile>,
    entries: IndexMap<String, Entry>,
    pub home: Home,
}

impl Inventory {
    /// `machine` is whatever about this one changes a model's numbers or speed.
    pub fn open(models: &[&Model], home: &Home, machine: &str, drafts: bool) -> Result<Self> {
        let mut located = Vec::new();
        let mut paths = IndexSet::new();
        let mut firsts = Vec::new();
        for &model in models {
            let found = model.locate(home)?;
            let (file, is_new) = paths.insert_full(found.files[0].canonicalize()?);
            if is_new {
                firsts.push((model, found.clone()));
            }
            located.push((model, found, file));
        }
        let files = std::thread::scope(|scope| {
            let readers: Vec<_> = firsts
                .iter()
                .map(|(model, found)| scope.spawn(|| ModelFile::open(model, found, home, machine, drafts)))
                .collect();
            readers
                .into_iter()
                .map(|reader| reader.join().expect("reading a header does not panic"))
                .collect::<Result<Vec<_>>>()
        })?;
        let entry = |(model, found, file): (&Model, Located, usize)| {
            let entry =
                Entry::new(model, found, file, &files[file]).with_context(|| format!("model {}", model.name))?;
            Ok((model.name.clone(), entry))
        };
        Ok(Self { entries: located.into_iter().map(entry).collect::<Result<_>>()?, files, home: home.clone() })
    }

    pub fn entry(&self, name: &str) -> Result<&Entry> {
        self.entries.get(name).with_context(|| format!("model {name} was not opened"))
    }

    /// Learns each file's digest for the record, and warns of a template that does not suit its model.
    pub fn identify(&self, sink: Sink<'_>) -> Result<()> {
        for entry in self.entries.values() {
            let id = entry.identify(&self.home, sink)?;
            entry.id.get_or_init(|| id);
            let (name, foreign) = (&entry.model.name, entry.chat.foreign_markers()?);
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
        let id = self.entries.get(&request.model).and_then(|entry| entry.id.get().cloned());
        Call::begin(request, id.unwrap_or_else(|| ModelId { name: request.model.clone(), ..ModelId::default() }))
    }

    /// Readies a call, with its answer limited to what the context holds. The prompt is never cut.
    pub fn sequence(&self, request: &Request) -> Result<Sequence<'_>> {
        let entry = self.entry(&request.model)?;
        let prompt = entry.chat.prompt(&request.messages)?;
        let (length, room) = (prompt.tokens.len(), entry.room());
        let max_tokens = request.max_tokens.min(room.saturating_sub(length));
        ensure!(
            max_tokens >= request.max_tokens.clamp(1, SHORTEST_ANSWER),
            "its prompt is {length} tokens, and {} holds {room} for a prompt and its answer",
            request.model
        );
        let matcher = request.grammar.as_ref().map(|grammar| self.files[entry.file].matcher(grammar)).transpose()?;
        let start = Start {
            fixed: entry.chat.fixed_length(&request.messages, &prompt.tokens)?,
            shared: 0,
            continued: request.continued,
        };
        let (call, thinking) = (Call { max_tokens, ..self.call(request) }, entry.thinking_share(request));
        let mut sequence = Sequence::new(call, &entry.chat, prompt, thinking, matcher);
        (sequence.start, sequence.withdrawn) = (start, request.withdrawn.clone());
        Ok(sequence)
    }
}

impl ModelFile {
    fn open(model: &Model, located: &Located, home: &Home, machine: &str, drafts: bool) -> Result<Self> {
        let remedy = model.remedy();
        let path = located.files[0].clone();
        let read = || anyhow::Ok((Header::read(&located.files)?, Vocabulary::load(&path)?));
        let (header, vocabulary) = read().map_err(|cause| anyhow!("model {}: {cause:#}\n{remedy}", model.name))?;
        let open_draft = |draft: &Model| {
            let file = Self::open(draft, &draft.locate(home)?, home, machine, false)?;
            if !file.vocabulary.matches(&vocabulary) || !file.vocabulary.can_rewind() {
                refuse!("{} cannot be the `draft` of {}, since their vocabularies differ", draft.name, model.name);
            }
            anyhow::Ok(Box::new(file))
        };
        let draft = model.draft_model.as_deref().filter(|_| drafts).map(open_draft).transpose()?;
        // A copy can keep a file's size and date, but not its change time.
        let version = |file: &PathBuf| {
            let metadata = file.metadata()?;
            anyhow::Ok((metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec()))
        };
        let identity = digest::key(&(machine, located.files.iter().map(version).collect::<Result<Vec<_>>>()?));
        let tuning = digest::key(&(&identity, draft.as_ref().map(|draft| &draft.identity)));
        Ok(Self {
            name: model.name.clone(),
            path,
            header,
            remedy,
            identity,
            tuning: Mutex::new(Tuning::open(home.cache().join("tuning").join(tuning))),
            draft,
            vocabulary: Arc::new(vocabulary),
            grammars: OnceLock::new(),
        })
    }

    pub fn tuning(&self) -> MutexGuard<'_, Tuning> {
        self.tuning.lock().expect("tuning does not panic")
    }

    fn matcher(&self, grammar: &str) -> Result<Matcher> {
        let grammars =
            self.grammars.get_or_init(|| Grammars::new(&self.vocabulary).map_err(|error| format!("{error:#}")));
        grammars.as_ref().map_err(|error| anyhow!("{error}"))?.matcher(grammar)
    }
}

impl Entry {
    fn new(model: &Model, located: Located, index: usize, file: &ModelFile) -> Result<Self> {
        let source = Template::source_for(model.template.as_deref(), file.header.chat_template.as_deref())?;
        let chat = Chat::new(file.vocabulary.clone(), &source)?;
        let trained = file.header.trained_context;
        // Past its trained context a model writes nonsense, so the header overrules a larger setting.
        let context = model.context.unwrap_or(DEFAULT_CONTEXT_CAP).min(trained);
        let wanted = model.thinking_budget.unwrap_or(if chat.reasons() { DEFAULT_THINKING_BUDGET } else { 0 });
        Ok(Self {
            model: model.clone(),
            file: index,
            chat,
            context,
            thinking_budget: wanted.min(context / 2),
            located,
            id: OnceLock::new(),
        })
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

    /// A digest that `fetch-models` verified is trusted. A user's own file is read, once for each version.
    fn identify(&self, home: &Home, sink: Sink<'_>) -> Result<ModelId> {
        let (name, path) = (&self.model.name, &self.located.files[0]);
        let sha256 = match self.located.digests[0].as_ref().filter(|digest| digest::is_sha256(digest)) {
            Some(sha256) => sha256.clone(),
            None => digest::remembered_sha256(home, path, || {
                sink(Event::Noted(format!("Computing the SHA-256 of {name}, once")))
            })?,
        };
        self.located.check_pin(&sha256).with_context(|| format!("model {name}"))?;
        Ok(ModelId { name: name.clone(), path: path.clone(), sha256, endpoint: None })
    }
}
