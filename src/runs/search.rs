//! Finds saved runs by their words, and by what they came from.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::{RunSummary, Store};

/// Words that must all be in a run's question, answer or file names, in any case.
pub struct Query(Vec<String>);

impl Query {
    pub fn new(words: &str) -> Self {
        Self(words.split_whitespace().map(str::to_lowercase).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, run: &RunSummary) -> bool {
        let names = run.settings.documents.iter().map(|document| &document.name);
        let texts: Vec<_> =
            [&run.question].into_iter().chain(&run.answer).chain(names).map(|text| text.to_lowercase()).collect();
        self.0.iter().all(|word| texts.iter().any(|text| text.contains(word)))
    }
}

impl Store {
    /// The other runs that redo, follow up or take the plan of these, at any remove, and so hold their text. Oldest first.
    pub fn derived(&self, ids: &[String]) -> anyhow::Result<Vec<String>> {
        let (family, oldest): (BTreeSet<_>, _) = (ids.iter().collect(), ids.iter().min());
        let later = self.ids()?.into_par_iter().rev().filter(|id| Some(id) > oldest && !family.contains(id));
        let descends = |run: RunSummary| run.ancestors.iter().any(|id| family.contains(id));
        Ok(later.filter(|id| RunSummary::load(self, id).is_ok_and(descends)).collect())
    }
}
