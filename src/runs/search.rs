//! Finds saved runs by their words, and by what they came from.

use std::collections::BTreeSet;

use rayon::prelude::*;
use serde::Deserialize;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{RunSummary, Store};
use crate::{cabinet::Home, domain::Document};

/// Words and quoted phrases that must all be somewhere in a run, whatever their case and accents.
pub struct Query(Vec<String>);

/// The parts of a record that are searched, besides its id.
#[derive(Deserialize)]
struct Searched {
    question: String,
    answer: Option<String>,
    calls: Vec<SearchedCall>,
    settings: SearchedSettings,
}

#[derive(Deserialize)]
struct SearchedCall {
    output: String,
}

#[derive(Deserialize)]
struct SearchedSettings {
    #[serde(default)]
    documents: Vec<Document>,
}

impl Query {
    pub fn new(given: &str) -> Self {
        let mut terms = Vec::new();
        for (place, part) in folded(given).split('"').enumerate() {
            match place % 2 {
                0 => terms.extend(part.split(' ').map(String::from)),
                _ => terms.push(part.trim().to_owned()),
            }
        }
        terms.retain(|term| !term.is_empty());
        Self(terms)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A record that will not open is not ruled out.
    pub(super) fn excludes(&self, store: &Store, id: &str) -> bool {
        !self.is_empty() && Home::read_note(&store.path(id)).is_some_and(|run| !self.matches(id, run))
    }

    fn matches(&self, id: &str, Searched { question, answer, calls, settings }: Searched) -> bool {
        let documents = settings.documents.into_iter().flat_map(|Document { name, passages, .. }| {
            [name, passages.into_iter().map(|passage| passage.text).collect()]
        });
        let outputs = calls.into_iter().map(|call| call.output);
        let mut texts = [id.into(), question].into_iter().chain(answer).chain(outputs).chain(documents);
        let mut missing: Vec<_> = self.0.iter().collect();
        texts.any(|text| {
            let text = folded(&text);
            missing.retain(|term| !text.contains(*term));
            missing.is_empty()
        })
    }
}

/// In lower case, with no accents, straight quotes and single spaces.
fn folded(text: &str) -> String {
    let plain = |c| match c {
        '‘' | '’' => '\'',
        '“' | '”' | '„' => '"',
        c => c,
    };
    let lower = text.to_lowercase();
    let bare = match lower.is_ascii() {
        true => lower,
        false => lower.replace('ß', "ss").nfkd().filter(|c| !is_combining_mark(*c)).map(plain).collect(),
    };
    bare.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Store {
    /// The other runs that redo, follow up or take the plan of these, at any remove, and so hold their text. Oldest first.
    pub fn derived(&self, ids: &[String]) -> anyhow::Result<Vec<String>> {
        let (family, oldest): (BTreeSet<_>, _) = (ids.iter().collect(), ids.iter().min());
        let later = self
            .ids()?
            .into_par_iter()
            .rev()
            .filter(|id| oldest.is_some_and(|oldest| id > oldest) && !family.contains(id));
        let descends = |run: RunSummary| run.ancestors.iter().any(|id| family.contains(id));
        Ok(later.filter(|id| RunSummary::load(self, id).is_ok_and(descends)).collect())
    }
}
