//! From paths to documents: names, limits, and which reader a file needs.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Component, Path},
};

use anyhow::{Result, bail, ensure};

use super::{docx, limits, panics::guarded, pdf, plain};
use crate::domain::{
    Document, Refusal,
    text::{self, size},
};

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

const STDIN: &str = "standard input";

enum FileFormat {
    Pdf,
    Docx,
    Text,
}

/// Reads each file once, in the order given. `-` is standard input.
/// Any fault is a [`Refusal`] that names the file and the cause.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>> {
    read_with(paths, parse_filled)
}

/// [`read`], but a file with no text is no fault: its document has no passages.
pub fn read_even_empty(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>> {
    read_with(paths, parse)
}

/// [`read`], for files that are in memory, each with its name.
pub fn read_bytes(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<Document>> {
    parse_all(files.into_iter().map(|(name, bytes)| (name.clone(), name, Ok(bytes))), parse_filled)
}

/// A file's whole text, to be checked. A PDF or DOCX comes with its document, whose passages make up that text.
pub fn read_whole(path: &Path) -> Result<(String, Option<Document>)> {
    let read = || {
        identify(path)?;
        let bytes = load(path)?;
        let (text, document) = if let FileFormat::Text = format(path, &bytes)? {
            (text::decode(&bytes)?, None)
        } else {
            let document = Document { name: names(&[path]).concat(), ..parse_filled(path, bytes)? };
            (document.passages.iter().map(|passage| passage.text.as_str()).collect(), Some(document))
        };
        limits::check_checked(text.len())?;
        Ok((text, document))
    };
    read().map_err(|error| refusal(path, error))
}

type Parse = fn(&Path, Vec<u8>) -> Result<Document>;

fn read_with(paths: &[impl AsRef<Path>], parse: Parse) -> Result<Vec<Document>> {
    let mut seen = HashSet::new();
    let mut distinct = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let identity = identify(path).map_err(|error| refusal(path, error))?;
        if seen.insert(identity) {
            distinct.push(path);
        }
    }
    parse_all(distinct.iter().zip(names(&distinct)).map(|(path, name)| (path, name, load(path))), parse)
}

fn parse_all(
    files: impl Iterator<Item = (impl AsRef<Path>, String, Result<Vec<u8>>)>,
    parse: Parse,
) -> Result<Vec<Document>> {
    let mut text_bytes = 0;
    let mut parse_one = |path: &Path, name, bytes: Result<Vec<u8>>| {
        let document = parse(path, bytes?)?;
        text_bytes += document.passages.iter().map(|passage| passage.text.len()).sum::<usize>();
        limits::check_text(text_bytes)?;
        Ok(Document { name, ..document })
    };
    files
        .map(|(path, name, bytes)| parse_one(path.as_ref(), name, bytes).map_err(|error| refusal(path.as_ref(), error)))
        .collect()
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn refusal(path: &Path, error: anyhow::Error) -> anyhow::Error {
    let path = if is_stdin(path) { Path::new(STDIN) } else { path };
    Refusal::of(error.context(format!("cannot read {}", path.display())))
}

/// What tells a file from any other, by whichever link it is reached, and None for standard input.
/// Refuses what can be refused unread.
fn identify(path: &Path) -> Result<Option<(u64, u64)>> {
    if is_stdin(path) {
        return Ok(None);
    }
    let metadata = fs::metadata(path)?;
    check_extension(path)?;
    ensure!(!metadata.is_dir(), "it is a folder; name the files in it");
    check_size(metadata.len())?;
    Ok(Some((metadata.dev(), metadata.ino())))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn check_extension(path: &Path) -> Result<()> {
    match OTHER_EXTENSIONS.iter().find(|(extensions, _)| extensions.contains(&extension(path).as_str())) {
        Some((_, format)) => bail!("it is {format}"),
        None => Ok(()),
    }
}

fn check_size(bytes: u64) -> Result<()> {
    ensure!(bytes <= limits::FILE_BYTES, "it is over the limit of {} for a file", size(limits::FILE_BYTES));
    Ok(())
}

fn load(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    // A pipe has no size until it is read.
    source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Goes by what the file holds. Its extension only tells kinds of text apart, and says what it should have been.
fn format(path: &Path, bytes: &[u8]) -> Result<FileFormat> {
    check_size(bytes.len() as u64)?;
    check_extension(path)?;
    let begins = |start: &[u8]| {
        bytes.len() >= start.len() && start.iter().zip(bytes).all(|(wanted, byte)| wanted == byte || *wanted == b'?')
    };
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(start, _)| begins(start)) {
        bail!("it is {format}");
    }
    Ok(match extension(path).as_str() {
        _ if bytes.is_empty() => FileFormat::Text,
        _ if begins(b"PK\x03\x04") => FileFormat::Docx,
        _ if begins(b"%PDF-") => FileFormat::Pdf,
        "pdf" => FileFormat::Pdf,
        "docx" => bail!("it is corrupt, or not a DOCX file"),
        _ => FileFormat::Text,
    })
}

fn parse(path: &Path, bytes: Vec<u8>) -> Result<Document> {
    guarded(|| match format(path, &bytes)? {
        FileFormat::Pdf => pdf::read(bytes),
        FileFormat::Docx => docx::read(&bytes),
        FileFormat::Text => plain::read(&bytes, &extension(path)),
    })
}

fn parse_filled(path: &Path, bytes: Vec<u8>) -> Result<Document> {
    ensure!(!bytes.is_empty(), "it is empty");
    let document = parse(path, bytes)?;
    ensure!(!document.passages.is_empty(), "it holds no text");
    Ok(document)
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
    if is_stdin(path) {
        return vec![STDIN.into()];
    }
    let folder = Path::new(".").join(path).parent().and_then(|folder| folder.canonicalize().ok());
    let path = folder.unwrap_or_default().join(path.file_name().unwrap_or_default());
    let names = path.components().filter(|component| matches!(component, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_string_lossy().replace(char::is_control, " ")).collect()
}
