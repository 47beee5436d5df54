//! Chooses the passages of the user's documents that each seat, and then the Lead, is given.

use std::collections::BTreeSet;

use anyhow::Result;
use indexmap::IndexSet;

use super::{
    limits,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    clauses::reachable,
    domain::{Message, PassageId, Phase, Plan, Query, citation},
};

/// What a seat gets of documents that do not fit, and the most that the Lead gets. More is too long a wait.
const MOST_TOKENS: usize = 5000;
const MOST_FOR_LEAD: usize = 4000;
/// A document with no more bytes than this goes whole or not at all,
const SHORT_DOCUMENT: usize = 3000;
/// and such documents go first, in up to one part in this many of the budget.
const SHORT_SHARE: usize = 3;
/// The sections and definitions that the best few matches point to are brought along, a few for each.
const MATCHES_WITH_REFERENCES: usize = 4;
const REFERENCES_EACH: usize = 2;
/// What a seat's prompt may need beside its passages: its sub-question, facts and instructions.
const BRIEF: usize = 1024;
/// With less room than this, only a match that is both poor and short would fit.
const PASSAGE: usize = 300;
/// Text has fewer bytes than this to a token, so longer documents need not be counted.
const MOST_BYTES_PER_TOKEN: usize = 8;

/// The tokens of passages that a call may get.
#[derive(Clone, Copy)]
pub struct PassageBudget {
    pub tokens: usize,
    /// That is enough for all of them.
    pub is_whole: bool,
}

impl<'a> ProtocolState<'a> {
    pub(super) fn note_read(&mut self, reader: &str, passages: &BTreeSet<PassageId>) {
        self.seen.extend(passages);
        self.decision
            .passages_read
            .extend((!passages.is_empty()).then(|| (reader.into(), Vec::from_iter(passages.clone()))));
    }

    /// It leaves room for the seat's answer, and takes at least half of what the system prompt leaves.
    pub(super) fn seat_budget(&self, slot: &Slot<'_>) -> Result<PassageBudget> {
        let free = self.free_tokens(&slot.speaker.model, slot.prompt, &self.standing_facts().unwrap_or_default())?;
        let beside_answer = free.saturating_sub(self.wanted_of(slot.speaker, limits::SEAT) + BRIEF);
        self.budget(&slot.speaker.model, beside_answer.max(free / 2))
    }

    /// The synthesis leaves most of its context to the contributions and the answer.
    pub(super) fn lead_budget(&self) -> Result<PassageBudget> {
        let settings = &self.run.settings;
        let free = self.free_tokens(&settings.lead.model, &settings.prompts.synthesis, &self.asked().join("\n\n"))?;
        self.budget(&settings.lead.model, (free / 3).min(MOST_FOR_LEAD))
    }

    fn free_tokens(&self, model: &str, system: &str, user: &str) -> Result<usize> {
        let used = self.counter.count(model, &Message::pair(system, user))?;
        Ok(self.counter.capacity(model)?.saturating_sub(used + 2 * limits::SHORTEST))
    }

    fn budget(&self, model: &str, room: usize) -> Result<PassageBudget> {
        Ok(match self.tokens_of_all(model, room)?.filter(|tokens| *tokens <= room) {
            Some(tokens) => PassageBudget { tokens, is_whole: true },
            None => PassageBudget { tokens: room.min(MOST_TOKENS), is_whole: false },
        })
    }

    /// None if that is plainly over `room`.
    fn tokens_of_all(&self, model: &str, room: usize) -> Result<Option<usize>> {
        let documents = &self.run.settings.documents;
        let bytes: usize = PassageId::all(documents).map(|id| id.of(documents).text.len()).sum();
        if bytes == 0 {
            return Ok(Some(0));
        } else if bytes > room * MOST_BYTES_PER_TOKEN {
            return Ok(None);
        }
        let mut counted = self.document_tokens.borrow_mut();
        if !counted.contains_key(model) {
            let all = self.quoted_passages(&PassageId::all(documents).collect());
            counted.insert(model.into(), self.tokens(model, &all.join("\n\n"))?);
        }
        Ok(Some(counted[model]))
    }

    /// For each of `slots`, all the passages if they fit, and otherwise the best that do.
    pub(super) fn choose_passages(&self, slots: &[Slot<'_>], plan: &Plan) -> Result<Vec<BTreeSet<PassageId>>, Halt> {
        let (run, mut chosen, mut unranked) = (self.run, Vec::new(), Vec::new());
        let is_whole_for_lead = self.lead_budget()?.is_whole;
        for slot in slots {
            let (budget, ranking) = (self.seat_budget(slot)?, run.rankings.get(slot.seat));
            match ranking {
                None if !(budget.is_whole && is_whole_for_lead) => {
                    unranked.push((slot.seat.into(), self.query(slot, plan)))
                }
                Some(ranking) if !budget.is_whole => {
                    chosen.push(self.select(
                        &slot.speaker.model,
                        budget.tokens,
                        &ranking.passages,
                        &BTreeSet::new(),
                    )?);
                }
                _ => chosen.push(PassageId::all(&run.settings.documents).collect()),
            }
        }
        if unranked.is_empty() { Ok(chosen) } else { Err(Halt::Rank(unranked)) }
    }

    fn query(&self, slot: &Slot<'_>, plan: &Plan) -> Query {
        let asked = [&plan.sub_questions[slot.seat]].into_iter().chain(self.run.settings.corrections.get(slot.seat));
        let asked: Vec<_> = asked.chain(plan.points.get(slot.seat).into_iter().flatten()).cloned().collect();
        Query { asked: asked.join("\n"), question: self.run.question.clone() }
    }

    /// What the seats cited comes first, and then each seat's best matches in turn.
    pub(super) fn passages_for_lead(&self) -> Result<BTreeSet<PassageId>> {
        let (documents, budget) = (&self.run.settings.documents, self.lead_budget()?);
        if budget.is_whole {
            return Ok(PassageId::all(documents).collect());
        }
        let texts = self.contributions.iter().filter_map(|contribution| contribution.text.as_ref());
        let mut order: IndexSet<_> = texts.flat_map(|text| citation::cited(text, documents)).collect();
        let seats = self.round(Phase::Consult);
        let rankings = seats.iter().filter_map(|slot| self.run.rankings.get(slot.seat));
        let mut ranked: Vec<_> = rankings.flat_map(|ranking| ranking.passages.iter().enumerate()).collect();
        ranked.sort_unstable();
        order.extend(ranked.into_iter().map(|(_, id)| *id));
        self.select(&self.run.settings.lead.model, budget.tokens, &Vec::from_iter(order), &BTreeSet::new())
    }

    /// The best match, then short documents, then the other matches, some with what they point to. Those that
    /// have been `read` are left out.
    pub(super) fn select(
        &self,
        model: &str,
        budget: usize,
        ranked: &[PassageId],
        read: &BTreeSet<PassageId>,
    ) -> Result<BTreeSet<PassageId>> {
        let documents = &self.run.settings.documents;
        let mut selection = Selection { state: self, model, chosen: read.clone(), spent: 0 };
        for id in ranked.iter().take(1) {
            selection.add(*id, budget)?;
        }
        let firsts = (0..documents.len()).map(|document| PassageId { document, passage: 0 });
        let short: IndexSet<_> = ranked.iter().copied().chain(firsts).filter(|id| self.is_short(id.document)).collect();
        let limit = budget.min(selection.spent + budget / SHORT_SHARE);
        for id in short {
            if !selection.add(id, limit)? {
                break;
            }
        }
        for (rank, id) in ranked.iter().enumerate() {
            let is_added = selection.add(*id, budget)?;
            if !is_added && selection.spent + PASSAGE > budget {
                break;
            } else if is_added && rank < MATCHES_WITH_REFERENCES {
                for reference in self.links().references(*id).into_iter().take(REFERENCES_EACH) {
                    selection.add(reference, budget)?;
                }
            }
        }
        Ok(&selection.chosen - read)
    }

    fn is_short(&self, document: usize) -> bool {
        let passages = &self.run.settings.documents[document].passages;
        (1..=SHORT_DOCUMENT).contains(&passages.iter().map(|passage| passage.text.len()).sum())
    }

    /// A passage with all that it must not be read without: the rest of a short document, and every amendment.
    fn inseparable(&self, id: PassageId) -> IndexSet<PassageId> {
        reachable(id, |id| self.rest_if_short(id).chain(self.links().amendments(id)))
    }

    fn rest_if_short(&self, id: PassageId) -> impl Iterator<Item = PassageId> + use<> {
        let passages = &self.run.settings.documents[id.document].passages;
        let count = if self.is_short(id.document) { passages.len() } else { 0 };
        (0..count).map(move |passage| PassageId { passage, ..id })
    }
}

struct Selection<'s, 'a> {
    state: &'s ProtocolState<'a>,
    model: &'s str,
    chosen: BTreeSet<PassageId>,
    /// In tokens.
    spent: usize,
}

impl Selection<'_, '_> {
    /// Adds a passage with what is inseparable from it, unless that would spend over `limit` in all.
    fn add(&mut self, id: PassageId, limit: usize) -> Result<bool> {
        let new: BTreeSet<_> = self.state.inseparable(id).into_iter().filter(|id| !self.chosen.contains(id)).collect();
        if new.is_empty() {
            return Ok(true);
        }
        let spent = self.spent + self.state.tokens(self.model, &self.state.quoted_passages(&new).join("\n\n"))?;
        if spent <= limit {
            self.chosen.extend(new);
            self.spent = spent;
        }
        Ok(spent <= limit)
    }
}
