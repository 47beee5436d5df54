//! Turns messages into prompt tokens, through a chat template and a vocabulary.

use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use llama_cpp_2::token::LlamaToken;

use super::{
    chat_template::{ChatTemplate, THINKING_SWITCH},
    vocabulary::Vocabulary,
};
use crate::{
    domain::{Message, Role},
    engine::llama::context::common_prefix_len,
    regex,
    stream::ReasoningMarkers,
};

/// Turn markers that some models read as ordinary characters, so that no choice of tokens can escape them.
const PLAIN_MARKERS: [&str; 4] = ["[INST]", "[/INST]", "<<SYS>>", "<</SYS>>"];

/// How reasoning models begin anyway.
const FIRST_THOUGHT: &str = "Okay,";

pub struct PromptEncoder {
    pub vocabulary: Arc<Vocabulary>,
    template: ChatTemplate,
    pub reasoning: &'static ReasoningMarkers,
    thinking: Option<bool>,
    pub must_reason: bool,
}

pub struct Prompt {
    pub tokens: Vec<LlamaToken>,
    /// The prompt has opened the reasoning, so the reply holds only its close.
    pub opens_reasoning: bool,
}

impl PromptEncoder {
    /// `thinking` turns a reasoning model's reasoning on or off.
    pub fn new(vocabulary: Arc<Vocabulary>, template_source: &str, thinking: Option<bool>) -> Result<Self> {
        let [bos, eos] = vocabulary.bos_and_eos();
        let template = ChatTemplate::new(template_source, &bos, &eos, thinking)?;
        Ok(Self {
            vocabulary,
            template,
            reasoning: ReasoningMarkers::of(template_source),
            thinking,
            must_reason: false,
        })
    }

    /// Its prompts open the reasoning and begin it. Left to themselves, models often close it empty.
    pub fn forced_to_reason(self) -> Self {
        Self { must_reason: true, ..self }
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
        let ReasoningMarkers { open, close, bridge, always } = self.reasoning;
        // Where the template has no switch, the prompt opens the reasoning itself, and closes it empty to turn it off.
        let unswitched = self.thinking.filter(|_| !self.template.mentions(THINKING_SWITCH));
        if (*always || self.must_reason || unswitched.is_some()) && !rendered.trim_end().ends_with(open) {
            rendered.push_str(open);
        }
        if unswitched == Some(false) {
            rendered.extend(["\n\n", close, bridge]);
        }
        let opens_reasoning = rendered.trim_end().ends_with(open);
        if self.must_reason {
            rendered = format!("{}\n{FIRST_THOUGHT}", rendered.trim_end());
        }
        let mut pieces = rendered.split(cut);
        let mut tokens = self.vocabulary.encode(pieces.next().unwrap_or_default());
        tokens.extend(pieces.flat_map(|piece| self.vocabulary.encode_continuation(piece)));
        if let Some(bos) = self.vocabulary.required_bos().filter(|bos| tokens.first() != Some(bos)) {
            tokens.insert(0, bos);
        }
        Ok(Prompt { tokens, opens_reasoning })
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
