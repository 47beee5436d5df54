//! What a model's GGUF header says, checked before llama.cpp is trusted with the file.

use std::{
    collections::HashSet,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::cache_size::Layers;
use crate::{
    cabinet::{Home, Quantization, ReasoningMarkers, digest},
    domain::{Build, text},
    engine::llama::gguf::{Gguf, TensorInfo},
};

/// The dimensions that decide a model's memory use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Shape {
    pub hidden: u64,
    /// The feed-forward width that one token passes through, over all its experts.
    pub feed_forward: u64,
    pub heads: u64,
    pub key_length: u64,
    /// Over all layers.
    pub kv_bytes_per_token: u64,
    /// What the recurrent layers keep for one sequence, if there are any.
    pub recurrent_bytes: u64,
    pub vocabulary: u64,
    pub tensor_bytes: u64,
    /// The weights that one forward pass reads: not the embedding table, and only the experts that a token uses.
    pub pass_bytes: u64,
    pub largest_tensor_bytes: u64,
    /// The size of the token embeddings where they double as the output layer, which is then a second copy.
    pub tied_output_bytes: u64,
    /// LongRoPE rotates keys one way in a short context and another in a long one. Every context is made at least
    /// this long, so that a call's logits do not depend on its batch.
    pub least_context: usize,
    pub is_all_8_bit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub shape: Shape,
    pub trained_context: usize,
    /// Some layers attend only to the latest tokens, and a saved state holds no more of them than that.
    pub has_sliding_window: bool,
    /// It reads a whole text at once, as an embedding or diffusion model does, and so cannot continue one.
    pub is_bidirectional: bool,
    pub has_think_token: bool,
    pub quantization: String,
    pub chat_template: Option<String>,
    pub file_bytes: u64,
}

impl Header {
    /// Reads a model from its shards, in order. The error names the file and its fault.
    pub fn read(files: &[PathBuf]) -> Result<Self> {
        let named = |file: &Path| format!("{} is unusable", file.display());
        let shards = files.iter().map(|file| open(file).with_context(|| named(file))).collect::<Result<Vec<_>>>()?;
        Self::describe(&shards).with_context(|| named(&files[0]))
    }

    /// [`Self::read`], once for each version of the files and of this program. Most of a header is its vocabulary.
    pub fn cached(home: &Home, files: &[PathBuf]) -> Result<Self> {
        home.cached("headers", &(digest::version(files)?, Build::current()), || Self::read(files))
    }

    fn describe(shards: &[(Gguf, u64)]) -> Result<Self> {
        let gguf = &shards[0].0;
        let declared = gguf.integer("split.count").unwrap_or(1).max(1);
        ensure!(
            declared == shards.len() as u64,
            "it is one of {declared} shards, which must keep their -00001-of-{declared:05} names"
        );
        let architecture = gguf.text("general.architecture").context("it names no architecture")?;
        let tensors: Vec<_> = shards.iter().flat_map(|(shard, _)| shard.tensors()).collect();
        let trained_context = dimension(gguf, &architecture, "context_length", 1 << 31)?;
        let window = gguf.integer(&format!("{architecture}.attention.sliding_window")).unwrap_or(0);
        Ok(Self {
            has_sliding_window: (1..trained_context).contains(&window),
            is_bidirectional: gguf.integer(&format!("{architecture}.attention.causal")) == Some(0),
            has_think_token: gguf.texts("tokenizer.ggml.tokens").contains(&ReasoningMarkers::think().open.as_bytes()),
            shape: shape(gguf, &architecture, &tensors)?,
            trained_context: trained_context as usize,
            quantization: quantization(gguf.integer("general.file_type")),
            chat_template: gguf.text("tokenizer.chat_template").filter(|template| !template.trim().is_empty()),
            file_bytes: shards.iter().map(|(_, bytes)| bytes).sum(),
        })
    }
}

/// Opens one file, with its length, if it is a whole GGUF.
fn open(path: &Path) -> Result<(Gguf, u64)> {
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    let mut start = Vec::new();
    file.take(32).read_to_end(&mut start)?;
    ensure!(length > 0, "it is empty");
    ensure!(!start.starts_with(b"version https://git-lfs"), "it is a Git LFS pointer, not the model");
    ensure!(start.starts_with(b"GGUF"), "it is not a GGUF file");
    let gguf = Gguf::read(path)?;
    let needed = gguf.tensors().iter().map(|tensor| tensor.end).max().unwrap_or(0);
    ensure!(length >= needed, "it is cut short, at {} of {}", text::size(length), text::size(needed));
    Ok((gguf, length))
}

fn dimension(gguf: &Gguf, architecture: &str, key: &str, most: u64) -> Result<u64> {
    match gguf.integer(&format!("{architecture}.{key}")) {
        Some(value) if (1..=most).contains(&value) => Ok(value),
        Some(value) => bail!("its {key} is {value}, which is impossible"),
        None => bail!("it has no {architecture}.{key}, so its architecture is not that of a language model"),
    }
}

fn shape(gguf: &Gguf, architecture: &str, tensors: &[TensorInfo]) -> Result<Shape> {
    let required = |key, most| dimension(gguf, architecture, key, most);
    let optional = |key, most, default| match gguf.integer(&format!("{architecture}.{key}")) {
        None | Some(0) => Ok(default),
        Some(_) => required(key, most),
    };
    let (hidden, heads) = (required("embedding_length", 1 << 17)?, optional("attention.head_count", 1024, 1)?);
    optional("attention.head_count_kv", heads, heads)?;
    let key_length = optional("attention.key_length", 1 << 14, hidden / heads)?;
    let expert_width = optional("expert_feed_forward_length", 1 << 20, 0)? * optional("expert_used_count", 1024, 0)?;

    let layers =
        Layers { gguf, architecture, tensors, count: required("block_count", 512)?, hidden, heads, key_length };
    let (kv_bytes_per_token, recurrent_bytes) = (layers.kv_bytes_per_token(), layers.recurrent_bytes());
    ensure!(kv_bytes_per_token.max(recurrent_bytes) < 1 << 36, "the sizes of its layers are impossible");

    let tokens = gguf.texts("tokenizer.ggml.tokens");
    ensure!(!tokens.is_empty(), "it has no vocabulary");
    // Empty tokens are renamed by llama.cpp, and a token that holds a NUL reads as empty here.
    let mut seen = HashSet::with_capacity(tokens.len());
    if let Some(twice) = tokens.iter().find(|token| !token.is_empty() && !seen.insert(**token)) {
        bail!("its vocabulary holds {:?} twice", String::from_utf8_lossy(twice));
    }

    let bytes_of = |name: &str| tensors.iter().find(|tensor| tensor.name == name).map(|tensor| tensor.bytes);
    let (experts, used) = (optional("expert_count", 1 << 16, 1)?, optional("expert_used_count", 1024, 1)?);
    let read = |tensor: &TensorInfo| match tensor.name.as_str() {
        "token_embd.weight" if bytes_of("output.weight").is_some() => 0,
        "per_layer_token_embd.weight" => 0,
        name if name.contains("_exps.") => tensor.bytes / experts * used,
        _ => tensor.bytes,
    };
    Ok(Shape {
        pass_bytes: tensors.iter().map(read).sum(),
        hidden,
        feed_forward: optional("feed_forward_length", 1 << 20, 4 * hidden)?.max(expert_width),
        heads,
        key_length,
        kv_bytes_per_token,
        recurrent_bytes,
        vocabulary: tokens.len() as u64,
        tensor_bytes: tensors.iter().map(|tensor| tensor.bytes).sum(),
        largest_tensor_bytes: tensors.iter().map(|tensor| tensor.bytes).max().unwrap_or(0),
        is_all_8_bit: quantization(gguf.integer("general.file_type")) == Quantization::Q8_0.to_string(),
        least_context: match bytes_of("rope_factors_long.weight") {
            Some(_) => optional("rope.scaling.original_context_length", 1 << 20, 0)? as usize,
            None => 0,
        },
        tied_output_bytes: bytes_of("token_embd.weight").filter(|_| bytes_of("output.weight").is_none()).unwrap_or(0),
    })
}

/// The name of a `llama_ftype`.
fn quantization(file_type: Option<u64>) -> String {
    #[rustfmt::skip]
    const NAMES: [(u64, &str); 20] = [
        (0, "F32"), (1, "F16"), (2, "Q4_0"), (3, "Q4_1"), (7, "Q8_0"), (8, "Q5_0"), (9, "Q5_1"), (10, "Q2_K"),
        (11, "Q3_K_S"), (12, "Q3_K_M"), (13, "Q3_K_L"), (14, "Q4_K_S"), (15, "Q4_K_M"), (16, "Q5_K_S"),
        (17, "Q5_K_M"), (18, "Q6_K"), (25, "IQ4_NL"), (30, "IQ4_XS"), (32, "BF16"), (38, "MXFP4"),
    ];
    let Some(number) = file_type else { return "not stated".into() };
    NAMES
        .iter()
        .find(|(known, _)| *known == number)
        .map_or_else(|| format!("type {number}"), |(_, name)| (*name).into())
}
