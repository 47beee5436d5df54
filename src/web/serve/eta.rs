//! How fast the models have been in the latest saved runs, and from that how long a run has left.

use indexmap::IndexMap;

use super::{
    app::App,
    progress::{Card, CardState, RunProgress},
};
use crate::{
    domain::{Call, Phase, Stop},
    matters::Matter,
    web::view,
};

const LATEST_RUNS: usize = 30;
/// They are looked for among this many of any cabinet.
const SEARCHED_RUNS: usize = 300;
/// The length of a reply of a kind that has never been seen.
const GUESSED_TOKENS: f64 = 400.0;
/// A reply that has outgrown its usual length is taken to have this share of itself still to come.
const OVERRUN: f64 = 0.15;

/// Calls without their text.
#[derive(Default)]
pub struct SpeedHistory(pub Vec<Call>);

impl SpeedHistory {
    /// Of the runs of one cabinet, in any matter. A record that will not open only makes the estimate rougher.
    pub fn of(app: &App, cabinet: &str) -> Self {
        let matters = app.runs.matters.readable().unwrap_or_default();
        let stores: Vec<_> = matters.iter().map(Matter::store).chain([app.runs.store.clone()]).collect();
        let ids = stores.iter().flat_map(|store| store.ids().into_iter().flatten().map(move |id| (store, id)));
        let mut runs: Vec<_> = ids.collect();
        runs.sort_unstable_by(|(_, a), (_, b)| b.cmp(a));
        runs.truncate(SEARCHED_RUNS);
        let runs = app.index.filter(runs, |run| run.cabinet == cabinet);
        let calls = runs.iter().take(LATEST_RUNS).flat_map(|(store, id)| store.load(id)).flat_map(|run| run.calls);
        let whole = calls.filter(|call| matches!(call.stop, Stop::End | Stop::Length));
        Self(
            whole
                .map(|call| Call { messages: Vec::new(), output: String::new(), reasoning: String::new(), ..call })
                .collect(),
        )
    }

    /// None until some speed is known. A model's calls in one phase run together, and all else runs in turn.
    pub fn seconds_left(&self, progress: &RunProgress, max_tokens: Option<usize>) -> Option<f64> {
        let mut groups = IndexMap::<_, f64>::new();
        for card in progress.cards.values().filter(|card| !card.is_over()) {
            let limit = max_tokens.filter(|_| card.phase.speaks()).map_or(f64::INFINITY, |limit| limit as f64);
            let usual = self.mean(card, |call| call.tokens.completion as f64).unwrap_or(GUESSED_TOKENS);
            let written = card.tokens as f64;
            let to_write = (usual.max(written * (1.0 + OVERRUN)).min(limit) - written).max(0.0);
            let unread = matches!(card.state, CardState::Waiting | CardState::Reading);
            let to_read = self.mean(card, |call| call.seconds.load + call.seconds.prefill).filter(|_| unread);
            let longest = groups.entry((card.phase, &card.model)).or_default();
            *longest = longest.max(to_read.unwrap_or(0.0) + to_write / self.speed(card, progress)?);
        }
        let indexing = progress.indexing.as_ref().map_or(Some(0.0), |indexing| indexing.seconds_left)?;
        Some(indexing + groups.values().sum::<f64>())
    }

    fn like<'a>(&'a self, phase: Phase, model: &'a str) -> impl Iterator<Item = &'a Call> {
        self.0.iter().filter(move |call| call.phase == phase && call.model.name == model)
    }

    fn mean(&self, card: &Card, read: fn(&Call) -> f64) -> Option<f64> {
        let values: Vec<_> = self.like(card.phase, &card.model).map(read).collect();
        (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
    }

    /// The nearest that is known: its own, its kind's, its model's, or the slowest in this run.
    fn speed(&self, card: &Card, progress: &RunProgress) -> Option<f64> {
        let slowest = |wanted: &dyn Fn(&Card) -> bool| {
            let speeds =
                progress.cards.values().filter(|other| wanted(other)).filter_map(|other| other.tokens_per_second);
            speeds.min_by(f64::total_cmp)
        };
        (card.tokens_per_second)
            .or_else(|| view::speed(self.like(card.phase, &card.model)))
            .or_else(|| slowest(&|other| other.model == card.model))
            .or_else(|| view::speed(self.0.iter().filter(|call| call.model.name == card.model)))
            .or_else(|| slowest(&|_| true))
            .filter(|speed| *speed > 0.0)
    }
}
