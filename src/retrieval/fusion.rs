//! Joins the scores for a sub-question and for the user's question into one ranking.

use std::collections::BTreeMap;

use super::bm25::Index;
use crate::domain::{Document, PassageId, Query, Ranking};

/// A sub-question can miss the word that finds the clause, so the user's question counts too, at this weight.
const QUESTION_WEIGHT: f32 = 0.5;

pub fn rank(documents: &[Document], queries: &[Query]) -> Vec<Ranking> {
    let index = Index::new(documents);
    let rank = |query: &Query| {
        let mut scores: BTreeMap<_, _> = PassageId::all(documents).map(|id| (id, 0.0)).collect();
        for (hits, weight) in [(index.rank(&query.asked), 1.0), (index.rank(&query.question), QUESTION_WEIGHT)] {
            hits.iter().for_each(|hit| *scores.entry(hit.id).or_default() += weight * hit.score / hits[0].score);
        }
        let mut ranked: Vec<(_, f32)> = scores.into_iter().collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        Ranking { passages: ranked.into_iter().map(|(id, _)| id).collect(), by_meaning: false }
    };
    queries.iter().map(rank).collect()
}
