//! Chooses the guessed tokens that ride along in a pass.
//!
//! A guess never decides a token. The sampler picks from the model's logits as it would anyway, and a right guess
//! only means that the logits after it are there already.

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{
    batch::Live,
    context::{Context, Setup},
    costs::{Costs, WIDEST},
    drafter::Drafter,
    inventory::ModelFile,
    lookup::{Guess, Lookup},
};
use crate::domain::Cancel;

/// Guessing must promise this much more than not guessing, since the costs are measurements.
const MARGIN: f64 = 1.02;
/// A reply that ends within this many passes is not held up by measuring.
const FIRST_PASSES: usize = 8;

pub struct Speculator<'a> {
    file: &'a ModelFile,
    setup: Setup,
    /// Used only while one sequence is left: with more, the pass is already shared.
    drafter: Option<Drafter<'a>>,
    /// By place in the context.
    lookups: Vec<Lookup>,
    /// For each live sequence, the length of its text and the lookup's guesses after it.
    open: Vec<(usize, Vec<Guess>)>,
    asked_drafter: bool,
    passes: usize,
}

impl<'a> Speculator<'a> {
    pub fn new(file: &'a ModelFile, setup: Setup, drafter: Option<Drafter<'a>>, sequences: usize) -> Self {
        let lookups = std::iter::repeat_with(Lookup::default).take(sequences).collect();
        Self { file, setup, drafter, lookups, open: Vec::new(), asked_drafter: false, passes: 0 }
    }

    /// The tokens to queue after what each sequence has unread.
    pub fn draft(
        &mut self,
        context: &mut Context<'_>,
        live: &[Live<'_>],
        cancel: &Cancel,
    ) -> Result<Vec<Vec<LlamaToken>>> {
        let width: usize = live.iter().map(|live| live.sequence.unread.len()).sum();
        (self.passes, self.asked_drafter) = (self.passes + 1, false);
        self.open.clear();
        if width >= WIDEST || self.passes <= FIRST_PASSES {
            return Ok(vec![Vec::new(); live.len()]);
        }
        let costs = self.costs(context, live[0].place)?;
        let text = |live: &Live<'_>| [context.tokens(live.place), &live.sequence.unread].concat();
        self.open.extend(live.iter().map(|live| {
            let text = text(live);
            (text.len(), self.lookups[live.place].guess(text, WIDEST - width))
        }));

        let chances = self
            .open
            .iter()
            .enumerate()
            .flat_map(|(index, (_, guesses))| guesses.iter().map(move |guess| (guess.chance, index)));
        let mut likeliest: Vec<_> = chances.collect();
        likeliest.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (count, speed) = best_count(&costs, live.len(), width, likeliest.iter().map(|(chance, _)| *chance), 0.0);

        if let ([alone], Some(drafter), Some(each)) = (live, &mut self.drafter, costs.draft) {
            let (count, drafted_speed) = best_count(&costs, 1, width, drafter.chances(), each);
            if drafted_speed > speed {
                self.asked_drafter = true;
                return Ok(vec![drafter.guess(&text(alone), count, cancel)?]);
            }
        }
        let chosen = |(index, (_, guesses)): (usize, &(usize, Vec<Guess>))| {
            let own = likeliest[..count].iter().filter(|(_, owner)| *owner == index).count();
            guesses[..own].iter().map(|guess| guess.token).collect()
        };
        Ok(self.open.iter().enumerate().map(chosen).collect())
    }

    /// Takes the outcome of the pass for the live sequence at `index`.
    pub fn learn(&mut self, index: usize, context: &Context<'_>, live: &Live<'_>, drafted: usize, accepted: usize) {
        if let Some((length, guesses)) = self.open.get(index) {
            let written = context.tokens(live.place)[*length..].iter().chain(&live.sequence.unread);
            self.lookups[live.place].learn(guesses, written.copied());
        }
        if let Some(drafter) = self.drafter.as_mut().filter(|_| self.asked_drafter) {
            drafter.learn(drafted, accepted);
        }
    }

    /// Measured the first time that this model reaches this depth on this machine.
    fn costs(&mut self, context: &mut Context<'_>, place: usize) -> Result<Costs> {
        let (mut tuning, depth) = (self.file.tuning(), context.tokens(place).len());
        if let Some(costs) = tuning.costs(self.setup, depth) {
            return Ok(costs);
        }
        let costs = Costs::measure(context, place, self.drafter.as_mut().map(|drafter| &mut drafter.context), 2)?;
        tuning.learn(self.setup, depth, costs);
        // A read-only home only costs the time to measure again.
        let _ = tuning.save();
        Ok(costs)
    }
}

/// How many guesses give the most tokens for the time, and that speed. Without any, the pass takes `width` tokens
/// and gives one for each of `sequences`. `chances` fall, and making a guess costs `each`.
fn best_count(
    costs: &Costs,
    sequences: usize,
    width: usize,
    chances: impl Iterator<Item = f64>,
    each: f64,
) -> (usize, f64) {
    let mut expected = sequences as f64;
    let mut best = (0, MARGIN * expected / costs.widths[width - 1]);
    for (count, (chance, cost)) in (1..).zip(chances.zip(&costs.widths[width..])) {
        expected += chance;
        let speed = expected / (cost + count as f64 * each);
        if speed > best.1 {
            best = (count, speed);
        }
    }
    best
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(slope: f64, sequences: usize, chances: &[f64], each: f64) -> usize {
        let costs = Costs { widths: std::array::from_fn(|extra| 1.0 + slope * extra as f64), draft: None };
        best_count(&costs, sequences, sequences, chances.iter().copied(), each).0
    }

    #[test]
    fn a_guess_is_made_only_where_it_pays() {
        let chances = [0.6, 0.3, 0.1];
        assert_eq!([0.03, 0.15, 0.35, 0.6].map(|slope| count(slope, 1, &chances, 0.0)), [3, 2, 1, 0]);
        assert_eq!(count(0.03, 1, &chances, 0.6), 0, "a draft model that is too slow");
        assert_eq!(count(0.35, 4, &chances, 0.0), 0, "a batch in which every token is already certain");
        assert_eq!(count(0.0, 1, &[1.0; 20], 0.0), WIDEST - 1);
    }
}
