//! Decides what is loaded when. Sizes, a budget and the waiting calls go in; the next step comes out.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::{context::Extent, footprint::Footprint};

/// The most calls that are decoded together.
pub const MAX_BATCH: usize = 16;
/// Nor does a batch grow past this much context, since attention has to step over the other calls' part of it.
const MAX_BATCH_TOKENS: usize = 32768;

/// A call that is waiting. Files are numbered, so one that several seats use is loaded once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    pub file: usize,
    pub tokens: usize,
    /// How many of those it has in common with the last waiting call of the same file.
    pub shared: usize,
    /// How many it would like kept for the next round.
    pub carried: usize,
}

impl Need {
    pub fn new(file: usize, tokens: usize) -> Self {
        Self { file, tokens, shared: 0, carried: 0 }
    }
}

/// Calls that share a context.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    pub file: usize,
    /// Indices into the waiting calls.
    pub calls: Vec<usize>,
    pub extent: Extent,
}

/// Evict whatever is not `resident`, then load the rest of it, then run the groups side by side.
/// Steps never overlap, so a model in use is never evicted.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub resident: BTreeSet<usize>,
    pub groups: Vec<Group>,
    pub peak: u64,
}

/// A call that does not fit even with nothing else loaded.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortfall {
    pub call: usize,
    pub bytes: u64,
}

pub struct Residency {
    pub files: Vec<Footprint>,
    pub lead: Option<usize>,
    /// More questions may come, so a seat stays loaded while it fits.
    pub keep_warm: bool,
    /// Different seats run at once when all of them fit.
    pub side_by_side: bool,
    /// The most calls in a group.
    pub widest: usize,
}

impl Residency {
    /// `waiting` must not be empty.
    pub fn next(&self, loaded: &BTreeSet<usize>, waiting: &[Need], budget: u64) -> Result<Step, Shortfall> {
        // What is loaded already goes first, which makes for the fewest loads.
        let mut files: IndexSet<_> = waiting.iter().map(|need| need.file).collect();
        files.sort_by_key(|file| !loaded.contains(file));
        let lead = self.lead.filter(|lead| loaded.contains(lead));

        let together = (self.side_by_side && files.len() > 1 && self.lead.is_none_or(|lead| !files.contains(&lead)))
            .then(|| self.step(files.iter().map(|&file| group(waiting, file, self.widest)).collect(), lead));
        let in_turn = |kept| (1..=self.widest).rev().map(move |most| (most, kept));
        let in_turn = in_turn(lead)
            .chain(in_turn(None))
            .map(|(most, kept)| self.step(vec![group(waiting, files[0], most)], kept));
        let Some(mut step) = together.into_iter().chain(in_turn).find(|step| step.peak <= budget) else {
            let call = group(waiting, files[0], 1).calls[0];
            return Err(Shortfall { call, bytes: self.alone(waiting[call]) });
        };

        // Whatever else is loaded stays while it fits, those with calls waiting first.
        let wanted = files.iter().filter(|file| loaded.contains(file));
        for &file in wanted.chain(loaded.iter().filter(|_| self.keep_warm)) {
            let peak = step.peak + self.files[file].weights();
            if peak <= budget && step.resident.insert(file) {
                step.peak = peak;
            }
        }
        Ok(step)
    }

    /// Every step of the rounds ahead, each with the number of its round. Groups index their whole round.
    /// A shortfall is the largest, so a budget that meets it does for every round.
    pub fn plan(
        &self,
        loaded: &BTreeSet<usize>,
        rounds: &[Vec<Need>],
        budget: u64,
    ) -> Result<Vec<(usize, Step)>, (usize, Shortfall)> {
        let calls =
            rounds.iter().enumerate().flat_map(|(number, round)| (0..round.len()).map(move |call| (number, call)));
        let alone = calls.map(|(number, call)| (number, Shortfall { call, bytes: self.alone(rounds[number][call]) }));
        if let Some(worst) = alone.max_by_key(|(_, short)| short.bytes).filter(|(_, short)| short.bytes > budget) {
            return Err(worst);
        }
        let (mut loaded, mut steps) = (loaded.clone(), Vec::new());
        for (number, round) in rounds.iter().enumerate() {
            let mut left: Vec<_> = (0..round.len()).collect();
            while !left.is_empty() {
                let waiting: Vec<_> = left.iter().map(|&call| round[call]).collect();
                let mut step = self.next(&loaded, &waiting, budget).expect("every call fits alone");
                step.groups.iter_mut().flat_map(|group| &mut group.calls).for_each(|call| *call = left[*call]);
                left.retain(|call| step.groups.iter().all(|group| !group.calls.contains(call)));
                loaded.clone_from(&step.resident);
                steps.push((number, step));
            }
        }
        Ok(steps)
    }

    /// The memory in use with these files loaded and nothing running.
    pub fn at_rest(&self, resident: impl IntoIterator<Item = usize>) -> u64 {
        Footprint::idle(&self.files) + resident.into_iter().map(|file| self.files[file].weights()).sum::<u64>()
    }

    fn alone(&self, need: Need) -> u64 {
        self.step(vec![group(&[need], need.file, 1)], None).peak
    }

    fn step(&self, groups: Vec<Group>, kept: Option<usize>) -> Step {
        let resident: BTreeSet<_> = groups.iter().map(|group| group.file).chain(kept).collect();
        let working: u64 = groups.iter().map(|group| self.files[group.file].working(group.extent)).sum();
        Step { peak: self.at_rest(resident.iter().copied()) + working, resident, groups }
    }
}

/// The first `most` waiting calls that use `file`.
fn group(waiting: &[Need], file: usize, most: usize) -> Group {
    let (mut calls, mut tokens) = (Vec::new(), 0);
    for (call, need) in waiting.iter().enumerate().filter(|(_, need)| need.file == file).take(most) {
        let grown = if calls.is_empty() { need.tokens } else { tokens + need.tokens - need.shared };
        if grown > MAX_BATCH_TOKENS && !calls.is_empty() {
            break;
        }
        tokens = grown;
        calls.push(call);
    }
    Group { file, extent: Extent { sequences: calls.len(), tokens }, calls }
}

#[cfg(test)]
mod tests;
