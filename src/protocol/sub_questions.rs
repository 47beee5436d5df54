//! A sub-question that is written in a call of its own, once the routes are known.

use anyhow::Result;
use serde::Deserialize;

use super::{
    form::{JSON_TEXT, first_json},
    limits::SUB_QUESTION,
    shape::Slot,
    state::ProtocolState,
};
use crate::domain::{Call, Message, Plan, Request, Sampling, text};

/// The bytes of JSON around a sub-question that has a call of its own.
const SUB_QUESTION_KEYS: usize = 32;

/// Asked for in one piece, a sub-question seldom has the facts.
#[derive(Deserialize)]
struct WrittenSubQuestion {
    facts: String,
    question: String,
}

pub fn read(call: &Call) -> Result<String> {
    first_json(call).map(|WrittenSubQuestion { facts, question }| format!("{facts}\n\n{question}"))
}

impl ProtocolState<'_> {
    /// `routed` wrote the plan so far. `messages` are the plan's, so that its prompt begins as that one does.
    pub(super) fn sub_question_request(
        &self,
        slot: &Slot<'_>,
        routed: &Call,
        plan: &Plan,
        route: usize,
        messages: &[Message],
    ) -> Result<Request> {
        let (seat, routes) = (&plan.routes[route], text::list(&plan.routes));
        let user = format!(
            "{}\n\nThe routes are settled: {routes}. Write only the sub-question for {seat}, as a JSON object: \
             \"facts\", those that it needs, copied from the user with none added, and then \"question\".",
            messages[1].content
        );
        let (request, attempt) =
            (self.request(slot, &user, 0), routed.key.part().first().map_or(1, |attempt| *attempt));
        let room = self.room_after(&request.model, &request.messages, 2 * SUB_QUESTION_KEYS)?;
        let cap = SUB_QUESTION.min(room - SUB_QUESTION_KEYS);
        let (facts, question) = (cap * 5 / 8, cap * 3 / 8);
        // Facts that opened with a tag would be a copy of our own markup.
        let grammar = format!(
            r#"start: "{{\"facts\": \"" facts "\", \"question\": \"" question "\"}}"
facts[max_tokens={facts}]: TEXT & /[^<].*/
question[max_tokens={question}]: TEXT
TEXT: {JSON_TEXT}"#
        );
        let request = Request {
            sampling: Sampling::GREEDY,
            grammar: Some(grammar),
            max_tokens: cap + SUB_QUESTION_KEYS,
            ..request
        };
        Ok(self.keyed(slot.key.with_part(&[attempt, route + 1]), request))
    }
}
