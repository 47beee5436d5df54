//! What `bench speed` last measured of each model on this machine.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::speed::Report;
use crate::cabinet::{Cabinet, Home, Model, digest};

/// In tokens a second, at an empty context.
#[derive(Serialize, Deserialize)]
pub struct SavedSpeed {
    measured: Timestamp,
    prefill: f64,
    decode: f64,
}

impl SavedSpeed {
    pub fn of(model: &Model, home: &Home) -> Option<Self> {
        Home::read_note(&Self::path(model, home)?)
    }

    /// They are a cache, so a home that cannot be written only goes without.
    pub fn save_all(report: &Report, cabinet: &Cabinet, home: &Home) {
        for seat in &report.seats {
            let (prefill, decode) = (seat.empty.prefill_tokens_per_second, seat.empty.decode_tokens_per_second);
            let json = serde_json::json!(Self { measured: Timestamp::now(), prefill, decode }).to_string();
            _ = Self::path(&cabinet.models[&seat.model], home).map(|path| Home::write(&path, json.as_bytes()));
        }
    }

    fn path(model: &Model, home: &Home) -> Option<PathBuf> {
        let file = model.locate(home).ok()?.files.into_iter().next()?;
        Some(home.cache().join("speeds").join(digest::key(&file.to_string_lossy())))
    }
}
