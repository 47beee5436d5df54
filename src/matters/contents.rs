//! Adds documents, facts and names to a matter, and removes them. A change is made whole or not at all.

use std::{
    fs,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use indexmap::IndexSet;
use serde::Deserialize;

use super::{
    Matter, Matters,
    matter::{self, one_line},
};
use crate::{
    cabinet::Home,
    documents,
    domain::{Refusal, text},
    refuse,
    runs::json_files,
};

/// Every call is given all the facts. This is about 1,000 tokens.
const FACT_CHARS: usize = 4_000;
const NAME_CHARS: usize = 20_000;

/// What to add or remove.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Contents {
    /// To remove one, its last part will do, and so will an upload's name.
    pub paths: Vec<PathBuf>,
    /// To remove one, its number will do.
    pub facts: Vec<String>,
    pub private_names: Vec<String>,
    /// Each file's name and bytes. It replaces any upload of that name.
    #[serde(skip)]
    pub uploads: Vec<(String, Vec<u8>)>,
}

impl Contents {
    pub fn is_empty(&self) -> bool {
        self.paths.len() + self.facts.len() + self.private_names.len() + self.uploads.len() == 0
    }

    fn add_to(self, matter: &mut Matter) -> Result<()> {
        matter.paths.extend(self.paths);
        add_lines(&mut matter.facts, &self.facts, "facts", FACT_CHARS)?;
        add_lines(&mut matter.private_names, &self.private_names, "names", NAME_CHARS)?;
        for (name, bytes) in self.uploads {
            Home::write(&matter.upload_path(&name), &bytes).with_context(|| format!("cannot keep {name}"))?;
            matter.uploads.insert(name);
        }
        Ok(())
    }

    fn remove_from(self, matter: &mut Matter) -> Result<()> {
        let before = matter.clone();
        for fact in &self.facts {
            let numbered = || before.facts.get_index(fact.trim().parse::<usize>().ok()?.checked_sub(1)?);
            let Some(fact) = before.facts.get(&one_line(fact)).or_else(numbered) else {
                refuse!("the matter has no fact `{fact}`")
            };
            matter.facts.shift_remove(fact);
        }
        for name in &self.private_names {
            let Some(name) = before.private_names.get(&one_line(name)) else {
                refuse!("the matter masks no name `{name}`")
            };
            matter.private_names.shift_remove(name);
        }
        for given in &self.paths {
            match given.to_str().filter(|name| before.uploads.contains(*name)) {
                Some(upload) => matter.uploads.shift_remove(upload),
                None => matter.paths.shift_remove(listed_path(&before, given)?),
            };
        }
        before.uploads.difference(&matter.uploads).try_for_each(|name| json_files::delete(&before.upload_path(name)))
    }
}

impl Matters {
    pub fn create(&self, name: &str, contents: Contents) -> Result<Matter> {
        matter::checked_name(name)?;
        let contents = self.checked(contents)?;
        self.create_with(name, |matter| contents.add_to(matter))
    }

    pub fn add(&self, name: &str, contents: Contents) -> Result<Matter> {
        self.open(name)?;
        let contents = self.checked(contents)?;
        self.update(name, |matter| contents.add_to(matter))
    }

    /// A file of the user's own is only forgotten.
    pub fn remove(&self, name: &str, contents: Contents) -> Result<Matter> {
        self.update(name, |matter| contents.remove_from(matter))
    }

    /// With whole paths, once every file is known to be readable.
    fn checked(&self, contents: Contents) -> Result<Contents> {
        let paths = contents.paths.iter().map(|path| self.checked_path(path)).collect::<Result<Vec<_>>>()?;
        documents::read(&paths)?;
        documents::read_bytes(contents.uploads.clone())?;
        Ok(Contents { paths, ..contents })
    }

    fn checked_path(&self, given: &Path) -> Result<PathBuf> {
        let shown = given.display();
        let real = fs::canonicalize(given).with_context(|| format!("cannot read {shown}")).map_err(Refusal::of)?;
        let ours = [self.home.matters(), self.home.runs()].map(|folder| resolved(&folder));
        if !real.is_file() && !real.is_dir() {
            refuse!("{shown} cannot be read again at each question; save it as a file");
        } else if ours.iter().any(|folder| folder.starts_with(&real) || real.starts_with(folder)) {
            refuse!("{shown} would take in council's own records, and so other matters; name the client's files");
        } else if given.to_str().is_none() {
            refuse!("the name of {shown} is not Unicode; rename it");
        }
        // A link stays one, since the user may point it at a newer file.
        Ok(path::absolute(given)?.components().collect())
    }
}

/// With the links above it followed. It need not exist yet.
fn resolved(folder: &Path) -> PathBuf {
    let above = || Some(resolved(folder.parent()?).join(folder.file_name()?));
    fs::canonicalize(folder).ok().or_else(above).unwrap_or_else(|| folder.into())
}

fn add_lines(lines: &mut IndexSet<String>, given: &[String], kind: &str, most_chars: usize) -> Result<()> {
    for line in given {
        let line = one_line(&text::typed(&format!("one of the {kind}"), line)?);
        if line.is_empty() {
            refuse!("one of the {kind} is empty");
        }
        lines.insert(line);
    }
    let chars: usize = lines.iter().map(|line| line.chars().count()).sum();
    if chars > most_chars {
        refuse!("a matter's {kind} may hold {most_chars} characters in all, and these would be {chars}");
    }
    Ok(())
}

fn listed_path<'a>(matter: &'a Matter, given: &Path) -> Result<&'a PathBuf> {
    let whole = path::absolute(given).ok().and_then(|whole| matter.paths.get(&whole));
    let ends_so = |path: &&PathBuf| given.file_name().is_some() && path.ends_with(given);
    match (whole, &matter.paths.iter().filter(ends_so).collect::<Vec<_>>()[..]) {
        (Some(path), _) | (None, &[path]) => Ok(path),
        (None, []) => refuse!("the matter has no document `{}`; see `council matter show`", given.display()),
        (None, _) => refuse!("several of the matter's paths end in `{}`; give the whole path", given.display()),
    }
}
