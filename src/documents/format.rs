//! Which reader a file needs, or why none will do.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{docx, limits, panics::guarded, pdf, plain};
use crate::domain::Document;

const PICTURE: &str = "a picture; run OCR on it first";
/// How files that we cannot read begin, and what they are. `?` is any byte.
const OTHER_FORMATS: [(&[u8], &str); 11] = [
    (b"\x89PNG", PICTURE),
    (b"\xff\xd8\xff", PICTURE),
    (b"GIF89a", PICTURE),
    (b"II*\0", PICTURE),
    (b"MM\0*", PICTURE),
    (b"\0???ftyphe", "a HEIC picture; run OCR on it first"),
    (b"\0???ftypmif1", "a HEIC picture; run OCR on it first"),
    (b"RIFF????WEBP", "a WebP picture; run OCR on it first"),
    (b"%!PS", "PostScript; save it as PDF"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (
        b"\xd0\xcf\x11\xe0",
        "an old Office file (.doc, .xls, .ppt) or one encrypted with a password; \
         save it as DOCX, CSV or PDF, with no password",
    ),
];

/// Extensions of files that would pass for text, a zip archive or a folder, and what they are.
const OTHER_EXTENSIONS: [(&[&str], &str); 7] = [
    (&["eml", "emlx", "mbox"], "e-mail, whose text may be encoded; save the message as PDF or plain text"),
    (&["mht", "mhtml"], "a web archive, whose text may be encoded; save the page as PDF"),
    (&["gdoc", "gsheet", "gslides"], "only a link to Google Drive; download the document as DOCX, CSV or PDF"),
    (&["webloc"], "only a link to a web page; save the page as PDF"),
    (&["icloud"], "only a placeholder for a file in iCloud; download it first"),
    (&["pages"], "a Pages document; export it as DOCX or PDF"),
    (&["odt"], "OpenDocument text; save it as DOCX or PDF"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Pdf,
    Docx,
    Text,
}

impl Format {
    /// Goes by what the file holds. Its extension only tells kinds of text apart, and says what it should have been.
    pub fn of(name: &str, bytes: &[u8]) -> Result<Self> {
        limits::check_file(bytes.len() as u64)?;
        check_extension(name)?;
        let begins = |start: &[u8]| {
            bytes.len() >= start.len()
                && start.iter().zip(bytes).all(|(wanted, byte)| wanted == byte || *wanted == b'?')
        };
        if let Some((_, format)) = OTHER_FORMATS.iter().find(|(start, _)| begins(start)) {
            bail!("it is {format}");
        }
        Ok(match extension(name).as_str() {
            _ if bytes.is_empty() => Self::Text,
            _ if begins(b"PK\x03\x04") => Self::Docx,
            _ if begins(b"%PDF-") => Self::Pdf,
            "pdf" => Self::Pdf,
            "docx" => bail!("it is corrupt, or not a DOCX file"),
            _ => Self::Text,
        })
    }
}

/// The documents in a file, each named after it. They may have no text.
pub fn parse_even_empty(name: &str, bytes: Vec<u8>) -> Result<Vec<Document>> {
    let document = guarded(|| match Format::of(name, &bytes)? {
        Format::Pdf => pdf::read(bytes),
        Format::Docx => docx::read(&bytes),
        Format::Text => plain::read(&bytes, &extension(name)),
    })?;
    Ok(vec![Document { name: name.into(), ..document }])
}

/// [`parse_even_empty`], for a file that must have text.
pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Vec<Document>> {
    ensure!(!bytes.is_empty(), "it is empty");
    let documents = parse_even_empty(name, bytes)?;
    ensure!(documents.iter().any(|document| !document.passages.is_empty()), "it holds no text");
    Ok(documents)
}

pub fn check_extension(name: &str) -> Result<()> {
    let extension = extension(name);
    match OTHER_EXTENSIONS.iter().find(|(extensions, _)| extensions.contains(&extension.as_str())) {
        Some((_, format)) => bail!("it is {format}"),
        None => Ok(()),
    }
}

fn extension(name: &str) -> String {
    Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
