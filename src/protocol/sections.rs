//! The synthesis under `--fast`: one call writes the tensions, the conclusion and some headings, and then each
//! heading's section is written at the same time.

use anyhow::Result;

use super::{
    answer::{self, PartialAnswer, SECTIONS, read_outline},
    form::LINE,
    limits,
    markup::{numbered, quoted},
    state::{Halt, ProtocolState},
    synthesis::Tensions,
};
use crate::domain::{Call, Message, Request, Stop, Weight};

const MOST_SECTIONS: usize = 4;
const HEADING_TOKENS: usize = 24;

impl ProtocolState<'_> {
    /// `whole` is the request that would write the synthesis in one call.
    pub(super) fn synthesise_in_sections(&mut self, whole: &Request, contributions: usize) -> Result<(), Halt> {
        let outline = self.calls([outline_request(whole, contributions)])?[0];
        let (shown, headings) = read_outline(&outline.output, true);
        if outline.usable().is_err() || headings.is_empty() {
            if outline.stop == Stop::End {
                self.warn(
                    Weight::Degraded,
                    "The Lead named no sections, so the synthesis may be only a conclusion.".into(),
                );
            }
            self.conclude(outline)?;
            self.decision.answer = Some(shown.into());
            return Ok(());
        }
        self.note_cuts("The Lead's", outline);
        if !outline.cuts.is_empty() {
            self.warn(self.weight_of_cut(outline), "A tension, the conclusion or a heading was cut at its cap.".into());
        }
        self.set_conclusion(outline);
        let sections = self.calls(self.section_requests(whole, outline)?)?;
        for (heading, call) in headings.iter().zip(&sections) {
            match call.usable() {
                Ok(_) => self.note_cuts("The Lead's", call),
                Err(cause) => self.warn(Weight::Missing, format!("The section \"{heading}\" is not whole: {cause}")),
            }
        }
        let parts = [outline].into_iter().chain(sections).map(|call| (call.key.clone(), PartialAnswer::from(call)));
        self.decision.answer = Some(answer::so_far(&self.run.settings, &parts.collect()));
        Ok(())
    }

    /// They share the outline's prompt as a prefix.
    fn section_requests(&self, whole: &Request, outline: &Call) -> Result<Vec<Request>> {
        let (shown, headings) = read_outline(&outline.output, true);
        let (parts, written) = (headings.len(), outline.tokens.completion - outline.tokens.reasoning);
        let share = (whole.max_tokens.saturating_sub(written) / parts).max(1);
        let request = |(heading, number): (&&str, usize)| {
            let messages = extended(
                whole,
                &format!(
                    "{}\n\nThe synthesis goes on in these sections, which are being written apart:\n{}\n\nRepeat \
                     nothing above, and write no heading or tag. Deal with the tensions that bear on it. In at most {} \
                     words of prose, write section {number} alone: {heading}",
                    quoted("answer-so-far", &[], shown),
                    numbered(&headings),
                    limits::words(share),
                ),
            );
            let max_tokens = share
                .min(self.counter.capacity(&whole.model)?.saturating_sub(self.counter.count(&whole.model, &messages)?));
            let grammar = Some(r"start: /[^\x00-\x20#<](?s:.*)/".into());
            Ok(self.keyed(
                whole.key.with_part(&[number]),
                Request { messages, max_tokens, grammar, parts, wants_conclusion: false, ..whole.clone() },
            ))
        };
        headings.iter().zip(1..).map(request).collect()
    }
}

/// Takes up to about 60% of the limit.
fn outline_request(whole: &Request, contributions: usize) -> Request {
    let messages = extended(
        whole,
        &format!(
            "Write the tensions. Under \"## Synthesis\" write only your conclusion, in one paragraph. Then write the \
             line \"{SECTIONS}\" and list two to four headings of a few words, under which the rest will be written."
        ),
    );
    let limit = whole.max_tokens;
    let (conclusion, heading) = ((limit / 8).max(1), (limit / 32).clamp(1, HEADING_TOKENS));
    let rest = format!(
        r#"conclusion "\n\n{SECTIONS}\n" heading{{1,{}}} "- " title /\n/?
heading: "- " title "\n"
conclusion[max_tokens={conclusion}]: {LINE}
title[max_tokens={heading}]: /[^\x00-\x20:<][^\x00-\x1f:]*/"#,
        MOST_SECTIONS - 1
    );
    let grammar = Tensions::new(contributions, limit, 45).grammar(&rest);
    Request { messages, grammar: Some(grammar), continued: true, ..whole.clone() }
}

fn extended(request: &Request, text: &str) -> Vec<Message> {
    Message::pair(&request.messages[0].content, &format!("{}\n\n{text}", request.messages[1].content))
}
