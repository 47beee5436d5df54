//! The review protocol: members answer alone, critique each other, are scored by code, and a blind chairman decides.

pub mod anonymizer;
pub mod forms;
pub mod limits;
mod requests;
mod scoring;
mod verdict;

use anyhow::{Context, Result};

use self::anonymizer::Anonymizer;
use super::{
    member_answer::MemberAnswer,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::{self, ShortAnswer},
    domain::{Call, CallKey, Response, Review, Weight},
};

impl ProtocolState<'_> {
    /// The responses are lettered in an order that only the seed decides.
    pub(super) fn collect_responses(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        self.collect_answers(round)?;
        let mut answers = std::mem::take(&mut self.answers);
        answers.sort_by_key(|answer| self.seed(&format!("order:{}", answer.call.seat)));
        for (MemberAnswer { call, short, .. }, letter) in answers.iter().zip('A'..) {
            self.note_cuts(&format!("{}'s", call.seat), call);
            let (member, text) = (call.seat.clone(), self.anonymized(call)?);
            let exact = short.as_ref().filter(|short| short.is_exact()).map(ShortAnswer::to_string);
            let conclusion = exact.unwrap_or_else(|| checks::concluding_line(&text).into());
            self.responses.push(Response { letter, member, text, conclusion, ..Response::default() });
        }
        self.answers = answers;
        Ok(())
    }

    /// Only members that answered take part, in the order of their letters.
    pub(super) fn critique(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        let (mut subjects, mut requests) = (Vec::new(), Vec::new());
        for (subject, response) in self.responses.iter().enumerate() {
            let keys = self.responses.iter().map(|critic| CallKey::critique(&critic.member, &response.member));
            for slot in keys.filter_map(|key| round.iter().find(|slot| slot.key == key)) {
                subjects.push(subject);
                requests.push(self.critique_request(slot, &response.text)?);
            }
        }
        for (subject, call) in subjects.into_iter().zip(self.calls(requests)?) {
            let (critic, member) = (&call.seat, &self.responses[subject].member);
            match self.anonymized(call).and_then(|text| forms::read_critique(critic, text)) {
                Ok(critique) => {
                    self.note_cuts(&format!("{critic}'s"), call);
                    self.note_cut_lines("a critique", call, &[]);
                    self.responses[subject].critiques.push(critique);
                }
                Err(cause) => {
                    self.warn(Weight::Degraded, format!("The critique of {member} by {critic} is missing: {cause:#}"));
                }
            }
        }
        Ok(())
    }

    pub(super) fn chair(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        let members = self.council()?.members.len();
        scoring::score(&mut self.responses, &self.answers, members);
        let responses = self.responses.clone();
        self.decision.review = Some(Review { responses: responses.clone(), verdict: None });
        let call = self.calls([self.chair_request(slot)?])?[0];
        let reply = call.usable().context("the chairman failed")?;
        self.note_cuts("The chairman's", call);
        self.note_cut_lines("the chairman's reply", call, &[forms::VERDICT, "Finding", "Recommendation"]);
        let (verdict, short) = self.read_verdict(call, reply)?;
        self.decision.review = Some(Review { responses, verdict: Some(verdict) });
        self.decision.answer = Some(forms::shown(reply, true));
        self.decision.conclusion = short.map(|short| short.to_string());
        Ok(())
    }

    pub(super) fn anonymized(&self, call: &Call) -> Result<String> {
        let council = self.council()?;
        Ok(self.anonymizer.get_or_init(|| Anonymizer::new(council, &self.run.question)).apply(call.usable()?))
    }
}
