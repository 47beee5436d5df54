//! Writes tiny models with random weights and a token for each byte, one for each kind of layer that llama.cpp has.

use super::*;

const TOKENS: usize = 259;
const EXPERTS: usize = 4;
/// Far shorter than any prompt, so that every reply has left it behind.
pub const WINDOW: u32 = 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Architecture {
    /// Two layers of four heads.
    Llama,
    /// A mixture of experts, whose layers with a sliding window have heads of another size and number.
    Gemma4,
    /// A mixture of experts, with recurrent layers between those that attend.
    Qwen35Moe,
    /// Only recurrent layers.
    Mamba2,
}

struct Writer {
    gguf: Gguf,
    name: String,
    width: usize,
    random: fastrand::Rng,
    data: Vec<u8>,
}

impl Architecture {
    pub fn write(self, path: &Path, width: usize, seed: u64) {
        let (gguf, name) = (Family { user_defined: &[], ..QWEN }.gguf(), format!("{self:?}").to_lowercase());
        let mut writer = Writer { gguf, name, width, random: fastrand::Rng::with_seed(seed), data: Vec::new() };
        writer.gguf.set("general.architecture", GgufValue::Text(&writer.name)).unwrap();
        writer.set("attention.layer_norm_rms_epsilon", GgufValue::F32(1e-5));
        writer.sizes(&[("context_length", 4096), ("embedding_length", width), ("feed_forward_length", width)]);
        writer.tensor("token_embd.weight", &[TOKENS, width]);
        writer.tensor("output_norm.weight", &[width]);
        match self {
            Self::Llama => writer.llama(),
            Self::Gemma4 => writer.gemma4(),
            Self::Qwen35Moe => writer.qwen35_moe(),
            Self::Mamba2 => writer.mamba2(),
        }
        fs::write(path, [writer.gguf.header_bytes(), writer.data].concat()).unwrap();
    }
}

impl Writer {
    fn llama(&mut self) {
        let width = self.width;
        self.sizes(&[("block_count", 2), ("attention.head_count", 4)]);
        for layer in 0..2 {
            self.weights(layer, "attn_norm ffn_norm", &[width]);
            self.weights(layer, "attn_q attn_k attn_v attn_output ffn_gate ffn_up ffn_down", &[width, width]);
        }
    }

    fn gemma4(&mut self) {
        let width = self.width;
        self.sizes(&[("block_count", 3), ("attention.head_count", 4), ("embedding_length_per_layer_input", 0)]);
        self.sizes(&[("attention.key_length", 32), ("attention.value_length", 32), ("rope.dimension_count", 32)]);
        self.sizes(&[("attention.key_length_swa", 16), ("attention.value_length_swa", 16)]);
        self.sizes(&[("rope.dimension_count_swa", 16)]);
        self.set("attention.sliding_window", GgufValue::U32(WINDOW));
        self.set("attention.sliding_window_pattern", GgufValue::I32s(&[1, 1, 0]));
        self.set("attention.head_count_kv", GgufValue::I32s(&[4, 4, 1]));
        self.tensor("output.weight", &[TOKENS, width]);
        self.tensor("rope_freqs.weight", &[16]);
        for (layer, (head, kv_heads)) in [(16, 4), (16, 4), (32, 1)].into_iter().enumerate() {
            self.weights(layer, "attn_norm post_attention_norm ffn_norm post_ffw_norm", &[width]);
            self.weights(layer, "pre_ffw_norm_2 post_ffw_norm_1 post_ffw_norm_2 ffn_gate_inp.scale", &[width]);
            self.attention(layer, head, 4, kv_heads);
            self.weights(layer, "ffn_gate ffn_up ffn_down", &[width, width]);
            self.experts(layer);
        }
    }

    fn qwen35_moe(&mut self) {
        let (width, (inner, channels)) = (self.width, self.state_space());
        self.sizes(&[("block_count", 4), ("full_attention_interval", 2), ("rope.dimension_count", 16)]);
        self.sizes(&[("attention.head_count", 4), ("attention.head_count_kv", 2)]);
        self.set("rope.dimension_sections", GgufValue::I32s(&[3, 3, 2, 0]));
        self.tensor("output.weight", &[TOKENS, width]);
        for layer in 0..4 {
            self.weights(layer, "attn_norm post_attention_norm ffn_gate_inp_shexp", &[width]);
            self.weights(layer, "ffn_gate_shexp ffn_up_shexp ffn_down_shexp", &[width, width]);
            self.experts(layer);
            if layer % 2 == 1 {
                // Each query has a gate beside it.
                self.attention(layer, 16, 8, 2);
                continue;
            }
            self.weights(layer, "attn_qkv", &[channels, width]);
            self.weights(layer, "attn_gate", &[inner, width]);
            self.weights(layer, "ssm_conv1d", &[channels, 4]);
            self.weights(layer, "ssm_dt.bias ssm_a.", &[8]);
            self.weights(layer, "ssm_alpha ssm_beta", &[8, width]);
            self.weights(layer, "ssm_norm", &[16]);
            self.weights(layer, "ssm_out", &[width, inner]);
        }
    }

    fn mamba2(&mut self) {
        let (width, (inner, channels)) = (self.width, self.state_space());
        self.sizes(&[("block_count", 2), ("attention.head_count", 0)]);
        self.tensor("output.weight", &[TOKENS, width]);
        for layer in 0..2 {
            self.weights(layer, "attn_norm", &[width]);
            self.weights(layer, "ssm_in", &[inner + channels + 8, width]);
            self.weights(layer, "ssm_conv1d", &[channels, 4]);
            self.weights(layer, "ssm_conv1d.bias", &[channels]);
            self.weights(layer, "ssm_dt.bias", &[8]);
            self.weights(layer, "ssm_a. ssm_d.", &[8, 1]);
            self.weights(layer, "ssm_norm", &[2, inner / 2]);
            self.weights(layer, "ssm_out", &[width, inner]);
        }
    }

    /// Eight heads of 16, in two groups. Returns their width, and that of their convolution.
    fn state_space(&mut self) -> (usize, usize) {
        self.sizes(&[("ssm.inner_size", 128), ("ssm.state_size", 16), ("ssm.group_count", 2)]);
        self.sizes(&[("ssm.conv_kernel", 4), ("ssm.time_step_rank", 8)]);
        (128, 128 + 2 * 2 * 16)
    }

    fn attention(&mut self, layer: usize, head: usize, queries: usize, kv_heads: usize) {
        self.weights(layer, "attn_q", &[queries * head, self.width]);
        self.weights(layer, "attn_k attn_v", &[kv_heads * head, self.width]);
        self.weights(layer, "attn_output", &[self.width, 4 * head]);
        self.weights(layer, "attn_q_norm attn_k_norm", &[head]);
    }

    fn experts(&mut self, layer: usize) {
        self.sizes(&[("expert_count", EXPERTS), ("expert_used_count", 2), ("expert_feed_forward_length", self.width)]);
        self.weights(layer, "ffn_gate_inp", &[EXPERTS, self.width]);
        self.weights(layer, "ffn_gate_exps ffn_up_exps ffn_down_exps", &[EXPERTS, self.width, self.width]);
    }

    fn set(&mut self, key: &str, value: GgufValue<'_>) {
        self.gguf.set(&format!("{}.{key}", self.name), value).unwrap();
    }

    fn sizes(&mut self, sizes: &[(&str, usize)]) {
        sizes.iter().for_each(|(key, size)| self.set(key, GgufValue::U32(*size as u32)));
    }

    /// A name with no full stop in it gets the suffix `.weight`.
    fn weights(&mut self, layer: usize, names: &str, shape: &[usize]) {
        for name in names.split(' ') {
            let suffix = if name.contains('.') { "" } else { ".weight" };
            self.tensor(&format!("blk.{layer}.{}{suffix}", name.trim_end_matches('.')), shape);
        }
    }

    fn tensor(&mut self, name: &str, shape: &[usize]) {
        self.gguf.add_tensor(name, shape, Float::F32).unwrap();
        let (is, columns) = (|part| name.contains(part), shape[shape.len() - 1]);
        let size = match () {
            // A state fades slowly, so that it remembers much.
            () if name.ends_with("ssm_a") => -0.02,
            // Rounding may choose another expert, so experts change little.
            () if is("ffn_down_exps") || is("post_ffw_norm_2") => 0.002,
            () if is("attn_q_norm") => 0.4,
            () => 1.0,
        };
        for at in 0..shape.iter().product() {
            // Bytes that are not ASCII are made unlikely, so that a greedy reply is text.
            let is_unlikely = shape[0] == TOKENS && (128..256).contains(&(at / columns));
            let mut random = || (self.random.f32() - 0.5) * (5.6 / (columns as f32).sqrt());
            let weight = if shape.len() == 1 || columns == 1 { size } else { random() * size };
            self.data.extend(f32::to_le_bytes(weight * if is_unlikely { 0.1 } else { 1.0 }));
        }
        self.data.resize(self.data.len().next_multiple_of(Gguf::ALIGNMENT), 0);
    }
}
