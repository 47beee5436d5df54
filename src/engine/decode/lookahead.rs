//! Tokens that the model has written and the reply does not have yet, since a reviser may replace them.

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;
use llguidance::Matcher;

use crate::{
    domain::{ComputedFigure, Held, Reviser, Revision},
    engine::model::{grammar::token_ids, vocabulary::Vocabulary},
};

/// A probe is not begun with fewer tokens than this left in the reply.
const PROBE_ROOM: usize = 32;

pub struct Lookahead {
    pub tokens: Vec<LlamaToken>,
    bytes: Vec<u8>,
    /// The grammar as it was before the first token. One with capped fields cannot be rolled back.
    pub matcher: Option<Matcher>,
    is_probe: bool,
}

/// What is to be done with a lookahead's tokens, which may now be others.
pub enum Outcome {
    Hold,
    Release(Vec<ComputedFigure>),
}

impl Lookahead {
    pub fn new(matcher: Option<Matcher>) -> Self {
        Self { tokens: Vec::new(), bytes: Vec::new(), matcher, is_probe: false }
    }

    /// Holds one more token after `text`. The reply has `room` for that many in all, this one included.
    pub fn push(
        &mut self,
        token: LlamaToken,
        room: usize,
        text: &str,
        reviser: &dyn Reviser,
        vocabulary: &Vocabulary,
    ) -> Result<Outcome> {
        self.tokens.push(token);
        let is_marker = vocabulary.is_marker(token) || vocabulary.ends_turn(token);
        if !is_marker {
            self.bytes.extend(vocabulary.bytes(token));
        }
        let is_last = self.tokens.len() >= room || is_marker;
        let revision = match str::from_utf8(&self.bytes) {
            Ok(held) => reviser.revise(text, Held { text: held, is_last, is_probe: self.is_probe }),
            Err(error) if error.error_len().is_none() && !is_last => Revision::Wait,
            Err(_) => Revision::Keep,
        };
        Ok(match revision {
            Revision::Wait => Outcome::Hold,
            Revision::Probe(probe) if self.tokens.len() + PROBE_ROOM <= room && self.replace(&probe, vocabulary)? => {
                self.is_probe = true;
                Outcome::Hold
            }
            Revision::Write(written, computed) if written.as_bytes() == self.bytes => Outcome::Release(computed),
            Revision::Write(written, computed) if self.replace(&written, vocabulary)? => Outcome::Release(computed),
            _ => Outcome::Release(Vec::new()),
        })
    }

    /// Does nothing if the grammar forbids `text`.
    fn replace(&mut self, text: &str, vocabulary: &Vocabulary) -> Result<bool> {
        let tokens = vocabulary.encode_plain(text);
        let ids = token_ids(&tokens);
        // Only consuming them heeds a field's cap.
        let allowed = self.matcher.clone().map_or(Ok(ids.len()), |mut matcher| matcher.try_consume_tokens(&ids))?;
        if allowed == ids.len() {
            (self.tokens, self.bytes) = (tokens, text.into());
        }
        Ok(allowed == ids.len())
    }

    /// The grammar after the tokens that are held.
    pub fn matcher_after(&self) -> Result<Option<Matcher>> {
        let mut matcher = self.matcher.clone();
        matcher.iter_mut().try_for_each(|matcher| matcher.consume_tokens(&token_ids(&self.tokens)))?;
        Ok(matcher)
    }
}
