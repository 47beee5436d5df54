//! The user's question as models get it: after the matter's facts and as many earlier turns as fit.

use anyhow::Result;

use super::{markup::quoted, state::ProtocolState};
use crate::domain::{
    Earlier, EarlierAnswer, Weight,
    text::{counted, shorten},
};

/// The turns before the last take up to one part in this many of a context.
const OLDER_SHARE: usize = 4;

/// What follows an answer that has wrong figures.
pub fn corrections(errors: &[String]) -> Option<String> {
    let quoted = (!errors.is_empty()).then(|| quoted("corrections", &[], &errors.join("\n")))?;
    Some(format!("A calculator found these errors in that answer. Use the corrected figures.\n\n{quoted}"))
}

impl ProtocolState<'_> {
    pub(super) fn asked(&self) -> Vec<String> {
        let turns = self.earlier_turns().into_iter().skip(self.turns_left_out());
        self.standing_facts().into_iter().chain(turns).chain([quoted("question", &[], &self.run.question)]).collect()
    }

    pub(super) fn standing_facts(&self) -> Option<String> {
        let facts = self.run.settings.facts();
        let facts = (!facts.is_empty()).then(|| quoted("facts", &[], &format!("- {}", facts.join("\n- "))))?;
        Some(format!(
            "{facts}\n\nThe user gives those facts about this client. They hold unless a question says otherwise."
        ))
    }

    fn earlier_turns(&self) -> Vec<String> {
        let turn = |(question, answer): (&str, Option<EarlierAnswer>)| {
            let mut parts = vec![quoted("earlier-question", &[], question)];
            for EarlierAnswer { answer, errors } in answer.iter() {
                parts.extend([quoted("earlier-answer", &[], answer)].into_iter().chain(corrections(errors)));
            }
            parts.join("\n\n")
        };
        self.run.settings.earlier.iter().flat_map(Earlier::turns).map(turn).collect()
    }

    /// The oldest go first, and the last is always kept. A model that cannot be counted for fails its own call.
    pub(super) fn turns_left_out(&self) -> usize {
        *self.turns_left_out.get_or_init(|| {
            let (settings, mut older) = (&self.run.settings, self.earlier_turns());
            older.pop();
            let members =
                settings.council.iter().flat_map(|council| council.members.iter().map(|member| &member.speaker));
            let readers =
                members.chain(settings.council.iter().map(|council| &council.chairman)).chain([&settings.lead]);
            readers.filter_map(|reader| self.too_many_for(&reader.model, &older).ok()).max().unwrap_or(0)
        })
    }

    fn too_many_for(&self, model: &str, turns: &[String]) -> Result<usize> {
        let mut spent = 0;
        for (place, turn) in turns.iter().enumerate().rev() {
            spent += self.tokens(model, turn)?;
            if spent > self.counter.capacity(model)? / OLDER_SHARE {
                return Ok(place + 1);
            }
        }
        Ok(0)
    }

    pub(super) fn warn_of_turns_left_out(&mut self, count: usize) {
        if let Some(earlier) = self.run.settings.earlier.as_ref().filter(|_| count > 0) {
            let (all, last) = (counted(earlier.questions.len(), "earlier turn"), &earlier.questions[count - 1]);
            let last = shorten(last, 60);
            let text =
                format!("Of {all}, the models had no room for the first {count}, up to “{last}”. Repeat what matters.");
            self.warn(Weight::Marked, text);
        }
    }
}
