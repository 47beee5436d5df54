//! LM Studio's folder of models, which holds `PUBLISHER/REPO/FILE` as the hub does.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::anyhow;
use etcetera::BaseStrategy;
use indexmap::IndexSet;
use serde::Deserialize;

use super::model::{App, InstalledModel};
use crate::{
    cabinet::{
        Home, Model,
        locate::{is_projector, shard_names},
    },
    domain::text,
    regex,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    downloads_folder: PathBuf,
}

/// The folder that its settings name, and its default one.
pub fn folders() -> IndexSet<PathBuf> {
    let Some(home) = home() else { return IndexSet::new() };
    // Earlier versions keep their settings with the platform's.
    let platform = etcetera::base_strategy::choose_native_strategy().ok();
    let platform = platform.map(|base| if cfg!(target_os = "macos") { base.data_dir() } else { base.config_dir() });
    let settings = [Some(home.clone()), platform.map(|folder| folder.join("LM Studio"))].into_iter().flatten();
    let mut settings = settings.filter_map(|folder| Home::read_note::<Settings>(&folder.join("settings.json")));
    let chosen = settings.next().map(|settings| settings.downloads_folder).filter(|folder| folder.is_absolute());
    chosen.into_iter().chain([home.join("models")]).collect()
}

/// As LM Studio's own tools find it.
fn home() -> Option<PathBuf> {
    let user = env::home_dir()?;
    let pointed = text::read_file(&user.join(".lmstudio-home-pointer")).ok().map(|folder| user.join(folder.trim()));
    let older = Some(user.join(".cache/lm-studio")).filter(|folder| folder.exists());
    Some(pointed.or(older).unwrap_or_else(|| user.join(".lmstudio")))
}

/// `files` are paths from `folder`.
pub fn models(folder: &Path, files: &[String]) -> Vec<InstalledModel> {
    let ggufs = files.iter().filter(|file| file.to_lowercase().ends_with(".gguf") && !is_projector(file));
    let first_shards: IndexSet<_> = ggufs.map(|file| shard_names(file).swap_remove(0)).collect();
    let weights = files.iter().filter(|file| file.ends_with(".safetensors"));
    let mlx_repos: IndexSet<_> = weights.filter_map(|file| Some(file.rsplit_once('/')?.0)).collect();
    let ggufs = first_shards.iter().map(|file| gguf(folder, file));
    ggufs.chain(mlx_repos.into_iter().map(mlx)).collect()
}

/// It goes by its file, its repo, and the key that `lms ls` shows, such as `qwen3-8b` or `qwen3-8b@q4_k_m`.
fn gguf(folder: &Path, file: &str) -> InstalledModel {
    let path = folder.join(file);
    let model = Model::of_file(&path);
    let mut names = vec![model.name.clone()];
    if let [publisher, repo, .., file_name] = file.split('/').collect::<Vec<_>>()[..] {
        let key = regex!("(?i)-gguf$").replace(repo, "");
        names.extend([file, file_name, repo, &key].map(String::from));
        names.extend([format!("{publisher}/{repo}"), format!("{publisher}/{key}")]);
        if let Some(quant) = regex!(r"(?i)[-._](I?Q\d\w*|B?F16|F32|MXFP4)\b").captures(file_name) {
            names.extend([format!("{key}@{}", &quant[1]), format!("{publisher}/{repo}:{}", &quant[1])]);
        }
    }
    names.push(path.to_string_lossy().into());
    InstalledModel { app: App::LmStudio, names, model: Ok(model) }
}

fn mlx(repo: &str) -> InstalledModel {
    let fault = anyhow!("LM Studio has {repo} in MLX's format, which llama.cpp cannot run; download its GGUF there");
    let names = [repo.rsplit('/').next().unwrap_or(repo), repo].map(String::from).into();
    InstalledModel { app: App::LmStudio, names, model: Err(fault) }
}
