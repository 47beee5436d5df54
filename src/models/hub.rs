//! Talks to the Hugging Face hub.
//!
//! hf-hub finds the commit and lists its files. Digests and bytes come by plain HTTP: hf-hub follows the redirect
//! that carries a large file's SHA-256, hides whether a range was honoured, and may hand over to a client that sends
//! telemetry.

use std::{env, fs, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::TryStreamExt;
use hf_hub::{HFClient, HFError, repository::RepoTreeEntry};
use indexmap::IndexMap;
use reqwest::{Client, Method, RequestBuilder, StatusCode, Url, header, redirect::Policy};
use tokio::runtime::Runtime;

use crate::{
    cabinet::{HubCache, digest, folder_from_env, select_files},
    remote::http::{self, Backoff, Failure},
};

/// A connection that is silent for this long counts as dropped.
const STALL: Duration = Duration::from_secs(60);
/// For each request that lists files.
const ATTEMPTS: u32 = 3;

/// The files of one model at one commit.
#[derive(Debug)]
pub struct Listing {
    pub repo: String,
    pub revision: String,
    pub commit: String,
    pub files: Vec<RemoteFile>,
}

#[derive(Debug)]
pub struct RemoteFile {
    pub name: String,
    pub bytes: u64,
    /// SHA-256, or Git's SHA-1 for a small file.
    pub digest: String,
}

pub struct Hub {
    api: HFClient,
    /// Follows redirects, and drops the token on leaving the hub's host.
    http: Client,
    /// Stops at the redirect that leaves the hub's host.
    hub_only: Client,
    token: Option<String>,
    runtime: Runtime,
}

/// A file's bytes as they arrive.
pub struct Body<'a> {
    /// Where they start in the file. 0 if the server ignored the range.
    pub start: u64,
    response: reqwest::Response,
    runtime: &'a Runtime,
}

impl Hub {
    pub fn connect() -> Result<Self> {
        ensure!(!is_offline(), "it must be downloaded, and HF_HUB_OFFLINE is set");
        let client = || http::client().read_timeout(STALL);
        let same_host = Policy::custom(|attempt| match attempt.previous() {
            previous if previous.len() < 10 && previous[0].origin() == attempt.url().origin() => attempt.follow(),
            _ => attempt.stop(),
        });
        let http = client().build()?;
        Ok(Self {
            api: HFClient::builder()
                .client(http.clone())
                .retry_max_attempts(ATTEMPTS as usize)
                .build()
                .context("HF_ENDPOINT is not usable")?,
            http,
            hub_only: client().redirect(same_host).build()?,
            token: token(),
            runtime: http::runtime()?,
        })
    }

    pub fn list(&self, repo: &str, revision: &str, pattern: Option<&str>) -> Result<Listing> {
        let (commit, entries) =
            self.runtime.block_on(self.tree(repo, revision)).map_err(|error| self.explain(repo, error))?;
        let commit = commit.filter(|commit| digest::is_hex(commit, 40)).context("the hub named no commit")?;
        let files: IndexMap<_, _> = (entries.into_iter())
            .filter_map(|entry| match entry {
                RepoTreeEntry::File { path, size, oid, lfs, .. } => Some((path, (size, lfs.is_none().then_some(oid)))),
                RepoTreeEntry::Directory { .. } => None,
            })
            .collect();
        let mut listing = Listing { repo: repo.into(), revision: revision.into(), commit, files: Vec::new() };
        for name in
            select_files(&files.keys().cloned().collect::<Vec<_>>(), pattern).with_context(|| format!("in {repo}"))?
        {
            // Both become paths in the cache.
            ensure!(
                name.split('/').all(|part| !["", ".", ".."].contains(&part)),
                "the hub lists the unsafe name {name:?}"
            );
            let (bytes, git_digest) = files[&name].clone();
            let digest = git_digest.map_or_else(|| self.sha256(&listing, &name), Ok)?;
            ensure!(digest::is_sha256(&digest) || digest::is_hex(&digest, 40), "the hub gives no checksum for {name}");
            listing.files.push(RemoteFile { name, bytes, digest });
        }
        Ok(listing)
    }

    async fn tree(&self, repo: &str, revision: &str) -> Result<(Option<String>, Vec<RepoTreeEntry>), HFError> {
        let (owner, name) = hf_hub::split_id(repo);
        let repo = self.api.model(owner, name);
        let commit = repo.info().revision(revision).send().await?.sha;
        let entries = repo
            .list_tree()
            .revision(commit.as_deref().unwrap_or(revision))
            .recursive(true)
            .send()?
            .try_collect()
            .await?;
        Ok((commit, entries))
    }

    fn sha256(&self, listing: &Listing, name: &str) -> Result<String> {
        let mut backoff = Backoff::new(ATTEMPTS);
        let response = loop {
            match self.send(listing, self.request(&self.hub_only, Method::HEAD, listing, name)?) {
                Err(failure) if failure.is_transient() => std::thread::sleep(backoff.after(&failure)?),
                response => break response?,
            }
        };
        let etag = ["x-linked-etag", "etag"].into_iter().find_map(|name| response.headers().get(name)?.to_str().ok());
        Ok(etag.unwrap_or_default().trim_start_matches("W/").trim_matches('"').into())
    }

    /// Asks for a file from `offset` on.
    pub fn open(&self, listing: &Listing, file: &RemoteFile, offset: u64) -> Result<Body<'_>> {
        let mut request = self.request(&self.http, Method::GET, listing, &file.name)?;
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        let response = self.send(listing, request)?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
        Ok(Body { start, response, runtime: &self.runtime })
    }

    fn request(&self, client: &Client, method: Method, listing: &Listing, name: &str) -> Result<RequestBuilder> {
        let mut url = Url::parse(self.api.endpoint())?;
        let path = listing.repo.split('/').chain(["resolve", &listing.commit]).chain(name.split('/'));
        url.path_segments_mut().map_err(|()| anyhow!("HF_ENDPOINT is not a web address"))?.pop_if_empty().extend(path);
        let request = client.request(method, url).header(header::ACCEPT_ENCODING, "identity");
        Ok(self.token.iter().fold(request, RequestBuilder::bearer_auth))
    }

    fn send(&self, listing: &Listing, request: RequestBuilder) -> Result<reqwest::Response, Failure> {
        let response = self.runtime.block_on(async { request.send().await })?;
        let text = match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => self.gated(&listing.repo, status),
            status if status.is_client_error() || status.is_server_error() => format!("the hub answered {status}"),
            _ => return Ok(response),
        };
        Err(Failure::status(response.status(), response.headers(), text))
    }

    fn gated(&self, repo: &str, status: StatusCode) -> String {
        let token = if self.token.is_some() {
            "check that HF_TOKEN is that account's"
        } else {
            "set HF_TOKEN to that account's token"
        };
        let page = format!("{}/{repo}", self.api.endpoint());
        format!(
            "the hub answered {status}: {repo} is gated, private or gone. Sign in at {page}, accept its terms, and \
             {token}"
        )
    }

    fn explain(&self, repo: &str, error: HFError) -> anyhow::Error {
        match error {
            HFError::AuthRequired { context } | HFError::Forbidden { context } => {
                anyhow!(self.gated(repo, context.status))
            }
            HFError::RepoNotFound { .. } | HFError::RevisionNotFound { .. } => {
                anyhow!(
                    "the hub has no {repo} at that revision; if it has moved, set `repo` and `revision` in models.toml"
                )
            }
            other => anyhow!("cannot list {repo} at {}: {other}", self.api.endpoint()),
        }
    }
}

impl Body<'_> {
    pub fn next(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>> {
        Ok(self.runtime.block_on(self.response.chunk()).map_err(Failure::from)?)
    }
}

pub fn is_offline() -> bool {
    env::var("HF_HUB_OFFLINE").is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

/// `HF_TOKEN`, or the token that `hf auth login` saved.
fn token() -> Option<String> {
    let set = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let path = folder_from_env("HF_TOKEN_PATH").or_else(|| Some(HubCache::home()?.join("token")));
    let saved = || fs::read_to_string(path?).ok();
    let token = set("HF_TOKEN").or_else(saved).filter(|_| set("HF_HUB_DISABLE_IMPLICIT_TOKEN").is_none())?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}
