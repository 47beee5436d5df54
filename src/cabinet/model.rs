use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{Address, ReasoningMarkers, digest};
use crate::{
    domain::{Sampling, Speaker},
    regex,
};

/// The formats that a model can be quantised to, by llama.cpp's names.
#[expect(non_camel_case_types, reason = "these are the names that users know")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
pub enum Quantization {
    Q4_0,
    Q4_K_S,
    Q4_K_M,
    Q5_K_S,
    Q5_K_M,
    Q6_K,
    Q8_0,
}

/// The built-in chat templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum TemplateName {
    #[strum(serialize = "phi-4")]
    Phi4,
    ChatMl,
    #[strum(serialize = "llama-3")]
    Llama3,
    Mistral,
    Harmony,
}

/// The kinds of OpenAI-compatible server, which differ in the settings that they take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ServerKind {
    /// Is sent only what every server takes.
    #[default]
    Generic,
    OpenAi,
    #[serde(rename = "llama.cpp")]
    LlamaCpp,
    Vllm,
}

/// Where a model's weights come from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Source<'a> {
    /// Without `file`, the repo is a safetensors checkpoint.
    Hub { repo: &'a str, revision: &'a str, file: Option<&'a str> },
    /// A GGUF file, or the folder of a safetensors checkpoint.
    Local(&'a Path),
    /// They stay on a server, at [`Model::address`].
    Endpoint,
}

/// One `[models.NAME]` entry. docs/reference/configuration.md describes the keys.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    #[serde(skip)]
    pub name: String,
    /// The command that fetches or repairs this model.
    #[serde(skip)]
    pub fetch_command: String,
    /// What to do if a file that `models.toml` does not name is unusable.
    #[serde(skip)]
    pub own_remedy: Option<String>,
    pub repo: Option<String>,
    pub revision: Option<String>,
    pub file: Option<String>,
    pub path: Option<PathBuf>,
    /// May hold credentials, so show [`Self::shown_endpoint`].
    pub endpoint: Option<String>,
    /// The server's name for it.
    #[serde(rename = "name")]
    pub served_name: Option<String>,
    pub server: Option<ServerKind>,
    /// The environment variable that holds the server's key.
    pub api_key_env: Option<String>,
    pub concurrency: Option<usize>,
    pub stall_seconds: Option<f64>,
    pub sha256: Option<String>,
    pub quantize: Option<Quantization>,
    /// A [`TemplateName`] or a path.
    pub template: Option<String>,
    /// Jinja, for a file that has no template.
    #[serde(skip)]
    pub fallback_template: Option<String>,
    pub context: Option<usize>,
    #[serde(default)]
    pub sampling: Sampling,
    /// Whether it reasons before it answers. None leaves that to the model.
    pub thinking: Option<bool>,
    pub thinking_budget: Option<usize>,
    /// In place of those that its template shows.
    pub reasoning: Option<ReasoningMarkers>,
    /// The default limit on its answers, for a model that writes at length.
    pub max_tokens: Option<usize>,
    /// A smaller model, of any vocabulary, which drafts for this one in speculative decoding. Empty is none.
    pub draft: Option<String>,
    /// The entry that `draft` names.
    #[serde(skip)]
    pub draft_model: Option<Box<Model>>,
    pub licence: Option<String>,
    pub backbone_cutoff: Option<String>,
    pub fine_tune_date: Option<String>,
}

/// Less than this holds no system prompt with an answer.
pub const MIN_CONTEXT: usize = 256;

impl Model {
    /// With every setting at its default, and named for the file.
    pub(super) fn of_file(path: &Path) -> Self {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Self {
            name: regex!(r"(?i)(-\d{5}-of-\d{5})?\.gguf$").replace(&file, "").into(),
            path: Some(path.into()),
            own_remedy: Some("Download the file again, or give --model another.".into()),
            ..Self::default()
        }
    }

    pub fn source(&self) -> Source<'_> {
        match &self.path {
            Some(path) => Source::Local(path),
            None if self.endpoint.is_some() => Source::Endpoint,
            None => Source::Hub {
                repo: self.repo.as_deref().unwrap_or_default(),
                revision: self.revision.as_deref().unwrap_or("main"),
                file: self.file.as_deref(),
            },
        }
    }

    /// Its server's address, if it has one. Anthropic's is an error.
    pub fn address(&self) -> Result<Option<Address>> {
        let address = self.endpoint.as_deref().map(Address::parse).transpose().context("`endpoint`")?;
        ensure!(
            !address.as_ref().is_some_and(Address::is_anthropic),
            "`endpoint` points at Anthropic, which only `council bench compare` may reach, under its spending cap"
        );
        Ok(address)
    }

    /// Its server's address, without credentials.
    pub fn shown_endpoint(&self) -> Option<String> {
        Some(self.address().ok()??.to_string())
    }

    /// Whether the source is a safetensors checkpoint, which must be imported.
    pub fn is_checkpoint(&self) -> bool {
        match self.source() {
            Source::Hub { file, .. } => file.is_none(),
            Source::Local(path) => path.is_dir(),
            Source::Endpoint => false,
        }
    }

    /// Whether the file that runs is made here from the source, not the source itself.
    pub fn is_prepared(&self) -> bool {
        self.is_checkpoint() || self.quantize.is_some()
    }

    /// What to do if the file that runs proves corrupt.
    pub fn remedy(&self) -> String {
        match self.source() {
            _ if let Some(remedy) = &self.own_remedy => remedy.clone(),
            Source::Local(_) if !self.is_prepared() => "Replace the file, or change `path` in models.toml.".into(),
            _ => format!("Run: {}", self.fetch_command),
        }
    }

    pub fn speaker(&self) -> Speaker {
        Speaker {
            model: self.name.clone(),
            sampling: self.sampling,
            cutoff: self.backbone_cutoff.clone(),
            max_tokens: self.max_tokens,
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        match (&self.repo, &self.path, &self.endpoint) {
            (Some(repo), None, None) => {
                ensure!(
                    regex!(r"^[\w-][\w.-]*/[\w-][\w.-]*$").is_match(repo),
                    "`repo` must be OWNER/NAME, not `{repo}`"
                );
            }
            (None, Some(_), None) => {
                ensure!(
                    self.file.is_none() && self.revision.is_none(),
                    "`file` and `revision` go with `repo`, not `path`"
                );
            }
            (None, None, Some(_)) => {}
            _ => bail!("give one of `repo`, `path` and `endpoint`"),
        }
        self.validate_endpoint()?;
        if let Some(revision) = &self.revision {
            let plain = regex!(r"^\w[\w./-]*$").is_match(revision) && !revision.contains("..");
            ensure!(plain, "`revision` must be a branch, tag or commit, not `{revision}`");
        }
        if let Some(file) = &self.file {
            globset::Glob::new(file)?;
        }
        if let Some(sha256) = &self.sha256 {
            ensure!(digest::is_sha256(sha256), "`sha256` must be 64 hexadecimal digits");
            ensure!(!self.is_checkpoint(), "`sha256` pins a GGUF file; pin a safetensors repo with `revision`");
        }
        ensure!(self.context.is_none_or(|tokens| tokens >= MIN_CONTEXT), "`context` must be at least {MIN_CONTEXT}");
        ensure!(
            self.max_tokens.is_none_or(|tokens| (1..=1_000_000).contains(&tokens)),
            "`max_tokens` must be from 1 to 1000000"
        );
        let closes = |markers: &ReasoningMarkers| !markers.close.trim().is_empty();
        ensure!(self.reasoning.iter().all(closes), "`reasoning` needs the marker that ends reasoning as its `close`");
        validate_sampling(self.sampling)
    }

    /// No error quotes a value, which may be a key put in the wrong place.
    fn validate_endpoint(&self) -> Result<()> {
        ensure!(
            self.api_key_env.iter().all(|name| regex!("^[A-Z_][A-Z0-9_]*$").is_match(name)),
            "put the key in an environment variable, and that variable's name, in capitals, in `api_key_env`"
        );
        let given = |keys: &[(&'static str, bool)]| keys.iter().find(|(_, given)| *given).map(|(key, _)| *key);
        let Some(address) = self.address()? else {
            let stray = given(&[
                ("name", self.served_name.is_some()),
                ("server", self.server.is_some()),
                ("api_key_env", self.api_key_env.is_some()),
                ("concurrency", self.concurrency.is_some()),
                ("stall_seconds", self.stall_seconds.is_some()),
            ]);
            return stray.map_or(Ok(()), |key| bail!("`{key}` goes with `endpoint`"));
        };
        if let Some(key) = given(&[
            ("file", self.file.is_some()),
            ("revision", self.revision.is_some()),
            ("sha256", self.sha256.is_some()),
            ("quantize", self.quantize.is_some()),
            ("template", self.template.is_some()),
            ("reasoning", self.reasoning.is_some()),
            ("draft", self.draft.is_some()),
        ]) {
            bail!("`{key}` does not go with `endpoint`: the server decides it");
        }
        ensure!(
            !(address.has_login() && self.api_key_env.is_some()),
            "give `api_key_env` or a user and password in `endpoint`, not both"
        );
        ensure!(self.concurrency != Some(0), "`concurrency` must be at least 1");
        self.stall_seconds.map_or(Ok(()), validate_stall)
    }
}

pub(super) fn validate_stall(seconds: f64) -> Result<()> {
    ensure!(seconds > 0.0 && seconds <= 86_400.0, "`stall_seconds` must be above 0 and at most a day");
    Ok(())
}

pub(super) fn validate_sampling(sampling: Sampling) -> Result<()> {
    let Sampling { temperature, top_p, repeat_penalty, presence_penalty, frequency_penalty, .. } = sampling;
    ensure!((0.0..=5.0).contains(&temperature), "`temperature` must be from 0 to 5, not {temperature}");
    ensure!(top_p > 0.0 && top_p <= 1.0, "`top_p` must be above 0 and at most 1, not {top_p}");
    ensure!((1.0..=2.0).contains(&repeat_penalty), "`repeat_penalty` must be from 1 to 2, not {repeat_penalty}");
    for (key, penalty) in [("presence_penalty", presence_penalty), ("frequency_penalty", frequency_penalty)] {
        ensure!((-2.0..=2.0).contains(&penalty), "`{key}` must be from -2 to 2, not {penalty}");
    }
    Ok(())
}
