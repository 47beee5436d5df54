//! Ollama's store: `manifests/HOST/NAMESPACE/MODEL/TAG` lists a model's layers, each kept as `blobs/sha256-DIGEST`.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    go_template,
    model::{App, InstalledModel},
};
use crate::{
    cabinet::{Model, digest, folder_from_env, model::validate_sampling},
    domain::{Sampling, text},
};

/// Where Ollama's Linux service keeps its models.
const SERVICE_FOLDER: &str = "/usr/share/ollama/.ollama/models";
const USE_A_GGUF: &str = "get a GGUF of it with: council fetch-models --model OWNER/REPO:QUANT";

#[derive(Deserialize)]
struct Manifest {
    layers: Option<Vec<Layer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Layer {
    media_type: String,
    digest: String,
}

/// The part of a Modelfile's parameters that is its maker's advice on sampling.
#[derive(Default, Deserialize)]
struct Parameters {
    temperature: Option<f32>,
    top_k: Option<i32>,
    top_p: Option<f32>,
    repeat_penalty: Option<f32>,
}

/// One model's layers, in the store that holds them.
struct Image<'a> {
    store: &'a Path,
    name: &'a str,
    layers: Vec<Layer>,
}

pub fn folders() -> Vec<PathBuf> {
    if let Some(given) = folder_from_env("OLLAMA_MODELS") {
        return vec![given];
    }
    let service = cfg!(target_os = "linux").then(|| SERVICE_FOLDER.into());
    env::home_dir().map(|home| home.join(".ollama/models")).into_iter().chain(service).collect()
}

/// `manifests` are paths from the store's folder of that name.
pub fn models(store: &Path, manifests: &[String]) -> Vec<InstalledModel> {
    let installed = |manifest: &String| {
        let names = names(manifest)?;
        let model = Image::open(store, manifest, &names[0]).and_then(|image| image.model());
        Some(InstalledModel { app: App::Ollama, model, names })
    };
    manifests.iter().filter_map(installed).collect()
}

/// The name that `ollama list` shows, and the others that Ollama takes for it.
fn names(manifest: &str) -> Option<Vec<String>> {
    let [host, namespace, model, tag] = manifest.split('/').collect::<Vec<_>>()[..] else { return None };
    let mut forms = vec![format!("{host}/{namespace}/{model}"), format!("{namespace}/{model}"), model.into()];
    let shown = match (host, namespace) {
        ("registry.ollama.ai", "library") => 2,
        ("registry.ollama.ai", _) => 1,
        _ => 0,
    };
    // `OWNER/REPO:QUANT` finds what was pulled from the hub, too.
    forms.truncate(shown.max(1) + 1);
    forms.swap(0, shown);
    let mut names: Vec<_> = forms.iter().map(|form| format!("{form}:{tag}")).collect();
    names.extend(forms.into_iter().filter(|_| tag == "latest"));
    names.push(format!("ollama:{}", names[0]));
    Some(names)
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&text::read_file(path)?).with_context(|| format!("cannot read {}", path.display()))
}

fn damaged(name: &str, fault: impl std::fmt::Display) -> anyhow::Error {
    anyhow::anyhow!("Ollama's {name} is damaged: {fault:#}\nRun: ollama pull {name}")
}

impl<'a> Image<'a> {
    fn open(store: &'a Path, manifest: &str, name: &'a str) -> Result<Self> {
        let manifest: Manifest =
            read_json(&store.join("manifests").join(manifest)).map_err(|fault| damaged(name, fault))?;
        Ok(Self { store, name, layers: manifest.layers.unwrap_or_default() })
    }

    /// Its projector, for images, and its system prompt have no use here.
    fn model(&self) -> Result<Model> {
        let name = self.name;
        ensure!(
            self.blobs("adapter")?.is_empty(),
            "Ollama's {name} has a LoRA adapter, which council cannot apply; merge it into a GGUF, and give its path"
        );
        let path = match &self.blobs("model")?[..] {
            [weights] => weights.clone(),
            [] if self.layers.is_empty() => bail!("Ollama runs {name} in its cloud, and has no weights of it here"),
            _ => bail!("Ollama does not keep {name} as one GGUF; {USE_A_GGUF}"),
        };
        let template = self.blobs("template")?.pop().map(|path| text::read_file(&path)).transpose()?;
        Ok(Model {
            name: name.into(),
            path: Some(path),
            sampling: self.sampling().with_context(|| format!("the parameters of Ollama's {name}"))?,
            fallback_template: template.as_deref().map(go_template::to_jinja),
            own_remedy: Some(format!(
                "If it is damaged, run: ollama pull {name}\nIf it is in a form that only Ollama reads, {USE_A_GGUF}\n\
                 Otherwise give --model another."
            )),
            ..Model::default()
        })
    }

    fn sampling(&self) -> Result<Sampling> {
        let given: Parameters =
            self.blobs("params")?.pop().map_or(Ok(Parameters::default()), |path| read_json(&path))?;
        let usual = Sampling::default();
        let sampling = Sampling {
            temperature: given.temperature.unwrap_or(usual.temperature),
            // A negative top-k, a top-p of 0 and a penalty below 1 are all ways to write "off".
            top_k: given.top_k.and_then(|top_k| top_k.try_into().ok()).unwrap_or(usual.top_k),
            top_p: given.top_p.filter(|top_p| *top_p > 0.0).unwrap_or(usual.top_p),
            repeat_penalty: given.repeat_penalty.map_or(usual.repeat_penalty, |penalty| penalty.max(1.0)),
            ..usual
        };
        validate_sampling(sampling).map(|()| sampling)
    }

    /// The file of each layer of a kind.
    fn blobs(&self, kind: &str) -> Result<Vec<PathBuf>> {
        let blob = |layer: &Layer| {
            let sha256 = layer.digest.strip_prefix("sha256:").filter(|sha256| digest::is_sha256(sha256));
            let sha256 = sha256.with_context(|| format!("its manifest has the digest {:?}", layer.digest))?;
            let path = self.store.join(format!("blobs/sha256-{sha256}"));
            ensure!(path.try_exists()?, "its {kind} blob {} is missing", path.display());
            Ok(path)
        };
        let media_type = format!("application/vnd.ollama.image.{kind}");
        let layers = self.layers.iter().filter(|layer| layer.media_type == media_type);
        layers.map(blob).collect::<Result<_>>().map_err(|fault| damaged(self.name, fault))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_has_the_names_that_ollama_takes_for_it() {
        let names = |manifest| names(manifest).unwrap_or_default().join(" ");
        assert_eq!(
            names("registry.ollama.ai/library/qwen3/8b"),
            "qwen3:8b library/qwen3:8b registry.ollama.ai/library/qwen3:8b ollama:qwen3:8b"
        );
        assert_eq!(
            names("registry.ollama.ai/firm/tax/latest"),
            "firm/tax:latest registry.ollama.ai/firm/tax:latest firm/tax registry.ollama.ai/firm/tax \
             ollama:firm/tax:latest"
        );
        assert_eq!(
            names("hf.co/lab/m-GGUF/Q8_0"),
            "hf.co/lab/m-GGUF:Q8_0 lab/m-GGUF:Q8_0 ollama:hf.co/lab/m-GGUF:Q8_0"
        );
        assert_eq!(names("registry.ollama.ai/stray"), "");
    }
}
