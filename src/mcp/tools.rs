//! Ask, check and search. The comments on their arguments are what an assistant reads.

use std::{
    collections::VecDeque,
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use rmcp::schemars::{self, JsonSchema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{progress::Progress, scope::Scope};
use crate::{
    cabinet::{Config, Home},
    checks::{self, Author, Evidence},
    documents,
    domain::{Document, Event, Mode, PassageId, Query, Run, text},
    driver::{self, BackendRouter, Question, RunService},
    matters::Matter,
    refuse,
    retrieval::{self, EmbeddingCache, VectorMemory},
    web::reply::{self, ReplyWriter},
};

/// An assistant keeps its servers running all day, so models are unloaded after this long without a call.
const KEEP_ALIVE: Duration = Duration::from_secs(600);
/// How many of the latest answers can be followed up.
const REMEMBERED: usize = 32;
const USUAL_PASSAGES: usize = 8;
const MOST_PASSAGES: usize = 50;
const CANCELLED: &str = "the call was cancelled";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    /// The question, with every fact that it needs. The council cannot see your conversation.
    question: String,
    /// Files or folders to answer from, each absolute or relative to a shared folder.
    #[serde(default)]
    files: Vec<PathBuf>,
    /// A shared matter, whose documents and facts go with the question. If only one is shared, it is the default.
    matter: Option<String>,
    /// `experts` (the default) consults specialists. `single` is one model, and the quickest. `vote` suits a short
    /// answer. In `review` answers are critiqued, and in `light` only compared. `auto` chooses.
    #[schemars(with = "Option<String>")]
    mode: Option<Mode>,
    /// The `run` of an answer that this server gave you. Its conversation, documents and matter carry over.
    follow_up: Option<String>,
    /// The most tokens in each specialist's answer and in the final one.
    max_tokens: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The text to check.
    text: String,
    /// Files or folders that its figures and citations may come from, each absolute or relative to a shared folder.
    #[serde(default)]
    files: Vec<PathBuf>,
    /// A shared matter, whose documents are sources too. If only one is shared, it is the default.
    matter: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// A question, or some words.
    query: String,
    /// Files or folders to search, each absolute or relative to a shared folder. With no matter, the default is every
    /// shared folder.
    #[serde(default)]
    files: Vec<PathBuf>,
    /// A shared matter to search. If only one is shared, it is the default.
    matter: Option<String>,
    /// How many passages to give, from 1 to 50. The default is 8.
    limit: Option<usize>,
}

pub struct Tools {
    pub(super) scope: Scope,
    pub(super) saves: bool,
    config: Config,
    service: RunService,
    /// Whoever holds this has the turn.
    models: Mutex<Models>,
    answered: Mutex<VecDeque<Run>>,
    /// A search has no record for its vectors to be deleted with, so they never reach the disk.
    vectors: VectorMemory,
}

struct Models {
    /// None once the server has closed.
    router: Option<BackendRouter>,
    last_used: Instant,
}

impl Tools {
    pub fn new(home: &Home, config: Config, mut router: BackendRouter, scope: Scope, saves: bool) -> Self {
        router.keep_warm = true;
        let models = Mutex::new(Models { router: Some(router), last_used: Instant::now() });
        let (answered, vectors) = Default::default();
        Self { scope, saves, config, service: RunService::new(home), models, answered, vectors }
    }

    pub(super) fn ask(&self, ask: Ask, progress: &Progress) -> Result<Value> {
        let earlier = ask.follow_up.as_deref().map(|id| self.earlier(id)).transpose()?;
        let named = ask.matter.as_deref().or(earlier.as_ref().and_then(|run| run.settings.matter_name()));
        let question = Question {
            matter: self.scope.matter(named)?.map(|matter| matter.name),
            documents: self.scope.read(&ask.files)?,
            mode: ask.mode,
            max_tokens: ask.max_tokens,
            ..Question::new(ask.question)
        };
        let mut job = self.service.create_after(&self.config, question, earlier, self.saves)?;
        job.cancel = progress.cancel.clone();

        let (mut writer, mut pieces) = (ReplyWriter::new(&job.run.settings), Vec::new());
        let run = self.with_models(progress, |router| {
            router.open(&self.config, &[&job.run])?;
            driver::drive(job, router, &mut |event| {
                progress.note(&event);
                pieces.push(writer.take(&event));
            })
        })?;
        if let Some(cause) = reply::failure(&run) {
            bail!(cause);
        }
        let answer: String = pieces.into_iter().chain([writer.close(&run)]).collect::<Result<_>>()?;
        let mut result = reply::summary(&run);
        (result["answer"], result["run"]) = (answer.into(), run.id.as_str().into());
        let mut answered = lock(&self.answered);
        answered.truncate(REMEMBERED - 1);
        answered.push_front(run);
        Ok(result)
    }

    pub(super) fn check(&self, check: Check, _: &Progress) -> Result<Value> {
        let text = text::typed("the text", &check.text)?;
        let sources = self.documents(self.scope.matter(check.matter.as_deref())?.as_ref(), &check.files)?;
        let findings = checks::check(&text, &Evidence::of_documents(&sources), Author::default());
        let findings = findings.iter().map(|found| {
            json!({ "kind": found.kind, "is_error": found.kind.is_error(), "text": found.text, "message": found.message })
        });
        let warnings = [unread(&sources), checks::notation_notes(("the text", &text), &sources)].concat();
        Ok(json!({ "findings": Vec::from_iter(findings), "warnings": warnings }))
    }

    pub(super) fn search(&self, search: Search, progress: &Progress) -> Result<Value> {
        let (question, limit) = (text::typed("the query", &search.query)?, search.limit.unwrap_or(USUAL_PASSAGES));
        if question.is_empty() {
            refuse!("the query is empty");
        } else if !(1..=MOST_PASSAGES).contains(&limit) {
            refuse!("`limit` must be from 1 to {MOST_PASSAGES}");
        }
        let matter = self.scope.matter(search.matter.as_deref())?;
        let files = if search.files.is_empty() && matter.is_none() { self.scope.folders() } else { &search.files };
        let documents = self.documents(matter.as_ref(), files)?;
        if documents.is_empty() {
            refuse!("there is nothing to search; name a matter that has documents, or files. {}", self.scope);
        }
        let store = matter.map_or_else(|| self.service.store.clone(), |matter| matter.store());
        let (cache, mut warnings) = (EmbeddingCache::of(&store).with_memory(&self.vectors), unread(&documents));
        let ranking = self.with_models(progress, |router| {
            router.embedding = self.config.cabinet(None)?.embedding;
            let queries = [Query { asked: question, question: String::new() }];
            let rankings = retrieval::rank(&documents, &queries, router, &cache, &progress.cancel, &mut |event| {
                progress.note(&event);
                if let Event::Noted(note) = event {
                    warnings.push(note);
                }
            });
            Ok(rankings.context(CANCELLED)?.remove(0))
        })?;
        let passages = ranking.passages.iter().take(limit).map(|id| passage(*id, &documents));
        Ok(json!({ "passages": Vec::from_iter(passages), "warnings": warnings }))
    }

    /// Frees the memory of idle models, sooner if another process is waiting for it.
    pub(super) fn unload_if_unwanted(&self) {
        let Ok(mut models) = self.models.try_lock() else { return };
        let is_stale = models.last_used.elapsed() > KEEP_ALIVE;
        if let Some(router) = &mut models.router {
            router.engine.take_if(|engine| is_stale || engine.planner.blocks_another_process());
        }
    }

    /// Waits for the call that has the models, and frees them for good.
    pub(super) fn close(&self) {
        lock(&self.models).router = None;
    }

    fn with_models<T>(&self, progress: &Progress, work: impl FnOnce(&mut BackendRouter) -> Result<T>) -> Result<T> {
        progress.say("Waiting for the models");
        let mut models = lock(&self.models);
        let outcome = work(models.router.as_mut().filter(|_| !progress.cancel.is_set()).context(CANCELLED)?);
        models.last_used = Instant::now();
        outcome
    }

    /// Other runs hold documents that may not be shared. One that the user has since deleted stays deleted.
    fn earlier(&self, id: &str) -> Result<Run> {
        let Some(run) = lock(&self.answered).iter().find(|run| run.id == id).cloned() else {
            refuse!("`{id}` is not the `run` of one of the last {REMEMBERED} answers that this server gave; ask anew");
        };
        if self.saves { self.service.matters.store(run.settings.matter_name())?.load(id) } else { Ok(run) }
    }

    fn documents(&self, matter: Option<&Matter>, files: &[PathBuf]) -> Result<Vec<Document>> {
        let attached = self.scope.read(files)?;
        match matter {
            Some(matter) => matter.documents_after(attached),
            None => Ok(attached),
        }
    }
}

/// A call that panics leaves nothing half changed that the next would mind.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What the documents hold that their passages do not.
fn unread(documents: &[Document]) -> Vec<String> {
    documents.iter().filter_map(Document::fault).chain(documents::omissions(documents)).collect()
}

fn passage(id: PassageId, documents: &[Document]) -> Value {
    let passage = id.of(documents);
    json!({ "place": id.label(documents), "heading": passage.heading, "text": passage.text.trim_end() })
}
