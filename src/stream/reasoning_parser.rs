//! Incremental detokenisation, with a model's reasoning kept apart from its answer.

use encoding_rs::{Decoder, UTF_8};

use super::StopStrings;
use crate::cabinet::ReasoningMarkers;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParserState {
    /// Nothing so far tells whether the model will reason.
    Opening,
    Reasoning,
    Answer,
}

pub struct ReasoningParser {
    open: String,
    close: String,
    stop_strings: StopStrings,
    state: ParserState,
    /// Holds back a character until its last byte arrives.
    decoder: Decoder,
    reasoning: String,
    answer: String,
    /// How much of the trimmed answer has been handed out.
    streamed: usize,
    /// The answer is whole, so none of it is held back.
    ended: bool,
}

impl ReasoningParser {
    pub fn new(markers: &ReasoningMarkers, stop_strings: StopStrings, state: ParserState) -> Self {
        Self {
            open: markers.open.trim().into(),
            close: markers.close.clone(),
            stop_strings,
            state,
            decoder: UTF_8.new_decoder_without_bom_handling(),
            reasoning: String::new(),
            answer: String::new(),
            streamed: 0,
            ended: false,
        }
    }

    pub fn state(&self) -> ParserState {
        self.state
    }

    /// Whether a stop string or [`Self::end`] has ended the answer. Any later text is dropped.
    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Adds one token's bytes, and returns the characters that they complete.
    /// Unless `may_close`, a closing marker that they spell is only being quoted.
    pub fn push(&mut self, bytes: &[u8], may_close: bool) -> String {
        let mut text = String::with_capacity(3 * bytes.len() + 16);
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        match self.state {
            _ if self.ended => {}
            ParserState::Opening => self.open(&text, may_close),
            ParserState::Reasoning => self.reason(&text, may_close),
            ParserState::Answer => self.write(&text),
        }
        text
    }

    fn open(&mut self, text: &str, may_close: bool) {
        self.answer.push_str(text);
        let start = self.answer.trim_start();
        // Some models say that they will not reason by writing the close alone.
        let markers = [&self.open, &self.close];
        if markers.iter().any(|marker| start.starts_with(*marker)) {
            let start = std::mem::take(&mut self.answer);
            self.state = ParserState::Reasoning;
            self.reason(&start, may_close || start.trim_start().starts_with(&self.close));
        } else if !markers.iter().any(|marker| marker.starts_with(start)) {
            self.begin_answer();
        }
    }

    fn reason(&mut self, text: &str, may_close: bool) {
        let close = self.close.len();
        let unsearched = self.reasoning.floor_char_boundary((self.reasoning.len() + 1).saturating_sub(close));
        self.reasoning.push_str(text);
        if may_close && let Some(found) = self.reasoning[unsearched..].find(&self.close) {
            let answer = self.reasoning.split_off(unsearched + found).split_off(close);
            self.state = ParserState::Answer;
            self.write(&answer);
        }
    }

    /// White space before the answer is no part of it, so no stop string is looked for there.
    fn write(&mut self, text: &str) {
        let searched = self.answer.len();
        self.answer.push_str(if searched == 0 { text.trim_start() } else { text });
        if let Some(stop) = self.stop_strings.find(&self.answer, searched) {
            self.answer.truncate(stop);
            self.ended = true;
        }
    }

    /// Whether the last token ended inside a character.
    pub fn is_mid_character(&self) -> bool {
        self.decoder.latin1_byte_compatible_up_to(&[]).is_none()
    }

    /// The next token opens the reasoning, though it may be only the start of the opening marker.
    pub fn begin_reasoning(&mut self) {
        self.answer.clear();
        self.state = ParserState::Reasoning;
    }

    /// Whatever comes next is the answer.
    pub fn begin_answer(&mut self) {
        match std::mem::replace(&mut self.state, ParserState::Answer) {
            ParserState::Opening => {
                let start = std::mem::take(&mut self.answer);
                self.write(&start);
            }
            ParserState::Reasoning => self.decoder = UTF_8.new_decoder_without_bom_handling(),
            ParserState::Answer => {}
        }
    }

    /// No more text will come.
    pub fn end(&mut self) {
        self.begin_answer();
        self.ended = true;
    }

    /// The answer's text since the last call, short of what may be the start of a stop string.
    /// Once it has ended, the pieces add up to [`Self::answer`].
    pub fn take_text(&mut self) -> String {
        let settled = match self.state {
            ParserState::Answer if !self.ended => self.stop_strings.settled(&self.answer).trim_end(),
            _ => self.answer(),
        };
        let fresh = settled[self.streamed..].to_owned();
        self.streamed += fresh.len();
        fresh
    }

    /// The reasoning or the answer, whichever is being written, with any white space at its end.
    pub fn current(&self) -> &str {
        if self.state == ParserState::Reasoning { self.after_opener() } else { &self.answer }
    }

    pub fn answer(&self) -> &str {
        if self.state == ParserState::Answer { self.answer.trim() } else { "" }
    }

    pub fn reasoning(&self) -> &str {
        self.after_opener().trim_end()
    }

    fn after_opener(&self) -> &str {
        let reasoning = self.reasoning.trim_start();
        reasoning.strip_prefix(&self.open).unwrap_or(reasoning).trim_start()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reasoning and the answer, which are the same and are all that streams, however `written` is split.
    fn parse(written: &str, stop_strings: &[&str]) -> (String, String) {
        let (mut random, mut outcomes) = (fastrand::Rng::with_seed(7), Vec::new());
        for _ in 0..200 {
            let stop_strings = StopStrings::new(stop_strings.iter().map(|stop| stop.to_string()));
            let mut parser = ReasoningParser::new(&ReasoningMarkers::think(), stop_strings, ParserState::Opening);
            let (mut streamed, mut rest) = (String::new(), written.as_bytes());
            while !rest.is_empty() {
                let token;
                (token, rest) = rest.split_at(random.usize(1..=rest.len().min(12)));
                parser.push(token, true);
                streamed += &parser.take_text();
            }
            parser.end();
            assert_eq!(streamed + &parser.take_text(), parser.answer());
            outcomes.push((parser.reasoning().to_owned(), parser.answer().to_owned()));
        }
        outcomes.dedup();
        assert_eq!(outcomes.len(), 1, "{outcomes:?}");
        outcomes.remove(0)
    }

    #[test]
    fn any_split_into_tokens_streams_the_same_text() {
        for (written, reasoning, answer) in [
            (
                "\n<think>5 € </thin</think>\n\n It is 5 €.\n\n東京 </think> \n",
                "5 € </thin",
                "It is 5 €.\n\n東京 </think>",
            ),
            ("<thin ice> and <think>", "", "<thin ice> and <think>"),
            ("<think>never closed", "never closed", ""),
            ("</think>No need.", "", "No need."),
        ] {
            assert_eq!(parse(written, &[]), (reasoning.into(), answer.into()));
        }
    }

    #[test]
    fn a_stop_string_ends_the_answer_alone_and_no_part_of_it_streams() {
        for (written, stop_strings, reasoning, answer) in [
            ("<think>END?</think>Yes. EN END more", &["END"][..], "END?", "Yes. EN"),
            ("<think>Hm.</think>\n\nOne line.\nTwo.", &["\n"], "Hm.", "One line."),
            ("東京と東北です", &["東北", ""], "", "東京と"),
            ("xabcd", &["abcd", "bc"], "", "xa"),
            ("aaab!", &["aab"], "", "a"),
            ("It ends in a part: EN", &["END"], "", "It ends in a part: EN"),
            ("<b>Bold", &["<b"], "", ""),
        ] {
            assert_eq!(parse(written, stop_strings), (reasoning.into(), answer.into()));
        }
    }
}
