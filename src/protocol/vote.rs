//! `--mode vote`: if the members agree, that is the answer, and time is spent only where they do not.

use std::cmp::Reverse;

use anyhow::Result;

use super::{
    members::MemberAnswer,
    requests::{literal, quoted},
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::ShortAnswer,
    domain::{Ballot, Request, Sampling, Stop, Vote, Weight},
    regex,
};

/// A conclusion that leads every other by this weight is not rechecked.
const DECISIVE_LEAD: usize = 2;
/// Reasoning that reaches its answer within this many tokens met no real doubt.
const BRIEF_REASONING: usize = 256;
pub const JUDGE_TOKENS: usize = 16;

/// The answers so far, by the weight behind each one's conclusion.
struct Tally<'t, 'a>(&'t [MemberAnswer<'a>]);

impl Tally<'_, '_> {
    fn support(&self, answer: &MemberAnswer<'_>) -> usize {
        self.0.iter().filter(|other| other.agrees_with(answer)).map(weight).sum()
    }

    /// The place of the answer to give. Among those with most support it is one that was not cut, then one whose
    /// conclusion most reasoned answers share, then one that shows its working, as a quick one does, and then the first.
    fn leader(&self) -> usize {
        let merit = |place: &usize| {
            let answer = &self.0[*place];
            let reasoned = self.0.iter().filter(|other| other.reasoning > 0 && other.agrees_with(answer)).count();
            let support = answer.short.as_ref().map_or(0, |_| self.support(answer));
            (support, answer.call.stop == Stop::End, reasoned, Reverse((weight(answer), *place)))
        };
        (0..self.0.len()).max_by_key(merit).unwrap_or(0)
    }

    fn is_decisive(&self) -> bool {
        let leader = &self.0[self.leader()];
        let rivals = self.0.iter().filter(|other| !other.agrees_with(leader));
        self.support(leader) >= DECISIVE_LEAD + rivals.map(|rival| self.support(rival)).max().unwrap_or(0)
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
    /// Answers agree on a number by chance far more rarely than on a choice, so there the doubt is half a vote, and
    /// otherwise a whole one unless a member has reasoned its way straight there.
    fn confidence(&self, chosen: &MemberAnswer<'_>, absent: usize) -> f64 {
        let is_plain =
            |other: &MemberAnswer<'_>| other.agrees_with(chosen) && (1..=BRIEF_REASONING).contains(&other.reasoning);
        let is_number = matches!(chosen.short, Some(ShortAnswer::Number(..)));
        let doubt = if is_number || self.0.iter().any(is_plain) { 0.5 } else { 1.0 };
        self.support(chosen) as f64 / ((self.0.iter().map(weight).sum::<usize>() + absent) as f64 + doubt)
    }
}

fn weight(answer: &MemberAnswer<'_>) -> usize {
    if answer.reasoning > 0 { 2 } else { 1 }
}

impl ProtocolState<'_> {
    /// More answers would not make open ones comparable, so those go straight to the judge.
    pub(super) fn recheck(&mut self, round: &[Slot<'_>]) -> Result<(), Halt> {
        let tally = Tally(&self.answers);
        if tally.is_countable() && !tally.is_decisive() { self.add_answers(round) } else { Ok(()) }
    }

    pub(super) fn settle_vote(&mut self, judge: &Slot<'_>) -> Result<(), Halt> {
        let first = self.answers.iter().take_while(|answer| !answer.call.phase.is_escalation()).count();
        let judged = !Tally(&self.answers[..first]).is_countable();
        let chosen = if judged { self.judge(judge)? } else { Tally(&self.answers).leader() };
        let (answer, absent) = (&self.answers[chosen], self.council()?.members.len() - first);
        let ballot = |other: &MemberAnswer<'_>| Ballot {
            call: other.call.key.clone(),
            conclusion: other.short.as_ref().map(ShortAnswer::to_string),
            weight: weight(other),
            agrees: other.agrees_with(answer),
        };
        let (ballots, call) = (self.answers.iter().map(ballot).collect(), answer.call);
        let confidence = Tally(&self.answers).confidence(answer, absent);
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
