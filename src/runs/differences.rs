//! Which mode of a comparison won: each against a single call, case by case, with an interval.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ComparedRun, Comparison, Level, Score};
use crate::domain::{Mode, Status, text};

/// For a 95% interval.
const Z: f64 = 1.96;
/// With fewer cases that differ, even all of them going one way happens by chance more than 1 time in 20.
const LEAST_DIFFERING: usize = 6;

#[derive(Debug, Serialize)]
pub struct Ranking {
    /// None if no mode is ahead by more than chance.
    pub winner: Option<String>,
    pub summary: String,
    pub differences: Vec<Difference>,
}

/// A mode's score less its baseline's, over the cases that both have.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub mode: String,
    pub baseline: String,
    pub cases: usize,
    /// The cases on which it did better, and worse.
    pub better: usize,
    pub worse: usize,
    /// From -1 to 1, as are the ends of its 95% interval.
    pub difference: f64,
    pub low: f64,
    pub high: f64,
    pub summary: String,
}

/// By case.
type Scores = BTreeMap<usize, f64>;

impl Comparison {
    /// Goes by the keyed cases if there are any, and otherwise by must-have points, once every answer is marked.
    /// None if no two modes have a scored case in common.
    pub fn ranking(&self) -> Option<Ranking> {
        let is_keyed = self.cases.iter().any(|case| case.key.is_some());
        if self.sweep.is_none() || (!is_keyed && self.unmarked() > 0) {
            return None;
        }
        let scores: Vec<_> = (0..self.modes.len()).map(|mode| self.scores(mode, is_keyed)).collect();
        let ran: Vec<_> = (0..scores.len()).filter(|mode| !scores[*mode].is_empty()).collect();
        let pairs = ran.iter().flat_map(|&mode| self.baselines(mode, &ran).map(move |baseline| [mode, baseline]));
        // Each clear difference is a win, kept as its winner and loser.
        let (mut differences, mut wins) = (Vec::new(), Vec::new());
        for [mode, baseline] in pairs {
            let gaps = scores[mode].iter().filter_map(|(case, score)| Some(score - scores[baseline].get(case)?));
            let names = [mode, baseline].map(|place| self.modes[place].name.as_str());
            let Some(difference) = Difference::of(names, &gaps.collect::<Vec<_>>(), is_keyed) else { continue };
            if difference.is_clear() {
                wins.push(if difference.low > 0.0 { (mode, baseline) } else { (baseline, mode) });
            }
            differences.push(difference);
        }
        let unbeaten = wins.iter().map(|win| win.0).filter(|mode| wins.iter().all(|win| win.1 != *mode));
        let winner = unbeaten.max_by(|a, b| mean(scores[*a].values()).total_cmp(&mean(scores[*b].values())));
        let beaten = wins.iter().filter(|win| Some(win.0) == winner).map(|win| &self.modes[win.1].name);
        let name = winner.map(|mode| self.modes[mode].name.clone());
        let summary = match &name {
            Some(name) => format!("{name} won: it beat {} by more than chance explains.", text::list(beaten)),
            None => "No mode won: every difference could be chance.".into(),
        };
        (!differences.is_empty()).then_some(Ranking { winner: name, summary, differences })
    }

    /// The single calls on the mode's own cabinet, or else the first on any, or else the first mode.
    /// Between two single calls, the one that was named first is the baseline.
    fn baselines(&self, mode: usize, ran: &[usize]) -> impl Iterator<Item = usize> + use<> {
        let is_single = |place: usize| self.modes[place].mode == Mode::Single;
        let singles = || ran.iter().copied().filter(|&other| is_single(other) && (other < mode || !is_single(mode)));
        let own: Vec<_> = singles().filter(|other| self.modes[*other].cabinet == self.modes[mode].cabinet).collect();
        let first = Some(ran[0]).filter(|first| *first != mode && !ran.iter().copied().any(is_single));
        let other = singles().next().or(first).filter(|_| own.is_empty());
        own.into_iter().chain(other)
    }

    /// From 0 to 1, and the mean over the repeats.
    fn scores(&self, mode: usize, is_keyed: bool) -> Scores {
        let mut samples = BTreeMap::<_, Vec<_>>::new();
        for entry in self.entries.iter().filter(|entry| entry.mode == mode) {
            if let Some(score) = self.score(entry, is_keyed) {
                samples.entry(entry.case).or_default().push(score);
            }
        }
        samples.into_iter().map(|(case, scores)| (case, mean(scores.iter()))).collect()
    }

    /// A run that failed scores 0, and one that is unfinished does not count.
    fn score(&self, entry: &ComparedRun, is_keyed: bool) -> Option<f64> {
        match entry.run.status {
            Status::Running | Status::Interrupted => None,
            _ if is_keyed => {
                let key = self.cases[entry.case].key.as_ref()?;
                Some((entry.summary.concluded(key) == Some(key.right())).into())
            }
            Status::Failed => entry.marks.iter().any(|mark| mark.item.level == Level::Must).then_some(0.0),
            Status::Complete | Status::Degraded => {
                let mut score = Score::default();
                score.add(&entry.marks);
                score.must.share
            }
        }
    }
}

fn mean<'a>(scores: impl ExactSizeIterator<Item = &'a f64>) -> f64 {
    let count = scores.len() as f64;
    scores.sum::<f64>() / count
}

impl Difference {
    /// The interval is Agresti and Min's for matched pairs, which holds up on few cases: Wald's, after adding half a
    /// case won, half a case lost and one case tied.
    fn of([mode, baseline]: [&str; 2], gaps: &[f64], is_keyed: bool) -> Option<Self> {
        let (cases, sum) = (Some(gaps.len()).filter(|cases| *cases > 0)?, gaps.iter().sum::<f64>());
        let padded = cases as f64 + 2.0;
        let (centre, squares) = (sum / padded, gaps.iter().map(|gap| gap * gap).sum::<f64>() + 1.0);
        let margin = Z * ((squares / padded - centre * centre) / padded).sqrt();
        let count = |sign: f64| gaps.iter().filter(|gap| *gap * sign > 0.0).count();
        let (difference, better, worse) = (sum / cases as f64, count(1.0), count(-1.0));
        let (low, high) = ((centre - margin).clamp(-1.0, difference), (centre + margin).clamp(difference, 1.0));
        let summary = format!(
            "{mode} against {baseline}: {:+.1} points of {} (95% interval {:+.1} to {:+.1}). Of {}, it did better on \
             {better} and worse on {worse}.",
            100.0 * difference,
            if is_keyed { "right answers" } else { "must-haves" },
            100.0 * low,
            100.0 * high,
            text::counted(cases, "case"),
        );
        Some(Self {
            mode: mode.into(),
            baseline: baseline.into(),
            cases,
            better,
            worse,
            difference,
            low,
            high,
            summary,
        })
    }

    fn is_clear(&self) -> bool {
        (self.low > 0.0 || self.high < 0.0) && self.better + self.worse >= LEAST_DIFFERING
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn difference(better: usize, worse: usize, tied: usize) -> Difference {
        Difference::of(["a", "b"], &[vec![1.0; better], vec![-1.0; worse], vec![0.0; tied]].concat(), true).unwrap()
    }

    #[test]
    fn the_interval_is_agresti_and_mins() {
        // By hand: (20 - 8) / 102 = 0.1176, and 1.96 * sqrt(29 - 144 / 102) / 102 = 0.1009.
        let Difference { difference, low, high, .. } = difference(20, 8, 72);
        assert_eq!([difference, low, high].map(|value| (value * 1e3).round()), [120.0, 17.0, 219.0]);
    }

    #[test]
    fn a_few_cases_never_make_a_winner() {
        let cases = [(5, 0, 0), (6, 0, 0), (0, 9, 50), (12, 8, 80), (0, 0, 9)];
        assert_eq!(
            cases.map(|(better, worse, tied)| difference(better, worse, tied).is_clear()),
            [false, true, true, false, false]
        );
    }
}
