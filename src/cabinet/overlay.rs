//! Lays a user's `models.toml` over the built-in one.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use toml::{Table, Value};

use super::TemplateName;

/// These describe one particular file, so a new `repo` or `path` inherits none of them.
const SOURCE_KEYS: [&str; 6] = ["repo", "revision", "file", "path", "sha256", "quantize"];

/// Tables merge key by key, and other values replace. Paths in `user` count from `folder`.
pub fn overlay(built_in: &mut Table, mut user: Table, folder: &Path) {
    anchor_paths(&mut user, folder);
    merge(built_in, user);
}

fn merge(base: &mut Table, over: Table) {
    let moved = |key| over.get(key).is_some_and(|source| source.is_str() && base.get(key) != Some(source));
    if moved("repo") || moved("path") {
        base.retain(|key, _| !SOURCE_KEYS.contains(&key));
    }
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => merge(inner, value),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn anchor_paths(user: &mut Table, folder: &Path) {
    for (section, key) in [("models", "path"), ("models", "template"), ("seats", "prompt")] {
        let Some(Value::Table(entries)) = user.get_mut(section) else { continue };
        for (_, entry) in entries.iter_mut() {
            if let Some(Value::String(path)) = entry.get_mut(key)
                && !(key == "template" && TemplateName::from_str(path).is_ok())
            {
                *path = anchored(path, folder).to_string_lossy().into_owned();
            }
        }
    }
}

fn anchored(path: &str, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}
