//! A checkpoint's tokenizer, as GGUF keys, and the proof that llama.cpp reads it the same way.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use llama_cpp_sys_2::{
    LLAMA_TOKEN_TYPE_CONTROL, LLAMA_TOKEN_TYPE_NORMAL, LLAMA_TOKEN_TYPE_UNUSED, LLAMA_TOKEN_TYPE_USER_DEFINED,
};
use serde::Deserialize;
use serde_json::Value as Json;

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
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair([String; 2]),
}

pub fn describe(gguf: &mut Gguf, file: TokenizerFile, config: &Json, size: usize) -> Result<()> {
    ensure!(
        file.model["type"] == "BPE",
        "its tokenizer is {}, and only byte-level BPE can be imported",
        file.model["type"]
    );
    let pre_tokenizer = pre_tokenizer_name(&file.pre_tokenizer)?;
    let bpe: Bpe = serde_json::from_value(file.model).context("tokenizer.json is incomplete")?;
    ensure!(
        size <= 2 * (bpe.vocab.len() + file.added_tokens.len()),
        "config.json claims {size} tokens, far more than tokenizer.json has"
    );

    let mut tokens: Vec<_> = (0..size).map(|id| format!("[PAD{id}]")).collect();
    let mut kinds = vec![LLAMA_TOKEN_TYPE_UNUSED as i32; size];
    let ordinary = bpe.vocab.into_iter().map(|(text, id)| (id, text, LLAMA_TOKEN_TYPE_NORMAL));
    let added = (file.added_tokens.into_iter()).map(|token| {
        (token.id, token.content, if token.special { LLAMA_TOKEN_TYPE_CONTROL } else { LLAMA_TOKEN_TYPE_USER_DEFINED })
    });
    for (id, text, kind) in ordinary.chain(added) {
        ensure!(id < size, "the token {text:?} has the id {id}, and the model has {size} tokens");
        (tokens[id], kinds[id]) = (text, kind as i32);
    }
    let merges: Vec<_> = (bpe.merges.into_iter())
        .map(|merge| match merge {
            Merge::Joined(text) => text,
            Merge::Pair(pair) => pair.join(" "),
        })
        .collect();

    gguf.set("tokenizer.ggml.model", GgufValue::Text("gpt2"))?;
    gguf.set("tokenizer.ggml.pre", GgufValue::Text(pre_tokenizer))?;
    gguf.set("tokenizer.ggml.tokens", GgufValue::Texts(&tokens))?;
    gguf.set("tokenizer.ggml.token_type", GgufValue::I32s(&kinds))?;
    gguf.set("tokenizer.ggml.merges", GgufValue::Texts(&merges))?;
    let special = |key: &str| config[key].as_str().or(config[key]["content"].as_str());
    for role in ["bos", "eos"] {
        if let Some(id) =
            special(&format!("{role}_token")).and_then(|text| tokens.iter().position(|token| token == text))
        {
            gguf.set(&format!("tokenizer.ggml.{role}_token_id"), GgufValue::U32(id as u32))?;
        }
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
    let options = tokenizers::EncodeOptions::no_specials();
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
