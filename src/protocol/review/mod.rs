//! The review protocol: members answer alone, critique each other, are scored by code, and a blind chairman decides.

pub mod anonymizer;
pub mod forms;
pub mod limits;
mod requests;
mod scoring;

use anyhow::{Context, Result, anyhow};

use self::anonymizer::Anonymizer;
use super::{
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::Evidence,
    domain::{Call, CallKey, Review, Verdict, Weight},
};

impl ProtocolState<'_> {
    /// The responses are lettered in an order that only the seed decides.
    pub(super) fn collect_responses(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        self.fit_review_limits()?;
        let (council, mut responses) = (self.council()?, Vec::new());
        let requests = round.iter().map(|slot| self.member_request(council, slot, None)).collect();
        let (run, seen) = (self.run, self.seen.clone());
        for call in self.corrected_calls(requests, |_| Evidence::of(run, seen.iter().copied()))? {
            let member = &call.seat;
            let read = |call: &Call| self.anonymized(call).and_then(|text| forms::read_answer(member, text));
            // A server may not keep to the form when it corrects its figures.
            let call = run.finished(&call.key.with_part(&[])).filter(|_| read(call).is_err()).unwrap_or(call);
            match read(call) {
                Ok(response) => {
                    self.note_cuts(&format!("{member}'s"), call);
                    self.note_cut_lines(&format!("{member}'s answer"), call, &[forms::CONCLUSION]);
                    let steps = forms::answer().most_points(call.max_tokens);
                    if call.output.lines().filter(|line| line.starts_with("- ")).count() >= steps {
                        let text = format!("{member} used all the lines of reasoning that its limit allows ({steps}).");
                        self.warn(Weight::Marked, text);
                    }
                    responses.push(response);
                }
                Err(cause) => {
                    let text = format!("{member} ({}) is missing from this review: {cause:#}", call.model.name);
                    self.warn(Weight::Missing, text);
                }
            }
        }
        let (answered, members, quorum) = (responses.len(), round.len(), council.quorum());
        if answered < quorum {
            return Err(anyhow!("only {answered} of {members} members answered, and the quorum is {quorum}").into());
        }
        responses.sort_by_key(|response| self.seed(&format!("order:{}", response.member)));
        responses.iter_mut().zip('A'..).for_each(|(response, letter)| response.letter = letter);
        self.responses = responses;
        Ok(())
    }

    /// Only members that answered take part, in the order of their letters.
    pub(super) fn critique(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        let (council, mut subjects, mut requests) = (self.council()?, Vec::new(), Vec::new());
        for (subject, response) in self.responses.iter().enumerate() {
            let keys = self.responses.iter().map(|critic| CallKey::critique(&critic.member, &response.member));
            for slot in keys.filter_map(|key| round.iter().find(|slot| slot.key == key)) {
                subjects.push(subject);
                requests.push(self.member_request(council, slot, Some(&response.text)));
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
        scoring::score(&mut self.responses);
        let responses = self.responses.clone();
        self.decision.review = Some(Review { responses: responses.clone(), verdict: None });
        let call = self.calls([self.chair_request(slot)?])?[0];
        let verdict = call.usable().and_then(|reply| forms::read_verdict(reply, &responses));
        let verdict = verdict.context("the chairman failed")?;
        self.note_cuts("The chairman's", call);
        self.note_cut_lines("the chairman's reply", call, &[forms::VERDICT, "Finding", "Recommendation"]);
        let confidence = scoring::confidence(&responses, &verdict.agrees_with, self.council()?.members.len());
        self.decision.review = Some(Review { responses, verdict: Some(Verdict { confidence, ..verdict }) });
        self.decision.answer = Some(forms::shown(&call.output, true));
        Ok(())
    }

    fn anonymized(&self, call: &Call) -> Result<String> {
        let council = self.council()?;
        Ok(self.anonymizer.get_or_init(|| Anonymizer::new(council, &self.run.question)).apply(call.usable()?))
    }
}
