//! Incremental detokenisation, with a model's reasoning kept apart from its answer.

use encoding_rs::{Decoder, UTF_8};

/// How a family of models marks its reasoning.
pub struct ReasoningMarkers {
    pub open: &'static str,
    pub close: &'static str,
    /// What stands between the close and the answer.
    pub bridge: &'static str,
    /// Every reply begins with reasoning, so the prompt opens it.
    pub always: bool,
}

pub static THINK: ReasoningMarkers =
    ReasoningMarkers { open: "<think>", close: "</think>", bridge: "\n\n", always: false };

pub static HARMONY: ReasoningMarkers = ReasoningMarkers {
    open: "<|channel|>analysis<|message|>",
    close: "<|end|>",
    bridge: "<|start|>assistant<|channel|>final<|message|>",
    always: true,
};

impl ReasoningMarkers {
    /// That of the models for which this chat template is written.
    pub fn of(template: &str) -> &'static Self {
        if template.contains("<|start|>assistant") && template.contains("<|message|>") { &HARMONY } else { &THINK }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParserState {
    /// Nothing so far tells whether the model will reason.
    Opening,
    Reasoning,
    Answer,
}

pub struct ReasoningParser {
    markers: &'static ReasoningMarkers,
    state: ParserState,
    /// Holds back a character until its last byte arrives.
    decoder: Decoder,
    reasoning: String,
    answer: String,
    /// How much of the trimmed answer has been handed out.
    streamed: usize,
}

impl ReasoningParser {
    pub fn new(markers: &'static ReasoningMarkers, state: ParserState) -> Self {
        let decoder = UTF_8.new_decoder_without_bom_handling();
        Self { markers, state, decoder, reasoning: String::new(), answer: String::new(), streamed: 0 }
    }

    pub fn state(&self) -> ParserState {
        self.state
    }

    /// Adds one token's bytes, and returns the characters that they complete.
    /// Unless `may_close`, a closing marker that they spell is only being quoted.
    pub fn push(&mut self, bytes: &[u8], may_close: bool) -> String {
        let mut text = String::with_capacity(3 * bytes.len() + 16);
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        if self.state == ParserState::Reasoning {
            self.reason(&text, may_close);
            return text;
        }
        self.answer.push_str(&text);
        if self.state == ParserState::Opening {
            let start = self.answer.trim_start();
            if let Some(rest) = start.strip_prefix(self.markers.open).map(String::from) {
                self.answer.clear();
                self.state = ParserState::Reasoning;
                self.reason(&rest, may_close);
            } else if !self.markers.open.starts_with(start) {
                self.state = ParserState::Answer;
            }
        }
        text
    }

    fn reason(&mut self, text: &str, may_close: bool) {
        let close = self.markers.close;
        let unsearched = self.reasoning.floor_char_boundary(self.reasoning.len().saturating_sub(close.len() - 1));
        self.reasoning.push_str(text);
        if may_close && let Some(found) = self.reasoning[unsearched..].find(close) {
            self.answer = self.reasoning.split_off(unsearched + found).split_off(close.len());
            self.state = ParserState::Answer;
        }
    }

    /// Whether the last token ended inside a character.
    pub fn is_mid_character(&self) -> bool {
        self.decoder.latin1_byte_compatible_up_to(&[]).is_none()
    }

    /// Whatever comes next is the answer.
    pub fn begin_answer(&mut self) {
        if self.state == ParserState::Reasoning {
            self.decoder = UTF_8.new_decoder_without_bom_handling();
        }
        self.state = ParserState::Answer;
    }

    /// The answer's text since the last call. The pieces add up to [`Self::answer`].
    pub fn take_text(&mut self) -> String {
        let fresh = self.answer()[self.streamed..].to_owned();
        self.streamed += fresh.len();
        fresh
    }

    /// The reasoning or the answer, whichever is being written, with any white space at its end.
    pub fn current(&self) -> &str {
        if self.state == ParserState::Reasoning { &self.reasoning } else { &self.answer }
    }

    pub fn answer(&self) -> &str {
        if self.state == ParserState::Answer { self.answer.trim() } else { "" }
    }

    pub fn reasoning(&self) -> &str {
        self.reasoning.trim()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_into_tokens_streams_the_same_text() {
        let mut random = fastrand::Rng::with_seed(7);
        for (written, reasoning, answer) in [
            (
                "\n<think>5 € </thin</think>\n\n It is 5 €.\n\n東京 </think> \n",
                "5 € </thin",
                "It is 5 €.\n\n東京 </think>",
            ),
            ("<thin ice> and <think>", "", "<thin ice> and <think>"),
            ("<think>never closed", "never closed", ""),
        ] {
            for _ in 0..200 {
                let (mut parser, mut streamed, mut rest) =
                    (ReasoningParser::new(&THINK, ParserState::Opening), String::new(), written.as_bytes());
                while !rest.is_empty() {
                    let token;
                    (token, rest) = rest.split_at(random.usize(1..=rest.len().min(12)));
                    parser.push(token, true);
                    streamed += &parser.take_text();
                }
                assert_eq!((parser.reasoning(), parser.answer(), streamed.as_str()), (reasoning, answer, answer));
            }
        }
    }
}
