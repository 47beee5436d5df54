use super::{review::*, *};
use crate::{
    cabinet::Case,
    runs::{Metrics, Rate},
};

/// A light review of a case whose right answer is 480, or of a question with no key.
fn run(keyed: bool, conclusions: [&str; 3], decided: &str, agrees_with: &str) -> Run {
    let case = Case::find("discount").unwrap();
    let backend = (1..)
        .zip(conclusions)
        .fold(panel(), |backend, (member, text)| backend.says(&format!("answer:member-{member}"), &answer(text)));
    let run = Run { case: keyed.then_some(case.id), ..Run::new(Mode::Light, &case.question, convened("resample")) };
    backend.on("chair", Reply::Stops(verdict(decided, agrees_with), Stop::End)).drive(run).unwrap()
}

fn counts(rate: Rate) -> (usize, usize) {
    (rate.count, rate.of)
}

#[test]
fn keyed_runs_are_judged_by_their_conclusions_not_their_strings() {
    let runs = [
        run(true, ["$480", "It is 480.00 dollars.", "640 - 160 = 480"], "480.", "ABC"),
        run(true, ["$160", "$160", "$480"], "$480.", "Abc"),
        run(true, ["$160", "$160", "$480"], "$160.", "ABc"),
        run(true, ["$500", "$500", "$500"], "$500.", "ABC"),
    ];
    let metrics = metrics_of(runs, Case::built_in());
    let rates = [
        metrics.disagreement,
        metrics.minority_followed,
        metrics.errors_corrected,
        metrics.precision,
        metrics.recall,
        metrics.modes[0].keyed_right,
    ];
    assert_eq!(rates.map(counts), [(2, 4), (1, 2), (2, 7), (1, 2), (1, 2), (2, 4)]);
    assert!(metrics.warnings.len() == 1 && metrics.warnings[0].contains("under 30%"));
}

#[test]
fn other_runs_are_judged_by_the_chairmans_agreement() {
    let with = |agrees_with| run(false, ["x", "y", "z"], "x", agrees_with);
    let metrics = metrics_of(["ABC", "ABc", "abC", "abc"].map(with), &[]);
    assert_eq!(
        [metrics.disagreement, metrics.minority_followed, metrics.precision].map(counts),
        [(2, 3), (1, 2), (0, 0)]
    );
    assert!(metrics_of([with("ABC")], &[]).warnings[0].contains("under 10%"));
}

#[test]
fn time_and_tokens_are_by_mode_over_the_runs_that_answered() {
    let timed = |seconds| Run { seconds, ..council().drive(ask(settings())).unwrap() };
    let failed = council().on("single", Reply::Fails).drive(Run::new(Mode::Single, QUESTION, settings())).unwrap();
    let metrics = metrics_of([failed, timed(30.0), timed(10.0), timed(20.0)], &[]);
    let rows: Vec<_> = metrics
        .modes
        .iter()
        .map(|row| (row.mode, row.runs, row.answered, row.median_seconds, row.p95_seconds))
        .collect();
    assert_eq!(rows, [(Mode::Experts, 3, 3, Some(20.0), Some(30.0)), (Mode::Single, 1, 0, None, None)]);
}

#[test]
fn every_key_can_be_read_and_no_question_gives_its_own_away() {
    let keyed: Vec<_> = Case::built_in().iter().cloned().filter_map(|case| Some((case.key?, case.question))).collect();
    assert!(keyed.len() >= 30);
    for (key, question) in keyed {
        assert_eq!(
            crate::checks::concluded(&key, &question, &format!("It is {}.", key.right())),
            Some(key.right()),
            "{question}"
        );
        assert_ne!(crate::checks::concluded(&key, &question, &question), Some(key.right()), "{question}");
    }
}

fn metrics_of(runs: impl IntoIterator<Item = Run>, cases: &[Case]) -> Metrics {
    Metrics::over(runs.into_iter().map(|run| crate::runs::RunSummary::of(&run)), cases)
}
