//! From paths and uploads to documents: which files are read, what they are called, and which faults are refusals.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use anyhow::{Context, Result, anyhow, ensure};
use rayon::prelude::*;

use super::{
    folders::{self, Allowed},
    format::{self, Format},
    limits, names, plain,
};
use crate::{
    domain::{Document, Refusal, text},
    refuse,
};

const STDIN: &str = "standard input";

type Parse = fn(&str, Vec<u8>) -> Result<Vec<Document>>;

/// Reads each file once, in the order given, and all the files in each folder. `-` is standard input.
///
/// Files that were named and cannot be read are one [`Refusal`], which gives each one's cause. A file in a folder or
/// an attachment that cannot be read is a document that is `unreadable`.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>> {
    read_confined(paths, &|_| true)
}

/// [`read`], but what is found in a folder and is not `allowed` is unreadable, and is neither opened nor listed.
pub fn read_confined(paths: &[impl AsRef<Path>], allowed: Allowed<'_>) -> Result<Vec<Document>> {
    read_with(paths, format::parse, allowed)
}

/// [`read`], but a file with no text is no fault: its document has no passages.
pub fn read_even_empty(paths: &[impl AsRef<Path>]) -> Result<Vec<Document>> {
    read_with(paths, format::parse_even_empty, &|_| true)
}

/// [`read`], for files that are in memory, each with its name.
pub fn read_bytes(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Result<Vec<Document>> {
    parse_all(files.into_iter().collect(), |(name, bytes)| {
        format::parse(&name, bytes).map_err(|error| fault(Path::new(&name), &error))
    })
}

/// [`read`], for what came on standard input.
pub fn read_piped(bytes: Vec<u8>) -> Result<Vec<Document>> {
    read_bytes([(STDIN.into(), bytes)])
}

/// The bytes on standard input, up to one past the limit for a file.
pub fn load_stdin() -> Result<Vec<u8>> {
    load(Path::new("-")).context("cannot read standard input")
}

/// Whether [`read_piped`] would take these bytes for plain text, and not for a PDF, a workbook, an e-mail or the like.
pub fn is_plain_text(bytes: &[u8]) -> bool {
    matches!(Format::of(STDIN, bytes), Ok(Format::Text))
}

/// Text from a message, as a document. The name is only a label.
pub fn from_text(name: &str, text: &str) -> Result<Document> {
    let document = plain::read(text.as_bytes(), "").map_err(|error| Refusal(fault(Path::new(name), &error)))?;
    Ok(Document { name: name.into(), ..document })
}

/// A file's whole text, to be checked. All but plain text comes with its document, whose passages make up that text.
pub fn read_whole(path: &Path) -> Result<(String, Option<Document>)> {
    let read = || {
        let (name, bytes) = (names::shortest(&[(shown(path), 1)]).concat(), load(path)?);
        let (text, document) = if Format::of(&name, &bytes)? == Format::Text {
            (text::decode_any(&bytes)?.0, None)
        } else {
            let mut documents = format::parse(&name, bytes)?;
            ensure!(documents.len() == 1, "it has several sheets or attachments; save the one to check by itself");
            (documents[0].passages.iter().map(|passage| passage.text.as_str()).collect(), documents.pop())
        };
        limits::check_checked(text.len())?;
        Ok((text, document))
    };
    read().map_err(|error| Refusal(fault(path, &error)).into())
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// A file to read.
struct Input {
    path: PathBuf,
    /// How far below a named folder it lies, or 0 if it was named itself.
    depth: usize,
    /// Why it cannot be read, if that is known already.
    fault: Option<anyhow::Error>,
}

fn read_with(paths: &[impl AsRef<Path>], parse: Parse, allowed: Allowed<'_>) -> Result<Vec<Document>> {
    // A shell's `*` takes in lock files.
    let given = paths.iter().map(AsRef::as_ref).filter(|path| paths.len() == 1 || !folders::is_lock_file(path));
    let mut seen = HashSet::new();
    let inputs: Vec<_> =
        given.flat_map(|path| expand(path, allowed)).filter(|input| seen.insert(identity(&input.path))).collect();
    let names = names::shortest(&inputs.iter().map(|input| (shown(&input.path), input.depth)).collect::<Vec<_>>());
    let documents = parse_all(inputs.into_iter().zip(names).collect(), |(input, name)| {
        let Input { path, depth, fault: known } = input;
        // Opening a pipe that was merely found would wait for ever.
        let is_special = depth > 0 && fs::metadata(&path).is_ok_and(|found| !found.is_file() && !found.is_dir());
        let known = known.or_else(|| is_special.then(|| anyhow!("it is not a regular file")));
        match known.map_or_else(|| load(&path), Err).and_then(|bytes| parse(&name, bytes)) {
            Ok(documents) => Ok(documents),
            Err(error) if depth > 0 => Ok(vec![Document::unreadable(&name, &error)]),
            Err(error) => Err(fault(&path, &error)),
        }
    })?;
    let faults: Vec<_> = documents.iter().map_while(Document::fault).collect();
    if !faults.is_empty() && faults.len() == documents.len() {
        refuse!("{}", faults.join("\n"));
    }
    Ok(documents)
}

/// The files that a path stands for.
fn expand(path: &Path, allowed: Allowed<'_>) -> Vec<Input> {
    let named = |fault| vec![Input { path: path.into(), depth: 0, fault }];
    if is_stdin(path) || !folders::is_folder(path) {
        return named(None);
    }
    let depth = |file: &Path| file.strip_prefix(path).map_or(1, |below| below.components().count());
    let found = |path: PathBuf| {
        let fault = (!allowed(&path)).then(|| anyhow!("it is not among what is shared"));
        Input { depth: depth(&path), path, fault }
    };
    match folders::list(path, allowed) {
        Ok(files) if files.is_empty() => named(Some(anyhow!("it is a folder with no files in it"))),
        Ok(files) => files.into_iter().map(found).collect(),
        Err(error) => named(Some(error)),
    }
}

/// Parses on every core, and stops once there is too much text. Each fault is a line of the one refusal.
fn parse_all<T: Send>(
    files: Vec<T>,
    parse: impl Fn(T) -> Result<Vec<Document>, String> + Sync,
) -> Result<Vec<Document>> {
    let text_bytes = AtomicUsize::new(0);
    let counted = |file| {
        let parsed = parse(file);
        let more = parsed.iter().flatten().map(Document::bytes).sum();
        limits::check_all_text(text_bytes.fetch_add(more, Relaxed) + more).map(|()| parsed)
    };
    let parsed: Vec<_> = files.into_par_iter().map(counted).collect::<Result<_>>().map_err(Refusal::of)?;
    let faults: Vec<_> = parsed.iter().filter_map(|file| file.as_ref().err().cloned()).collect();
    if !faults.is_empty() {
        refuse!("{}", faults.join("\n"));
    }
    Ok(parsed.into_iter().flatten().flatten().collect())
}

fn shown(path: &Path) -> &Path {
    if is_stdin(path) { Path::new(STDIN) } else { path }
}

fn fault(path: &Path, error: &anyhow::Error) -> String {
    format!("cannot read {}: {error:#}", names::on_one_line(&shown(path).to_string_lossy()))
}

/// What tells a file from any other, by whichever link it is reached. One that is not there has only its path.
fn identity(path: &Path) -> Result<(u64, u64), PathBuf> {
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino())).map_err(|_| path.into())
}

/// Refuses what can be refused unread.
fn load(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        format::check_extension(&path.to_string_lossy())?;
        ensure!(!metadata.is_dir(), "it is a folder; name a file in it");
        limits::check_file(metadata.len())?;
        Box::new(file)
    };
    let mut bytes = Vec::new();
    // A pipe has no size until it is read.
    source.take(limits::FILE_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
