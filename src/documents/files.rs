//! From paths to documents: names, limits, and which reader a file needs.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    panic::{self, UnwindSafe},
    path::{Component, Path},
};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{docx, limits, pdf, plain};
use crate::domain::{Document, Refusal, text::size};

/// How files that we cannot read begin, and what they are.
const OTHER_FORMATS: [(&[u8], &str); 8] = [
    (b"\x89PNG", "a picture; run OCR on it first"),
    (b"\xff\xd8\xff", "a picture; run OCR on it first"),
    (b"GIF89a", "a picture; run OCR on it first"),
    (b"II*\0", "a picture; run OCR on it first"),
    (b"MM\0*", "a picture; run OCR on it first"),
    (b"%!PS", "PostScript; save it as PDF"),
    (b"\x1f\x8b", "compressed with gzip; unpack it first"),
    (
        b"\xd0\xcf\x11\xe0",
        "an old Office file (.doc, .xls, .ppt) or one encrypted with a password; \
         save it as DOCX, CSV or PDF, with no password",
    ),
];

/// Reads each file once, in the order given. Any fault is a [`Refusal`] that names the file and the cause.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let identity = identify(path).map_err(|error| refusal(path, error))?;
        if seen.insert(identity) {
            distinct.push(path);
        }
    }
    parse_all(distinct.iter().zip(names(&distinct)).map(|(path, name)| (path, name, load(path))))
}

/// [`read`], for files that are in memory, each with its name.
pub fn read_bytes(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<Document>> {
    parse_all(files.into_iter().map(|(name, bytes)| (name.clone(), name, Ok(bytes))))
}

fn parse_all(files: impl Iterator<Item = (impl AsRef<Path>, String, Result<Vec<u8>>)>) -> Result<Vec<Document>> {
    let mut text_bytes = 0;
    let mut parse_one = |path: &Path, name, bytes: Result<Vec<u8>>| {
        let document = bytes.and_then(|bytes| guarded(|| parse(path, bytes)))?;
        ensure!(!document.passages.is_empty(), "it holds no text");
        text_bytes += document.passages.iter().map(|passage| passage.text.len()).sum::<usize>();
        limits::check_text(text_bytes)?;
        Ok(Document { name, ..document })
    };
    files
        .map(|(path, name, bytes)| parse_one(path.as_ref(), name, bytes).map_err(|error| refusal(path.as_ref(), error)))
        .collect()
}

fn refusal(path: &Path, error: anyhow::Error) -> anyhow::Error {
    Refusal::of(error.context(format!("cannot read {}", path.display())))
}

/// What tells a file from any other, by whichever link it is reached. Refuses what can be refused unread.
fn identify(path: &Path) -> Result<(u64, u64)> {
    let metadata = fs::metadata(path)?;
    ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
    check_size(metadata.len())?;
    Ok((metadata.dev(), metadata.ino()))
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= limits::FILE_BYTES, "it is over the limit of {} for a file", size(limits::FILE_BYTES));
    Ok(())
}

fn load(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // A pipe has no size until it is read.
    File::open(path)?.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Goes by what the file holds. Its extension only tells kinds of text apart, and says what it should have been.
fn parse(path: &Path, bytes: Vec<u8>) -> Result<Document> {
    check_size(bytes.len() as u64)?;
    ensure!(!bytes.is_empty(), "it is empty");
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(start, _)| bytes.starts_with(start)) {
        bail!("it is {format}");
    }
    if bytes.starts_with(b"PK\x03\x04") {
        docx::read(&bytes)
    } else if bytes.starts_with(b"%PDF-") || extension == "pdf" {
        pdf::read(bytes)
    } else {
        ensure!(extension != "docx", "it is corrupt, or not a DOCX file");
        plain::read(&bytes, &extension)
    }
}

/// Turns a parser's panic into an error.
pub(super) fn guarded<T>(parse: impl FnOnce() -> Result<T> + UnwindSafe) -> Result<T> {
    panic::catch_unwind(parse).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(anyhow!("{}", message.unwrap_or("no reason given")))
            .context("it is probably corrupt, for its parser failed")
    })
}

/// The shortest ending of each path that no other shares.
fn names(paths: &[&Path]) -> Vec<String> {
    let paths: Vec<_> = paths.iter().map(|path| components(path)).collect();
    let name = |(index, path): (usize, &Vec<String>)| {
        let shared =
            |other: &Vec<String>| path.iter().rev().zip(other.iter().rev()).take_while(|(a, b)| a == b).count();
        let others = paths.iter().enumerate().filter(|(other, _)| *other != index);
        let needed = 1 + others.map(|(_, other)| shared(other)).max().unwrap_or(0);
        path[path.len().saturating_sub(needed)..].join("/")
    };
    paths.iter().enumerate().map(name).collect()
}

/// The real folders above a file, then the name that it was given by. Each fits on one line.
fn components(path: &Path) -> Vec<String> {
    let folder = Path::new(".").join(path).parent().and_then(|folder| folder.canonicalize().ok());
    let path = folder.unwrap_or_default().join(path.file_name().unwrap_or_default());
    let names = path.components().filter(|component| matches!(component, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_string_lossy().replace(char::is_control, " ")).collect()
}
