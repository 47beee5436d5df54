//! Runs laid out by case and mode, with their marks: a sweep's, or any saved ones.

use anyhow::{Error, Result};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::{Contender, Mark, Marks, RunSummary, Store, Sweep, Sweeps, Trial};
use crate::{
    cabinet::{Case, Home, digest},
    domain::{Run, text},
};

#[derive(Default)]
pub struct Comparison {
    /// None for runs that were not made to be compared.
    pub sweep: Option<Sweep>,
    pub modes: Vec<Contender>,
    /// A question that came from no case is a case with no id.
    pub cases: Vec<Case>,
    pub entries: Vec<ComparedRun>,
    /// Records and marks that would not open, and so are left out.
    pub faults: Vec<Error>,
}

pub struct ComparedRun {
    pub run: Run,
    pub summary: RunSummary,
    /// Places in the comparison's `modes` and `cases`.
    pub mode: usize,
    pub case: usize,
    /// From 0. Always 0 outside a sweep.
    pub repeat: usize,
    pub marks: Vec<Mark>,
}

impl ComparedRun {
    fn new(run: Run, mode: usize, case: usize, repeat: usize) -> Self {
        Self { summary: RunSummary::of(&run), run, mode, case, repeat, marks: Vec::new() }
    }
}

impl Comparison {
    /// A trial whose run was never saved, or has been deleted, has no entry.
    pub fn of_sweep(sweep: Sweep, home: &Home) -> Self {
        let (store, marks) = (Store::new(home), Marks::new(home));
        let mut comparison = Self { modes: sweep.modes.clone(), cases: sweep.cases.clone(), ..Self::default() };
        let load = |trial: &Trial| {
            let id = trial.run.as_ref().filter(|id| store.has(id))?;
            let mode = sweep.modes.iter().position(|mode| mode.name == trial.mode)?;
            let case = sweep.cases.iter().position(|case| case.id == trial.case)?;
            Some(store.load(id).map(|run| {
                let mut entry = ComparedRun::new(run, mode, case, trial.repeat);
                if let Some(share) = trial.seconds {
                    (entry.summary.seconds, entry.summary.untimed) = (share, false);
                }
                entry
            }))
        };
        for entry in sweep.trials.par_iter().filter_map(load).collect::<Vec<_>>() {
            comparison.add(entry, &marks);
        }
        Self { sweep: Some(sweep), ..comparison }
    }

    /// Those of these runs that `wanted` accepts. Runs with the same [`topic`] share a case.
    pub fn of_runs(
        store: &Store,
        ids: &[String],
        wanted: impl Fn(&RunSummary) -> bool + Sync,
        home: &Home,
    ) -> Result<Self> {
        let (marks, known) = (Marks::new(home), Self::known_cases(home)?);
        let (mut comparison, mut modes, mut cases) = (Self::default(), IndexMap::new(), IndexMap::new());
        let is_wanted = |id: &&String| RunSummary::load(store, id).map_or(true, |run| wanted(&run));
        let load = |id: &String| store.load(id).map(|run| (topic(&run), ComparedRun::new(run, 0, 0, 0)));
        for loaded in ids.par_iter().filter(is_wanted).map(load).collect::<Vec<_>>() {
            let entry = loaded.map(|(topic, entry)| {
                let (contender, case) = (contender_of(&entry.run), case_of(&entry.run, &known));
                let (mode_key, case_key) =
                    ((contender.name.clone(), contender.about.clone()), (case.id.clone(), topic));
                let mode = *modes.entry(mode_key).or_insert_with(|| append(&mut comparison.modes, contender));
                let case = *cases.entry(case_key).or_insert_with(|| append(&mut comparison.cases, case));
                ComparedRun { mode, case, ..entry }
            });
            comparison.add(entry, &marks);
        }
        Ok(comparison)
    }

    /// The cases of every sweep that opens, newest first, and then the built-in ones.
    pub fn known_cases(home: &Home) -> Result<Vec<Case>> {
        let (sweeps, mut cases) = (Sweeps::new(home), IndexMap::new());
        let swept = sweeps.ids()?.into_iter().flat_map(|id| sweeps.load(&id)).flat_map(|sweep| sweep.cases);
        for case in swept.chain(Case::built_in().iter().cloned()) {
            cases.entry((case.id.clone(), case.question.clone())).or_insert(case);
        }
        Ok(cases.into_values().collect())
    }

    fn add(&mut self, entry: Result<ComparedRun>, marks: &Marks) {
        match entry {
            Ok(entry) => {
                let marks = marks.read(&entry.run.id, &self.cases[entry.case]).map_err(|fault| self.faults.push(fault));
                self.entries.push(ComparedRun { marks: marks.unwrap_or_default(), ..entry });
            }
            Err(fault) => self.faults.push(fault),
        }
    }

    /// The answers that have a rubric.
    pub fn markable(&self) -> impl Iterator<Item = &ComparedRun> {
        self.entries.iter().filter(|entry| entry.run.answer.is_some() && !entry.marks.is_empty())
    }

    /// How many marks were made or changed with the modes in view.
    pub fn marks_after_reveal(&self) -> usize {
        self.markable().flat_map(|entry| &entry.marks).filter(|mark| mark.after_reveal).count()
    }

    /// How many markable answers are not yet marked in full.
    pub fn unmarked(&self) -> usize {
        self.markable().filter(|entry| !Mark::complete(&entry.marks)).count()
    }
}

/// The same for runs of one question, on the same documents and after the same answer.
fn topic(run: &Run) -> String {
    digest::key(&(&run.question, &run.settings.documents, &run.settings.earlier))
}

fn contender_of(run: &Run) -> Contender {
    let (mode, settings) = (run.chosen_mode(), &run.settings);
    let council = settings.council.as_ref().filter(|_| mode.needs_council());
    let council = council.map(|council| format!(" ({})", council.name)).unwrap_or_default();
    Contender::new(&format!("{mode}:{}{council}", settings.cabinet), mode, settings)
}

fn case_of(run: &Run, known: &[Case]) -> Case {
    Case::asked(known, run.case.as_deref(), &run.question).cloned().unwrap_or_else(|| {
        let files = text::list(run.settings.documents.iter().map(|document| &document.name));
        let title = (!files.is_empty()).then(|| format!("{files}: {}", run.question));
        Case { title, question: run.question.clone(), ..Case::default() }
    })
}

/// Gives the item's place.
fn append<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}
