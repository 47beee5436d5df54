//! Scores passages by how close their vectors are to a query's.

use std::time::{Duration, Instant};

use anyhow::Result;
use indexmap::IndexSet;

use super::{
    cache::{self, EmbeddingCache, Vector},
    windows::Windows,
};
use crate::domain::{Cancel, Document, Embedder, Event, Sink};

/// Progress is reported, and cancellation seen, after this many windows.
const STEP: usize = 64;
/// The most work that a kill can lose.
const SAVE_INTERVAL: Duration = Duration::from_secs(5);
/// A paragraph alone may not say what it is about, so the mean of its passage is added to it, at this weight.
const CONTEXT_WEIGHT: f32 = 0.5;
/// The length of a [`Vector`].
const SCALE: f32 = i8::MAX as f32;

pub struct DenseIndex {
    /// The windows of each passage, in reading order.
    passages: Vec<Vec<Vector>>,
}

impl DenseIndex {
    /// None if it is cancelled.
    pub fn new(
        documents: &[Document],
        embedder: &mut dyn Embedder,
        cache: &EmbeddingCache,
        cancel: &Cancel,
        sink: Sink<'_>,
    ) -> Result<Option<Self>> {
        let windows = Windows::of(documents);
        if windows.are_shortened {
            let note = "The documents are long, so only the first part of each paragraph is matched by meaning. All of \
                        it is matched by its words.";
            sink(Event::Noted(note.into()));
        }
        let texts: IndexSet<_> = windows.by_passage.iter().flatten().map(String::as_str).collect();
        let Some(vectors) = embed_cached(&texts, embedder, cache, cancel, sink)? else { return Ok(None) };
        let vector = |text: &String| Some(&vectors[texts.get_index_of(text.as_str())?]);
        let passages =
            windows.by_passage.iter().map(|own| in_context(&own.iter().filter_map(vector).collect::<Vec<_>>()));
        Ok(Some(Self { passages: passages.collect() }))
    }

    /// For each passage, in reading order, the cosine between `query` and its closest window, or 0 if that is more.
    pub fn cosines(&self, query: &[f32]) -> Vec<f32> {
        let query = quantized(query);
        let closest = |windows: &Vec<Vector>| windows.iter().map(|window| cosine(window, &query)).fold(0.0, f32::max);
        self.passages.iter().map(closest).collect()
    }
}

/// Embeds whichever `texts` the cache lacks. None if it is cancelled, when the cache keeps the work so far.
fn embed_cached(
    texts: &IndexSet<&str>,
    embedder: &mut dyn Embedder,
    cache: &EmbeddingCache,
    cancel: &Cancel,
    sink: Sink<'_>,
) -> Result<Option<Vec<Vector>>> {
    let keys: Vec<_> = texts.iter().map(|text| cache::key(embedder.identity(), text)).collect();
    let mut vectors = cache.read(&keys);

    let missing: Vec<_> = (0..texts.len()).filter(|index| vectors[*index].is_none()).collect();
    let (mut done, total) = (0, missing.len());
    if total > 0 {
        sink(Event::Embedded { done, total });
    }
    let save = |vectors: &[Option<Vector>]| {
        cache.write(&Vec::from_iter(keys.iter().zip(vectors).filter_map(|(key, vector)| Some((key, vector.as_ref()?)))))
    };
    let mut saved = Instant::now();
    for step in missing.chunks(STEP).take_while(|_| !cancel.is_set()) {
        let embedded = embedder.embed(&step.iter().map(|index| texts[*index]).collect::<Vec<_>>())?;
        step.iter().zip(embedded).for_each(|(index, vector)| vectors[*index] = Some(quantized(&vector)));
        done += step.len();
        sink(Event::Embedded { done, total });
        if saved.elapsed() > SAVE_INTERVAL {
            // The last save holds everything that this one did, so only that must succeed.
            let _ = save(&vectors);
            saved = Instant::now();
        }
    }
    if let Err(cause) = save(&vectors) {
        sink(Event::Noted(format!("The documents may have to be indexed again: {cause:#}")));
    }
    Ok(vectors.into_iter().collect())
}

/// A passage's windows, each drawn towards their mean.
fn in_context(windows: &[&Vector]) -> Vec<Vector> {
    let mut context = vec![0.0; windows.first().map_or(0, |first| first.len())];
    let weight = CONTEXT_WEIGHT / windows.len() as f32;
    for window in windows {
        context.iter_mut().zip(*window).for_each(|(sum, value)| *sum += weight * f32::from(*value));
    }
    let blended =
        |window: &Vector| context.iter().zip(window).map(|(sum, value)| sum + f32::from(*value)).collect::<Vec<_>>();
    windows.iter().map(|window| quantized(&blended(window))).collect()
}

fn quantized(vector: &[f32]) -> Vector {
    let scale = SCALE / vector.iter().map(|value| value * value).sum::<f32>().sqrt();
    vector.iter().map(|value| (value * scale).round() as i8).collect()
}

fn cosine(a: &[i8], b: &[i8]) -> f32 {
    a.iter().zip(b).map(|(a, b)| i32::from(*a) * i32::from(*b)).sum::<i32>() as f32 / (SCALE * SCALE)
}
