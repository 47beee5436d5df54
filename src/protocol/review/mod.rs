//! The review protocol: members answer alone, critique each other, are scored by code, and a blind chairman decides.

mod blinding;
mod forms;
mod requests;
mod scoring;

use anyhow::Result;
pub use forms::shown;

use self::{blinding::Blindfold, requests::Limits};
use super::{Deliberation, Next};
use crate::domain::{Call, Council, Member, Response, Review, Verdict, Weight};

/// A council at work.
#[derive(Clone, Copy)]
pub struct Panel<'a> {
    pub council: &'a Council,
    /// Off in `--mode light`.
    pub critiques: bool,
}

impl<'a> Deliberation<'a> {
    pub(super) fn review(&mut self, panel: Panel<'a>) -> Result<Next> {
        if let Some(next) = self.read_documents(self.review_reading(panel)?)? {
            return Ok(next);
        }
        let (council, limits) = (panel.council, self.review_limits(panel)?);
        let blindfold = Blindfold::new(council, &self.run.question);

        let answers = match self.calls(council.members.iter().map(|member| self.answer_request(panel, member, limits)))
        {
            Ok(calls) => calls,
            Err(round) => return Ok(round),
        };
        let (present, mut responses): (Vec<_>, Vec<_>) =
            self.responses(council, &answers, &blindfold).into_iter().unzip();
        if responses.len() < council.quorum() {
            let (answered, members, quorum) = (responses.len(), council.members.len(), council.quorum());
            return Ok(Next::Failed(format!(
                "only {answered} of {members} members answered, and the quorum is {quorum}"
            )));
        }
        if panel.critiques
            && let Some(round) = self.critique(panel, &present, &mut responses, limits, &blindfold)
        {
            return Ok(round);
        }
        scoring::score(&mut responses);
        self.review = Some(Review { responses: responses.clone(), verdict: None });

        Ok(match self.calls([self.chair_request(panel, &responses, limits)?]) {
            Ok(calls) => self.decide(council, calls[0], responses),
            Err(round) => round,
        })
    }

    /// The members that answered, with their responses, lettered in an order that only the seed decides.
    fn responses(
        &mut self,
        council: &'a Council,
        answers: &[&Call],
        blindfold: &Blindfold,
    ) -> Vec<(&'a Member, Response)> {
        let mut responses = Vec::new();
        for (member, call) in council.members.iter().zip(answers) {
            match blinded(call, blindfold).and_then(|text| forms::read_answer(&member.name, text)) {
                Ok(response) => {
                    self.note_cuts(&format!("{}'s", member.name), call);
                    self.note_cut_lines(&format!("{}'s answer", member.name), call, &[forms::CONCLUSION]);
                    let steps = forms::answer().most_points(call.max_tokens);
                    if call.output.lines().filter(|line| line.starts_with("- ")).count() >= steps {
                        self.warn(
                            Weight::Marked,
                            format!("{} used all the lines of reasoning that its limit allows ({steps}).", member.name),
                        );
                    }
                    responses.push((member, response));
                }
                Err(cause) => self.warn(
                    Weight::Missing,
                    format!("{} ({}) is missing from this review: {cause:#}", member.name, member.speaker.model),
                ),
            }
        }
        responses.sort_by_key(|(member, _)| self.seed(&format!("order:{}", member.name)));
        responses.iter_mut().zip('A'..).for_each(|((_, response), letter)| response.letter = letter);
        responses
    }

    /// Has each member that is `present` critique every response but its own. Gives the round if calls remain.
    fn critique(
        &mut self,
        panel: Panel<'_>,
        present: &[&Member],
        responses: &mut [Response],
        limits: Limits,
        blindfold: &Blindfold,
    ) -> Option<Next> {
        let count = responses.len();
        let pairs: Vec<_> = (0..count)
            .flat_map(|target| (0..count).filter(move |critic| *critic != target).map(move |critic| (critic, target)))
            .collect();
        let calls = match self.calls(
            pairs
                .iter()
                .map(|&(critic, target)| self.critique_request(panel, present[critic], &responses[target], limits)),
        ) {
            Ok(calls) => calls,
            Err(round) => return Some(round),
        };
        for ((critic, target), call) in pairs.into_iter().zip(calls) {
            let (critic, response) = (&present[critic].name, &mut responses[target]);
            match blinded(call, blindfold).and_then(|text| forms::read_critique(critic, text)) {
                Ok(critique) => {
                    self.note_cuts(&format!("{critic}'s"), call);
                    self.note_cut_lines("a critique", call, &[]);
                    response.critiques.push(critique);
                }
                Err(cause) => self.warn(
                    Weight::Degraded,
                    format!("The critique of {} by {critic} is missing: {cause:#}", response.member),
                ),
            }
        }
        None
    }

    fn decide(&mut self, council: &Council, call: &Call, responses: Vec<Response>) -> Next {
        let verdict = match call.usable().and_then(|reply| forms::read_verdict(reply, &responses)) {
            Ok(verdict) => verdict,
            Err(cause) => return Next::Failed(format!("the chairman failed: {cause:#}")),
        };
        self.note_cuts("The chairman's", call);
        self.note_cut_lines("the chairman's reply", call, &[forms::VERDICT, "Finding", "Recommendation"]);
        let confidence = scoring::confidence(&responses, &verdict.agrees_with, council.members.len());
        self.review = Some(Review { responses, verdict: Some(Verdict { confidence, ..verdict }) });
        Next::Done(Some(shown(&call.output, true)))
    }
}

/// Whether a member's reply is in the form of an answer.
pub fn is_readable(call: &Call) -> bool {
    forms::read_answer(&call.seat, call.output.clone()).is_ok()
}

fn blinded(call: &Call, blindfold: &Blindfold) -> Result<String> {
    call.usable().map(|text| blindfold.apply(text))
}
