use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::FetchJob;
use crate::{cabinet::Home, domain::text};

/// Refuses jobs that the disks cannot hold, before any of them begins.
pub fn check_space(home: &Home, jobs: &[FetchJob]) -> Result<()> {
    let downloads: IndexMap<_, _> =
        jobs.iter().map(|job| ((&job.source, &job.entry.file), job.download_bytes)).collect();
    let prepared = jobs.iter().filter(|job| job.prepare);
    // A checkpoint passes through an unquantised copy, which is deleted before the next one is made.
    let passing = prepared
        .clone()
        .filter(|job| job.entry.is_checkpoint() && job.entry.quantize.is_some())
        .map(|job| job.bytes)
        .max();
    let preparing = prepared.map(|job| job.bytes).sum::<u64>() + passing.unwrap_or(0);

    let mut disks = IndexMap::new();
    for (folder, bytes) in [(home.hub.0.clone(), downloads.values().sum()), (home.models(), preparing)] {
        let existing = folder.ancestors().find(|path| path.exists()).unwrap_or(Path::new("/"));
        let disk = rustix::fs::statvfs(existing)
            .with_context(|| format!("cannot measure the free space at {}", existing.display()))?;
        let needed = disks.entry(rustix::fs::stat(existing)?.st_dev).or_insert(0);
        *needed += bytes;
        let free = disk.f_bavail.saturating_mul(disk.f_frsize);
        ensure!(
            *needed <= free,
            "{} of disk space is needed at {}, and {} is free. Free some, or move HF_HOME or COUNCIL_HOME to a \
             larger disk",
            text::size(*needed),
            folder.display(),
            text::size(free)
        );
    }
    Ok(())
}
