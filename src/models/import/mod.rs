//! Imports a safetensors checkpoint as an unquantised GGUF. Only Llama with a byte-level BPE tokenizer and BERT with
//! WordPiece are supported, and anything else is refused by name.

mod architecture;
mod bert;
mod llama;
mod tensors;
mod tokenizer;

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use self::{
    architecture::{Architecture, unsupported},
    bert::Bert,
    llama::Llama,
};
use super::Progress;
use crate::{
    domain::text,
    engine::gguf::{Gguf, GgufValue},
};

/// `files` are as [`select_files`](crate::cabinet::select_files) orders them.
pub fn import(files: &[PathBuf], target: &Path, progress: &mut dyn Progress) -> Result<()> {
    let [config, tokenizer_json, tokenizer_config, rest @ ..] = files else { bail!("the checkpoint is incomplete") };
    let (shards, template) = match rest {
        [shards @ .., template] if template.ends_with("chat_template.jinja") => {
            (shards, Some(text::read_file(template)?))
        }
        shards => (shards, None),
    };
    let architecture = architecture_of(read_json(config)?)?;
    let tensors = tensors::list(shards, &*architecture)?;

    let mut gguf = Gguf::empty();
    architecture.describe(&mut gguf, &tensors.iter().map(|tensor| tensor.float).collect::<Vec<_>>())?;
    tokenizer::describe(
        &mut gguf,
        read_json(tokenizer_json)?,
        &read_json(tokenizer_config)?,
        architecture.vocab_size(),
    )?;
    template.iter().try_for_each(|template| gguf.set("tokenizer.chat_template", GgufValue::Text(template)))?;
    for tensor in &tensors {
        gguf.add_tensor(&tensor.name, &tensor.shape, tensor.stored_as())?;
    }

    progress.begin("Importing the checkpoint", Some(tensors.iter().map(|tensor| tensor.bytes as u64).sum()));
    let mut output =
        BufWriter::new(File::create(target).with_context(|| format!("cannot write {}", target.display()))?);
    output.write_all(&gguf.header_bytes())?;
    let mut done = 0;
    for tensor in &tensors {
        let mut data = tensor.read()?;
        data.resize(data.len().next_multiple_of(Gguf::ALIGNMENT), 0);
        output.write_all(&data)?;
        done += tensor.bytes as u64;
        progress.reach(done);
    }
    output.flush()?;
    tokenizer::verify(tokenizer_json, target)
}

fn architecture_of(config: Json) -> Result<Box<dyn Architecture>> {
    Ok(match config["model_type"].as_str() {
        Some("llama" | "smollm3") => Box::new(Llama::new(config)?),
        Some("bert") => Box::new(Bert::new(config)?),
        _ => bail!(unsupported("architecture", &config["model_type"])),
    })
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    struct Silent;

    impl Progress for Silent {
        fn begin(&mut self, _: &str, _: Option<u64>) {}
        fn reach(&mut self, _: u64) {}
        fn note(&mut self, _: &str) {}
    }

    #[test]
    fn what_cannot_be_imported_is_refused_by_name() {
        for (config, cause) in [
            (json!({"model_type": "qwen3"}), r#"architecture is "qwen3""#),
            (json!({"model_type": "llama", "rope_scaling": {"rope_type": "llama3"}}), "rope_scaling"),
            (json!({"model_type": "llama", "rope_parameters": {"rope_type": "yarn"}}), "yarn"),
            (json!({"model_type": "llama", "attention_bias": true}), "attention_bias"),
            (json!({"model_type": "smollm3", "no_rope_layer_interval": 3}), "no_rope_layer_interval is 3"),
            (json!({"model_type": "llama"}), "config.json is incomplete"),
            (json!({"model_type": "bert", "position_embedding_type": "relative_key"}), "relative_key"),
            (json!([]), "architecture is null"),
        ] {
            let error = architecture_of(config).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_empty_tensor_is_refused_before_its_rows_are_reordered() {
        let config = json!({
            "model_type": "llama", "vocab_size": 2, "num_attention_heads": 1, "hidden_size": 2, "intermediate_size": 2,
            "num_hidden_layers": 1, "max_position_embeddings": 8, "rms_norm_eps": 0.5,
        });
        let tokenizer = json!({
            "model": {"type": "BPE", "vocab": {"a": 0, "aa": 1}, "merges": ["a a"]},
            "pre_tokenizer": {"type": "ByteLevel", "use_regex": true, "add_prefix_space": false},
        });
        let tensor = json!({"dtype": "F32", "shape": [0, 2], "data_offsets": [0, 0]});
        let table = json!({"model.layers.0.self_attn.q_proj.weight": tensor}).to_string();
        let shard = [&(table.len() as u64).to_le_bytes(), table.as_bytes()].concat();
        let contents = [config, tokenizer, json!({"eos_token": "a"})].map(|json| json.to_string().into_bytes());

        let folder = tempfile::tempdir().unwrap();
        let files = ["config", "tokenizer", "tokenizer_config", "shard"].map(|name| folder.path().join(name));
        files.iter().zip(contents.into_iter().chain([shard])).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
        let error = import(&files, &folder.path().join("model.gguf"), &mut Silent).unwrap_err();
        assert_eq!(error.to_string(), "tensor blk.0.attn_q.weight has the shape [0, 2]");
    }
}
