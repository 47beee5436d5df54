//! What llama.cpp keeps of a text for each kind of layer, worked out from a GGUF header as it does.

use crate::engine::llama::gguf::{Gguf, TensorInfo};

const F16: u64 = 2;
const F32: u64 = 4;

/// The names that begin a recurrent layer's tensors: state-space and delta-net, convolution, and RWKV.
const RECURRENT: [&str; 3] = ["ssm_", "shortconv.", "time_mix_"];

/// The dimensions given here have been checked. Sums saturate, so any other that is absurd only fits no budget.
pub struct Layers<'a> {
    pub gguf: &'a Gguf,
    pub architecture: &'a str,
    pub tensors: &'a [TensorInfo],
    pub count: u64,
    pub hidden: u64,
    pub heads: u64,
    pub key_length: u64,
}

impl Layers<'_> {
    /// The KV cache of one token. Layers with a sliding window keep every token too, so that a prefix can be shared.
    pub fn kv_bytes_per_token(&self) -> u64 {
        // The last layers may read an earlier one's cache.
        let with_own_cache = self.decoded().saturating_sub(self.integer("attention.shared_kv_layers"));
        let attending =
            (0..with_own_cache).filter(|layer| !self.is_recurrent(*layer) || self.has(*layer, "attn_output"));
        attending.map(|layer| product([F16, self.kv_heads(layer), self.head_size(layer)])).fold(0, u64::saturating_add)
    }

    /// The state of one sequence, whatever its length.
    pub fn recurrent_bytes(&self) -> u64 {
        let layers = (0..self.decoded()).filter(|layer| self.is_recurrent(*layer)).count();
        product([F32, layers as u64, self.state_size()])
    }

    /// Layers for multi-token prediction come last, and are not run.
    fn decoded(&self) -> u64 {
        self.count.saturating_sub(self.integer("nextn_predict_layers"))
    }

    fn is_recurrent(&self, layer: u64) -> bool {
        RECURRENT.iter().any(|part| self.has(layer, part))
    }

    fn has(&self, layer: u64, part: &str) -> bool {
        let start = format!("blk.{layer}.{part}");
        self.tensors.iter().any(|tensor| tensor.name.starts_with(&start))
    }

    fn kv_heads(&self, layer: u64) -> u64 {
        let heads = self.of_layer("attention.head_count_kv", layer);
        heads.or_else(|| self.of_layer("attention.head_count", layer)).unwrap_or(0)
    }

    /// Of a key and a value together.
    fn head_size(&self, layer: u64) -> u64 {
        let is_sliding = self.of_layer("attention.sliding_window_pattern", layer) == Some(1);
        let length = |part: &str| {
            let sliding = self.of_layer(&format!("attention.{part}_length_swa"), layer).filter(|_| is_sliding);
            sliding.or_else(|| self.of_layer(&format!("attention.{part}_length"), layer)).unwrap_or(self.key_length)
        };
        // Latent attention keeps its values inside its keys.
        let is_latent = self.integer("attention.key_length_mla") > 0;
        length("key").saturating_add(if is_latent { 0 } else { length("value") })
    }

    /// The numbers that one recurrent layer keeps: its last few inputs, and its state proper.
    fn state_size(&self) -> u64 {
        let keys = ["wkv.head_size", "shortconv.l_cache", "kda.head_dim", "ssm.conv_kernel", "ssm.inner_size"];
        let [wkv, short, kda, kernel, inner] = keys.map(|key| self.integer(key));
        let (state, groups) = (self.integer("ssm.state_size"), self.integer("ssm.group_count"));
        let (inputs, state) = if wkv > 0 {
            (2 * self.hidden, product([self.hidden, wkv]))
        } else if short > 0 {
            (product([self.hidden, short - 1]), 0)
        } else if kda > 0 {
            (product([3, kernel.max(4) - 1, self.heads, kda]), product([self.heads, kda, kda]))
        } else {
            let width = inner.saturating_add(product([2, groups, state]));
            (product([kernel.saturating_sub(1), width]), product([state, inner]))
        };
        inputs.saturating_add(state)
    }

    /// 0 if it is absent.
    fn integer(&self, key: &str) -> u64 {
        self.of_layer(key, 0).unwrap_or(0)
    }

    /// A key holds one value for all layers, or one for each.
    fn of_layer(&self, key: &str, layer: u64) -> Option<u64> {
        let values = self.gguf.integers(&format!("{}.{key}", self.architecture));
        values.get(layer as usize).or(values.first()).copied()
    }
}

fn product<const N: usize>(factors: [u64; N]) -> u64 {
    factors.into_iter().fold(1, u64::saturating_mul)
}
