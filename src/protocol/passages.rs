//! Chooses the passages of the user's documents that each seat is given.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{limits, requests::quoted, shape::Slot, state::ProtocolState};
use crate::{
    domain::{Message, PassageId, Plan},
    retrieval::Index,
};

/// About seven passages. The Lead reads every seat's, so each costs time twice.
const MOST_TOKENS: usize = 1500;
/// A sub-question can miss the word that finds the clause, so the user's question counts too, at this weight.
const QUESTION_WEIGHT: f32 = 0.5;
/// The most that a passage's tags and label take.
const WRAPPER: usize = 64;
/// No token is shorter than a byte, but the count for a server is a cautious estimate.
const MOST_PER_BYTE: usize = 2;

impl ProtocolState<'_> {
    pub(super) fn quoted_passage(&self, id: PassageId) -> String {
        let documents = &self.run.settings.documents;
        let (passage, label) = (id.of(documents), id.label(documents));
        let under = Some(("under", passage.heading.as_str())).filter(|(_, heading)| !heading.is_empty());
        quoted(
            "passage",
            &[("from", label.as_str())].into_iter().chain(under).collect::<Vec<_>>(),
            passage.text.trim_end(),
        )
    }

    /// The tokens of passages that each of `slots` may get. They leave most of each context to the answers.
    pub(super) fn passage_budget(&self, slots: &[Slot<'_>]) -> Result<usize> {
        let (settings, documents) = (&self.run.settings, &self.run.settings.documents);
        if documents.is_empty() {
            return Ok(0);
        }
        let free = |model: &str, prompt: &str, user: &str| {
            let used = self.counter.count(model, &Message::pair(prompt, user))?;
            anyhow::Ok(self.counter.capacity(model)?.saturating_sub(used + 2 * limits::SHORTEST))
        };
        let texts = PassageId::all(documents).map(|id| id.of(documents).text.len() + id.of(documents).heading.len());
        let mut budget = MOST_TOKENS.min(texts.map(|bytes| MOST_PER_BYTE * bytes + WRAPPER).sum());
        let lead = free(&settings.lead.model, &settings.prompts.synthesis, &self.asked().join("\n\n"))?;
        for slot in slots {
            budget = budget.min(lead / 3 / slots.len()).min(free(&slot.speaker.model, slot.prompt, "")? / 2);
        }
        Ok(budget)
    }

    /// For each of `slots`, the best matches that fit its budget, in reading order.
    pub(super) fn choose_passages(&self, slots: &[Slot<'_>], plan: &Plan) -> Result<Vec<BTreeSet<PassageId>>> {
        let (settings, documents) = (&self.run.settings, &self.run.settings.documents);
        if documents.is_empty() {
            return Ok(vec![BTreeSet::new(); slots.len()]);
        }
        let (index, budget) = (Index::new(documents), self.passage_budget(slots)?);
        let for_question = index.rank(&self.run.question);
        let choose = |slot: &Slot<'_>| {
            let asked = [&plan.sub_questions[slot.seat]].into_iter().chain(settings.corrections.get(slot.seat));
            let asked: Vec<_> = asked.chain(plan.points.get(slot.seat).into_iter().flatten()).cloned().collect();
            // Passages that match nothing come last, so that a short document is given whole.
            let mut scores: BTreeMap<_, _> = PassageId::all(documents).map(|id| (id, 0.0)).collect();
            for (hits, weight) in [(&index.rank(&asked.join("\n")), 1.0), (&for_question, QUESTION_WEIGHT)] {
                hits.iter().for_each(|hit| *scores.entry(hit.id).or_default() += weight * hit.score / hits[0].score);
            }
            let mut ranked: Vec<_> = scores.into_iter().collect();
            ranked.sort_by(|a, b| b.1.total_cmp(&a.1));

            let (mut chosen, mut spent) = (BTreeSet::new(), 0);
            for (id, _) in ranked {
                let text = self.quoted_passage(id);
                spent += self.tokens(&slot.speaker.model, &text)?.max(self.tokens(&settings.lead.model, &text)?);
                // A passage of figures is dear, and the best one may go over.
                if spent > if chosen.is_empty() { budget * 7 / 4 } else { budget } {
                    break;
                }
                chosen.insert(id);
            }
            Ok(chosen)
        };
        slots.iter().map(choose).collect()
    }
}
