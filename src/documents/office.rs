//! Opens workbooks and slides, within the limits and only if they are whole.

use std::io::Cursor;

use anyhow::{Context, Result};
use office_oxide::{Document, DocumentFormat, options::ParseOptions};
use zip::ZipArchive;

use super::limits::{self, OFFICE_UNPACKED_BYTES};

pub fn open(bytes: &[u8], format: DocumentFormat) -> Result<Document> {
    if !format.is_legacy() {
        archive(bytes)?;
    }
    let mut options = ParseOptions::strict();
    options.lazy_pictures = true;
    // These hold where a part is longer than it says.
    options.limits.part_bytes = OFFICE_UNPACKED_BYTES;
    options.limits.package_bytes = limits::FILE_BYTES + OFFICE_UNPACKED_BYTES;
    Document::from_reader_with(Cursor::new(bytes.to_vec()), format, &options)
        .map_err(|error| anyhow::anyhow!("it is corrupt, locked or too large: {error}"))
}

/// Refuses one whose XML would unpack to too much.
pub fn archive(bytes: &[u8]) -> Result<ZipArchive<Cursor<&[u8]>>> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).context("it is corrupt")?;
    let mut unpacked = 0u64;
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).context("it is corrupt")?;
        if part.name_raw().ends_with(b".xml") {
            unpacked = unpacked.saturating_add(part.size());
        }
    }
    limits::check_unpacked(unpacked, OFFICE_UNPACKED_BYTES)?;
    Ok(archive)
}
