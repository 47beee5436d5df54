//! Gets a model ready to run: download, verify, import, quantise.

mod download;
mod hub;
mod import;
mod integrity;
mod prepare;
mod progress;
mod space;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use self::hub::{Hub, RepoListing};
pub use self::{integrity::verify, progress::Progress, space::check_space};
use crate::{
    cabinet::{Fetched, Home, Located, Model, Source},
    engine::Header,
};

/// What getting one model ready will take.
#[derive(Debug, Serialize)]
pub struct FetchJob {
    pub model: String,
    pub source: String,
    pub licence: Option<String>,
    /// The published files, or the file that runs if it is ready.
    pub bytes: u64,
    pub download_bytes: u64,
    /// Whether it must be imported or quantised here.
    pub prepare: bool,
    /// It runs on a server, so there is nothing to do.
    pub served: bool,
    #[serde(skip)]
    entry: Model,
    #[serde(skip)]
    listing: Option<RepoListing>,
}

/// Fetches models. The network is used only for files that are absent or fail their check.
pub struct Fetcher<'a> {
    home: &'a Home,
    hub: Option<Hub>,
}

impl<'a> Fetcher<'a> {
    pub fn new(home: &'a Home) -> Self {
        Self { home, hub: None }
    }

    fn hub(&mut self) -> Result<&Hub> {
        Ok(match &mut self.hub {
            Some(hub) => hub,
            empty => empty.insert(Hub::connect()?),
        })
    }

    /// Checks what is on disk, reading every byte, and asks the hub about the rest. Changes nothing.
    pub fn survey(&mut self, model: &Model, progress: &mut dyn Progress) -> Result<FetchJob> {
        self.survey_unnamed(model, progress).with_context(|| format!("model {}", model.name))
    }

    fn survey_unnamed(&mut self, model: &Model, progress: &mut dyn Progress) -> Result<FetchJob> {
        let source = match model.source() {
            Source::Hub { repo, .. } => repo.into(),
            Source::Local(path) => path.display().to_string(),
            Source::Endpoint => model.shown_endpoint().unwrap_or_default(),
        };
        let mut job = FetchJob {
            model: model.name.clone(),
            source,
            licence: model.licence.clone(),
            bytes: 0,
            download_bytes: 0,
            prepare: false,
            served: model.endpoint.is_some(),
            entry: model.clone(),
            listing: None,
        };
        if job.served {
            return Ok(job);
        }
        let mut sound = |located: Result<Located>, is_gguf| {
            located.and_then(|located| {
                verify(&located, is_gguf, progress).inspect_err(|fault| progress.note(&format!("{fault:#}")))
            })
        };
        if model.is_prepared() {
            if let Ok(bytes) = sound(model.locate(self.home), true) {
                return Ok(FetchJob { bytes, ..job });
            }
            job.prepare = true;
        }
        let Source::Hub { repo, revision, file } = model.source() else {
            let bytes = verify(&model.locate_source(self.home)?, !model.is_checkpoint(), progress)?;
            return Ok(FetchJob { bytes, ..job });
        };
        // A copy of the cache may have lost the links that name the digests. Then only the hub knows them.
        let cached = model.locate_source(self.home);
        let checkable =
            cached.as_ref().is_ok_and(|cached| cached.pinned.is_some() || cached.digests.iter().all(Option::is_some));
        if (checkable || hub::is_offline())
            && let Ok(bytes) = sound(cached, !model.is_checkpoint())
        {
            if !checkable {
                progress.note(&format!("{} is whole, but its checksum cannot be verified offline", model.name));
            }
            return Ok(FetchJob { bytes, ..job });
        }

        let listing = self.hub()?.list(repo, revision, file, progress)?;
        if let Some(pinned) = &model.sha256 {
            let published = &listing.files[0].digest;
            ensure!(
                pinned.eq_ignore_ascii_case(published),
                "the hub's file has the digest {published}, and the config pins {pinned}"
            );
        }
        for file in &listing.files {
            job.bytes += file.bytes;
            job.download_bytes += download::bytes_to_go(&self.home.hub, &listing, file, progress);
        }
        Ok(FetchJob { listing: Some(listing), ..job })
    }

    /// Does a job. Safe beside another process that is doing the same one.
    pub fn fetch(&mut self, job: &FetchJob, progress: &mut dyn Progress) -> Result<()> {
        if job.served {
            return Ok(());
        }
        let (home, model) = (self.home, &job.entry);
        let mut work = || {
            if let Some(listing) = &job.listing {
                download::fetch(self.hub()?, &home.hub, listing, progress)?;
                let digests = listing.files.iter().map(|file| Some(file.digest.clone())).collect();
                remember(model, home, &Fetched { commit: listing.commit.clone(), digests })?;
            } else if let Some(cached) = model.locate_source(home).ok().filter(|_| model.repo.is_some()) {
                let snapshot = cached.files[0]
                    .ancestors()
                    .find(|folder| folder.parent().is_some_and(|parent| parent.ends_with("snapshots")));
                let commit = snapshot.and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned();
                remember(model, home, &Fetched { commit, digests: cached.digests })?;
            }
            if job.prepare {
                prepare::prepare(model, home, progress)?;
            }
            Header::cached(home, &model.locate(home)?.files).map(drop)
        };
        work().with_context(|| format!("model {}", model.name))
    }
}

fn remember(model: &Model, home: &Home, fetched: &Fetched) -> Result<()> {
    let path = model.fetched_path(home);
    Home::write(&path, &serde_json::to_vec(fetched)?).with_context(|| format!("cannot write {}", path.display()))
}
