use std::{fs, os::unix::fs::MetadataExt};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{
    cabinet::{Home, HubCache},
    documents::tests::document,
    domain::{
        Backend, Cancel, ContextEstimate, Document, Embedder, Event, Message, Query, Ranking, Request, Sink,
        TokenCounter,
    },
    retrieval::{EmbeddingCache, rank},
};

/// Each is one dimension of the vectors.
const SUBJECTS: [&[&str]; 3] = [&["dog", "animal"], &["snow", "plough"], &["bill", "invoice"]];

/// A back end whose embedding model knows only [`SUBJECTS`].
#[derive(Default)]
struct Thesaurus {
    identity: &'static str,
    is_broken: bool,
    embedded: Vec<String>,
}

impl Embedder for &mut Thesaurus {
    fn identity(&self) -> &str {
        self.identity
    }

    fn embed(&mut self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        ensure!(!self.is_broken, "out of order");
        self.embedded.extend(texts.iter().map(|text| text.to_string()));
        let vector = |text: &&str| SUBJECTS.map(|words| f32::from(words.iter().any(|word| text.contains(word)))).into();
        Ok(texts.iter().map(vector).collect())
    }
}

impl TokenCounter for Thesaurus {
    fn capacity(&self, _: &str) -> Result<usize> {
        unreachable!()
    }

    fn count(&self, _: &str, _: &[Message]) -> Result<usize> {
        unreachable!()
    }
}

impl Backend for Thesaurus {
    fn admit(&mut self, _: &[Vec<ContextEstimate>], _: Sink<'_>) -> Result<()> {
        unreachable!()
    }

    fn run(&mut self, _: &[Request], _: &Cancel, _: Sink<'_>) {
        unreachable!()
    }

    fn embedder(&mut self, _: &Cancel, _: Sink<'_>) -> Result<Option<Box<dyn Embedder + '_>>> {
        Ok(Some(Box::new(self)))
    }
}

fn empty_cache() -> (TempDir, EmbeddingCache) {
    let folder = tempfile::tempdir().unwrap();
    let cache = EmbeddingCache::new(&Home::at(folder.path(), HubCache(folder.path().into())));
    (folder, cache)
}

fn files(texts: &[impl AsRef<[u8]>]) -> Vec<Document> {
    texts.iter().map(|text| document("clause.txt", text)).collect()
}

fn ask(
    backend: &mut Thesaurus,
    cache: &EmbeddingCache,
    documents: &[Document],
    question: &str,
) -> (Ranking, Vec<Event>) {
    let (query, mut events) = (Query { question: question.into(), ..Query::default() }, Vec::new());
    let rankings = rank(documents, &[query], backend, cache, &Cancel::default(), &mut |event| events.push(event));
    (rankings.unwrap().remove(0), events)
}

fn order(ranking: &Ranking) -> Vec<usize> {
    ranking.passages.iter().map(|id| id.document).collect()
}

/// The windows that a model of this `identity` has to embed for these `texts`.
fn embedded(identity: &'static str, cache: &EmbeddingCache, texts: &[&str]) -> Vec<String> {
    let mut backend = Thesaurus { identity, ..Thesaurus::default() };
    ask(&mut backend, cache, &files(texts), "");
    backend.embedded
}

#[test]
fn a_passage_with_none_of_the_questions_words_comes_first_by_its_meaning_and_none_is_left_out() {
    let documents = files(&["1,200", "We plough the lot.", "No animal is allowed."]);
    let (ranking, events) = ask(&mut Thesaurus::default(), &empty_cache().1, &documents, "May I bring a dog?");
    assert_eq!((order(&ranking), ranking.by_meaning), (vec![2, 0, 1], true));
    assert_eq!(events, [Event::Embedded { done: 0, total: 2 }, Event::Embedded { done: 2, total: 2 }]);
}

#[test]
fn the_best_matches_by_words_stay_near_the_top_whatever_the_vectors_say() {
    let mut texts = vec!["An invoice is due monthly."; 20];
    texts.extend(["88123: 40.00", "88123, 88124: 90.00"]);
    let (ranking, _) = ask(&mut Thesaurus::default(), &empty_cache().1, &files(&texts), "Was bill 88123 paid?");
    assert_eq!(order(&ranking)[..9], [0, 1, 2, 20, 3, 4, 5, 21, 6]);
    assert_eq!(ranking.passages.len(), texts.len());
}

#[test]
fn a_sub_question_counts_for_more_than_the_users_question() {
    let documents = files(&["An invoice is due.", "We plough the lot.", "No animal is allowed."]);
    let query = Query { asked: "A dog?".into(), question: "And snow?".into() };
    let rankings =
        rank(&documents, &[query], &mut Thesaurus::default(), &empty_cache().1, &Cancel::default(), &mut drop);
    assert_eq!(order(&rankings.unwrap()[0]), [2, 1, 0]);
}

#[test]
fn a_model_that_fails_is_named_and_words_decide() {
    let mut backend = Thesaurus { is_broken: true, ..Thesaurus::default() };
    let (ranking, events) = ask(&mut backend, &empty_cache().1, &files(&["An animal.", "A dog."]), "Which dog?");
    assert_eq!((order(&ranking), ranking.by_meaning), (vec![1, 0], false));
    assert!(events.contains(&Event::Noted("Ranking passages by their words alone: out of order".into())));
}

#[test]
fn a_text_is_embedded_once_for_each_model_and_kept_while_an_owner_is() {
    let (folder, cache) = empty_cache();
    assert_eq!(embedded("a", &cache, &["dog"]), ["dog"]);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);

    assert_eq!(embedded("a", &cache.owned_by("first"), &["dog", "snow", "dog"]), ["dog", "snow"]);
    assert_eq!(embedded("a", &cache.owned_by("second"), &["dog", "bill"]), ["bill"]);
    assert_eq!(embedded("b", &cache, &["dog"]), ["dog"]);
    let mode = |name| fs::metadata(folder.path().join(name)).unwrap().mode() & 0o777;
    assert_eq!((mode("embeddings"), mode("embeddings/first.vectors")), (0o700, 0o600));

    cache.delete("first").unwrap();
    assert_eq!(embedded("a", &cache, &["dog", "snow", "bill"]), ["snow"]);
    cache.delete("second").unwrap();
    assert_eq!(fs::read_dir(folder.path().join("embeddings")).unwrap().count(), 0);
}

#[test]
fn cached_vectors_rank_alike_and_a_damaged_file_is_passed_over() {
    let (folder, cache) = empty_cache();
    let documents = files(&["An invoice is due.", "We plough the lot.", "No animal is allowed."]);
    let (fresh, _) = ask(&mut Thesaurus::default(), &cache.owned_by("run"), &documents, "Snow or snow?");
    assert_eq!(ask(&mut Thesaurus::default(), &cache, &documents, "Snow or snow?"), (fresh.clone(), vec![]));

    let path = folder.path().join("embeddings/run.vectors");
    let whole = fs::read(&path).unwrap();
    for damaged in [&whole[..whole.len() - 1], &[0xff; 64], &[]] {
        fs::write(&path, damaged).unwrap();
        let (ranking, events) = ask(&mut Thesaurus::default(), &cache, &documents, "Snow or snow?");
        assert_eq!((&ranking, &events[0]), (&fresh, &Event::Embedded { done: 0, total: 3 }));
    }
}

#[test]
fn a_cancelled_ranking_keeps_what_it_had_embedded() {
    let (_folder, cache) = empty_cache();
    let documents = files(&(0..100).map(|number| format!("clause{number}")).collect::<Vec<_>>());
    let (mut first, cancel) = (Thesaurus::default(), Cancel::default());
    let mut sink = |event| {
        if matches!(event, Event::Embedded { done: 1.., .. }) {
            cancel.set();
        }
    };
    assert_eq!(rank(&documents, &[Query::default()], &mut first, &cache.owned_by("run"), &cancel, &mut sink), None);
    let mut second = Thesaurus::default();
    ask(&mut second, &cache, &documents, "");
    assert!(!second.embedded.is_empty() && first.embedded.len() + second.embedded.len() == 100);
}
