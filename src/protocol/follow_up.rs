//! A follow-up that the Lead may answer alone. Its prompts go on from the Lead's last one, so a back end that still
//! has that in its prefix cache reads only what is new.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    form, history, limits,
    markup::quoted,
    requests::{CAUTION, HOW_TO_CITE},
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    domain::{LEAD, Message, Mode, PassageId, Query, Request, Run, Sampling, Triage},
    regex,
};

const TRIAGE_TOKENS: usize = 16;
/// Of passages that the Lead has not read yet.
const NEW_PASSAGES: usize = 1000;
/// They are taken from this many matches, read or not.
const BEST_MATCHES: usize = 4;
/// With less room than this for an answer, the Lead starts a new context.
const LEAST_ANSWER: usize = 768;
/// For the instructions that follow the question.
const INSTRUCTIONS: usize = 256;

const TRIAGE: &str = "Do not answer that new question yet. Say which kind it is:
- same subject: it changes a figure or an assumption, or asks to explain, shorten, reword or look up something.
- new subject: it raises a new medical, legal or financial issue that specialists have not analysed above.";
const GRAMMAR: &str = r#"start: "Kind: " ("same" | "new") " subject""#;
const ANSWER: &str = "Answer only that new question, yourself, in plain paragraphs with no Tensions or Synthesis. If it \
    changes a figure or an assumption, redo each calculation that depends on it under the same name as before, with \
    its numbers, then \"=\", then the result. End with your conclusion.";

/// The Lead's last prompt in `run`, and its answer. None if the Lead did not give the answer, or the record is masked.
pub fn lead_context(run: &Run, errors: &[String]) -> Option<Vec<Message>> {
    let mut answering =
        run.calls.iter().filter(|call| call.seat == LEAD && call.phase.answers() && call.usable().is_ok());
    let call = answering.rfind(|call| call.key.part().is_empty() && !call.key.is_correction())?;
    // The call's own text cites by number, as the next answer is to. It is not all of an answer that has parts.
    let is_whole = !run.settings.fast && run.finished(&call.key.correction()).is_none();
    let answer = quoted("your-answer", &[], if is_whole { &call.output } else { run.answer.as_ref()? });
    let [system, user] = call.messages.first_chunk().filter(|_| !run.settings.redact)?;
    let parts: Vec<_> = [user.content.clone(), answer].into_iter().chain(history::corrections(errors)).collect();
    Some(Message::pair(&system.content, &parts.join("\n\n")))
}

impl<'a> ProtocolState<'a> {
    /// The system prompt and the text to go on from, if there are any, and they leave room.
    fn lead_context(&self) -> Result<Option<(&'a str, &'a str)>> {
        let settings = &self.run.settings;
        let Some(context @ [system, user]) = settings.earlier.as_ref().map(|earlier| &earlier.lead_context[..]) else {
            return Ok(None);
        };
        let (model, passages) = (&settings.lead.model, if settings.has_passages() { NEW_PASSAGES } else { 0 });
        let more = self.tokens(model, &self.run.question)?
            + passages
            + INSTRUCTIONS
            + self.wanted(LEAST_ANSWER).min(LEAST_ANSWER);
        let fits = self.counter.count(model, context)? + more <= self.counter.capacity(model)?;
        Ok(fits.then_some((&system.content, &user.content)))
    }

    /// `passages` are given besides any that the Lead has read.
    fn follow_up_request(
        &self,
        slot: &Slot<'_>,
        passages: &BTreeSet<PassageId>,
        task: &str,
        wanted: usize,
    ) -> Result<Request> {
        let mut parts = self.quoted_passages(passages);
        parts.extend((!passages.is_empty()).then(|| CAUTION.into()));
        let prompt = match self.lead_context()? {
            Some((system, user)) => {
                parts.insert(0, user.into());
                parts.push(quoted("question", &[], &self.run.question));
                system
            }
            None => {
                parts.extend(self.asked());
                &self.run.settings.prompts.single
            }
        };
        let user = format!("{}\n\n{task}", parts.join("\n\n"));
        let room = self.room_after(&slot.speaker.model, &Message::pair(prompt, &user), wanted.min(limits::SHORTEST))?;
        Ok(self.request(&Slot { prompt, ..slot.clone() }, &user, wanted.min(room)))
    }

    pub(super) fn follow_up_triage_request(&self, slot: &Slot<'_>) -> Result<Request> {
        let request = self.follow_up_request(slot, &BTreeSet::new(), TRIAGE, TRIAGE_TOKENS)?;
        Ok(Request { sampling: Sampling::GREEDY, grammar: Some(GRAMMAR.into()), continued: true, ..request })
    }

    pub(super) fn triage_follow_up(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        let call = self.calls([self.follow_up_triage_request(slot)?])?[0];
        let (mode, reason) = match call.usable().and_then(|reply| form::parsed::<String>(reply, "Kind")) {
            Ok(kind) if kind.starts_with("same") => (Mode::Single, "the Lead can answer this follow-up alone"),
            Ok(_) => (self.run.mode, "this follow-up raises a new subject"),
            Err(_) => (self.run.mode, "the Lead did not say that it could answer this follow-up alone"),
        };
        (self.mode, self.decision.triage) = (mode, Some(Triage { mode, reason: reason.into() }));
        Ok(())
    }

    pub(super) fn answer_follow_up(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        let (run, context) = (self.run, self.lead_context()?.map(|(_, user)| user));
        let read = self.passages_in(context.unwrap_or_default());
        let new = self.new_passages(&read, context.map(|_| NEW_PASSAGES))?;
        let task = if run.settings.has_passages() { format!("{ANSWER} {HOW_TO_CITE}") } else { ANSWER.into() };
        let request = self.follow_up_request(slot, &new, &task, self.wanted_of(slot.speaker, limits::ANSWER))?;
        let questions = run.settings.earlier.iter().flat_map(|earlier| &earlier.questions);
        let is_left_out = |question: &&String| !request.messages[1].content.contains(question.as_str());
        self.warn_of_turns_left_out(questions.take_while(is_left_out).count());
        self.note_read(LEAD, &(&read | &new));
        Ok(self.conclude(self.calls([request])?[0])?)
    }

    /// The most that the answer's prompt and reply can take.
    pub(super) fn follow_up_tokens(&self, slot: &Slot<'_>) -> Result<usize> {
        let request =
            self.follow_up_request(slot, &BTreeSet::new(), ANSWER, self.wanted_of(slot.speaker, limits::ANSWER))?;
        let tokens = self.estimate(&request)?.tokens + self.lead_budget()?.tokens.max(NEW_PASSAGES) + INSTRUCTIONS;
        Ok(tokens.min(self.counter.capacity(&request.model)?))
    }

    /// The best matches that are not among those `read`, within `tokens` or else the Lead's usual budget.
    fn new_passages(&self, read: &BTreeSet<PassageId>, tokens: Option<usize>) -> Result<BTreeSet<PassageId>, Halt> {
        let (settings, budget) = (&self.run.settings, self.lead_budget()?);
        let unread = || PassageId::all(&settings.documents).filter(|id| !read.contains(id));
        if unread().next().is_none() || (tokens.is_none() && budget.is_whole) {
            return Ok(unread().collect());
        }
        let Some(ranking) = self.run.rankings.get(LEAD) else {
            // A follow-up may not name its subject.
            let before = settings.earlier.iter().flat_map(|earlier| earlier.questions.last()).cloned().collect();
            return Err(Halt::Rank(vec![(LEAD.into(), Query { asked: self.run.question.clone(), question: before })]));
        };
        let best =
            &ranking.passages[..ranking.passages.len().min(if read.is_empty() { usize::MAX } else { BEST_MATCHES })];
        Ok(self.select(&settings.lead.model, tokens.unwrap_or(budget.tokens), best, read)?)
    }

    fn passages_in(&self, prompt: &str) -> BTreeSet<PassageId> {
        let tags = regex!(r"(?m)^<passage.*>\n\[P([0-9]+)\] ").captures_iter(prompt);
        tags.filter_map(|tag| PassageId::numbered(tag[1].parse().ok()?, &self.run.settings.documents)).collect()
    }
}
