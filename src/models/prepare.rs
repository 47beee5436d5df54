//! Makes the file that runs from a model's source: imports a checkpoint, and quantises.

use std::fs;

use anyhow::Result;
use tempfile::TempPath;

use super::{Progress, import, integrity, progress::lock};
use crate::{
    cabinet::{Home, Model, Receipt},
    engine::ffi,
};

pub fn prepare(model: &Model, home: &Home, progress: &mut dyn Progress) -> Result<()> {
    let target = model.prepared_path(home)?;
    let _lock = lock(&target.with_extension("lock"), progress)?;
    // Another process may have done the work while this one waited.
    if model.locate(home).and_then(|located| integrity::verify(&located, true, progress)).is_ok() {
        return Ok(());
    }
    // The names are fixed, so that the next try overwrites what a kill leaves.
    let imported = TempPath::try_from_path(target.with_extension("imported"))?;
    let quantised = TempPath::try_from_path(target.with_extension("quantised"))?;

    let source = model.locate_source(home)?.files;
    let mut latest = source[0].as_path();
    if model.is_checkpoint() {
        import::import(&source, &imported, progress)?;
        latest = &imported;
    }
    if let Some(format) = model.quantize {
        progress.begin(&format!("Quantising {} to {format}", model.name), None);
        ffi::quantize(latest, &quantised, format)?;
        latest = &quantised;
    }
    Home::flush(&fs::File::open(latest)?)?;
    let receipt = Receipt { sha256: integrity::sha256(latest, progress)? };
    fs::rename(latest, &target)?;
    Ok(Home::write(&Receipt::path(&target), &serde_json::to_vec(&receipt)?)?)
}
