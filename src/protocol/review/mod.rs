//! The review protocol: members answer alone, critique each other, are scored by code, and a blind chairman decides.

pub mod anonymizer;
pub mod forms;
pub mod limits;
mod requests;
mod scoring;

use anyhow::{Context, Result};

use self::anonymizer::Anonymizer;
use super::{
    members::MemberAnswer,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::{self, ShortAnswer},
    domain::{Call, CallKey, Response, Review, Verdict, Weight},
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
        let mut verdict = forms::read_verdict(reply, &responses);
        let read = |line: &str| ShortAnswer::read(&self.run.question, line);
        // The grammar may have made the verdict open with a member's conclusion.
        let opening = verdict.conclusion.split(forms::AFTER_CONCLUSION).next().and_then(read);
        let short = opening
            .filter(ShortAnswer::is_exact)
            .or_else(|| ShortAnswer::of(call, &self.run.question).filter(|_| call.conclusion.is_some()));
        let short = short.or_else(|| read(&verdict.conclusion));
        if let Some(short) = short.as_ref().filter(|short| short.is_exact()) {
            // Code can compare these, so the chairman's word is taken only for the others.
            let agrees = |(response, answer): &(&Response, &MemberAnswer<'_>)| match answer.is_exact() {
                true => answer.concludes(short),
                false => verdict.agrees_with.contains(&response.letter),
            };
            verdict.agrees_with =
                responses.iter().zip(&self.answers).filter(agrees).map(|(one, _)| one.letter).collect();
            self.note_overruling(short, &verdict);
        }
        verdict.confidence = verdict.agrees_with.len() as f64 / members as f64;
        self.decision.review = Some(Review { responses, verdict: Some(verdict) });
        self.decision.answer = Some(forms::shown(reply, true));
        self.decision.conclusion = short.map(|short| short.to_string());
        Ok(())
    }

    /// The exact conclusion of most of the members, if there is one.
    fn majority(&self) -> Option<&ShortAnswer> {
        let exact = self.answers.iter().filter(|answer| answer.is_exact()).flat_map(|answer| &answer.short);
        exact
            .into_iter()
            .find(|short| 2 * self.answers.iter().filter(|one| one.concludes(short)).count() > self.answers.len())
    }

    fn note_overruling(&mut self, short: &ShortAnswer, verdict: &Verdict) {
        let Some(majority) = self.majority().filter(|majority| !majority.agrees_with(short)) else { return };
        let overruled = format!("The chairman overruled most members, who concluded “{majority}”");
        match forms::is_blank(&verdict.conflicts) {
            true => self.warn(Weight::Degraded, format!("{overruled}, and gave no reason.")),
            false => self.warn(Weight::Marked, format!("{overruled}. Its reason: {}", verdict.conflicts)),
        }
    }

    pub(super) fn anonymized(&self, call: &Call) -> Result<String> {
        let council = self.council()?;
        Ok(self.anonymizer.get_or_init(|| Anonymizer::new(council, &self.run.question)).apply(call.usable()?))
    }
}
