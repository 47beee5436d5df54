//! Turns the pieces that a server streams into reasoning and an answer, with no credential in either.

use super::secrets::Secrets;
use crate::{
    cabinet::ReasoningMarkers,
    stream::{ParserState, ReasoningParser, StopStrings},
};

pub struct Transcript<'a> {
    secrets: &'a Secrets,
    markers: ReasoningMarkers,
    parser: ReasoningParser,
    /// Reasoning that the server itself kept apart.
    reasoning: String,
    /// Text not yet given to `parser`.
    pending: String,
    /// A server's template may have opened the reasoning in the prompt, so that only its close will tell.
    may_be_reasoning: bool,
    /// Pieces so far, and those of them that were reasoning. A piece is a token or more.
    pub pieces: usize,
    pub reasoning_pieces: usize,
}

impl<'a> Transcript<'a> {
    /// `reasons` says that the model is expected to.
    pub fn new(secrets: &'a Secrets, reasons: bool, stop_strings: &[String]) -> Self {
        let markers = ReasoningMarkers::think();
        Self {
            secrets,
            parser: ReasoningParser::new(&markers, StopStrings::new(stop_strings.to_vec()), ParserState::Opening),
            markers,
            reasoning: String::new(),
            pending: String::new(),
            may_be_reasoning: reasons,
            pieces: 0,
            reasoning_pieces: 0,
        }
    }

    pub fn reason(&mut self, piece: &str) {
        self.reasoning.push_str(piece);
        self.may_be_reasoning = false;
        self.pieces += 1;
        self.reasoning_pieces += 1;
    }

    /// Gives the answer's new text, or nothing while the model reasons.
    pub fn write(&mut self, piece: &str) -> Option<String> {
        self.pending.push_str(piece);
        self.pieces += 1;
        let ReasoningMarkers { open, close, .. } = &self.markers;
        if self.may_be_reasoning && !self.pending.trim_start().starts_with(open) {
            self.pending.contains(close).then(|| self.pending.insert_str(0, open))?;
        }
        let was_reasoning = std::mem::take(&mut self.may_be_reasoning) || self.parser.state() == ParserState::Reasoning;
        self.parser.push(self.secrets.take_settled(&mut self.pending).as_bytes(), true);
        if was_reasoning || self.parser.state() == ParserState::Reasoning {
            self.reasoning_pieces = self.pieces;
        }
        (self.parser.state() != ParserState::Reasoning).then(|| self.parser.take_text())
    }

    /// Whether the answer is known to have begun, and has at least this many tokens.
    pub fn has_answered(&self, tokens: usize) -> bool {
        self.parser.state() == ParserState::Answer && self.pieces - self.reasoning_pieces >= tokens
    }

    pub fn has_met_stop_string(&self) -> bool {
        self.parser.has_ended()
    }

    /// Gives the last of the answer, so that the pieces add up to it.
    pub fn close(&mut self) -> String {
        let rest = self.secrets.take_settled(&mut self.pending) + &Secrets::take_rest(&mut self.pending);
        self.parser.push(rest.as_bytes(), true);
        self.parser.end();
        self.parser.take_text()
    }

    pub fn answer(&self) -> &str {
        self.parser.answer()
    }

    pub fn reasoning(&self) -> String {
        self.secrets.mask(format!("{}\n{}", self.reasoning, self.parser.reasoning()).trim())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stop_string_that_the_server_passes_over_ends_the_answer() {
        let secrets = Secrets::new(&"http://localhost".parse().unwrap(), []);
        let mut transcript = Transcript::new(&secrets, false, &["END".into()]);
        transcript.reason("END?");
        let streamed = ["Yes. E", "N", "D more"].map(|piece| transcript.write(piece).unwrap());
        assert!(transcript.has_met_stop_string());
        assert_eq!((streamed.concat() + &transcript.close(), transcript.answer()), ("Yes.".into(), "Yes."));
    }

    #[test]
    fn any_split_streams_the_answer_and_nothing_else() {
        let secrets = Secrets::new(&"http://localhost".parse().unwrap(), ["key-0123456789".into()]);
        let mut random = fastrand::Rng::with_seed(5);
        for (reasons, written, reasoning, answer) in [
            (false, " <think>key-0123456789?</think>\n5 € key-0123456789 k\n", "[secret]?", "5 € [secret] k"),
            (true, "<think>Hm.</think> Yes. ", "Hm.", "Yes."),
            (true, "Opened in the prompt.\n</think>\n\nYes.", "Opened in the prompt.", "Yes."),
            (true, "No need to think.", "", "No need to think."),
            (false, "Close it with </think>.", "", "Close it with </think>."),
            (false, "<think>Never closed", "Never closed", ""),
            (false, "<", "", "<"),
        ] {
            for _ in 0..100 {
                let (mut transcript, mut streamed) = (Transcript::new(&secrets, reasons, &[]), String::new());
                for piece in written.split_inclusive(|_| random.u8(..4) == 0) {
                    streamed.extend(transcript.write(piece));
                }
                streamed += &transcript.close();
                assert_eq!((&*transcript.reasoning(), transcript.answer(), &*streamed), (reasoning, answer, answer));
            }
        }
    }
}
