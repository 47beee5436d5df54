//! A checkpoint's `config.json`.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::engine::gguf::{Float, Gguf, GgufValue};

#[derive(Deserialize)]
pub struct Architecture {
    /// llama.cpp has the same name for it.
    model_type: String,
    pub vocab_size: usize,
    pub num_attention_heads: u32,
    #[serde(default)]
    pub tie_word_embeddings: bool,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
}

impl Architecture {
    pub fn new(mut config: Json) -> Result<Self> {
        let unsupported = |what: &str, found: &Json| {
            format!("its {what} is {found}, which cannot be imported; use a GGUF of this model")
        };
        let (kind, activation) = (&config["model_type"], &config["hidden_act"]);
        ensure!(kind == "llama" || kind == "smollm3", unsupported("architecture", kind));
        // SmolLM3 is Llama with no RoPE on every fourth layer. llama.cpp knows no other interval.
        let interval = &config["no_rope_layer_interval"];
        ensure!(interval.is_null() || interval == 4, unsupported("no_rope_layer_interval", interval));
        ensure!(activation.is_null() || activation == "silu", unsupported("activation", activation));
        // Newer checkpoints gather the rope settings in `rope_parameters`.
        let rope = &config["rope_parameters"];
        ensure!(rope.is_null() || rope["rope_type"] == "default", unsupported("rope scaling", rope));
        for key in [
            "rope_scaling",
            "rope_interleaved",
            "attention_bias",
            "mlp_bias",
            "use_sliding_window",
            "quantization_config",
        ] {
            ensure!(config[key].is_null() || config[key] == false, unsupported(key, &config[key]));
        }
        config["rope_theta"] = rope["rope_theta"].as_f64().or(config["rope_theta"].as_f64()).unwrap_or(10_000.0).into();
        let architecture: Self = serde_json::from_value(config).context("config.json is incomplete")?;
        ensure!(
            architecture.num_attention_heads > 0 && architecture.kv_heads() > 0,
            "config.json gives no attention heads"
        );
        Ok(architecture)
    }

    pub fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub fn describe(&self, gguf: &mut Gguf, mut floats: impl Iterator<Item = Float>) -> Result<()> {
        let head = self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads);
        let file_type = match floats.find(|float| *float != Float::F32) {
            Some(Float::Bf16) => llama_cpp_sys_2::LLAMA_FTYPE_MOSTLY_BF16,
            Some(_) => llama_cpp_sys_2::LLAMA_FTYPE_MOSTLY_F16,
            None => llama_cpp_sys_2::LLAMA_FTYPE_ALL_F32,
        };
        gguf.set("general.architecture", GgufValue::Text(&self.model_type))?;
        gguf.set("general.file_type", GgufValue::U32(file_type))?;
        [
            ("block_count", GgufValue::U32(self.num_hidden_layers)),
            ("context_length", GgufValue::U32(self.max_position_embeddings)),
            ("embedding_length", GgufValue::U32(self.hidden_size)),
            ("feed_forward_length", GgufValue::U32(self.intermediate_size)),
            ("attention.head_count", GgufValue::U32(self.num_attention_heads)),
            ("attention.head_count_kv", GgufValue::U32(self.kv_heads())),
            ("attention.key_length", GgufValue::U32(head)),
            ("attention.value_length", GgufValue::U32(head)),
            ("attention.layer_norm_rms_epsilon", GgufValue::F32(self.rms_norm_eps)),
            ("rope.dimension_count", GgufValue::U32(head)),
            ("rope.freq_base", GgufValue::F32(self.rope_theta)),
        ]
        .into_iter()
        .try_for_each(|(key, value)| gguf.set(&format!("{}.{key}", self.model_type), value))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_cannot_be_imported_is_refused_by_name() {
        for (config, cause) in [
            (json!({"model_type": "qwen3"}), r#"architecture is "qwen3""#),
            (json!({"model_type": "llama", "rope_scaling": {"rope_type": "llama3"}}), "rope_scaling"),
            (json!({"model_type": "llama", "rope_parameters": {"rope_type": "yarn"}}), "yarn"),
            (json!({"model_type": "llama", "attention_bias": true}), "attention_bias"),
            (json!({"model_type": "smollm3", "no_rope_layer_interval": 3}), "no_rope_layer_interval is 3"),
            (json!({"model_type": "llama"}), "config.json is incomplete"),
            (json!([]), "architecture is null"),
        ] {
            let error = Architecture::new(config).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
