//! Turns messages into prompt tokens, through a chat template and a vocabulary.

use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use llama_cpp_2::token::LlamaToken;

use super::{
    chat_template::{ChatTemplate, THINKING_SWITCH},
    reasoning,
    vocabulary::Vocabulary,
};
use crate::{
    cabinet::ReasoningMarkers,
    domain::{Message, Role},
    engine::llama::context::common_prefix_len,
    regex,
    stream::ParserState,
};

/// Turn markers that some models read as ordinary characters, so that no choice of tokens can escape them.
const PLAIN_MARKERS: [&str; 4] = ["[INST]", "[/INST]", "<<SYS>>", "<</SYS>>"];

/// How reasoning models begin anyway.
const FIRST_THOUGHT: &str = "Okay,";

pub struct PromptEncoder {
    pub vocabulary: Arc<Vocabulary>,
    template: ChatTemplate,
    pub markers: ReasoningMarkers,
    pub marker_tokens: MarkerTokens,
    thinking: Option<bool>,
    pub must_reason: bool,
}

/// Those of a model's reasoning markers that are tokens of their own, which no quotation of them can be.
#[derive(Clone, Copy)]
pub struct MarkerTokens {
    /// May be only the start of the opening marker.
    pub open: Option<LlamaToken>,
    pub close: Option<LlamaToken>,
    pub end: Option<LlamaToken>,
}

pub struct Prompt {
    pub tokens: Vec<LlamaToken>,
    /// Where in its reply the prompt leaves the model.
    pub state: ParserState,
}

impl PromptEncoder {
    /// With the reasoning markers that the template shows.
    pub fn new(vocabulary: Arc<Vocabulary>, template_source: &str, thinking: Option<bool>) -> Result<Self> {
        let markers = reasoning::markers_of(template_source).unwrap_or_else(ReasoningMarkers::think);
        Self::with_markers(vocabulary, template_source, markers, thinking)
    }

    /// `thinking` turns a reasoning model's reasoning on or off.
    pub fn with_markers(
        vocabulary: Arc<Vocabulary>,
        template_source: &str,
        markers: ReasoningMarkers,
        thinking: Option<bool>,
    ) -> Result<Self> {
        let [bos, eos] = vocabulary.bos_and_eos();
        let template = ChatTemplate::new(template_source, &bos, &eos, thinking)?;
        let opener = vocabulary.encode_continuation(markers.open.trim());
        let marker_tokens = MarkerTokens {
            open: opener.first().copied().filter(|first| vocabulary.is_marker(*first)),
            close: vocabulary.marker(&markers.close),
            end: vocabulary.marker(&markers.end),
        };
        Ok(Self { vocabulary, template, markers, marker_tokens, thinking, must_reason: false })
    }

    /// Its prompts open the reasoning and begin it. Left to themselves, models often close it empty.
    pub fn forced_to_reason(self) -> Self {
        Self { must_reason: true, thinking: Some(true), ..self }
    }

    /// Markers that the template writes and the vocabulary lacks: the sign of a template meant for another model.
    pub fn foreign_markers(&self) -> Result<IndexSet<String>> {
        let rendered = self.template.render(&Message::pair("", ""))?;
        let written = regex!(r"<\|\w+\|>").find_iter(&rendered).map(|found| found.as_str());
        Ok(written.filter(|marker| self.vocabulary.marker(marker).is_none()).map(String::from).collect())
    }

    /// Tokenises a prompt in which only the template can write a turn marker.
    ///
    /// Markers inside messages are cut in two by a character that no message holds. The rendered prompt is
    /// tokenised whole between those cuts, so ordinary text gets exactly the tokens that the model expects.
    pub fn prompt(&self, messages: &[Message]) -> Result<Prompt> {
        let private: IndexSet<_> =
            messages.iter().flat_map(|message| message.content.chars()).filter(|c| *c >= '\u{f0000}').collect();
        let cut =
            ('\u{f0000}'..).find(|c| !private.contains(c)).context("the text holds every private-use character")?;
        let escaped: Vec<_> = messages
            .iter()
            .map(|message| Message { role: message.role, content: self.escape_markers(&message.content, cut) })
            .collect();

        let mut rendered = self.template.render(&escaped)?;
        let state = self.begin_reply(&mut rendered);
        if self.must_reason {
            rendered = format!("{}\n{FIRST_THOUGHT}", rendered.trim_end());
        }
        let mut pieces = rendered.split(cut);
        let mut tokens = self.vocabulary.encode(pieces.next().unwrap_or_default());
        tokens.extend(pieces.flat_map(|piece| self.vocabulary.encode_continuation(piece)));
        if let Some(bos) = self.vocabulary.required_bos().filter(|bos| tokens.first() != Some(bos)) {
            tokens.insert(0, bos);
        }
        Ok(Prompt { tokens, state })
    }

    /// Opens or closes the reasoning at the end of `prompt`, where the template has not done as `thinking` asks.
    /// A model whose answer has a header is never left to choose, so that no header reaches its reply.
    fn begin_reply(&self, prompt: &mut String) -> ParserState {
        let ReasoningMarkers { open, close, bridge, .. } = &self.markers;
        let (wraps, opens) = (self.markers.wraps_answer(), |text: &str| without_end(text, open).is_some());
        // Under a header, the same marker may close the user's turn.
        let before_close = without_end(prompt, close).filter(|rest| !close.is_empty() && (!wraps || opens(rest)));
        let at_header = wraps && !opens(prompt) && without_end(prompt, reasoning::from_last_tag(bridge)).is_some();
        let is_off = before_close.is_some() || at_header || close.is_empty();

        if self.thinking.unwrap_or(!is_off && (wraps || opens(prompt))) {
            prompt.truncate(before_close.map_or(prompt.len(), str::len));
            if !opens(prompt) {
                prompt.push_str(open);
            }
            return ParserState::Reasoning;
        }
        let is_switched = self.template.mentions(THINKING_SWITCH) && !wraps && !opens(prompt);
        if self.thinking == Some(false) && !is_off && !is_switched {
            let open = if opens(prompt) { "" } else { open };
            prompt.extend([open, if wraps { "" } else { bridge }, close, bridge]);
        } else if wraps && !at_header {
            prompt.push_str(bridge);
        }
        if wraps || open.trim().is_empty() { ParserState::Answer } else { ParserState::Opening }
    }

    /// How much of `prompt` the template and the system message make, whatever the user's text is.
    pub fn system_prefix_len(&self, messages: &[Message], prompt: &[LlamaToken]) -> Result<usize> {
        let system = messages.first().filter(|first| first.role == Role::System).map_or("", |first| &first.content);
        let common = |user| anyhow::Ok(common_prefix_len(&self.prompt(&Message::pair(system, user))?.tokens, prompt));
        Ok(common("a")?.min(common("1")?))
    }

    fn escape_markers(&self, content: &str, cut: char) -> String {
        let mut content = content.to_owned();
        for marker in PLAIN_MARKERS {
            if self.template.mentions(marker) && self.vocabulary.marker(marker).is_none() {
                content = content.replace(marker, &format!("{} {}", &marker[..1], &marker[1..]));
            }
        }
        self.vocabulary.inert_pieces(&content).join(cut.encode_utf8(&mut [0; 4]))
    }
}

/// `text` up to `marker`, if it ends with that but for white space.
fn without_end<'a>(text: &'a str, marker: &str) -> Option<&'a str> {
    text.trim_end().strip_suffix(marker.trim())
}
