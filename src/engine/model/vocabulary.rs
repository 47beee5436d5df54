//! A model's tokenizer, loaded without its weights, so that counting and checking need no memory budget.

use std::{collections::HashMap, path::Path};

use aho_corasick::AhoCorasick;
use anyhow::Result;
use llama_cpp_2::{
    model::{LlamaModel, params::LlamaModelParams},
    token::LlamaToken,
    token_type::LlamaTokenAttr,
};

use crate::{engine::llama::ffi, regex};

/// Tokenised before a continuation and then dropped. No vocabulary merges it with what follows.
const LEAD_IN: &str = "\u{1}";

pub struct Vocabulary {
    model: LlamaModel,
    /// Control tokens and user-defined ones such as `<think>`, which the tokenizer matches anywhere in text.
    markers: HashMap<String, LlamaToken>,
    finder: AhoCorasick,
    /// How many tokens [`LEAD_IN`] makes, if this vocabulary adds a space to each text that it is given.
    lead_in_tokens: Option<usize>,
}

impl Vocabulary {
    pub fn load(path: &Path) -> Result<Self> {
        let model = ffi::attempt(&format!("cannot read the vocabulary of {}", path.display()), || {
            LlamaModel::load_from_file(ffi::backend(), path, &LlamaModelParams::default().with_vocab_only(true))
        })?;
        let vocab = model.vocab();
        let special = LlamaTokenAttr::Control | LlamaTokenAttr::UserDefined | LlamaTokenAttr::Unknown;
        let markers: HashMap<_, _> = (vocab.tokens())
            .filter(|&token| vocab.attr(token).intersects(special))
            .filter_map(|token| Some((vocab.text(token)?.to_str().ok()?.to_owned(), token)))
            // Some vocabularies define runs of white space this way. Those are ordinary text.
            .filter(|(text, _)| text.trim().chars().count() > 1)
            .collect();
        let spaced = vocab
            .tokenize(b"a", false, false)
            .first()
            .is_some_and(|&first| vocab.token_to_piece(first, false, None).starts_with(b" "));
        let lead_in_tokens = spaced.then(|| vocab.tokenize(LEAD_IN.as_bytes(), false, false).len());
        Ok(Self { finder: AhoCorasick::new(markers.keys())?, markers, lead_in_tokens, model })
    }

    pub fn size(&self) -> usize {
        self.model.n_vocab() as usize
    }

    pub fn marker(&self, text: &str) -> Option<LlamaToken> {
        self.markers.get(text).copied()
    }

    /// The token that every prompt must begin with, if the model wants one.
    pub fn required_bos(&self) -> Option<LlamaToken> {
        let vocab = self.model.vocab();
        Some(vocab.bos()).filter(|bos| bos.0 >= 0 && vocab.should_add_bos())
    }

    /// The texts of BOS and EOS for templates; empty where absent.
    pub fn bos_and_eos(&self) -> [String; 2] {
        let vocab = self.model.vocab();
        [vocab.bos(), vocab.eos()]
            .map(|token| if token.0 < 0 { String::new() } else { String::from_utf8_lossy(&self.bytes(token)).into() })
    }

    /// True of every end-of-generation token, since a header's EOS is often not the end of a turn.
    pub fn ends_turn(&self, token: LlamaToken) -> bool {
        self.model.vocab().is_eog(token)
    }

    /// Includes user-defined tokens, which is what llama.cpp makes of harmony's markers.
    pub fn is_marker(&self, token: LlamaToken) -> bool {
        let vocab = self.model.vocab();
        vocab.is_control(token) || vocab.text(token).and_then(|text| self.marker(text.to_str().ok()?)).is_some()
    }

    /// May be part of a character. A marker gives its text.
    pub fn bytes(&self, token: LlamaToken) -> Vec<u8> {
        self.model.vocab().token_to_piece(token, true, None)
    }

    /// Tokenises the start of a prompt. Markers in `text` become their tokens.
    pub fn encode(&self, text: &str) -> Vec<LlamaToken> {
        self.model.vocab().tokenize(text.as_bytes(), false, true)
    }

    /// [`Self::encode`] for text that follows other text, and so must not gain a leading space.
    pub fn encode_continuation(&self, text: &str) -> Vec<LlamaToken> {
        match self.lead_in_tokens {
            Some(count) => self.encode(&format!("{LEAD_IN}{text}")).split_off(count),
            None => self.encode(text),
        }
    }

    /// Splits `text` into pieces that tokenise as plain text: each marker is cut after its first character.
    /// Very long words are cut too, since llama.cpp's regex engine recurses over them.
    pub fn inert_pieces<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let markers = self.finder.find_overlapping_iter(text).map(|found| text.ceil_char_boundary(found.start() + 1));
        let runs = regex!(r"\S+|\s+").find_iter(text).filter(|run| run.len() > 512);
        let long_words = runs.flat_map(|run| run.range().step_by(512).skip(1).map(|at| text.floor_char_boundary(at)));
        let mut cuts: Vec<_> = [0, text.len()].into_iter().chain(markers).chain(long_words).collect();
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|cut| &text[cut[0]..cut[1]]).collect()
    }

    /// Tokenises a continuation in which nothing is a marker.
    pub fn encode_plain(&self, text: &str) -> Vec<LlamaToken> {
        self.inert_pieces(text).into_iter().flat_map(|piece| self.encode_continuation(piece)).collect()
    }
}
