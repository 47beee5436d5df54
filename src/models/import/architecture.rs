//! What the import must know of a family of models.

use anyhow::Result;
use serde_json::Value as Json;

use crate::engine::gguf::{Float, Gguf, GgufValue};

/// Where llama.cpp wants one of a checkpoint's tensors.
pub struct Placement {
    pub name: String,
    /// For the Q and K projections under RoPE, the number of heads whose rows are reordered.
    pub rotary_heads: Option<usize>,
}

/// A checkpoint's `config.json`.
pub trait Architecture {
    /// llama.cpp's name for it.
    fn name(&self) -> &str;

    fn vocab_size(&self) -> usize;

    /// Its GGUF keys, in which `{}` stands for its name.
    fn keys(&self) -> Vec<(&'static str, GgufValue<'_>)>;

    /// Whether llama.cpp does without this tensor.
    fn skips(&self, tensor: &str) -> bool;

    /// None if it has no such tensor.
    fn place(&self, tensor: &str) -> Option<Placement>;

    /// Writes its keys, for tensors of these `floats`.
    fn describe(&self, gguf: &mut Gguf, floats: &[Float]) -> Result<()> {
        let file_type = match floats.iter().find(|float| **float != Float::F32) {
            Some(Float::Bf16) => llama_cpp_sys_2::LLAMA_FTYPE_MOSTLY_BF16,
            Some(_) => llama_cpp_sys_2::LLAMA_FTYPE_MOSTLY_F16,
            None => llama_cpp_sys_2::LLAMA_FTYPE_ALL_F32,
        };
        gguf.set("general.architecture", GgufValue::Text(self.name()))?;
        gguf.set("general.file_type", GgufValue::U32(file_type))?;
        self.keys().into_iter().try_for_each(|(key, value)| gguf.set(&key.replace("{}", self.name()), value))
    }
}

pub fn unsupported(what: &str, found: &Json) -> String {
    format!("its {what} is {found}, which cannot be imported; use a GGUF of this model")
}
