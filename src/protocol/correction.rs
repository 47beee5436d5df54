//! Sends a text back to its writer, once, if the checks prove one of its figures wrong.

use anyhow::Result;

use super::{
    answer, limits,
    markup::quoted,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::Evidence,
    domain::{Call, Message, Request, Stop, Weight},
};

/// The most tokens in the correction under a final answer.
const CORRECTION: usize = 512;

impl<'a> ProtocolState<'a> {
    /// [`Self::calls`], for texts that another model reads next. One with errors is written again, and replaced.
    /// `evidence` gives what a seat's figures are checked against.
    pub(super) fn corrected_calls(
        &mut self,
        requests: Vec<Request>,
        evidence: impl Fn(&str) -> Evidence<'a>,
    ) -> Result<Vec<&'a Call>, Halt> {
        let (calls, mut again) = (self.calls(requests.clone())?, Vec::new());
        for (request, call) in requests.into_iter().zip(&calls) {
            let Some(text) = call.usable().ok().filter(|_| !self.run.settings.without_calculator) else { continue };
            let errors = evidence(&call.seat).corrections(Some(&call.seat), text);
            if !errors.is_empty() {
                let task = "Write your whole reply again in the same form, with those figures put right, and all that \
                            depends on them. Do not mention the draft or its errors.";
                again.extend(self.correction_request(
                    request,
                    text,
                    &errors,
                    task,
                    call.tokens.completion - call.tokens.reasoning,
                )?);
            }
        }
        for call in self.calls(again)?.into_iter().filter(|call| call.stop != Stop::End) {
            let text = format!("{} did not finish correcting its figures, so its first answer stands.", call.seat);
            self.warn(Weight::Marked, text);
        }
        Ok(calls.into_iter().map(|call| self.run.corrected(call)).collect())
    }

    /// The user has read the answer as it was written, so its correction goes under it.
    pub(super) fn correct_answer(&mut self, writer: &Slot<'_>) -> Result<(), Halt> {
        let Some(text) = self.decision.answer.clone().filter(|_| !self.run.settings.without_calculator) else {
            return Ok(());
        };
        let seats = self.contributions.iter().filter_map(|one| Some((one.seat, one.text.as_deref()?)));
        let members = self.responses.iter().map(|response| (&*response.member, &*response.text));
        let errors =
            Evidence::of_all(self.run).with_contributions(self.run, seats.chain(members)).corrections(None, &text);
        if errors.is_empty() {
            return Ok(());
        }
        let (slot, limit) = (
            Slot { prompt: &self.run.settings.prompts.single, ..writer.clone() },
            self.wanted(CORRECTION).min(CORRECTION),
        );
        let request = self.request(&slot, &self.asked().join("\n\n"), limit);
        let task = "Do not repeat the draft. Give each corrected figure with its calculation, redo each calculation \
                    that depended on it, and then say in one sentence what the conclusion now is.";
        let request = self.correction_request(request, &text, &errors, task, limit.min(limits::SHORTEST))?;
        for call in self.calls(request)? {
            if call.stop != Stop::End {
                self.warn(Weight::Marked, "The correction of the answer's figures is not whole.".into());
            }
            self.decision.answer = Some(answer::with_correction(text.clone(), &call.output));
            self.set_conclusion(call);
        }
        Ok(())
    }

    /// None, with a warning, if the model's context would leave under `least` tokens for the reply.
    fn correction_request(
        &mut self,
        request: Request,
        draft: &str,
        errors: &[String],
        task: &str,
        least: usize,
    ) -> Result<Option<Request>> {
        let user = format!(
            "{}\n\n{}\n\nA calculator found these errors in that draft of yours:\n\n{}\n\n{task}",
            request.messages[1].content,
            quoted("draft", &[], draft),
            quoted("errors", &[], &errors.join("\n"))
        );
        let messages = Message::pair(&request.messages[0].content, &user);
        let room =
            self.counter.capacity(&request.model)?.saturating_sub(self.counter.count(&request.model, &messages)?);
        if room < least {
            self.warn(Weight::Marked, format!("{} had no room in its context to correct its figures.", request.seat));
            return Ok(None);
        }
        let (key, max_tokens) = (request.key.correction(), request.max_tokens.min(room));
        Ok(Some(self.keyed(key, Request { messages, max_tokens, continued: false, thinking: None, ..request })))
    }
}
