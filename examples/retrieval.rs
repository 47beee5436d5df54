//! Measures how often the text that a question needs is among its first passages, by words alone and with meaning.
//!
//!     cargo run --release --example retrieval -- eval/matter/held-out.jsonl eval/matter/files
//!
//! Each line of the first file has a `question`, and in `needs` a text of the documents or a list of them. A text is
//! found if a passage that holds some of it is.

use std::{collections::HashSet, fs, io::Write, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use council::{
    Cancel, Event,
    internal::{BackendRouter, Config, EmbeddingCache, EngineOptions, Home, NetworkPolicy, PassageId, Query, rank},
    record::Document,
};
use serde::Deserialize;

#[derive(Parser)]
struct Arguments {
    questions: PathBuf,
    #[arg(required = true)]
    documents: Vec<PathBuf>,
    /// How many passages count as the first
    #[arg(long, value_delimiter = ',', default_value = "1,3,7,14")]
    first: Vec<usize>,
}

#[derive(Deserialize)]
struct Case {
    question: String,
    needs: Needs,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Needs {
    One(String),
    Several(Vec<String>),
}

impl Needs {
    fn texts(&self) -> &[String] {
        match self {
            Self::One(text) => std::slice::from_ref(text),
            Self::Several(texts) => texts,
        }
    }
}

/// The documents without white space, which readers place differently, and the passage that each byte came from.
#[derive(Default)]
struct Corpus {
    text: String,
    passages: Vec<PassageId>,
}

impl Corpus {
    fn new(documents: &[Document]) -> Self {
        let mut corpus = Self::default();
        for id in PassageId::all(documents) {
            corpus.text.extend(id.of(documents).text.split_whitespace());
            corpus.passages.resize(corpus.text.len(), id);
        }
        corpus
    }

    /// The place in `ranked` of the first passage that holds some of `text`.
    fn place(&self, text: &str, ranked: &[PassageId]) -> Result<usize> {
        let sought: String = text.split_whitespace().collect();
        let matches = self.text.match_indices(&sought).flat_map(|(at, _)| &self.passages[at..at + sought.len()]);
        let holders: HashSet<_> = matches.collect();
        ranked.iter().position(|id| holders.contains(id)).with_context(|| format!("no document holds {text:?}"))
    }
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let lines = fs::read_to_string(&arguments.questions)?;
    let cases: Vec<Case> = lines.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let queries: Vec<_> =
        cases.iter().map(|case| Query { question: case.question.clone(), ..Query::default() }).collect();
    let documents = council::read_documents(&arguments.documents)?;
    let (corpus, home, mut out) = (Corpus::new(&documents), Home::from_env()?, std::io::stdout());
    writeln!(out, "{} questions, {} passages", cases.len(), PassageId::all(&documents).count())?;

    let model = Config::load(&home, None)?.cabinet(None)?.embedding.context("no embedding model is set")?;
    let mut router = BackendRouter::new(&home, EngineOptions::default(), NetworkPolicy::Nowhere);
    for (method, embedding) in [("words", None), ("words and meaning", Some(model))] {
        router.embedding = embedding;
        let mut notes = Vec::new();
        let mut sink = |event| {
            if let Event::Noted(note) = event {
                notes.push(note)
            }
        };
        let rankings =
            rank(&documents, &queries, &mut router, &EmbeddingCache::new(&home), &Cancel::default(), &mut sink);
        let rankings = rankings.context("cancelled")?;
        ensure!(rankings.iter().all(|ranking| ranking.by_meaning == router.embedding.is_some()), notes.join("\n"));

        let mut places = Vec::new();
        for (case, ranking) in cases.iter().zip(rankings) {
            for text in case.needs.texts() {
                places.push(corpus.place(text, &ranking.passages)?);
            }
        }
        let recall = |first: &usize| {
            let found = places.iter().filter(|place| *place < first).count();
            format!("{found} ({:.0}%) in the first {first}", 100.0 * found as f64 / places.len() as f64)
        };
        let recalls: Vec<_> = arguments.first.iter().map(recall).collect();
        writeln!(out, "By {method}, of {}: {}", places.len(), recalls.join(", "))?;
    }
    Ok(())
}
