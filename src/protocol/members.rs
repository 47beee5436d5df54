//! The members' own answers, which open both a vote and a review.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};

use super::{
    member_answer::MemberAnswer,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::{Evidence, ShortAnswer},
    domain::{Council, Mode, Phase, Request, Weight},
};

/// For a member that is made to reason, unless its model has a budget of its own.
const THINKING_TOKENS: usize = 400;
const OPENING: &str = r#"start: "Asked:" /(?s:.+)/"#;
const RECHECK: &str = "Other answers to this disagreed. Work it out with care, and check each step.";

impl<'a> ProtocolState<'a> {
    pub(super) fn council(&self) -> Result<&'a Council> {
        self.run.settings.council.as_ref().context("the run has no council")
    }

    /// Fails the run if too few members answer.
    pub(super) fn collect_answers(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        self.fit_review_limits()?;
        self.add_answers(round)?;
        let (answered, members, quorum) = (self.answers.len(), round.len(), self.council()?.quorum());
        if answered < quorum {
            return Err(anyhow!("only {answered} of {members} members answered, and the quorum is {quorum}").into());
        }
        Ok(())
    }

    pub(super) fn add_answers(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        let requests = round.iter().map(|slot| self.answer_request(slot)).collect::<Result<_>>()?;
        let (run, seen) = (self.run, self.seen.clone());
        for (slot, call) in
            round.iter().zip(self.corrected_calls(requests, |_| Evidence::of(run, seen.iter().copied()))?)
        {
            let Err(cause) = call.usable() else {
                let has_reasoned = run.finished(&slot.key).is_some_and(|first| first.tokens.reasoning > 0);
                self.answers.push(MemberAnswer { call, short: ShortAnswer::of(call, &run.question), has_reasoned });
                continue;
            };
            let (member, model, mode) =
                (&call.seat, &call.model.name, if self.mode == Mode::Vote { "vote" } else { "review" });
            match call.phase {
                Phase::Recheck => self.warn(Weight::Degraded, format!("The recheck by {member} is missing: {cause:#}")),
                _ => self.warn(Weight::Missing, format!("{member} ({model}) is missing from this {mode}: {cause:#}")),
            }
        }
        Ok(())
    }

    /// The tokens for which a member is made to reason first.
    pub(super) fn thinking(&self, slot: &Slot<'_>) -> Option<usize> {
        (slot.key.phase() == Phase::Recheck && self.run.settings.thinking != Some(false)).then_some(THINKING_TOKENS)
    }

    /// Free prose: a form would cost the reasoning its accuracy. Only its opening is fixed, or else a model may begin
    /// with its verdict.
    fn answer_request(&self, slot: &Slot<'_>) -> Result<Request> {
        let more = (slot.key.phase() == Phase::Recheck).then(|| RECHECK.into());
        let request = self.member_request(slot, more, self.review_limits.answer)?;
        let thinking = self.thinking(slot);
        Ok(Request { thinking, grammar: thinking.is_none().then(|| OPENING.into()), ..request })
    }

    pub(super) fn member_request(&self, slot: &Slot<'_>, more: Option<String>, limit: usize) -> Result<Request> {
        let stall_limit = Some(Duration::from_secs_f64(self.council()?.stall_seconds));
        Ok(Request { stall_limit, ..self.request(slot, &self.review_text(more), limit) })
    }
}
