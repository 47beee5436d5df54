//! Llama, and SmolLM3, which differs little.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value as Json;

use super::architecture::{Architecture, Placement, unsupported};
use crate::{engine::gguf::GgufValue, regex};

#[derive(Deserialize)]
pub struct Llama {
    /// llama.cpp has the same name for it.
    model_type: String,
    vocab_size: usize,
    num_attention_heads: u32,
    #[serde(default)]
    tie_word_embeddings: bool,
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_key_value_heads: Option<u32>,
    head_dim: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: f32,
}

impl Llama {
    pub fn new(mut config: Json) -> Result<Self> {
        // SmolLM3 is Llama with no RoPE on every fourth layer. llama.cpp knows no other interval.
        let interval = &config["no_rope_layer_interval"];
        ensure!(interval.is_null() || interval == 4, unsupported("no_rope_layer_interval", interval));
        let activation = &config["hidden_act"];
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

    fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }
}

impl Architecture for Llama {
    fn name(&self) -> &str {
        &self.model_type
    }

    fn vocab_size(&self) -> usize {
        self.vocab_size
    }

    fn keys(&self) -> Vec<(&'static str, GgufValue<'_>)> {
        let head = self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads);
        vec![
            ("{}.block_count", GgufValue::U32(self.num_hidden_layers)),
            ("{}.context_length", GgufValue::U32(self.max_position_embeddings)),
            ("{}.embedding_length", GgufValue::U32(self.hidden_size)),
            ("{}.feed_forward_length", GgufValue::U32(self.intermediate_size)),
            ("{}.attention.head_count", GgufValue::U32(self.num_attention_heads)),
            ("{}.attention.head_count_kv", GgufValue::U32(self.kv_heads())),
            ("{}.attention.key_length", GgufValue::U32(head)),
            ("{}.attention.value_length", GgufValue::U32(head)),
            ("{}.attention.layer_norm_rms_epsilon", GgufValue::F32(self.rms_norm_eps)),
            ("{}.rope.dimension_count", GgufValue::U32(head)),
            ("{}.rope.freq_base", GgufValue::F32(self.rope_theta)),
        ]
    }

    fn skips(&self, tensor: &str) -> bool {
        tensor.ends_with("rotary_emb.inv_freq") || (tensor == "lm_head.weight" && self.tie_word_embeddings)
    }

    fn place(&self, tensor: &str) -> Option<Placement> {
        let name = rename(tensor)?;
        let heads = [(".attn_q.", self.num_attention_heads), (".attn_k.", self.kv_heads())];
        let rotary_heads = heads.into_iter().find(|(part, _)| name.contains(part)).map(|(_, heads)| heads as usize);
        Some(Placement { name, rotary_heads })
    }
}

fn rename(source: &str) -> Option<String> {
    let whole = |name: &str| Some(format!("{name}.weight"));
    let Some(layer) = regex!(r"^model\.layers\.([0-9]{1,3})\.(.+)\.weight$").captures(source) else {
        return match source {
            "model.embed_tokens.weight" => whole("token_embd"),
            "model.norm.weight" => whole("output_norm"),
            "lm_head.weight" => whole("output"),
            _ => None,
        };
    };
    let part = match &layer[2] {
        "input_layernorm" => "attn_norm",
        "self_attn.q_proj" => "attn_q",
        "self_attn.k_proj" => "attn_k",
        "self_attn.v_proj" => "attn_v",
        "self_attn.o_proj" => "attn_output",
        "post_attention_layernorm" => "ffn_norm",
        "mlp.gate_proj" => "ffn_gate",
        "mlp.up_proj" => "ffn_up",
        "mlp.down_proj" => "ffn_down",
        _ => return None,
    };
    whole(&format!("blk.{}.{part}", &layer[1]))
}
