//! Lays a user's `models.toml` over the built-in one.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::{TemplateName, prompts};
use crate::{domain::text, regex};

/// These describe one particular file, so a new `repo`, `path` or `endpoint` inherits none of them.
const SOURCE_KEYS: [&str; 6] = ["repo", "revision", "file", "path", "sha256", "quantize"];
/// A server has its own.
const ENGINE_KEYS: [&str; 2] = ["template", "draft"];

/// Reads a user's file. An error quotes the line at fault, unless that may hold a credential.
pub fn parse<T: DeserializeOwned>(user: &str) -> Result<T> {
    toml::from_str(user).map_err(|error| {
        let before = error.span().and_then(|span| user.get(..span.start)).unwrap_or_default();
        let index = before.matches('\n').count();
        let error = match regex!("(?i)://|key|token|secret|pass").is_match(user.lines().nth(index).unwrap_or_default())
        {
            true => anyhow!("line {}: {}", index + 1, error.message()),
            false => error.into(),
        };
        if user.parse::<Table>().is_ok() { error } else { text::blame_typography(error, user, index + 1) }
    })
}

/// Tables merge key by key, and other values replace. Paths in `user` count from `folder`.
pub fn overlay(built_in: &mut Table, mut user: Table, folder: &Path) {
    anchor_paths(&mut user, folder);
    merge(built_in, user);
}

fn merge(base: &mut Table, over: Table) {
    let moved = |key| over.get(key).is_some_and(|source| source.is_str() && base.get(key) != Some(source));
    let served = moved("endpoint");
    if served || moved("repo") || moved("path") {
        base.retain(|key, _| !(SOURCE_KEYS.contains(&key) || served && ENGINE_KEYS.contains(&key)));
    }
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(value)) => merge(inner, value),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

fn anchor_paths(user: &mut Table, folder: &Path) {
    // `built_in` tells the names that are not paths.
    let anchor = |entry: &mut Value, key: &str, built_in: &dyn Fn(&str) -> bool| {
        if let Some(Value::String(path)) = entry.get_mut(key).filter(|value| !value.as_str().is_some_and(built_in)) {
            *path = folder.join(expand_home(Path::new(path))).to_string_lossy().into_owned();
        }
    };
    let addition =
        |entry: &mut Value, kind: &str| anchor(entry, kind, &|name| prompts::built_in_addition(kind, name).is_some());
    // No key below means anything else in another section.
    for (_, entry) in user.iter_mut().filter_map(|(_, section)| section.as_table_mut()).flatten() {
        anchor(entry, "path", &|_| false);
        anchor(entry, "prompt", &|_| false);
        anchor(entry, "template", &|name| TemplateName::from_str(name).is_ok());
        addition(entry, "brief");
        entry
            .get_mut("members")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
            .for_each(|member| addition(member, "role"));
    }
}

/// A leading `~` becomes the user's home folder.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
