//! A store's runs by what they came from: as families, and as conversations.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{ListedRun, RunSummary, Store};

#[derive(Debug, Serialize)]
pub struct Conversation {
    pub first_question: String,
    pub turns: usize,
    /// The run that a follow-up would go on from.
    pub latest: ListedRun,
}

#[derive(Debug, Default, Serialize)]
pub struct Conversations {
    /// Newest first.
    pub conversations: Vec<Conversation>,
    /// There are older runs than these.
    pub has_more: bool,
    /// Why records would not open.
    pub unreadable: Vec<String>,
}

impl Store {
    /// The other runs that redo, follow up or take the plan of these, at any remove, and so hold their text. Oldest first.
    pub fn derived(&self, ids: &[String]) -> Result<Vec<String>> {
        let family: BTreeSet<_> = ids.iter().collect();
        let Some(&oldest) = family.first() else { return Ok(Vec::new()) };
        let later = self.ids()?.into_par_iter().rev().filter(|id| id > oldest && !family.contains(id));
        let descends = |run: RunSummary| run.ancestors.iter().any(|id| family.contains(id));
        Ok(later.filter(|id| RunSummary::load(self, id).is_ok_and(descends)).collect())
    }

    /// This run and every other that shares an ancestor with it, at any remove. Oldest first.
    pub fn relatives(&self, id: &str) -> Result<Vec<String>> {
        let (mut family, mut found) = (BTreeSet::new(), vec![id.to_owned()]);
        while !found.is_empty() {
            for id in found {
                if self.has(&id) {
                    family.extend(RunSummary::load(self, &id)?.ancestors);
                }
                family.insert(id);
            }
            found = self.derived(&Vec::from_iter(family.clone()))?;
        }
        Ok(family.into_iter().filter(|id| self.has(id)).collect())
    }

    /// One for each run that no later one came from. Only those records are read.
    pub fn conversations(&self, limit: usize) -> Result<Conversations> {
        let (mut found, mut continued) = (Conversations::default(), HashSet::new());
        for id in self.ids()? {
            if continued.contains(&id) {
                continue;
            } else if found.conversations.len() == limit {
                return Ok(Conversations { has_more: true, ..found });
            }
            match RunSummary::load(self, &id) {
                Ok(mut run) => {
                    continued.extend(std::mem::take(&mut run.ancestors));
                    let earlier = run.settings.earlier.take().map(|earlier| earlier.questions).unwrap_or_default();
                    let first_question = earlier.first().unwrap_or(&run.question).clone();
                    let (turns, latest) = (earlier.len() + 1, ListedRun::new(&id, run));
                    found.conversations.push(Conversation { first_question, turns, latest });
                }
                Err(fault) => found.unreadable.push(format!("{fault:#}")),
            }
        }
        Ok(found)
    }
}
