//! A person's marks of an answer against its case's rubric.

use std::path::PathBuf;

use anyhow::Result;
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
}

/// The folder of marks, with a file for each marked run.
#[derive(Clone, Debug)]
pub struct Marks {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct MarksFile {
    marks: Vec<Mark>,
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

impl Marks {
    pub fn new(home: &Home) -> Self {
        Self { folder: home.marks() }
    }

    fn path(&self, run: &str) -> PathBuf {
        self.folder.join(format!("{run}.json"))
    }

    /// A mark for each item of the rubric, in order. An item that has been reworded is unmarked again.
    pub fn read(&self, run: &str, case: &Case) -> Result<Vec<Mark>> {
        let MarksFile { marks: saved } = json_files::read(&self.path(run), FORMAT)?.unwrap_or_default();
        let mark = |item| Mark { met: saved.iter().find(|mark| mark.item == item).and_then(|mark| mark.met), item };
        Ok(Item::all(case).into_iter().map(mark).collect())
    }

    pub fn write(&self, run: &str, marks: &[Mark]) -> Result<()> {
        json_files::write(&self.path(run), FORMAT, &MarksFile { marks: marks.into() })
    }

    pub fn delete(&self, run: &str) -> Result<()> {
        json_files::delete(&self.path(run))
    }
}
