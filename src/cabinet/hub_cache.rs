use std::{
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::overlay::expand_home;

/// The Hugging Face cache, in the layout that its other clients use.
#[derive(Clone, Debug)]
pub struct HubCache(pub PathBuf);

/// A folder from the environment. hf-hub would take an empty value, or a `~`, to be within the current folder.
pub fn folder_from_env(name: &str) -> Option<PathBuf> {
    let given = env::var_os(name).filter(|given| !given.is_empty())?;
    std::path::absolute(expand_home(Path::new(&given))).ok()
}

impl HubCache {
    /// `HF_HOME`, or its default.
    pub fn home() -> Option<PathBuf> {
        let caches = || folder_from_env("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        folder_from_env("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
    }

    pub fn from_env() -> Result<Self> {
        let given = ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"].into_iter().find_map(folder_from_env);
        given.or_else(|| Some(Self::home()?.join("hub"))).map(Self).context("no home folder; set HF_HOME")
    }

    fn folder_name(repo: &str) -> String {
        format!("models--{}", repo.replace('/', "--"))
    }

    fn repo(&self, repo: &str) -> PathBuf {
        self.0.join(Self::folder_name(repo))
    }

    /// Holds a file's bytes, named by their digest.
    pub fn blob(&self, repo: &str, digest: &str) -> PathBuf {
        self.repo(repo).join("blobs").join(digest)
    }

    pub fn lock(&self, repo: &str, digest: &str) -> PathBuf {
        self.0.join(".locks").join(Self::folder_name(repo)).join(format!("{digest}.lock"))
    }

    /// Holds the commit that a branch or tag pointed to.
    pub fn reference(&self, repo: &str, revision: &str) -> PathBuf {
        self.repo(repo).join("refs").join(revision)
    }

    /// Holds links to the blobs, under the files' own names.
    pub fn snapshot(&self, repo: &str, commit: &str) -> PathBuf {
        self.repo(repo).join("snapshots").join(commit)
    }

    /// The commit that a revision stands for, as far as the cache knows.
    pub(super) fn commit(&self, repo: &str, revision: &str) -> String {
        fs::read_to_string(self.reference(repo, revision))
            .map_or_else(|_| revision.into(), |commit| commit.trim().into())
    }
}
