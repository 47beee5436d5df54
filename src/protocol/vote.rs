//! `--mode vote`: if the members agree, that is the answer, and time is spent only where they do not.

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::Result;

use super::{
    markup::{literal, quoted},
    member_answer::MemberAnswer,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::ShortAnswer,
    domain::{Ballot, Request, Sampling, Stop, Vote, Weight},
    regex,
};

pub const JUDGE_TOKENS: usize = 16;

/// The answers so far, by the weight behind each one's conclusion.
struct Tally<'t, 'a>(&'t [MemberAnswer<'a>]);

impl Tally<'_, '_> {
    /// Those that agree with `answer` and with each other: a bare 5 does not unite $5 million and $5 billion.
    fn backers(&self, answer: &MemberAnswer<'_>) -> Vec<&MemberAnswer<'_>> {
        let mut backers = Vec::<&MemberAnswer<'_>>::new();
        for other in self.0.iter().filter(|other| other.agrees_with(answer)) {
            backers.extend(backers.iter().all(|backer| backer.agrees_with(other)).then_some(other));
        }
        backers
    }

    fn support(&self, answer: &MemberAnswer<'_>) -> usize {
        self.backers(answer).into_iter().map(weight).sum()
    }

    /// The place of the answer to give. Among those with most support it is one that was not cut, then one whose
    /// conclusion most reasoned answers share, then most members, then one that shows its working, as a quick one does,
    /// and then the first.
    fn leader(&self) -> usize {
        let merit = |place: &usize| {
            let answer = &self.0[*place];
            let reasoned = self.0.iter().filter(|other| other.has_reasoned && other.agrees_with(answer)).count();
            let members = BTreeSet::from_iter(self.backers(answer).into_iter().map(|backer| &backer.call.seat));
            let support = answer.short.as_ref().map_or(0, |_| self.support(answer));
            (support, answer.call.stop == Stop::End, reasoned, members.len(), Reverse((weight(answer), *place)))
        };
        (0..self.0.len()).max_by_key(merit).unwrap_or(0)
    }

    /// Whether it leads every other answer by two votes of that answer's own weight.
    fn is_decisive(&self) -> bool {
        let leader = &self.0[self.leader()];
        let mut rivals = self.0.iter().filter(|other| !other.agrees_with(leader));
        rivals.all(|rival| self.support(leader) >= self.support(rival) + 2 * weight(rival))
    }

    /// Whether votes can be counted at all: most answers are exact, or most are the same words.
    fn is_countable(&self) -> bool {
        let is_most = |wanted: &dyn Fn(&MemberAnswer<'_>) -> bool| {
            2 * self.0.iter().filter(|one| wanted(one)).count() > self.0.len()
        };
        let leader = &self.0[self.leader()];
        is_most(&|answer| answer.is_exact()) || is_most(&|answer| answer.agrees_with(leader))
    }

    /// The share of the weight that is behind `chosen`, after adding `absent` members and some doubt.
    /// Answers agree on a number by chance far more rarely than on a choice, so there the doubt is half a vote.
    fn confidence(&self, chosen: &MemberAnswer<'_>, absent: usize) -> f64 {
        let doubt = if matches!(chosen.short, Some(ShortAnswer::Number(..))) { 0.5 } else { 1.0 };
        self.support(chosen) as f64 / ((self.0.iter().map(weight).sum::<usize>() + absent) as f64 + doubt)
    }
}

fn weight(answer: &MemberAnswer<'_>) -> usize {
    if answer.has_reasoned { 2 } else { 1 }
}

impl ProtocolState<'_> {
    /// The first member that answered does so again. More answers would not make open ones comparable, so those go
    /// straight to the judge.
    pub(super) fn recheck(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        let tally = Tally(&self.answers);
        let has_answered = |slot: &&Slot<'_>| self.answers.iter().any(|answer| answer.call.seat == slot.seat);
        match round.iter().find(has_answered).filter(|_| tally.is_countable() && !tally.is_decisive()) {
            Some(slot) => self.add_answers(std::slice::from_ref(slot)),
            None => Ok(()),
        }
    }

    pub(super) fn settle_vote(&mut self, judge: &Slot<'_>) -> Result<(), Halt> {
        let first = self.answers.iter().take_while(|answer| !answer.call.phase.is_escalation()).count();
        let judged = !Tally(&self.answers[..first]).is_countable();
        let chosen = if judged { self.judge(judge)? } else { Tally(&self.answers).leader() };
        let (answer, absent) = (&self.answers[chosen], self.council()?.members.len() - first);
        let tally = Tally(&self.answers);
        let backers = tally.backers(answer);
        let ballot = |other: &MemberAnswer<'_>| Ballot {
            call: other.call.key.clone(),
            conclusion: other.short.as_ref().map(ShortAnswer::to_string),
            weight: weight(other),
            agrees: backers.iter().any(|backer| backer.call.key == other.call.key),
        };
        let (ballots, call) = (self.answers.iter().map(ballot).collect(), answer.call);
        let confidence = tally.confidence(answer, absent);
        self.decision.vote = Some(Vote { ballots, chosen, judged, confidence });
        self.decision.answer = Some(call.output.clone());
        self.set_conclusion(call);
        self.note_cuts("The chosen member's", call);
        Ok(())
    }

    /// The judge reads the answers once for each rotation of their order, so a liking for one place or letter gives
    /// every answer one vote, and helps none.
    fn judge(&mut self, slot: &Slot<'_>) -> Result<usize, Halt> {
        let count = self.answers.len();
        let requests = (0..count).map(|rotation| self.judge_request(slot, rotation)).collect::<Result<Vec<_>>>()?;
        let mut votes = vec![0; count];
        for (rotation, call) in self.calls(requests)?.into_iter().enumerate() {
            let letter = call.usable().ok().and_then(|reply| regex!(r"(?:Response |^\W*)([A-Z])\b").captures(reply));
            match letter.map(|found| usize::from(found[1].as_bytes()[0] - b'A')).filter(|place| *place < count) {
                Some(place) => votes[(rotation + place) % count] += 1,
                None => self.warn(Weight::Degraded, "The judge gave no choice for one order of the answers.".into()),
            }
        }
        let merit = |place: &usize| (self.answers[*place].call.stop == Stop::End, votes[*place], Reverse(*place));
        Ok((0..count).max_by_key(merit).unwrap_or(0))
    }

    fn judge_request(&self, slot: &Slot<'_>, rotation: usize) -> Result<Request> {
        let order = self.answers.iter().cycle().skip(rotation).take(self.answers.len());
        let (mut parts, mut choices) = (Vec::new(), Vec::new());
        for (answer, letter) in order.zip('A'..) {
            let label = format!("Response {letter}");
            parts.push(quoted("response", &[("label", &label)], &self.anonymized(answer.call)?));
            choices.push(literal(&label));
        }
        let request = self.request(slot, &self.review_text(parts), JUDGE_TOKENS);
        let grammar = Some(format!(r#"start: "Best: " ({})"#, choices.join(" | ")));
        Ok(self.keyed(slot.key.with_part(&[rotation + 1]), Request { sampling: Sampling::GREEDY, grammar, ..request }))
    }
}
