//! Downloads into the Hugging Face cache. A file takes its final name only once its size and digest are right.

use std::{
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::{
    Progress,
    hub::{Hub, RemoteFile, RepoListing},
    integrity::checksum,
    progress::lock,
};
use crate::{
    cabinet::{Home, HubCache},
    remote::http::{Backoff, Failure},
};

/// Attempts in a row that get no further than an earlier one. They outlast a gap of three minutes.
const ATTEMPTS: u32 = 13;

/// The name is the same on every run, so that a later one can resume.
fn partial(blob: &Path) -> PathBuf {
    blob.with_extension("incomplete")
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |metadata| metadata.len())
}

fn is_whole(path: &Path, file: &RemoteFile, progress: &mut dyn Progress) -> bool {
    length(path) == file.bytes && checksum(path, &file.digest, progress).is_ok_and(|found| found == file.digest)
}

/// Whether the snapshot holds the file itself, as it does in a cache that was copied without its links.
fn is_copied(cache: &HubCache, listing: &RepoListing, file: &RemoteFile, progress: &mut dyn Progress) -> bool {
    let path = cache.snapshot(&listing.repo, &listing.commit).join(&file.name);
    !path.is_symlink() && is_whole(&path, file, progress)
}

pub fn bytes_to_go(cache: &HubCache, listing: &RepoListing, file: &RemoteFile, progress: &mut dyn Progress) -> u64 {
    let blob = cache.blob(&listing.repo, &file.digest);
    let present = is_copied(cache, listing, file, progress) || is_whole(&blob, file, progress);
    if present { 0 } else { file.bytes.saturating_sub(length(&partial(&blob))) }
}

pub fn fetch(hub: &Hub, cache: &HubCache, listing: &RepoListing, progress: &mut dyn Progress) -> Result<()> {
    let RepoListing { repo, revision, commit, .. } = listing;
    for file in &listing.files {
        if is_copied(cache, listing, file, progress) {
            continue;
        }
        let _lock = lock(&cache.lock(repo, &file.digest), progress)?;
        let blob = cache.blob(repo, &file.digest);
        if !is_whole(&blob, file, progress) {
            download(hub, listing, file, &blob, progress).with_context(|| format!("cannot download {}", file.name))?;
        }
        link(&cache.snapshot(repo, commit), file)?;
    }
    if revision != commit {
        Home::write(&cache.reference(repo, revision), commit.as_bytes())?;
    }
    Ok(())
}

fn download(
    hub: &Hub,
    listing: &RepoListing,
    file: &RemoteFile,
    blob: &Path,
    progress: &mut dyn Progress,
) -> Result<()> {
    let partial = partial(blob);
    fs::create_dir_all(blob.parent().context("a blob has a folder")?)?;
    // The bytes that were kept may be the bad ones, so a mismatch earns one try from the start.
    for last in [false, true] {
        complete(hub, listing, file, &partial, progress)?;
        if is_whole(&partial, file, progress) {
            return Ok(fs::rename(&partial, blob)?);
        }
        fs::remove_file(&partial)?;
        if !last {
            progress.note(&format!("{} did not match its checksum: downloading it again", file.name));
        }
    }
    bail!("it did not match its checksum twice, so the hub or something on the way is altering it")
}

/// Extends the partial file to its full length, over as many connections as that takes.
fn complete(
    hub: &Hub,
    listing: &RepoListing,
    file: &RemoteFile,
    partial: &Path,
    progress: &mut dyn Progress,
) -> Result<()> {
    let mut output = File::options().create(true).append(true).open(partial)?;
    let (mut furthest, mut backoff) = (length(partial), Backoff::new(ATTEMPTS));
    while length(partial) < file.bytes {
        progress.begin(&format!("Downloading {}", file.name), Some(file.bytes));
        let Err(error) = append(hub, listing, file, &mut output, progress) else { break };
        if length(partial) > furthest {
            furthest = length(partial);
            backoff.reset();
        }
        let Some(failure) = error.downcast_ref::<Failure>().filter(|failure| failure.is_transient()) else {
            return Err(error);
        };
        let wait = backoff.after(failure).map_err(|reason| anyhow!("{reason}. Run the command again to resume"))?;
        progress.note(&format!("{}: {failure}; resuming in {:.1} s", file.name, wait.as_secs_f64()));
        std::thread::sleep(wait);
    }
    Ok(Home::flush(&output)?)
}

fn append(
    hub: &Hub,
    listing: &RepoListing,
    file: &RemoteFile,
    output: &mut File,
    progress: &mut dyn Progress,
) -> Result<()> {
    let mut body = hub.open(listing, file, output.metadata()?.len())?;
    let mut done = body.start;
    output.set_len(done)?;
    while done <= file.bytes
        && let Some(chunk) = body.next()?
    {
        output.write_all(chunk.as_ref())?;
        done += chunk.as_ref().len() as u64;
        progress.reach(done);
    }
    ensure!(done >= file.bytes, Failure::broken("the connection ended early"));
    Ok(())
}

/// The link is relative, so the cache can be copied to another machine.
fn link(snapshot: &Path, file: &RemoteFile) -> Result<()> {
    let path = snapshot.join(&file.name);
    let target = PathBuf::from(format!("{}blobs/{}", "../".repeat(2 + file.name.matches('/').count()), file.digest));
    if fs::read_link(&path).ok().as_ref() != Some(&target) {
        fs::create_dir_all(path.parent().unwrap_or(snapshot))?;
        let _ = fs::remove_file(&path);
        std::os::unix::fs::symlink(target, &path).with_context(|| format!("cannot link {}", path.display()))?;
    }
    Ok(())
}
