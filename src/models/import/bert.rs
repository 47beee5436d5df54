//! BERT, the encoder of most small embedding models. Its token vectors are pooled by their mean.

use anyhow::{Context, Result, ensure};
use llama_cpp_sys_2::LLAMA_POOLING_TYPE_MEAN;
use serde::Deserialize;
use serde_json::Value as Json;

use super::architecture::{Architecture, Placement, unsupported};
use crate::{engine::gguf::GgufValue, regex};

#[derive(Deserialize)]
pub struct Bert {
    vocab_size: usize,
    type_vocab_size: u32,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    max_position_embeddings: u32,
    layer_norm_eps: f32,
}

impl Bert {
    pub fn new(config: Json) -> Result<Self> {
        for (key, usual) in [("hidden_act", "gelu"), ("position_embedding_type", "absolute")] {
            ensure!(config[key].is_null() || config[key] == usual, unsupported(key, &config[key]));
        }
        serde_json::from_value(config).context("config.json is incomplete")
    }
}

impl Architecture for Bert {
    fn name(&self) -> &str {
        "bert"
    }

    fn vocab_size(&self) -> usize {
        self.vocab_size
    }

    fn keys(&self) -> Vec<(&'static str, GgufValue<'_>)> {
        vec![
            ("{}.block_count", GgufValue::U32(self.num_hidden_layers)),
            ("{}.context_length", GgufValue::U32(self.max_position_embeddings)),
            ("{}.embedding_length", GgufValue::U32(self.hidden_size)),
            ("{}.feed_forward_length", GgufValue::U32(self.intermediate_size)),
            ("{}.attention.head_count", GgufValue::U32(self.num_attention_heads)),
            ("{}.attention.layer_norm_epsilon", GgufValue::F32(self.layer_norm_eps)),
            ("{}.attention.causal", GgufValue::Bool(false)),
            ("{}.pooling_type", GgufValue::U32(LLAMA_POOLING_TYPE_MEAN as u32)),
            ("tokenizer.ggml.token_type_count", GgufValue::U32(self.type_vocab_size)),
        ]
    }

    fn skips(&self, tensor: &str) -> bool {
        tensor.starts_with("pooler.") || tensor == "embeddings.position_ids"
    }

    fn place(&self, tensor: &str) -> Option<Placement> {
        let parts = regex!(r"^(?:encoder\.layer\.([0-9]{1,3})\.)?(.+)\.(weight|bias)$").captures(tensor)?;
        let part = match &parts[2] {
            "embeddings.word_embeddings" => "token_embd",
            "embeddings.position_embeddings" => "position_embd",
            "embeddings.token_type_embeddings" => "token_types",
            "embeddings.LayerNorm" => "token_embd_norm",
            "attention.self.query" => "attn_q",
            "attention.self.key" => "attn_k",
            "attention.self.value" => "attn_v",
            "attention.output.dense" => "attn_output",
            "attention.output.LayerNorm" => "attn_output_norm",
            "intermediate.dense" => "ffn_up",
            "output.dense" => "ffn_down",
            "output.LayerNorm" => "layer_output_norm",
            _ => return None,
        };
        let layer = parts.get(1).map(|layer| format!("blk.{}.", layer.as_str())).unwrap_or_default();
        Some(Placement { name: format!("{layer}{part}.{}", &parts[3]), rotary_heads: None })
    }
}
