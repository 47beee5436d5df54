//! The calls of a review, and the limits under which the chairman can read all of them.

use std::time::Duration;

use anyhow::Result;

use super::{Panel, forms};
use crate::{
    checks::Evidence,
    domain::{CHAIRMAN, Demand, Member, Message, Phase, Request, Response},
    protocol::{
        Deliberation,
        limits::{self, RETOKENISED},
        reading::Reading,
        writing::{critique_key, quoted},
    },
};

const CRITIQUE: usize = 576;
/// For the tags around one response or critique.
const WRAPPER: usize = 32;

const REMINDER: &str =
    "Your final answer must itself answer that question, for a reader who has not seen the responses.";
/// A longer question is not worth reading twice.
const LONGEST_REMINDER: usize = 256;

#[derive(Clone, Copy)]
pub struct Limits {
    pub answer: usize,
    pub critique: usize,
    pub chair: usize,
}

impl Limits {
    /// What a reader needs besides its instructions and the question, to read so many texts and write `reply`.
    fn load(self, answers: usize, critiques: usize, reply: usize) -> usize {
        ((answers * self.answer + critiques * self.critique) as f64 * RETOKENISED) as usize
            + (answers + critiques) * WRAPPER
            + reply
    }

    /// `thousandths` of the way from these limits to `most`.
    fn towards(self, most: Self, thousandths: usize) -> Self {
        let between = |least: usize, most: usize| least + most.saturating_sub(least) * thousandths / 1000;
        Self {
            answer: between(self.answer, most.answer),
            critique: between(self.critique, most.critique),
            chair: between(self.chair, most.chair),
        }
    }
}

/// One of the review's calls, as far as it is known before any answer is.
struct Reader<'a> {
    phase: Phase,
    seat: &'a str,
    model: &'a str,
    prompt: &'a str,
    answers: usize,
    critiques: usize,
}

impl Reader<'_> {
    fn load(&self, limits: Limits) -> usize {
        let reply = match self.phase {
            Phase::Answer => limits.answer,
            Phase::Critique => limits.critique,
            _ => limits.chair,
        };
        limits.load(self.answers, self.critiques, reply)
    }
}

impl<'a> Deliberation<'a> {
    /// Each round's calls.
    fn readers(Panel { council, critiques }: Panel<'a>) -> Vec<Vec<Reader<'a>>> {
        let count = council.members.len();
        let reader = |phase, member: &'a Member, prompt, answers| Reader {
            phase,
            seat: &member.name,
            model: &member.speaker.model,
            prompt,
            answers,
            critiques: 0,
        };
        let answering = council.members.iter().map(|member| reader(Phase::Answer, member, &member.prompt, 0)).collect();
        let critics =
            council.members.iter().flat_map(|member| std::iter::repeat_n(member, count - 1)).filter(|_| critiques);
        let critiquing: Vec<_> =
            critics.map(|member| reader(Phase::Critique, member, &council.critique_prompt, 1)).collect();
        let chair = Reader {
            phase: Phase::Chair,
            seat: CHAIRMAN,
            model: &council.chairman.model,
            prompt: &council.chair_prompt,
            answers: count,
            critiques: critiquing.len(),
        };
        [answering, critiquing, vec![chair]].into_iter().filter(|round| !round.is_empty()).collect()
    }

    /// The question, then whatever else is to be read. Calls that share a start are prefilled once.
    fn review_messages(&self, prompt: &str, rest: impl IntoIterator<Item = String>) -> Vec<Message> {
        Message::pair(prompt, &self.matter().into_iter().chain(rest).collect::<Vec<_>>().join("\n\n"))
    }

    /// The least and the wanted limits.
    fn limit_range(&self, panel: Panel<'a>) -> (Limits, Limits) {
        let chair = forms::chair(panel.council, panel.council.members.len()).least_tokens();
        let floor =
            Limits { answer: forms::answer().least_tokens(), critique: forms::critique().least_tokens(), chair };
        let wanted = Limits {
            answer: self.wanted(limits::SEAT),
            critique: self.wanted(CRITIQUE).min(CRITIQUE),
            chair: self.wanted(limits::ANSWER),
        };
        let wanted = floor.towards(wanted, 1000);
        // Below an eighth of the way a reply is too clipped to be worth reading, so the question is refused instead.
        let least = floor.towards(wanted, if self.run.settings.max_tokens.is_some() { 0 } else { 125 });
        (least, wanted)
    }

    /// Everybody reads the same text of the documents. It may take most of what the tightest call can spare.
    pub(super) fn review_reading(&self, panel: Panel<'a>) -> Result<Reading<'a>> {
        let ((least, wanted), mut budget) = (self.limit_range(panel), usize::MAX);
        for reader in Self::readers(panel).iter().flatten() {
            let room = self.room_after(reader.model, &self.review_messages(reader.prompt, []), reader.load(least))?;
            let spare = room.saturating_sub(reader.load(wanted)).max((room - reader.load(least)) * 2 / 3);
            budget = budget.min(spare);
        }
        Ok(Reading { reader: &panel.council.chairman, council: Some(panel.council), budget })
    }

    /// The wanted limits, lowered together until every call fits its model.
    pub(super) fn review_limits(&self, panel: Panel<'a>) -> Result<Limits> {
        let ((least, wanted), mut thousandths) = (self.limit_range(panel), 1000);
        for reader in Self::readers(panel).iter().flatten() {
            let room = self.room_after(reader.model, &self.review_messages(reader.prompt, []), reader.load(least))?;
            while reader.load(least.towards(wanted, thousandths)) > room {
                thousandths -= 1;
            }
        }
        Ok(least.towards(wanted, thousandths))
    }

    pub(in crate::protocol) fn forecast_review(&mut self, panel: Panel<'a>) -> Result<Vec<Vec<Demand>>> {
        let reading = self.forecast_reading(self.review_reading(panel)?)?;
        let limits = self.review_limits(panel)?;
        let demand = |reader: &Reader<'_>| {
            let tokens =
                self.sizer.count(reader.model, &self.review_messages(reader.prompt, []))? + reader.load(limits);
            Ok(Demand { phase: reader.phase, seat: reader.seat.into(), model: reader.model.into(), tokens })
        };
        let rounds = Self::readers(panel).into_iter().map(|round| round.iter().map(demand).collect());
        reading.into_iter().map(Ok).chain(rounds).collect()
    }

    pub(super) fn answer_request(&self, panel: Panel<'_>, member: &Member, limits: Limits) -> Request {
        let request = self.request(
            Phase::Answer,
            &member.name,
            &member.speaker,
            self.review_messages(&member.prompt, []),
            limits.answer,
        );
        forms::answer()
            .bind(Request { stall_limit: Some(Duration::from_secs_f64(panel.council.stall_seconds)), ..request })
    }

    /// A call holds one response, with no letter: shown two, a small judge mostly picks the first.
    pub(super) fn critique_request(
        &self,
        panel: Panel<'_>,
        critic: &Member,
        response: &Response,
        limits: Limits,
    ) -> Request {
        let messages = self.review_messages(&panel.council.critique_prompt, [quoted("response", &[], &response.text)]);
        let request = self.request(Phase::Critique, &critic.name, &critic.speaker, messages, limits.critique);
        let key = critique_key(&critic.name, &response.member);
        let stall_limit = Some(Duration::from_secs_f64(panel.council.stall_seconds));
        forms::critique().bind(Request { stall_limit, ..self.keyed(key, request) })
    }

    /// Wrong sums come with their corrections, and the question again, in as much room as the responses have left unused.
    pub(super) fn chair_request(&self, panel: Panel<'_>, responses: &[Response], limits: Limits) -> Result<Request> {
        let (mut parts, mut corrections, evidence) = (Vec::new(), Vec::new(), Evidence::of(self.run, []));
        for response in responses {
            let (label, score) = (format!("Response {}", response.letter), response.score.to_string());
            let mut attributes = vec![("label", label.as_str())];
            attributes.extend(panel.critiques.then_some(("score", score.as_str())));
            attributes.extend((panel.critiques && !response.acceptable).then_some(("rated", "unacceptable")));
            parts.push(quoted("response", &attributes, &response.text));
            parts.extend(
                response.critiques.iter().map(|critique| quoted("critique", &[("of", &label)], &critique.text)),
            );
            let errors = evidence.corrections(&label, &response.text).join("\n");
            corrections.extend((!errors.is_empty()).then(|| quoted("calculator", &[("on", &label)], &errors)));
        }
        let council = panel.council;
        let model = &council.chairman.model;
        let mut used =
            self.sizer.count(model, &self.review_messages(&council.chair_prompt, parts.clone()))? + limits.chair;
        for correction in corrections {
            used += self.tokens(model, &correction)?;
            parts.extend((used <= self.sizer.room(model)?).then_some(correction));
        }
        // A small chairman that has just read the responses names one, and leaves the question unanswered.
        let question = quoted("question", &[], &self.run.question);
        let reminder = format!("{question}\n\n{REMINDER}");
        let tokens = self.tokens(model, &reminder)?;
        parts.extend((tokens <= LONGEST_REMINDER && used + tokens <= self.sizer.room(model)?).then_some(reminder));
        let request = self.request(
            Phase::Chair,
            CHAIRMAN,
            &council.chairman,
            self.review_messages(&council.chair_prompt, parts),
            limits.chair,
        );
        Ok(forms::chair(council, responses.len()).bind(request))
    }
}
