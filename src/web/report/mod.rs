//! The static report: a summary, a page for each case and each run, and the prompts.

mod cases;
mod summary;

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use minijinja::{context, value::Serde};
use serde::Serialize;

use self::cases::{CaseRow, run_page};
use super::{site, templates, view::RunView};
use crate::{
    domain::Role,
    runs::{ComparedRun, Comparison},
};

enum Page<'a> {
    Summary,
    Prompts,
    Stylesheet,
    Case(&'a CaseRow<'a>),
    Run(&'a ComparedRun),
}

/// Writes the site, and returns the path of its first page.
pub fn write(comparison: &Comparison, folder: &Path) -> Result<PathBuf> {
    let rows = CaseRow::all(comparison);
    let mut pages = vec![Page::Summary, Page::Prompts, Page::Stylesheet];
    pages.extend(rows.iter().filter(|row| row.has_page()).map(Page::Case));
    pages.extend(comparison.entries.iter().map(Page::Run));
    let names: Vec<_> = pages.iter().map(Page::name).collect();
    site::write(folder, &names, |place| pages[place].render(comparison, &rows))?;
    Ok(folder.join(&names[0]))
}

impl Page<'_> {
    fn name(&self) -> String {
        match self {
            Self::Summary => "index.html".into(),
            Self::Prompts => "prompts.html".into(),
            Self::Stylesheet => "style.css".into(),
            Self::Case(row) => row.href.clone(),
            Self::Run(entry) => run_page(&entry.run),
        }
    }

    fn render(&self, comparison: &Comparison, rows: &[CaseRow<'_>]) -> Result<String> {
        match self {
            Self::Summary => templates::render("report/index.html", summary::values(comparison, rows)),
            Self::Prompts => {
                templates::render("report/prompts.html", context! { prompts => Serde(prompts(comparison)) })
            }
            Self::Stylesheet => Ok(templates::STYLESHEET.into()),
            Self::Case(row) => templates::render("report/case.html", row.values(comparison)),
            Self::Run(entry) => {
                let row = rows.iter().find(|row| row.place == entry.case);
                let values = context! {
                    view => Serde(RunView::new(&entry.run)),
                    mode => Serde(&comparison.modes[entry.mode]),
                    series => entry.mode,
                    title => comparison.cases[entry.case].title.clone(),
                    case_href => row.filter(|row| row.has_page()).map(|row| row.href.clone()),
                };
                templates::render("report/run.html", values)
            }
        }
    }
}

#[derive(Serialize)]
struct SentPrompt<'a> {
    text: &'a str,
    /// Its phase, and seat where seats differ.
    names: IndexSet<String>,
    modes: IndexSet<&'a str>,
}

/// Each system prompt that was really sent, once.
fn prompts(comparison: &Comparison) -> Vec<SentPrompt<'_>> {
    let mut prompts = IndexMap::new();
    for ComparedRun { run, mode, .. } in &comparison.entries {
        for call in &run.calls {
            for text in call.messages.iter().filter(|sent| sent.role == Role::System).map(|sent| &sent.content) {
                let new = || SentPrompt { text, names: IndexSet::new(), modes: IndexSet::new() };
                let prompt = prompts.entry(text).or_insert_with(new);
                prompt.names.insert(format!("{} ({})", call.phase, call.seat));
                prompt.modes.insert(&comparison.modes[*mode].name);
            }
        }
    }
    prompts.into_values().collect()
}
