//! A case across the modes: its row in the summary, and its page.

use minijinja::{Value, context, value::Serde};
use serde::Serialize;

use crate::{
    cabinet::Case,
    domain::Run,
    regex,
    runs::{ComparedRun, Comparison, Figures, Item, Mark, Measure, Met},
    web::view::Outcome,
};

#[derive(Serialize)]
pub struct CaseRow<'a> {
    /// In the comparison's cases.
    pub place: usize,
    /// Its own page, or that of its only run.
    pub href: String,
    title: &'a str,
    tests: &'a str,
    runs: usize,
    /// For each mode, unless it did not run this case.
    results: Vec<Option<Outline>>,
    #[serde(skip)]
    case: &'a Case,
    /// By mode.
    #[serde(skip)]
    entries: Vec<Vec<&'a ComparedRun>>,
}

/// How one mode did on one case.
#[derive(Serialize)]
struct Outline {
    runs: usize,
    answered: usize,
    degraded: usize,
    must: Option<Cell>,
    keyed_right: usize,
    keyed: usize,
    seconds: Option<Cell>,
    errors: Option<Cell>,
}

/// How often a mode's marked answers did what an item says.
#[derive(Serialize)]
struct Count {
    yes: usize,
    of: usize,
}

impl<'a> CaseRow<'a> {
    /// The cases that have a run.
    pub fn all(comparison: &'a Comparison) -> Vec<Self> {
        let mut grid = vec![vec![Vec::new(); comparison.modes.len()]; comparison.cases.len()];
        comparison.entries.iter().for_each(|entry| grid[entry.case][entry.mode].push(entry));
        grid.into_iter().enumerate().filter_map(|(place, entries)| Self::new(comparison, place, entries)).collect()
    }

    fn new(comparison: &'a Comparison, place: usize, entries: Vec<Vec<&'a ComparedRun>>) -> Option<Self> {
        let (case, first) = (&comparison.cases[place], entries.iter().flatten().next()?);
        let runs = entries.iter().map(Vec::len).sum();
        let outline = |(mode, entries): (usize, &Vec<&ComparedRun>)| {
            let figures = (!entries.is_empty()).then(|| Figures::over(comparison, mode, entries))?;
            let (metrics, cell) = (&figures.metrics, |measure| Cell::of(&figures, measure));
            Some(Outline {
                runs: metrics.runs,
                answered: metrics.answered,
                degraded: metrics.degraded,
                must: cell(Measure::Must),
                keyed_right: metrics.keyed_right.count,
                keyed: metrics.keyed_right.of,
                seconds: cell(Measure::Seconds),
                errors: cell(Measure::Errors).filter(|_| metrics.errors_per_answer > Some(0.0)),
            })
        };
        let alone = runs == 1 && comparison.sweep.is_none();
        Some(Self {
            place,
            href: if alone { run_page(&first.run) } else { format!("case-{}.html", place + 1) },
            title: case.title.as_ref().unwrap_or(&case.question),
            tests: &case.tests,
            runs,
            results: entries.iter().enumerate().map(outline).collect(),
            case,
            entries,
        })
    }

    pub fn has_page(&self) -> bool {
        self.href.starts_with("case-")
    }

    pub fn values(&self, comparison: &Comparison) -> Value {
        let ran: Vec<_> = self.entries.iter().enumerate().filter(|(_, entries)| !entries.is_empty()).collect();
        let columns = ran.iter().map(|(mode, entries)| {
            let answers: Vec<_> = entries.iter().map(|entry| self.answer(entry)).collect();
            context! { mode => Serde(&comparison.modes[*mode]), series => *mode, answers }
        });
        let rubric = Item::all(self.case).into_iter().enumerate().map(|(place, item)| {
            let counts: Vec<_> = ran.iter().map(|(_, entries)| count(entries, place)).collect();
            context! { label => item.level.to_string(), item => Serde(item), counts => Serde(counts) }
        });
        context! {
            case => Serde(self.case),
            right => self.case.key.as_ref().map(|key| key.right()),
            columns => columns.collect::<Vec<_>>(),
            rubric => rubric.collect::<Vec<_>>(),
            marked => self.entries.iter().flatten().any(|entry| Mark::complete(&entry.marks)),
        }
    }

    /// Shaped as a run's view is, as far as the answer's macros read one.
    fn answer(&self, ComparedRun { run, summary, .. }: &ComparedRun) -> Value {
        let read = self.case.key.as_ref().and_then(|key| summary.concluded(key));
        let shown = context! {
            status => run.status.to_string(),
            error => run.error.clone(),
            warnings => Serde(&run.warnings),
            notes => Serde(&run.notes),
            review => Serde(&run.review),
            settings => context! { council => Serde(&run.settings.council) },
            seconds => run.seconds,
        };
        context! {
            href => run_page(run),
            read,
            run => shown,
            ..Value::from(Serde(Outcome::new(run)))
        }
    }
}

fn count(entries: &[&ComparedRun], item: usize) -> Count {
    let marks = entries.iter().filter(|entry| Mark::complete(&entry.marks)).map(|entry| entry.marks[item].met);
    let with = |wanted| marks.clone().filter(|met| *met == Some(wanted)).count();
    Count { yes: with(Met::Yes), of: with(Met::Yes) + with(Met::No) }
}

/// A measure as a table shows it.
#[derive(Serialize)]
pub struct Cell {
    shown: String,
    range: Option<String>,
}

impl Cell {
    pub fn of(figures: &Figures, measure: Measure) -> Option<Self> {
        let spread = figures.measures.get(&measure)?;
        Some(Self { shown: measure.unit().show(spread.value), range: spread.range(measure.unit()) })
    }
}

/// An id is a file's name, which a user may have changed to anything.
pub fn run_page(run: &Run) -> String {
    let plain =
        regex!("[^0-9a-z-]").replace_all(&run.id, |odd: &regex::Captures<'_>| format!("_{}", hex::encode(&odd[0])));
    format!("run-{plain}.html")
}
