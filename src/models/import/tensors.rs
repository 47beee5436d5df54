//! A checkpoint's tensors, under llama.cpp's names and in its layout.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use half::{bf16, f16};
use safetensors::{Dtype, tensor::Metadata};

use super::architecture::{Architecture, Placement};
use crate::engine::gguf::Float;

pub struct Tensor<'a> {
    pub name: String,
    pub shape: Vec<usize>,
    pub float: Float,
    pub bytes: usize,
    shard: &'a Path,
    offset: u64,
    /// For the Q and K projections, the number of heads whose rows are reordered.
    heads: Option<usize>,
}

pub fn list<'a>(shards: &'a [PathBuf], architecture: &dyn Architecture) -> Result<Vec<Tensor<'a>>> {
    let mut tensors = Vec::new();
    for shard in shards {
        let (data_start, metadata) =
            read_table(shard).with_context(|| format!("{} is not a whole safetensors file", shard.display()))?;
        for (source, info) in metadata.tensors() {
            if architecture.skips(&source) {
                continue;
            }
            let stray = || format!("the tensor {source} is not part of a {} model", architecture.name());
            let Placement { name, rotary_heads: heads } = architecture.place(&source).with_context(stray)?;
            let float = match info.dtype {
                Dtype::F32 => Float::F32,
                Dtype::F16 => Float::F16,
                Dtype::BF16 => Float::Bf16,
                other => bail!("the tensor {source} holds {other}, which cannot be imported"),
            };
            ensure!(
                heads.is_none_or(|heads| info.shape.first().is_some_and(|rows| rows % (2 * heads) == 0)),
                "{source} does not divide into its heads"
            );
            let (start, end) = info.data_offsets;
            tensors.push(Tensor {
                name,
                shape: info.shape.clone(),
                float,
                bytes: end - start,
                shard,
                offset: data_start + start as u64,
                heads,
            });
        }
    }
    // The same checkpoint always gives the same file.
    tensors.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(tensors)
}

/// Where the data starts, and what it holds.
fn read_table(shard: &Path) -> Result<(u64, Metadata)> {
    let (mut file, mut prefix) = (File::open(shard)?, [0; 8]);
    file.read_exact(&mut prefix)?;
    let (table_bytes, file_bytes) = (u64::from_le_bytes(prefix), file.metadata()?.len());
    ensure!(table_bytes < file_bytes, "its table is longer than the file");
    let metadata: Metadata = serde_json::from_reader(std::io::BufReader::new(file.take(table_bytes)))?;
    ensure!(8 + table_bytes + metadata.data_len() as u64 <= file_bytes, "it is cut short");
    Ok((8 + table_bytes, metadata))
}

impl Tensor<'_> {
    /// llama.cpp wants in F32 what it adds or multiplies element by element.
    pub fn stored_as(&self) -> Float {
        if self.shape.len() == 1 || self.name == "token_types.weight" { Float::F32 } else { self.float }
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        let mut data = vec![0; self.bytes];
        File::open(self.shard)?.read_exact_at(&mut data, self.offset)?;
        if let Some(heads) = self.heads {
            data = interleave_halves(&data, self.shape[0], heads);
        }
        let widen = |to_f32: fn([u8; 2]) -> f32| {
            data.as_chunks().0.iter().flat_map(|half| to_f32(*half).to_le_bytes()).collect()
        };
        Ok(match (self.float, self.stored_as()) {
            (Float::F16, Float::F32) => widen(|bytes| f16::from_le_bytes(bytes).to_f32()),
            (Float::Bf16, Float::F32) => widen(|bytes| bf16::from_le_bytes(bytes).to_f32()),
            _ => data,
        })
    }
}

/// `transformers` rotates row `i` of a head with row `i + half`; llama.cpp rotates neighbouring rows.
fn interleave_halves(data: &[u8], rows: usize, heads: usize) -> Vec<u8> {
    let row = data.len() / rows;
    let halves = data.chunks(data.len() / heads).map(|head| head.split_at(head.len() / 2));
    let pairs = halves.flat_map(|(first, second)| first.chunks(row).zip(second.chunks(row)));
    pairs.flat_map(|(first, second)| [first, second]).collect::<Vec<_>>().concat()
}
