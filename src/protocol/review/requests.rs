//! The calls of a review, under limits that let the chairman read all of them.

use anyhow::Result;

use super::{forms, limits::ReviewLimits};
use crate::{
    checks::Evidence,
    domain::{Message, Phase, Request, Severity},
    protocol::{limits, markup::quoted, shape::Slot, state::ProtocolState, vote::JUDGE_TOKENS},
};

const CRITIQUE: usize = 256;
/// For what a recheck adds to the question.
const RECHECK: usize = 32;

const REMINDER: &str =
    "Your final answer must itself answer that question, for a reader who has not seen the responses.";
/// A longer question is not worth reading twice.
const LONGEST_REMINDER: usize = 256;

impl<'a> ProtocolState<'a> {
    /// The question, then whatever else is to be read, so that the calls share a prefix.
    pub(in crate::protocol) fn review_text(&self, rest: impl IntoIterator<Item = String>) -> String {
        self.question_with_material().into_iter().chain(rest).collect::<Vec<_>>().join("\n\n")
    }

    /// What a call needs after its instructions and the question.
    fn context_after_question(&self, slot: &Slot<'_>) -> impl Fn(ReviewLimits) -> usize + use<> {
        let (phase, count) = (slot.key.phase(), |phase| self.round(phase).len());
        let (answers, critiques) = (count(Phase::Answer), count(Phase::Critique));
        move |limits| match phase {
            Phase::Answer | Phase::Recheck => limits.context_for(0, 0, limits.answer + RECHECK),
            Phase::Judge => limits.context_for(answers, 0, JUDGE_TOKENS),
            Phase::Critique => limits.context_for(1, 0, limits.critique),
            _ => limits.context_for(answers, critiques, limits.chair),
        }
    }

    fn room_after_question(&self, slot: &Slot<'_>, least: usize) -> Result<usize> {
        self.room_after(&slot.speaker.model, &Message::pair(slot.prompt, &self.review_text([])), least)
    }

    /// The least and the wanted limits.
    fn limit_range(&self) -> Result<(ReviewLimits, ReviewLimits)> {
        let chair = forms::chair(self.council()?, self.council()?.members.len(), &[]).least_tokens();
        let floor = ReviewLimits {
            answer: self.wanted(limits::SHORTEST).min(limits::SHORTEST),
            critique: forms::critique().least_tokens(),
            chair,
        };
        let wanted = ReviewLimits {
            answer: self.wanted_of_all(&self.round(Phase::Answer), limits::SEAT),
            critique: self.wanted(CRITIQUE).min(CRITIQUE),
            chair: self.wanted_of(&self.council()?.chairman, limits::ANSWER),
        };
        let wanted = floor.towards(wanted, 1000);
        // Below an eighth of the way a reply is too clipped to be worth reading, so the question is refused instead.
        Ok((floor.towards(wanted, if self.run.settings.max_tokens.is_some() { 0 } else { 125 }), wanted))
    }

    /// Everybody reads the same text of the documents. It may take most of what the tightest call can spare.
    pub(in crate::protocol) fn review_material_tokens(&self) -> Result<usize> {
        let ((least, wanted), mut tokens) = (self.limit_range()?, usize::MAX);
        for slot in self.rounds().iter().flatten() {
            let needs = self.context_after_question(slot);
            let room = self.room_after_question(slot, needs(least))?;
            tokens = tokens.min(room.saturating_sub(needs(wanted)).max((room - needs(least)) * 2 / 3));
        }
        Ok(tokens)
    }

    /// Lowers the wanted limits together until every call fits its model.
    pub(in crate::protocol) fn fit_review_limits(&mut self) -> Result<()> {
        let ((least, wanted), mut thousandths) = (self.limit_range()?, 1000);
        for slot in self.rounds().iter().flatten() {
            let needs = self.context_after_question(slot);
            let room = self.room_after_question(slot, needs(least))?;
            while needs(least.towards(wanted, thousandths)) > room {
                thousandths -= 1;
            }
        }
        self.review_limits = least.towards(wanted, thousandths);
        Ok(())
    }

    pub(in crate::protocol) fn review_tokens(&self, slot: &Slot<'_>) -> Result<usize> {
        let question = self.counter.count(&slot.speaker.model, &Message::pair(slot.prompt, &self.review_text([])))?;
        Ok(question + self.context_after_question(slot)(self.review_limits) + self.thinking(slot).unwrap_or(0))
    }

    /// A critic is shown one `response`, with no letter: shown two, a small judge mostly picks the first.
    pub(super) fn critique_request(&self, slot: &Slot<'_>, response: &str) -> Result<Request> {
        let request =
            self.member_request(slot, Some(quoted("response", &[], response)), self.review_limits.critique)?;
        Ok(forms::critique().bind(request))
    }

    /// Corrections of wrong sums follow the responses, and then the question again, as far as there is room.
    pub(super) fn chair_request(&self, slot: &Slot<'_>) -> Result<Request> {
        let (mut parts, mut corrections, evidence) = (Vec::new(), Vec::new(), Evidence::of(self.run, []));
        let is_scored = !self.round(Phase::Critique).is_empty();
        for response in &self.responses {
            let (label, score) = (format!("Response {}", response.letter), response.score.to_string());
            let mut attributes = vec![("label", label.as_str())];
            attributes.extend(is_scored.then_some(("score", score.as_str())));
            attributes.extend((is_scored && !response.acceptable).then_some(("rated", "unacceptable")));
            parts.push(quoted("response", &attributes, &response.text));
            parts.extend(
                // One that finds nothing wrong is in the score already.
                response
                    .critiques
                    .iter()
                    .filter(|critique| !critique.agrees || critique.severity != Severity::None)
                    .map(|critique| quoted("critique", &[("of", &label)], &critique.text)),
            );
            let errors = evidence.corrections(Some(&label), &response.text).join("\n");
            corrections.extend((!errors.is_empty()).then(|| quoted("calculator", &[("on", &label)], &errors)));
        }
        let (model, limit) = (&slot.speaker.model, self.review_limits.chair);
        let capacity = self.counter.capacity(model)?;
        let mut used =
            self.counter.count(model, &Message::pair(slot.prompt, &self.review_text(parts.clone())))? + limit;
        for correction in corrections {
            used += self.tokens(model, &correction)?;
            parts.extend((used <= capacity).then_some(correction));
        }
        // A small chairman that has just read the responses names one, and leaves the question unanswered.
        let reminder = format!("{}\n\n{REMINDER}", quoted("question", &[], &self.run.question));
        let tokens = self.tokens(model, &reminder)?;
        parts.extend((tokens <= LONGEST_REMINDER && used + tokens <= capacity).then_some(reminder));
        Ok(forms::chair(self.council()?, self.responses.len(), &self.allowed_conclusions()?).bind(self.request(
            slot,
            &self.review_text(parts),
            limit,
        )))
    }
}
