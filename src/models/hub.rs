//! Talks to the Hugging Face hub.
//!
//! hf-hub finds the commit and lists its files. Digests and bytes come by plain HTTP: hf-hub follows the redirect
//! that carries a large file's SHA-256, hides whether a range was honoured, and may hand over to a client that sends
//! telemetry.

use std::{env, fs, time::Duration};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::TryStreamExt;
use hf_hub::{HFClient, HFError, repository::RepoTreeEntry};
use indexmap::IndexMap;
use reqwest::{Client, RequestBuilder, StatusCode, Url, header, redirect::Policy};
use tokio::runtime::Runtime;

use super::Progress;
use crate::{
    cabinet::{HubCache, digest, folder_from_env, select_files},
    remote::http::{self, Backoff, Failure},
};

/// A connection that is silent for this long counts as dropped.
const STALL: Duration = Duration::from_secs(60);
/// For each request that lists files.
const ATTEMPTS: u32 = 3;
const MOST_REDIRECTS: usize = 10;

/// The files of one model at one commit.
#[derive(Debug)]
pub struct RepoListing {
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
    /// Follows no redirect.
    direct: Client,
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
        let (http, token) = (client().build()?, token());
        let api = HFClient::builder().client(http.clone()).retry_max_attempts(ATTEMPTS as usize);
        Ok(Self {
            api: token.iter().fold(api, |api, token| api.token(token)).build().context("HF_ENDPOINT is not usable")?,
            http,
            direct: client().redirect(Policy::none()).build()?,
            token,
            runtime: http::runtime()?,
        })
    }

    pub fn list(
        &self,
        repo: &str,
        revision: &str,
        pattern: Option<&str>,
        progress: &mut dyn Progress,
    ) -> Result<RepoListing> {
        let (commit, entries) =
            self.runtime.block_on(self.tree(repo, revision)).map_err(|error| self.explain(repo, error))?;
        let commit = commit.filter(|commit| digest::is_hex(commit, 40)).context("the hub named no commit")?;
        let files: IndexMap<_, _> = (entries.into_iter())
            .filter_map(|entry| match entry {
                RepoTreeEntry::File { path, size, oid, lfs, .. } => Some((path, (size, lfs.is_none().then_some(oid)))),
                RepoTreeEntry::Directory { .. } => None,
            })
            .collect();
        let mut listing = RepoListing { repo: repo.into(), revision: revision.into(), commit, files: Vec::new() };
        for name in
            select_files(&files.keys().cloned().collect::<Vec<_>>(), pattern).with_context(|| format!("in {repo}"))?
        {
            // Both become paths in the cache.
            ensure!(
                name.split('/').all(|part| !["", ".", ".."].contains(&part)),
                "the hub lists the unsafe name {name:?}"
            );
            let (bytes, git_digest) = files[&name].clone();
            let digest = git_digest.map_or_else(|| self.sha256(&listing, &name, progress), Ok)?;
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

    /// It is on the redirect to the file's bytes, wherever that leads. A renamed repo has other redirects before it.
    fn sha256(&self, listing: &RepoListing, name: &str, progress: &mut dyn Progress) -> Result<String> {
        let mut url = self.url(listing, name)?;
        for _ in 0..MOST_REDIRECTS {
            let response = self.head(listing, &url, progress)?;
            let header = |name| response.headers().get(name)?.to_str().ok();
            let next = header("location").and_then(|location| url.join(location).ok());
            match (header("x-linked-etag"), next.filter(|next| next.origin() == url.origin())) {
                (None, Some(next)) if response.status().is_redirection() => url = next,
                (linked, _) => {
                    let etag = linked.or(header("etag")).unwrap_or_default();
                    return Ok(etag.trim_start_matches("W/").trim_matches('"').into());
                }
            }
        }
        bail!("the hub redirects {name} without end")
    }

    fn head(&self, listing: &RepoListing, url: &Url, progress: &mut dyn Progress) -> Result<reqwest::Response> {
        let mut backoff = Backoff::new(ATTEMPTS);
        loop {
            match self.send(listing, self.direct.head(url.clone())) {
                Err(failure) if failure.is_transient() => {
                    let wait = backoff.after(&failure)?;
                    progress.note(&format!("{}: {failure}; trying again in {:.1} s", listing.repo, wait.as_secs_f64()));
                    std::thread::sleep(wait);
                }
                response => return Ok(response?),
            }
        }
    }

    /// Asks for a file from `offset` on.
    pub fn open(&self, listing: &RepoListing, file: &RemoteFile, offset: u64) -> Result<Body<'_>> {
        let mut request = self.http.get(self.url(listing, &file.name)?);
        if offset > 0 {
            request = request.header(header::RANGE, format!("bytes={offset}-"));
        }
        let response = self.send(listing, request)?;
        let start = if response.status() == StatusCode::PARTIAL_CONTENT { offset } else { 0 };
        Ok(Body { start, response, runtime: &self.runtime })
    }

    fn url(&self, listing: &RepoListing, name: &str) -> Result<Url> {
        let mut url = Url::parse(self.api.endpoint())?;
        let path = listing.repo.split('/').chain(["resolve", &listing.commit]).chain(name.split('/'));
        url.path_segments_mut().map_err(|()| anyhow!("HF_ENDPOINT is not a web address"))?.pop_if_empty().extend(path);
        Ok(url)
    }

    fn send(&self, listing: &RepoListing, request: RequestBuilder) -> Result<reqwest::Response, Failure> {
        let request = request.header(header::ACCEPT_ENCODING, "identity");
        let request = self.token.iter().fold(request, RequestBuilder::bearer_auth);
        let response = self.runtime.block_on(async { request.send().await })?;
        let message = response.headers().get("x-error-message").and_then(|message| message.to_str().ok());
        let text = match response.status() {
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => self.denied(&listing.repo, status, message),
            status if status.is_client_error() || status.is_server_error() => format!("the hub answered {status}"),
            _ => return Ok(response),
        };
        Err(Failure::status(response.status(), response.headers(), text))
    }

    /// The hub answers a bad token with 401 even for a public repo, and a good one that lacks access with 403.
    fn denied(&self, repo: &str, status: StatusCode, message: Option<&str>) -> String {
        let hub = self.api.endpoint();
        let gated =
            |token| format!("{repo} is gated, private or gone. Sign in at {hub}/{repo}, accept its terms, and {token}");
        let advice = match (&self.token, status) {
            (None, _) => gated("set HF_TOKEN to that account's token"),
            (Some(_), StatusCode::FORBIDDEN) => gated("check that HF_TOKEN is that account's"),
            (Some(_), _) => format!(
                "your token may have expired. Set HF_TOKEN to a new one from {hub}/settings/tokens, or fetch a public \
                 repo without one by setting HF_HUB_DISABLE_IMPLICIT_TOKEN=1"
            ),
        };
        let message =
            message.map(|message| format!(" ({})", message.replace(char::is_control, " "))).unwrap_or_default();
        format!("the hub answered {status}{message}: {advice}")
    }

    fn explain(&self, repo: &str, error: HFError) -> anyhow::Error {
        match error {
            HFError::AuthRequired { context } | HFError::Forbidden { context } => {
                anyhow!(self.denied(repo, context.status, context.server_message.as_deref()))
            }
            HFError::RateLimited { .. } => {
                let or_sign_in = if self.token.is_none() { ", or set HF_TOKEN for a higher limit" } else { "" };
                anyhow!("cannot list {repo}: the hub's rate limit is spent. Wait five minutes{or_sign_in}")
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
    is_on("HF_HUB_OFFLINE")
}

fn is_on(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

/// `HF_TOKEN`, or the token that `hf auth login` saved.
fn token() -> Option<String> {
    let given = env::var("HF_TOKEN").ok().filter(|token| !token.is_empty());
    let path = folder_from_env("HF_TOKEN_PATH").or_else(|| Some(HubCache::home()?.join("token")));
    let saved = || fs::read_to_string(path?).ok();
    let token = given.or_else(saved).filter(|_| !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN"))?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}
