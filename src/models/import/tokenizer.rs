//! A checkpoint's tokenizer, as GGUF keys, and the proof that llama.cpp reads it the same way.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use llama_cpp_sys_2::{
    LLAMA_TOKEN_TYPE_CONTROL, LLAMA_TOKEN_TYPE_NORMAL, LLAMA_TOKEN_TYPE_UNUSED, LLAMA_TOKEN_TYPE_USER_DEFINED,
};
use serde::Deserialize;
use serde_json::Value as Json;
use tokenizers::{EncodeOptions, Override};

use crate::engine::{
    Vocabulary,
    gguf::{Gguf, GgufValue},
};

/// Text on which the pre-tokenizers differ: digits, contractions, runs of white space, other scripts and markers.
const PROBES: [&str; 6] = [
    "The plan pays $1,234,567.89 for 14000 members in 2031, up 6.5%.",
    "They're sure it's Ann's; WE'LL see, won't we?!",
    "fn main() {\n\tlet x  =   [1,22,333];\r\n\n\n}    \n",
    " naïve café, Straße, Ελλάδα, 東京都, العربية, 🙂🩺",
    "snake_case camelCase a1b22c333 ... --> §12(b)(6)",
    "<|im_start|>user\nHello<|im_end|>\n",
];

#[derive(Deserialize)]
pub struct TokenizerFile {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    normalizer: Json,
    #[serde(default)]
    pre_tokenizer: Json,
    #[serde(default)]
    post_processor: Json,
    model: Json,
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
    special: bool,
}

#[derive(Deserialize)]
struct TokenizerModel {
    vocab: HashMap<String, usize>,
    #[serde(default)]
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair([String; 2]),
}

impl TokenizerFile {
    fn model(&self) -> Result<TokenizerModel> {
        TokenizerModel::deserialize(&self.model).context("tokenizer.json is incomplete")
    }
}

pub fn describe(gguf: &mut Gguf, file: TokenizerFile, config: &Json, size: usize) -> Result<()> {
    match file.model["type"].as_str() {
        Some("BPE") => describe_bpe(gguf, &file, config, size),
        Some("WordPiece") => describe_word_piece(gguf, &file, size),
        _ => bail!("its tokenizer is {}, and only byte-level BPE and WordPiece can be imported", file.model["type"]),
    }
}

fn describe_word_piece(gguf: &mut Gguf, file: &TokenizerFile, size: usize) -> Result<()> {
    // llama.cpp marks the pieces that begin a word, where WordPiece marks those that continue one.
    let respell = |(piece, id): (String, usize)| (piece.strip_prefix("##").map_or(format!("▁{piece}"), Into::into), id);
    let vocab = file.model()?.vocab.into_iter().map(respell).collect();
    let tokens = describe_tokens(gguf, vocab, &file.added_tokens, size)?;
    gguf.set("tokenizer.ggml.model", GgufValue::Text("bert"))?;
    // The misspelling is GGUF's.
    for (role, text) in [("bos", "[CLS]"), ("seperator", "[SEP]"), ("unknown", "[UNK]")] {
        describe_role(gguf, role, Some(text), &tokens)?;
    }
    let lowercase = file.normalizer["lowercase"].as_bool().unwrap_or(true);
    let strip_accents = file.normalizer["strip_accents"].as_bool().unwrap_or(lowercase);
    gguf.set("tokenizer.ggml.normalizer.lowercase", GgufValue::Bool(lowercase))?;
    gguf.set("tokenizer.ggml.normalizer.strip_accents", GgufValue::Bool(strip_accents))
}

fn describe_bpe(gguf: &mut Gguf, file: &TokenizerFile, config: &Json, size: usize) -> Result<()> {
    let (pre_tokenizer, bpe) = (pre_tokenizer_name(&file.pre_tokenizer)?, file.model()?);
    let tokens = describe_tokens(gguf, bpe.vocab, &file.added_tokens, size)?;
    let merges: Vec<_> = (bpe.merges.into_iter())
        .map(|merge| match merge {
            Merge::Joined(text) => text,
            Merge::Pair(pair) => pair.join(" "),
        })
        .collect();

    gguf.set("tokenizer.ggml.model", GgufValue::Text("gpt2"))?;
    gguf.set("tokenizer.ggml.pre", GgufValue::Text(pre_tokenizer))?;
    gguf.set("tokenizer.ggml.merges", GgufValue::Texts(&merges))?;
    let special = |key: &str| config[key].as_str().or(config[key]["content"].as_str());
    for role in ["bos", "eos"] {
        describe_role(gguf, role, special(&format!("{role}_token")), &tokens)?;
    }
    let processor_adds_bos = special("bos_token").is_some_and(|bos| file.post_processor.to_string().contains(bos));
    gguf.set(
        "tokenizer.ggml.add_bos_token",
        GgufValue::Bool(config["add_bos_token"].as_bool().unwrap_or(processor_adds_bos)),
    )?;
    config["chat_template"]
        .as_str()
        .map_or(Ok(()), |template| gguf.set("tokenizer.chat_template", GgufValue::Text(template)))
}

/// Writes the table of `size` tokens, and returns their texts.
fn describe_tokens(
    gguf: &mut Gguf,
    vocab: HashMap<String, usize>,
    added: &[AddedToken],
    size: usize,
) -> Result<Vec<String>> {
    ensure!(
        size <= 2 * (vocab.len() + added.len()),
        "config.json claims {size} tokens, far more than tokenizer.json has"
    );

    let mut tokens: Vec<_> = (0..size).map(|id| format!("[PAD{id}]")).collect();
    let mut kinds = vec![LLAMA_TOKEN_TYPE_UNUSED as i32; size];
    let ordinary = vocab.into_iter().map(|(text, id)| (id, text, LLAMA_TOKEN_TYPE_NORMAL));
    let added = added.iter().map(|token| {
        let kind = if token.special { LLAMA_TOKEN_TYPE_CONTROL } else { LLAMA_TOKEN_TYPE_USER_DEFINED };
        (token.id, token.content.clone(), kind)
    });
    for (id, text, kind) in ordinary.chain(added) {
        ensure!(id < size, "the token {text:?} has the id {id}, and the model has {size} tokens");
        (tokens[id], kinds[id]) = (text, kind as i32);
    }
    gguf.set("tokenizer.ggml.tokens", GgufValue::Texts(&tokens))?;
    gguf.set("tokenizer.ggml.token_type", GgufValue::I32s(&kinds))?;
    Ok(tokens)
}

fn describe_role(gguf: &mut Gguf, role: &str, text: Option<&str>, tokens: &[String]) -> Result<()> {
    let id = text.and_then(|text| tokens.iter().position(|token| token == text));
    id.map_or(Ok(()), |id| gguf.set(&format!("tokenizer.ggml.{role}_token_id"), GgufValue::U32(id as u32)))
}

/// llama.cpp's name for these splitting rules. A wrong name loads without complaint, hence [`verify`].
fn pre_tokenizer_name(rules: &Json) -> Result<&'static str> {
    let steps = rules["pretokenizers"].as_array().map_or(std::slice::from_ref(rules), Vec::as_slice);
    match steps.iter().map(|step| step["type"].as_str().unwrap_or("none")).collect::<Vec<_>>()[..] {
        ["Digits", "ByteLevel"] => Ok("smollm"),
        ["ByteLevel"] => Ok("gpt-2"),
        ["Split", "ByteLevel"] => Ok("llama-bpe"),
        ref other => bail!("its pre-tokenizer is {}, and only byte-level BPE can be imported", other.join(" then ")),
    }
}

/// Checks that llama.cpp gives the imported file the token ids that `tokenizers` gives the checkpoint.
pub fn verify(tokenizer_json: &Path, imported: &Path) -> Result<()> {
    let unreadable = |error| anyhow!("cannot use {}: {error}", tokenizer_json.display());
    let (reference, vocabulary) =
        (tokenizers::from_file(tokenizer_json).map_err(unreadable)?, Vocabulary::load(imported)?);
    let options = EncodeOptions::no_specials().with_padding(Override::Off).with_truncation(Override::Off);
    for probe in PROBES {
        let expected = reference.encode(probe, &options).wait().map_err(unreadable)?;
        let (expected, found) =
            (expected[0].ids(), vocabulary.encode(probe).into_iter().map(|token| token.0 as u32).collect::<Vec<_>>());
        ensure!(
            found == expected,
            "llama.cpp tokenises {probe:?} as {found:?}, and the model's own tokenizer as {expected:?}; use a GGUF \
             of this model"
        );
    }
    Ok(())
}
