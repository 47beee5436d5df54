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

/// A model's files: one GGUF, the shards of one in order, or a checkpoint's parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Located {
    pub files: Vec<PathBuf>,
    /// Each file's digest when it was downloaded or prepared: a SHA-256, or for a small file from the hub a Git SHA-1.
    pub digests: Vec<Option<String>>,
    /// The SHA-256 that the config demands of the first file.
    pub pinned: Option<String>,
}

/// Written once a download is verified. It keeps the model usable when another client moves the cache's branch on,
/// and checkable when a copy of the cache has lost its links.
#[derive(Debug, Serialize, Deserialize)]
pub struct Fetched {
    pub commit: String,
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
            Source::Endpoint => cause.context(format!("model {}", self.name)),
            _ => anyhow::anyhow!("model {} is not ready: {cause:#}\nRun: {}", self.name, self.fetch_command),
        })
    }

    /// The files as published or as the user gave them.
    pub fn locate_source(&self, home: &Home) -> Result<Located> {
        let (files, digests) = match self.source() {
            Source::Hub { repo, revision, file } => {
                let at = |commit: &str| {
                    let snapshot = home.hub.snapshot(repo, commit);
                    ensure!(snapshot.is_dir(), "{repo} has not been downloaded");
                    Ok(within(&snapshot, select_files(&names_under(&snapshot), file)?))
                };
                let fetched = Home::read_note::<Fetched>(&self.fetched_path(home));
                let fetched = fetched.and_then(|fetched| Some((at(&fetched.commit).ok()?, fetched.digests)));
                match fetched.filter(|(files, digests)| files.len() == digests.len()) {
                    Some(fetched) => fetched,
                    None => at(&home.hub.commit(repo, revision))?
                        .into_iter()
                        .map(|file| (file.clone(), blob_digest(&file)))
                        .unzip(),
                }
            }
            Source::Local(path) => {
                let files = match path.is_dir() {
                    true => within(path, select_files(&names_under(path), None)?),
                    false => within(
                        path.parent().unwrap_or(path),
                        shard_names(&path.file_name().unwrap_or_default().to_string_lossy()),
                    ),
                };
                if let Some(missing) = files.iter().find(|file| !file.is_file()) {
                    bail!("{} does not exist", missing.display());
                }
                files.into_iter().map(|file| (file.clone(), named_digest(&file))).unzip()
            }
            Source::Endpoint => bail!("it runs on a server, and has no file here"),
        };
        Ok(Located { files, digests, pinned: self.sha256.as_ref().map(|pinned| pinned.to_lowercase()) })
    }

    /// Where its [`Fetched`] is kept.
    pub fn fetched_path(&self, home: &Home) -> PathBuf {
        home.models().join(format!("fetched-{}.json", digest::key(&self.source())))
    }

    /// Named by what it is made from, so a changed source or setting never finds a stale file.
    pub fn prepared_path(&self, home: &Home) -> Result<PathBuf> {
        let (label, stamps) = match self.source() {
            Source::Hub { repo, .. } => (Path::new(repo).file_name(), Vec::new()),
            Source::Endpoint => (None, Vec::new()),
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
        let receipt = Home::read_note::<Receipt>(&Receipt::path(&path)).filter(|_| path.is_file());
        let sha256 = receipt.context("it has not been fetched and prepared")?.sha256;
        Ok(Located { files: vec![path], digests: vec![Some(sha256)], pinned: None })
    }
}

impl Located {
    /// Refuses a first file whose SHA-256 is not the pinned one.
    pub fn check_pin(&self, found: &str) -> Result<()> {
        match &self.pinned {
            Some(pinned) if pinned != found => {
                bail!("{} has SHA-256 {found}, and the config pins {pinned}", self.files[0].display())
            }
            _ => Ok(()),
        }
    }
}

fn within(folder: &Path, names: Vec<String>) -> Vec<PathBuf> {
    names.into_iter().map(|name| folder.join(name)).collect()
}

/// The hub's cache names a blob by its digest.
fn blob_digest(file: &Path) -> Option<String> {
    let blob = fs::read_link(file).ok()?;
    Some(blob.file_name()?.to_str()?.to_owned()).filter(|name| digest::is_sha256(name) || digest::is_hex(name, 40))
}

/// So does Ollama.
fn named_digest(file: &Path) -> Option<String> {
    Some(file.file_name()?.to_str()?.strip_prefix("sha256-")?.to_owned()).filter(|name| digest::is_sha256(name))
}

fn names_under(folder: &Path) -> Vec<String> {
    let entries = walkdir::WalkDir::new(folder).max_depth(3).sort_by_file_name().into_iter().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    files.filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_str()?.to_owned())).collect()
}

/// All the shards that `name` is one of, or `name` alone.
pub(super) fn shard_names(name: &str) -> Vec<String> {
    let Some(parts) = regex!(r"^(.*)-[0-9]{5}-of-(0[0-9]{4})(\.\w+)$").captures(name) else { return vec![name.into()] };
    let count: u32 = parts[2].parse().unwrap_or(1);
    (1..=count.max(1)).map(|index| format!("{}-{index:05}-of-{}{}", &parts[1], &parts[2], &parts[3])).collect()
}

/// Whether a GGUF is the part of a model that reads images, which repos keep beside the model itself.
pub(super) fn is_projector(name: &str) -> bool {
    regex!("(?i)mmproj[^/]*$").is_match(name)
}

/// The files of a listing that make up one model: the GGUF that `pattern` matches without regard to case, with its
/// other shards, or with no pattern a safetensors checkpoint.
pub fn select_files(names: &[String], pattern: Option<&str>) -> Result<Vec<String>> {
    const WHERE_NAMED: &str = "as `file` in models.toml or after the colon in --model";
    let ggufs = || text::list(names.iter().filter(|name| name.ends_with(".gguf")));
    let wanted = match pattern {
        Some(pattern) => {
            let matcher = GlobBuilder::new(pattern).case_insensitive(true).build()?.compile_matcher();
            let matches = names.iter().filter(|name| matcher.is_match(name) && !is_projector(name));
            let mut matches: Vec<_> = matches.map(|name| shard_names(name)).collect();
            matches.dedup();
            let firsts = text::list(matches.iter().map(|shards| &shards[0]));
            ensure!(matches.len() < 2, "`{pattern}` matches several files ({firsts}); name one {WHERE_NAMED}");
            matches.pop().with_context(|| match ggufs() {
                others if others.is_empty() => format!("no file matches `{pattern}`"),
                others => format!("no file matches `{pattern}`; name, {WHERE_NAMED}, one of: {others}"),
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
                .chain(names.iter().filter(|name| *name == "chat_template.jinja").cloned())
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
