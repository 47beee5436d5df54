//! The part of a question that a seat reads beside its sub-question, such as a clause or a table.

use anyhow::Result;

use super::{shape::Slot, state::ProtocolState};
use crate::domain::{Phase, Weight};

/// A first paragraph that is longer than this, and than the rest, may be material itself.
const LONGEST_ASKING: usize = 300;

impl<'a> ProtocolState<'a> {
    /// Each seat's, and the part of the question that some seat will not read.
    pub(super) fn materials(&mut self, round: &[Slot<'_>]) -> Result<(Vec<Option<String>>, &'a str)> {
        let (question, materials) = (&self.run.question, round.iter().map(|slot| self.material_for(slot)));
        let (materials, (asked, material)) = (materials.collect::<Result<Vec<_>>>()?, split(question));
        for (Slot { seat, .. }, _) in
            round.iter().zip(&materials).filter(|(_, own)| own.is_none() && !material.is_empty())
        {
            let text =
                format!("The text that came with the question is too long for the {seat} seat. Give it with -f.");
            self.warn(Weight::Degraded, text);
        }
        let unread = match materials.iter().min() {
            Some(Some(material)) if material == question => "",
            Some(Some(_)) => asked,
            _ => question,
        };
        Ok((materials, unread))
    }

    /// None if there is none, or it would take over half of what the seat's answer and passages leave of its context.
    pub(super) fn material_for(&self, slot: &Slot<'_>) -> Result<Option<String>> {
        let (model, question) = (&slot.speaker.model, &self.run.question);
        // A seat that the Lead consults alone has no other field to be kept from, and a sub-question loses facts.
        let is_alone = self.run.settings.routes.is_none()
            && self.run.settings.plan.is_none()
            && self.round(Phase::Consult).len() == 1;
        let material = if is_alone { question.clone() } else { split(question).1 };
        let taken = self.shares()?.seat + self.seat_budget(slot)?.tokens;
        let room = self.counter.capacity(model)?.saturating_sub(taken) / 2;
        Ok((!material.is_empty() && self.tokens(model, &material)? <= room).then_some(material))
    }
}

/// What a question asks, and the paragraphs that come with that. It asks in its first paragraph if that has a
/// question mark, as it often has when text is piped in. Otherwise there is no telling, and all of it is material.
fn split(question: &str) -> (&str, String) {
    match question.split_once("\n\n") {
        None => (question, String::new()),
        Some((first, rest)) if first.contains('?') && first.len() <= rest.len().max(LONGEST_ASKING) => {
            (first, rest.trim().into())
        }
        Some(_) => ("", question.into()),
    }
}
