//! Constrained decoding, through llguidance.

use std::sync::Arc;

use anyhow::{Context, Result};
use llama_cpp_2::token::LlamaToken;
use llguidance::{
    Matcher, ParserFactory,
    api::TopLevelGrammar,
    toktrie::{InferenceCapabilities, TokEnv, TokRxInfo, TokTrie, TokenId, TokenizerEnv},
};

use super::vocabulary::Vocabulary;

/// Tokens as a matcher takes them.
pub fn token_ids(tokens: &[LlamaToken]) -> Vec<TokenId> {
    tokens.iter().map(|token| token.0 as TokenId).collect()
}

/// Makes matchers for one vocabulary. Costly to build, so built once.
pub struct GrammarFactory(ParserFactory);

impl GrammarFactory {
    pub fn new(vocabulary: &Arc<Vocabulary>) -> Result<Self> {
        let tokens = || (0..vocabulary.size() as i32).map(LlamaToken);
        let ends: Vec<_> =
            tokens().filter(|&token| vocabulary.ends_turn(token)).map(|token| token.0 as TokenId).collect();
        let spell = |token| {
            let mut bytes = vocabulary.bytes(token);
            if vocabulary.is_marker(token) || vocabulary.ends_turn(token) {
                bytes.insert(0, TokTrie::SPECIAL_TOKEN_MARKER);
            }
            bytes
        };
        let info =
            TokRxInfo::new(vocabulary.size() as u32, *ends.first().context("the vocabulary has no end-of-turn token")?);
        let trie = TokTrie::from(&info, &tokens().map(spell).collect::<Vec<_>>()).with_eos_tokens(&ends);
        let environment: TokEnv = Arc::new(Environment { trie, vocabulary: vocabulary.clone() });
        // No precomputed slices: a mask is needed only when the model's own sample breaks the grammar.
        let mut factory = ParserFactory::new(&environment, InferenceCapabilities::default(), &[])?;
        factory.quiet();
        Ok(Self(factory))
    }

    pub fn matcher(&self, lark: &str) -> Result<Matcher> {
        let parser = self.0.create_parser(TopLevelGrammar::from_lark(lark.into())).context("the grammar is invalid")?;
        Ok(Matcher::new(Ok(parser)))
    }
}

/// Lets llguidance spell forced text with the tokens that the model would use.
struct Environment {
    trie: TokTrie,
    vocabulary: Arc<Vocabulary>,
}

impl TokenizerEnv for Environment {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<TokenId> {
        let encode =
            |text: &str| self.vocabulary.encode_plain(text).into_iter().map(|token| token.0 as TokenId).collect();
        self.trie.tokenize_with_greedy_fallback(bytes, encode)
    }
}
