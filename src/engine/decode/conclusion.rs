//! Draws a model's short answer out straight after its reply, while that is still in the KV cache.

use llama_cpp_2::token::LlamaToken;

use crate::{
    engine::{llama::logits::likeliest, model::vocabulary::Vocabulary},
    regex,
};

/// Models put only the answer itself in bold, so the closing stars end it.
const CUE: &str = "Final answer: **";
/// What has not ended by then is no short answer. With the cue it fits the context that is kept for markers.
const MOST_TOKENS: usize = 20;

#[derive(Default)]
pub struct ConclusionDecoder {
    bytes: Vec<u8>,
    tokens: usize,
}

pub enum Step {
    Continue(LlamaToken),
    Done(Option<String>),
}

impl ConclusionDecoder {
    /// The tokens that begin it, as a paragraph of its own after `reply`.
    pub fn cue(reply: &str, vocabulary: &Vocabulary) -> Vec<LlamaToken> {
        let gap = if reply.ends_with('\n') { "" } else { "\n\n" };
        vocabulary.encode_plain(&format!("{gap}{CUE}"))
    }

    /// Greedy, and with no penalty, since it must repeat what the reply concluded.
    pub fn advance(&mut self, logits: &[f32], vocabulary: &Vocabulary) -> Step {
        let token = likeliest(logits, 1)
            .pop()
            .map(|(token, _)| token)
            .filter(|token| !vocabulary.is_marker(*token) && !vocabulary.ends_turn(*token));
        self.bytes.extend(token.map_or(vec![b'\n'], |token| vocabulary.bytes(token)));
        self.tokens += 1;
        let text = String::from_utf8_lossy(&self.bytes);
        match (regex!(r"\*\*|\n").find(&text), token) {
            (Some(end), _) => Step::Done(Some(text[..end.start()].trim().to_owned()).filter(|text| !text.is_empty())),
            (None, Some(token)) if self.tokens < MOST_TOKENS => Step::Continue(token),
            _ => Step::Done(None),
        }
    }
}
