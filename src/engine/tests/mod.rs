//! Prompts and generation, on made-up vocabularies, scripted logits and toy models.

mod files;
mod generation;
#[cfg(own_kernels)]
mod kernels;
mod optimizations;
mod prompts;
mod reasoning;
mod toy_models;

use std::{fs, path::Path, sync::Arc};

use llama_cpp_2::{
    model::{LlamaModel, params::LlamaModelParams},
    token::LlamaToken,
};
use llama_cpp_sys_2 as sys;

use self::toy_models::{Architecture, WINDOW};
use super::{
    decode::sequence::Sequence,
    gguf::{Float, Gguf, GgufValue},
    model::{chat_template::ChatTemplate, prompt::PromptEncoder, vocabulary::Vocabulary},
};
use crate::domain::{Call, Event};

/// A vocabulary with a token for each byte, so a test can spell any text and split any character.
#[derive(Clone, Copy, Default)]
pub struct Family {
    control: &'static [&'static str],
    user_defined: &'static [&'static str],
    /// Whether the first control token is a BOS that the model wants. The second is always the header's EOS.
    adds_bos: bool,
    /// SentencePiece, which adds a space to each text that it tokenises.
    sentence_piece: bool,
}

const PLAIN: Family = Family { control: &[], user_defined: &[], adds_bos: false, sentence_piece: false };
const PHI: Family =
    Family { control: &["<|dummy|>", "<|endoftext|>", "<|im_start|>", "<|im_sep|>", "<|im_end|>"], ..PLAIN };
const QWEN: Family =
    Family { control: &["<|im_start|>", "<|im_end|>"], user_defined: &["<think>", "</think>"], ..PLAIN };
const LLAMA: Family = Family {
    control: &["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"],
    adds_bos: true,
    ..PLAIN
};
const MISTRAL: Family = Family { control: &["<s>", "</s>"], adds_bos: true, sentence_piece: true, ..PLAIN };
const GPT_OSS: Family = Family {
    control: &["<|startoftext|>", "<|return|>", "<|call|>", "<|start|>", "<|message|>", "<|channel|>", "<|end|>"],
    ..PLAIN
};

impl Family {
    /// The bytes take ids 0 to 255, one ordinary token 256, and the markers follow.
    fn gguf(self) -> Gguf {
        // Byte-level BPE spells the unprintable bytes with the characters from U+0100 on.
        let mut spare = '\u{100}'..;
        let mut spell = |byte: u8| match byte {
            _ if self.sentence_piece => format!("<0x{byte:02X}>"),
            b'!'..=b'~' | 0xa1..=0xac | 0xae.. => char::from(byte).into(),
            _ => spare.next().unwrap().into(),
        };
        let byte_kind = if self.sentence_piece { sys::LLAMA_TOKEN_TYPE_BYTE } else { sys::LLAMA_TOKEN_TYPE_NORMAL };
        let mut tokens: Vec<_> = (0..=255).map(|byte| (spell(byte), byte_kind)).collect();
        tokens.push((if self.sentence_piece { "▁" } else { "qz" }.into(), sys::LLAMA_TOKEN_TYPE_NORMAL));
        tokens.extend(self.control.iter().map(|&text| (text.into(), sys::LLAMA_TOKEN_TYPE_CONTROL)));
        tokens.extend(self.user_defined.iter().map(|&text| (text.into(), sys::LLAMA_TOKEN_TYPE_USER_DEFINED)));
        let (texts, kinds): (Vec<String>, Vec<i32>) =
            tokens.into_iter().map(|(text, kind)| (text, kind as i32)).unzip();

        let mut gguf = Gguf::empty();
        for (key, value) in [
            ("general.architecture", GgufValue::Text("llama")),
            ("llama.block_count", GgufValue::U32(2)),
            ("llama.context_length", GgufValue::U32(4096)),
            ("llama.embedding_length", GgufValue::U32(64)),
            ("llama.attention.head_count", GgufValue::U32(4)),
            ("tokenizer.ggml.model", GgufValue::Text(if self.sentence_piece { "llama" } else { "gpt2" })),
            ("tokenizer.ggml.pre", GgufValue::Text("gpt-2")),
            ("tokenizer.ggml.tokens", GgufValue::Texts(&texts)),
            ("tokenizer.ggml.token_type", GgufValue::I32s(&kinds)),
            ("tokenizer.ggml.merges", GgufValue::Texts(&["q z".into()])),
            ("tokenizer.ggml.bos_token_id", GgufValue::U32(257)),
            ("tokenizer.ggml.eos_token_id", GgufValue::U32(258)),
            ("tokenizer.ggml.add_bos_token", GgufValue::Bool(self.adds_bos)),
        ] {
            gguf.set(key, value).unwrap();
        }
        gguf
    }

    fn write(self, path: &Path) {
        fs::write(path, self.gguf().header_bytes()).unwrap();
    }

    /// `template` is a built-in one's name, or a template.
    fn encoder(self, template: &str) -> PromptEncoder {
        let file = tempfile::NamedTempFile::new().unwrap();
        self.write(file.path());
        let source = if template.contains('{') {
            template.into()
        } else {
            ChatTemplate::source_for(Some(template), None).unwrap()
        };
        PromptEncoder::new(Arc::new(Vocabulary::load(file.path()).unwrap()), &source, None).unwrap()
    }
}

fn finished(sequence: Sequence<'_>) -> Call {
    let mut events = Vec::new();
    sequence.finish(&mut |event| events.push(event));
    let Some(Event::Finished(call)) = events.pop() else { panic!() };
    *call
}

fn load_weights(path: &Path) -> LlamaModel {
    let params = LlamaModelParams::default().with_n_gpu_layers(0);
    LlamaModel::load_from_file(super::ffi::backend(), path, &params).unwrap()
}

/// Tokens as text, with each marker token in ⟦brackets⟧, so that a marker and its spelling differ.
fn spelled(encoder: &PromptEncoder, tokens: &[LlamaToken]) -> String {
    let spell = |&token: &LlamaToken| match encoder.vocabulary.bytes(token) {
        bytes if token.0 > 256 => ["⟦".as_bytes(), &bytes, "⟧".as_bytes()].concat(),
        bytes => bytes,
    };
    String::from_utf8_lossy(&tokens.iter().flat_map(spell).collect::<Vec<_>>()).into()
}
