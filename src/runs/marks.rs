//! A person's marks of an answer against its case's rubric.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::json_files;
use crate::cabinet::{Case, Home, Rubric};

const FORMAT: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Must,
    Should,
    #[strum(serialize = "Red flag")]
    RedFlag,
}

/// One line of a rubric. Each is judged on the final answer, which is all that every mode has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    /// The seat that the rubric lists it under.
    pub field: String,
    pub level: Level,
    pub text: String,
}

/// Whether the answer does what the item says. For a red flag, `Yes` is the bad mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Met {
    #[serde(rename = "yes")]
    Yes,
    #[serde(rename = "no")]
    No,
    /// Left out of the scores.
    #[serde(rename = "n/a")]
    NotApplicable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    #[serde(flatten)]
    pub item: Item,
    /// None until it is marked.
    pub met: Option<Met>,
    /// It was made or changed after the answer's mode was shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub after_reveal: bool,
}

/// The folder of marks, with a file for each marked run.
#[derive(Clone, Debug)]
pub struct Marks {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct MarksFile {
    marks: Vec<Mark>,
    /// The marker has been shown the answer's mode.
    #[serde(default)]
    revealed: bool,
}

impl Item {
    pub fn all(case: &Case) -> Vec<Self> {
        let mut items = Vec::new();
        for (field, Rubric { must, should, red_flags }) in &case.rubric {
            for (level, texts) in [(Level::Must, must), (Level::Should, should), (Level::RedFlag, red_flags)] {
                items.extend(texts.iter().map(|text| Self { field: field.clone(), level, text: text.clone() }));
            }
        }
        items
    }
}

impl Mark {
    /// Whether there is a rubric and all of it is marked. Only then do the marks count.
    pub fn complete(marks: &[Self]) -> bool {
        !marks.is_empty() && marks.iter().all(|mark| mark.met.is_some())
    }
}

impl MarksFile {
    fn of(&self, case: &Case) -> Vec<Mark> {
        let saved = |item: &Item| self.marks.iter().find(|mark| mark.item == *item).cloned();
        let mark = |item| saved(&item).unwrap_or(Mark { item, met: None, after_reveal: false });
        Item::all(case).into_iter().map(mark).collect()
    }
}

impl Marks {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.marks() }
    }

    fn path(&self, run: &str) -> PathBuf {
        self.folder.join(format!("{run}.json"))
    }

    fn load(&self, run: &str) -> Result<MarksFile> {
        Ok(json_files::read(&self.path(run), FORMAT)?.unwrap_or_default())
    }

    /// Holds a lock throughout, so that neither of two markers undoes the other's change.
    fn update(&self, run: &str, change: impl FnOnce(&mut MarksFile)) -> Result<()> {
        let lock = Home::open_lock(&self.folder.with_extension("lock")).context("cannot save the marks")?;
        lock.lock()?;
        let mut file = self.load(run)?;
        change(&mut file);
        json_files::write(&self.path(run), FORMAT, &file)
    }

    /// A mark for each item of the rubric, in order. An item that has been reworded is unmarked again.
    pub fn read(&self, run: &str, case: &Case) -> Result<Vec<Mark>> {
        Ok(self.load(run)?.of(case))
    }

    /// `given` is in the rubric's order. A blank leaves an earlier mark as it is.
    pub fn set(&self, run: &str, case: &Case, given: impl Iterator<Item = Option<Met>>) -> Result<()> {
        self.update(run, |file| {
            file.marks = file.of(case);
            for (mark, met) in file.marks.iter_mut().zip(given).filter(|(mark, met)| met.is_some() && *met != mark.met)
            {
                (mark.met, mark.after_reveal) = (met, file.revealed);
            }
        })
    }

    /// Later changes to this run's marks are not blind.
    pub fn note_reveal(&self, run: &str) -> Result<()> {
        if self.load(run)?.revealed { Ok(()) } else { self.update(run, |file| file.revealed = true) }
    }

    pub fn delete(&self, run: &str) -> Result<()> {
        json_files::delete_with_draft(&self.path(run))
    }
}
