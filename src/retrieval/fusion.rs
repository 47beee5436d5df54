//! Joins the scores by words and by meaning, for a sub-question and for the user's question, into one ranking.

use std::{
    collections::{BTreeMap, HashMap},
    thread,
};

use anyhow::Result;
use indexmap::IndexSet;

use super::{bm25::Index, cache::EmbeddingCache, dense::DenseIndex};
use crate::domain::{Backend, Cancel, Document, Event, PassageId, Query, Ranking, Sink};

/// A sub-question can miss the word that finds the clause, so the user's question counts too, at this weight.
const QUESTION_WEIGHT: f32 = 0.5;
/// What a passage that has all of a query's words gains, beside its cosine.
const WORDS_WEIGHT: f32 = 0.4;
/// Embeddings miss names, figures and other languages, so one place in this many goes to the best by words alone.
const WORDS_INTERVAL: usize = 4;

/// For each text of the queries, each passage's cosine to it.
type Cosines<'a> = HashMap<&'a str, Vec<f32>>;
type Scores = BTreeMap<PassageId, f32>;

/// Ranks every passage for each of `queries`. None if it is cancelled first.
///
/// Only words are compared if `backend` has no embedding model, or if that fails, which `sink` is told.
pub fn rank(
    documents: &[Document],
    queries: &[Query],
    backend: &mut dyn Backend,
    cache: &EmbeddingCache,
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Option<Vec<Ranking>> {
    let (index, cosines) = thread::scope(|scope| {
        let index = scope.spawn(|| Index::new(documents));
        let cosines = cosines(documents, queries, backend, cache, cancel, sink);
        (index.join().expect("indexing does not panic"), cosines)
    });
    if cancel.is_set() {
        return None;
    }
    let cosines = cosines.unwrap_or_else(|fault| {
        sink(Event::Noted(format!("Ranking passages by their words alone: {fault:#}")));
        None
    });
    let rank = |query| {
        let by_words = word_scores(documents, query, &index);
        let passages = match &cosines {
            Some(cosines) => interleave(&fused_scores(documents, query, &index, cosines), &by_words),
            None => best_first(&by_words).collect(),
        };
        Ranking { passages, by_meaning: cosines.is_some() }
    };
    Some(queries.iter().map(rank).collect())
}

fn cosines<'a>(
    documents: &[Document],
    queries: &'a [Query],
    backend: &mut dyn Backend,
    cache: &EmbeddingCache,
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Result<Option<Cosines<'a>>> {
    let Some(mut embedder) = backend.embedder(cancel, sink)? else { return Ok(None) };
    let Some(index) = DenseIndex::new(documents, &mut *embedder, cache, cancel, sink)? else { return Ok(None) };
    let texts: IndexSet<_> = queries.iter().flat_map(weighted_texts).map(|(text, _)| text).collect();
    let vectors = embedder.embed(&Vec::from_iter(texts.clone()))?;
    Ok(Some(texts.into_iter().zip(vectors.iter().map(|vector| index.cosines(vector))).collect()))
}

fn weighted_texts(query: &Query) -> impl Iterator<Item = (&str, f32)> {
    let texts = [(query.asked.as_str(), 1.0), (&query.question, QUESTION_WEIGHT)];
    texts.into_iter().filter(|(text, _)| !text.trim().is_empty())
}

fn zeros(documents: &[Document]) -> Scores {
    PassageId::all(documents).map(|id| (id, 0.0)).collect()
}

fn word_scores(documents: &[Document], query: &Query, index: &Index) -> Scores {
    let mut scores = zeros(documents);
    for (text, weight) in weighted_texts(query) {
        let hits = index.rank(text);
        hits.iter().for_each(|hit| *scores.entry(hit.id).or_default() += weight * hit.score / hits[0].score);
    }
    scores
}

fn fused_scores(documents: &[Document], query: &Query, index: &Index, cosines: &Cosines<'_>) -> Scores {
    let mut scores = zeros(documents);
    for (text, weight) in weighted_texts(query) {
        scores.values_mut().zip(&cosines[text]).for_each(|(score, cosine)| *score += weight * cosine);
        for hit in index.rank(text) {
            // Squared, since sharing a word or two of a question is mostly chance.
            *scores.entry(hit.id).or_default() += weight * WORDS_WEIGHT * hit.score.powi(2);
        }
    }
    scores
}

fn best_first(scores: &Scores) -> impl Iterator<Item = PassageId> {
    let mut ranked: Vec<_> = scores.iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(a.1));
    ranked.into_iter().map(|(id, _)| *id)
}

/// The `fused` order, but the nth best match `by_words` comes no later than place n × [`WORDS_INTERVAL`].
fn interleave(fused: &Scores, by_words: &Scores) -> Vec<PassageId> {
    let matches = best_first(by_words).take_while(|id| by_words[id] > 0.0);
    let mut due = matches.zip((WORDS_INTERVAL..).step_by(WORDS_INTERVAL)).peekable();
    let mut ranked = IndexSet::new();
    for id in best_first(fused) {
        ranked.extend(due.next_if(|(_, place)| *place == ranked.len() + 1).map(|(id, _)| id));
        ranked.insert(id);
    }
    ranked.into_iter().collect()
}
