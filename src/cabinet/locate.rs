//! Finds a model's files on disk. Nothing here touches the network.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use super::{Home, Model, Source, digest};
use crate::{domain::text, regex};

/// The Hugging Face cache, in the layout that its other clients use.
#[derive(Clone, Debug)]
pub struct HubCache(pub PathBuf);

impl HubCache {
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

    fn snapshot_of(&self, repo: &str, revision: &str) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.reference(repo, revision)).unwrap_or_else(|_| revision.into());
        Some(self.snapshot(repo, commit.trim())).filter(|snapshot| snapshot.is_dir())
    }
}

/// A model's files: one GGUF, the shards of one in order, or a checkpoint's parts.
#[derive(Clone, Debug, PartialEq)]
pub struct Located {
    pub files: Vec<PathBuf>,
    /// What each file's digest should be, where the hub, a receipt or the config says.
    /// It is a SHA-256, or for a small file from the hub a Git SHA-1.
    pub digests: Vec<Option<String>>,
}

/// Written beside a prepared model once it is whole.
#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub sha256: String,
}

impl Receipt {
    pub fn path(prepared: &Path) -> PathBuf {
        prepared.with_extension("json")
    }
}

impl Model {
    /// The GGUF that runs. The error names the command that fetches it.
    pub fn locate(&self, home: &Home) -> Result<Located> {
        let located = if self.is_prepared() { self.locate_prepared(home) } else { self.locate_source(home) };
        located.map_err(|cause| match self.source() {
            Source::Local(path) if !(self.is_prepared() && path.exists()) => {
                cause.context(format!("model {}", self.name))
            }
            _ => anyhow::anyhow!("model {} is not ready: {cause:#}\nRun: {}", self.name, self.fetch_command),
        })
    }

    /// The files as published or as the user gave them.
    pub fn locate_source(&self, home: &Home) -> Result<Located> {
        let (folder, names) = match self.source() {
            Source::Hub { repo, revision, file } => {
                let snapshot =
                    home.hub.snapshot_of(repo, revision).with_context(|| format!("{repo} has not been downloaded"))?;
                let names = select_files(&names_under(&snapshot), file)?;
                (snapshot, names)
            }
            Source::Local(path) if path.is_dir() => (path.to_owned(), select_files(&names_under(path), None)?),
            Source::Local(path) => {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                (path.parent().unwrap_or(path).to_owned(), shard_names(&name))
            }
        };
        let files: Vec<_> = names.iter().map(|name| folder.join(name)).collect();
        if let Some(missing) = files.iter().find(|file| !file.is_file()) {
            bail!("{} does not exist", missing.display());
        }
        let mut digests: Vec<_> = files.iter().map(|file| blob_digest(file)).collect();
        if let Some(pinned) = self.sha256.as_ref().map(|pinned| pinned.to_lowercase()) {
            if let Some(found) = digests[0].as_ref().filter(|found| **found != pinned) {
                bail!("{} has SHA-256 {found}, and the config pins {pinned}", files[0].display());
            }
            digests[0] = Some(pinned);
        }
        Ok(Located { files, digests })
    }

    /// Named by what it is made from, so a changed source or setting never finds a stale file.
    pub fn prepared_path(&self, home: &Home) -> Result<PathBuf> {
        let (label, stamps) = match self.source() {
            Source::Hub { repo, .. } => (Path::new(repo).file_name(), Vec::new()),
            Source::Local(path) => {
                let files = self.locate_source(home)?.files;
                (path.file_stem(), files.iter().map(|file| digest::stamp(file)).collect::<Result<_>>()?)
            }
        };
        let label = label.unwrap_or_default().to_string_lossy();
        let format = self.quantize.map_or("unquantised".into(), |format| format.to_string());
        Ok(home.models().join(format!("{label}-{format}-{}.gguf", digest::key(&(self.source(), &self.sha256, stamps)))))
    }

    fn locate_prepared(&self, home: &Home) -> Result<Located> {
        let path = self.prepared_path(home)?;
        let receipt =
            fs::read(Receipt::path(&path)).ok().and_then(|json| serde_json::from_slice::<Receipt>(&json).ok());
        let receipt = receipt.filter(|_| path.is_file()).context("it has not been fetched and prepared")?;
        Ok(Located { files: vec![path], digests: vec![Some(receipt.sha256)] })
    }
}

/// The hub's cache names a blob by its digest.
fn blob_digest(file: &Path) -> Option<String> {
    let blob = fs::read_link(file).ok()?;
    Some(blob.file_name()?.to_str()?.to_owned()).filter(|name| digest::is_sha256(name) || digest::is_hex(name, 40))
}

fn names_under(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).max_depth(3).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned())).collect()
}

/// All the shards that `name` is one of, or `name` alone.
fn shard_names(name: &str) -> Vec<String> {
    let Some(parts) = regex!(r"^(.*)-[0-9]{5}-of-(0[0-9]{4})(\.\w+)$").captures(name) else { return vec![name.into()] };
    let count: u32 = parts[2].parse().unwrap_or(1);
    (1..=count.max(1)).map(|index| format!("{}-{index:05}-of-{}{}", &parts[1], &parts[2], &parts[3])).collect()
}

/// The files of a listing that make up one model: the GGUF that `pattern` matches without regard to case, with its
/// other shards, or with no pattern a safetensors checkpoint.
pub fn select_files(names: &[String], pattern: Option<&str>) -> Result<Vec<String>> {
    let ggufs = || text::list(names.iter().filter(|name| name.ends_with(".gguf")));
    let wanted = match pattern {
        Some(pattern) => {
            let matcher = GlobBuilder::new(pattern).case_insensitive(true).build()?.compile_matcher();
            let mut matches: Vec<_> =
                names.iter().filter(|name| matcher.is_match(name)).map(|name| shard_names(name)).collect();
            matches.dedup();
            let firsts = text::list(matches.iter().map(|shards| &shards[0]));
            ensure!(
                matches.len() < 2,
                "`{pattern}` matches several files ({firsts}); set `file` in models.toml to one"
            );
            matches.pop().with_context(|| match ggufs() {
                others if others.is_empty() => format!("no file matches `{pattern}`"),
                others => format!(
                    "no file matches `{pattern}`; if it was renamed, set `file` in models.toml to one of: {others}"
                ),
            })?
        }
        None => {
            let weights = names.iter().find(|name| regex!(r"^model(-\d+-of-\d+)?\.safetensors$").is_match(name));
            let weights = weights.with_context(|| match ggufs() {
                others if others.is_empty() => "there is no model.safetensors".into(),
                others => {
                    format!("there is no model.safetensors; name one of these GGUF files in models.toml: {others}")
                }
            })?;
            ["config.json", "tokenizer.json", "tokenizer_config.json"]
                .map(String::from)
                .into_iter()
                .chain(shard_names(weights))
                .collect()
        }
    };
    if let Some(missing) = wanted.iter().find(|name| !names.contains(name)) {
        bail!("{missing} is missing");
    }
    Ok(wanted)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(names: &str, pattern: Option<&str>) -> String {
        let names: Vec<_> = names.split(' ').map(String::from).collect();
        select_files(&names, pattern).map_or_else(|error| error.to_string(), |files| files.join(" "))
    }

    #[test]
    fn a_pattern_must_match_one_model_whatever_its_case() {
        assert_eq!(select("README.md Big-Q8_0.gguf Big-Q4_0.gguf", Some("*q8_0*.gguf")), "Big-Q8_0.gguf");
        assert!(
            select("big-q8_0.gguf draft-q8_0.gguf", Some("*q8_0*"))
                .contains("several files (big-q8_0.gguf, draft-q8_0.gguf)")
        );
        assert!(select("new.gguf", Some("old.gguf")).ends_with("one of: new.gguf"));
    }

    #[test]
    fn shards_come_together_or_the_missing_one_is_named() {
        let shards = "q/m-00001-of-00002.gguf q/m-00002-of-00002.gguf";
        assert_eq!(select(shards, Some("*.gguf")), shards);
        assert_eq!(select(shards, Some("q/m-00002-of-00002.gguf")), shards);
        assert_eq!(select("m-00001-of-00002.gguf", Some("*.gguf")), "m-00002-of-00002.gguf is missing");
    }

    #[test]
    fn a_checkpoint_is_its_weights_config_and_tokenizer() {
        let needed = "config.json tokenizer.json tokenizer_config.json model.safetensors";
        assert_eq!(select(&format!("README.md onnx/model.onnx {needed}"), None), needed);
        assert!(select("a.gguf", None).ends_with("GGUF files in models.toml: a.gguf"));
    }
}
