//! How large documents and passages may be.

use anyhow::{Result, ensure};

use crate::domain::text::size;

pub const FILE_BYTES: u64 = 250_000_000;
/// In one named folder, at all depths.
pub const FOLDER_ENTRIES: usize = 2_000;
/// A PDF's streams once unpacked, pictures and attachments apart.
pub const PDF_UNPACKED_BYTES: u64 = 500_000_000;
/// The XML of a DOCX, a workbook or slides once unpacked. It takes several times as much memory to parse.
pub const OFFICE_UNPACKED_BYTES: u64 = 100_000_000;
pub const SHEETS: usize = 1_000;
/// The parts of one message, and the messages of one mailbox.
pub const MAIL_PARTS: usize = 1_000;
/// Messages attached one inside another, with the outermost.
pub const MAIL_DEPTH: usize = 5;
pub const HTML_BYTES: usize = 20_000_000;
pub const HTML_DEPTH: usize = 200;
pub const PAGES: usize = 5_000;
/// Of all of a run's documents together, since its record holds them.
pub const TEXT_BYTES: usize = 20_000_000;
/// Of a text that `council check` checks. One that is dense with figures takes 200 times its size in memory.
pub const CHECKED_BYTES: usize = 2_000_000;
pub const PASSAGE_CHARS: usize = 1_000;
pub const HEADING_CHARS: usize = 240;

pub(super) fn check_file(bytes: u64) -> Result<()> {
    ensure!(bytes <= FILE_BYTES, "it is over the limit of {} for a file", size(FILE_BYTES));
    Ok(())
}

pub fn check_all_text(bytes: usize) -> Result<()> {
    let limit = TEXT_BYTES as u64;
    ensure!(bytes <= TEXT_BYTES, "the documents' text is over the limit of {} in all; give fewer files", size(limit));
    Ok(())
}

pub(super) fn check_text(bytes: usize) -> Result<()> {
    let limit = TEXT_BYTES as u64;
    ensure!(bytes <= TEXT_BYTES, "its text goes over the limit of {} for all documents together", size(limit));
    Ok(())
}

pub(super) fn check_html(bytes: usize) -> Result<()> {
    ensure!(bytes <= HTML_BYTES, "its HTML is over the limit of {}", size(HTML_BYTES as u64));
    Ok(())
}

pub(super) fn check_checked(bytes: usize) -> Result<()> {
    let limit = size(CHECKED_BYTES as u64);
    ensure!(bytes <= CHECKED_BYTES, "its text is over the limit of {limit} for a text to check; check it in parts");
    Ok(())
}

pub(super) fn check_unpacked(bytes: u64, limit: u64) -> Result<()> {
    ensure!(bytes <= limit, "it unpacks to over the limit of {}", size(limit));
    Ok(())
}
