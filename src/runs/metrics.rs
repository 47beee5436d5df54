//! What saved runs say about each mode, and whether the council pays off. docs/reference/comparing.md defines it.

use indexmap::IndexMap;
use serde::Serialize;

use super::summary::RunSummary;
use crate::{
    cabinet::Case,
    checks,
    domain::{AnswerKey, CONFIDENT, FindingKind, Mode, Status},
};

const LEAST_DISAGREEMENT: f64 = 0.1;
const LEAST_CORRECTED: f64 = 0.3;

/// A share, with the counts behind it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Rate {
    pub count: usize,
    pub of: usize,
    pub share: Option<f64>,
}

#[derive(Debug, Default, Serialize)]
pub struct Metrics {
    pub runs: usize,
    pub modes: Vec<ModeMetrics>,
    pub disagreement: Rate,
    /// Of the runs with a disagreement.
    pub minority_followed: Rate,
    /// Of the members' wrong answers to keyed cases, those whose verdict was right.
    pub errors_corrected: Rate,
    /// Of the confident verdicts on keyed cases, those that were right.
    pub precision: Rate,
    /// Of the right verdicts, those that were confident.
    pub recall: Rate,
    pub warnings: Vec<String>,
}

/// Times and means are over the runs that gave an answer.
#[derive(Debug, Serialize)]
pub struct ModeMetrics {
    /// A run in `auto` counts under the mode that was chosen.
    pub mode: Mode,
    pub cabinet: String,
    pub cabinet_note: Option<String>,
    pub runs: usize,
    pub answered: usize,
    pub degraded: usize,
    pub median_seconds: Option<f64>,
    pub mean_seconds: Option<f64>,
    pub p95_seconds: Option<f64>,
    pub mean_prompt_tokens: Option<f64>,
    /// The part of the prompt tokens that came from a cache.
    pub mean_cached_tokens: Option<f64>,
    pub mean_completion_tokens: Option<f64>,
    /// Over every run, since one that fails is paid for too.
    pub cost_usd: f64,
    /// The whole cost, shared among the answers.
    pub cost_usd_per_answer: Option<f64>,
    /// Findings in the final answer, not in the seats' work.
    pub errors_per_answer: Option<f64>,
    pub unverified_citations_per_answer: Option<f64>,
    pub unsourced_figures_per_answer: Option<f64>,
    /// A run that failed counts as wrong.
    pub keyed_right: Rate,
    /// Keyed answers from which no conclusion could be read. They count as wrong.
    pub keyed_unreadable: usize,
    /// Of the keyed answers that came with a confidence, those that were confident, and of those, the right ones.
    pub keyed_confident: Rate,
    pub confident_right: Rate,
}

#[derive(Default)]
pub(super) struct Tally {
    note: Option<String>,
    runs: usize,
    answered: usize,
    degraded: usize,
    seconds: Vec<f64>,
    prompt_tokens: usize,
    cached_tokens: usize,
    completion_tokens: usize,
    cost_usd: f64,
    findings: Vec<FindingKind>,
    right: Rate,
    unreadable: usize,
    confident: Rate,
    confident_right: Rate,
}

impl Rate {
    pub(super) fn add(&mut self, hit: bool) {
        (self.count, self.of) = (self.count + usize::from(hit), self.of + 1);
        self.share = Some(self.count as f64 / self.of as f64);
    }
}

impl Metrics {
    pub fn over(runs: impl IntoIterator<Item = RunSummary>, cases: &[Case]) -> Self {
        let (mut metrics, mut tallies) = (Self::default(), IndexMap::<_, Tally>::new());
        for run in runs {
            metrics.runs += 1;
            let key = Case::asked(cases, run.case.as_deref(), &run.question).and_then(|case| case.key.as_ref());
            tallies.entry((run.settings.cabinet.clone(), run.chosen_mode())).or_default().add(&run, key);
            if let Some(members) = run.members() {
                match key {
                    Some(key) => metrics.add_keyed(key, &run, &members),
                    None => metrics.add_unkeyed(members.len(), run.agreeing()),
                }
            }
        }
        tallies.sort_keys();
        metrics.modes = tallies.into_iter().map(|((cabinet, mode), tally)| tally.finish(cabinet, mode)).collect();
        metrics.warn();
        metrics
    }

    /// The chairman has said which responses share its conclusion. If none does, that says nothing of the members.
    fn add_unkeyed(&mut self, responses: usize, agreeing: usize) {
        if agreeing > 0 {
            self.add_agreement(agreeing < responses, agreeing, responses);
        }
    }

    fn add_agreement(&mut self, disagreed: bool, agreeing: usize, responses: usize) {
        self.disagreement.add(disagreed);
        if disagreed {
            self.minority_followed.add(agreeing > 0 && 2 * agreeing < responses);
        }
    }

    /// Code reads each conclusion, so no model's word is taken. One that cannot be read is wrong.
    fn add_keyed(&mut self, key: &AnswerKey, run: &RunSummary, responses: &[&str]) {
        let conclusions: Vec<_> =
            responses.iter().map(|response| checks::concluded(key, &run.question, response)).collect();
        let decided = run.concluded(key);
        let disagreed = conclusions.iter().any(|conclusion| *conclusion != conclusions[0]);
        let agreeing = conclusions.iter().filter(|conclusion| decided.is_some() && **conclusion == decided).count();
        self.add_agreement(disagreed, agreeing, responses.len());

        let (right, confident) = (decided == Some(key.right()), run.confidence() > Some(CONFIDENT));
        conclusions
            .iter()
            .filter(|conclusion| **conclusion != Some(key.right()))
            .for_each(|_| self.errors_corrected.add(right));
        if confident {
            self.precision.add(right);
        }
        if right {
            self.recall.add(confident);
        }
    }

    fn warn(&mut self) {
        if self.disagreement.share.is_some_and(|share| share < LEAST_DISAGREEMENT) {
            self.warnings
                .push("Members disagree in under 10% of reviews. Try more varied members, or --mode single.".into());
        }
        if self.errors_corrected.share.is_some_and(|share| share < LEAST_CORRECTED) {
            self.warnings.push(
                "Verdicts correct under 30% of members' errors. Try a stronger chairman, or --mode single.".into(),
            );
        }
    }
}

impl Tally {
    pub fn add(&mut self, run: &RunSummary, key: Option<&AnswerKey>) {
        self.runs += 1;
        self.note.clone_from(&run.settings.cabinet_note);
        self.cost_usd += run.calls.iter().filter_map(|call| call.cost_usd).sum::<f64>();
        if run.answer.is_none() {
            if key.is_some() && run.status == Status::Failed {
                self.right.add(false);
            }
            return;
        }
        self.degraded += usize::from(run.status == Status::Degraded);
        self.answered += 1;
        self.seconds.extend((!run.untimed).then_some(run.seconds));
        for call in &run.calls {
            self.prompt_tokens += call.tokens.prompt;
            self.cached_tokens += call.tokens.cached;
            self.completion_tokens += call.tokens.completion;
        }
        self.findings.extend(run.findings.iter().filter(|finding| finding.seat.is_none()).map(|finding| finding.kind));
        if let Some(key) = key {
            let conclusion = run.concluded(key);
            let is_right = conclusion == Some(key.right());
            self.unreadable += usize::from(conclusion.is_none());
            self.right.add(is_right);
            if let Some(confidence) = run.confidence() {
                self.confident.add(confidence > CONFIDENT);
                if confidence > CONFIDENT {
                    self.confident_right.add(is_right);
                }
            }
        }
    }

    pub fn finish(mut self, cabinet: String, mode: Mode) -> ModeMetrics {
        self.seconds.sort_by(f64::total_cmp);
        let (answered, timed) = (self.answered, self.seconds.len());
        let percentile = |percent: usize| self.seconds.get((timed * percent).div_ceil(100).checked_sub(1)?).copied();
        let mean = |total: usize| (answered > 0).then(|| total as f64 / answered as f64);
        let found = |wanted: fn(FindingKind) -> bool| mean(self.findings.iter().filter(|kind| wanted(**kind)).count());
        ModeMetrics {
            mode,
            cabinet,
            runs: self.runs,
            answered,
            degraded: self.degraded,
            median_seconds: percentile(50).map(|lower| lower.midpoint(self.seconds[timed / 2])),
            mean_seconds: (timed > 0).then(|| self.seconds.iter().sum::<f64>() / timed as f64),
            p95_seconds: percentile(95),
            mean_prompt_tokens: mean(self.prompt_tokens),
            mean_cached_tokens: mean(self.cached_tokens),
            mean_completion_tokens: mean(self.completion_tokens),
            cost_usd: self.cost_usd,
            cost_usd_per_answer: (answered > 0).then(|| self.cost_usd / answered as f64),
            errors_per_answer: found(FindingKind::is_error),
            unverified_citations_per_answer: found(|kind| kind == FindingKind::UnverifiedCitation),
            unsourced_figures_per_answer: found(|kind| kind == FindingKind::UnsourcedFigure),
            keyed_right: self.right,
            keyed_unreadable: self.unreadable,
            keyed_confident: self.confident,
            confident_right: self.confident_right,
            cabinet_note: self.note,
        }
    }
}
