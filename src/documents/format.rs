//! Which reader a file needs, or why none will do.

use std::{io::Cursor, path::Path};

use anyhow::{Context, Result, bail, ensure};
use zip::ZipArchive;

use super::{
    docx, html, limits, mail,
    panics::guarded,
    pdf, plain,
    sheets::{ods, xls, xlsx},
    slides,
};
use crate::{domain::Document, regex};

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
    (b"\x78\x9f\x3e\x22", "Outlook's winmail.dat; ask for the message to be sent again as HTML or plain text"),
];

/// Extensions of files that would pass for text, a zip archive or a folder, and what they are.
const OTHER_EXTENSIONS: [(&[&str], &str); 11] = [
    (&["mht", "mhtml", "webarchive"], "a web archive, whose text may be encoded; save the page as PDF"),
    (&["gdoc", "gsheet", "gslides"], "only a link to Google Drive; download the document as DOCX, XLSX or PDF"),
    (&["webloc"], "only a link to a web page; save the page as PDF"),
    (&["icloud"], "only a placeholder for a file in iCloud; download it first"),
    (&["pages"], "a Pages document; export it as DOCX or PDF"),
    (&["numbers"], "a Numbers workbook; export it as XLSX"),
    (&["xlsb"], "a binary workbook; save it as XLSX"),
    (&["odt"], "OpenDocument text; save it as DOCX or PDF"),
    (&["odp"], "OpenDocument slides; save them as PPTX or PDF"),
    (&["epub"], "an e-book; save it as PDF"),
    (&["msg"], "an Outlook message; save it as EML or PDF"),
];

const OLD_OFFICE: &str = "an old Office file (.doc, .ppt) or one encrypted with a password; \
    save it as DOCX, XLSX, PPTX or PDF, with no password";
/// How much of a text is looked at to tell its kind.
const OPENING_BYTES: usize = 65_536;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Pdf,
    Docx,
    Xlsx,
    Xls,
    Ods,
    Pptx,
    Mail,
    Mailbox,
    Html,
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
            _ if begins(b"PK\x03\x04") => Self::of_archive(bytes)?,
            _ if begins(b"%PDF-") => Self::Pdf,
            _ if xls::is_workbook(bytes) => Self::Xls,
            "xls" if begins(b"\xd0\xcf\x11\xe0") => bail!("it is corrupt, or older than Excel 97; save it as XLSX"),
            _ if begins(b"\xd0\xcf\x11\xe0") => bail!("it is {OLD_OFFICE}"),
            "pdf" => Self::Pdf,
            kind @ ("docx" | "xlsx" | "pptx" | "ods") => bail!("it is corrupt, or not a {} file", kind.to_uppercase()),
            extension => Self::of_text(extension, &String::from_utf8_lossy(&bytes[..bytes.len().min(OPENING_BYTES)])),
        })
    }

    fn of_archive(bytes: &[u8]) -> Result<Self> {
        let archive = ZipArchive::new(Cursor::new(bytes)).context("it is corrupt")?;
        let parts = [("xl/workbook.xml", Self::Xlsx), ("ppt/presentation.xml", Self::Pptx), ("content.xml", Self::Ods)];
        Ok(parts.into_iter().find(|(part, _)| archive.index_for_name(part).is_some()).map_or(Self::Docx, |part| part.1))
    }

    fn of_text(extension: &str, opening: &str) -> Self {
        let is_mail = || {
            let headers = regex!(r"(?i)\A(From .*\n)?([\w-]+:.*\n([ \t].*\n)*)*(MIME-Version|Message-ID|Received):");
            let is_patch = regex!(r"\AFrom [0-9a-f]{40}").is_match(opening);
            headers.is_match(opening) && regex!("(?mi)^From:").is_match(opening) && !is_patch
        };
        match extension {
            "html" | "htm" | "xhtml" => Self::Html,
            // What banks and payroll systems export "for Excel".
            "xls" if regex!(r"(?i)<html|<td\b").is_match(opening) => Self::Html,
            "eml" | "emlx" => Self::Mail,
            "mbox" | "" if opening.starts_with("From ") && (extension == "mbox" || is_mail()) => Self::Mailbox,
            "mbox" => Self::Mail,
            "" if is_mail() => Self::Mail,
            _ => Self::Text,
        }
    }
}

/// The documents in a file, each named after it. It is a fault if none has text.
pub fn parse(name: &str, bytes: Vec<u8>) -> Result<Vec<Document>> {
    parse_within(name, bytes, 0)
}

/// [`parse`], for a file that may have no text.
pub fn parse_even_empty(name: &str, bytes: Vec<u8>) -> Result<Vec<Document>> {
    guarded(|| read(name, bytes, 0))
}

/// `depth` is how many messages the file is inside.
fn parse_within(name: &str, bytes: Vec<u8>, depth: usize) -> Result<Vec<Document>> {
    ensure!(!bytes.is_empty(), "it is empty");
    let documents = guarded(|| read(name, bytes, depth))?;
    ensure!(documents.iter().any(|document| !document.passages.is_empty()), "it holds no text");
    Ok(documents)
}

fn read(name: &str, bytes: Vec<u8>, depth: usize) -> Result<Vec<Document>> {
    let whole = |document| vec![Document { name: name.into(), ..document }];
    match Format::of(name, &bytes)? {
        Format::Pdf => pdf::read(bytes).map(whole),
        Format::Docx => docx::read(&bytes).map(whole),
        Format::Xlsx => xlsx::read(name, &bytes),
        Format::Xls => xls::read(name, &bytes),
        Format::Ods => ods::read(name, &bytes),
        Format::Pptx => slides::read(&bytes).map(whole),
        Format::Mail => mail::read(name, &bytes, depth, parse_within),
        Format::Mailbox => mail::read_mailbox(name, &bytes, depth, parse_within),
        Format::Html => html::read(&bytes).map(whole),
        Format::Text => plain::read(&bytes, &extension(name)).map(whole),
    }
}

pub fn check_extension(name: &str) -> Result<()> {
    let extension = extension(name);
    match OTHER_EXTENSIONS.iter().find(|(extensions, _)| extensions.contains(&extension.as_str())) {
        Some((_, format)) => bail!("it is {format}"),
        None => Ok(()),
    }
}

/// In lower case. An attachment's name follows its message's, whose extension does not count.
fn extension(name: &str) -> String {
    let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if extension.contains(' ') { String::new() } else { extension }
}
