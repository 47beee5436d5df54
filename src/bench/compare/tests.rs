use std::{cell::RefCell, rc::Rc};

use anyhow::anyhow;
use tempfile::TempDir;

use super::*;
use crate::{
    bench::score,
    cabinet::{Case, Config, HubCache},
    domain::{Call, ContextEstimate, Message, ModelId, Phase, Request, Sink, Stop, TokenCounter},
    runs::{Comparison, Marks, Measure, Met, Store},
};

#[derive(Default)]
struct Log {
    open: usize,
    /// Each call, as its mode and key.
    calls: Vec<String>,
    /// The user presses Ctrl-C after this many.
    interrupt_after: Option<usize>,
    absent_mode: &'static str,
    failing_mode: &'static str,
}

struct Echo {
    mode: String,
    log: Rc<RefCell<Log>>,
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.log.borrow_mut().open -= 1;
    }
}

impl TokenCounter for Echo {
    fn capacity(&self, _: &str) -> Result<usize> {
        Ok(16_000)
    }

    fn count(&self, _: &str, messages: &[Message]) -> Result<usize> {
        Ok(messages.iter().map(|message| message.content.split_whitespace().count()).sum())
    }
}

impl Backend for Echo {
    fn admit(&mut self, _: &[Vec<ContextEstimate>], _: Sink<'_>) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        for request in round.iter().take_while(|_| !cancel.is_set()) {
            let mut log = self.log.borrow_mut();
            log.calls.push(format!("{} {}", self.mode, request.key));
            let output = match request.key.phase() {
                Phase::Plan => {
                    r#"{"core_question": "Q?", "rationale": "R.", "requires_recency_disclosure": false,
                    "routes": {"healthcare": false, "legal": true, "finance": false}, "sub_questions": {"legal": "L?"}}"#
                }
                _ if self.mode == "local-single" => "It is 480.",
                _ => "It is 160.",
            };
            let call = Call::begin(request, ModelId { name: request.model.clone(), ..ModelId::default() });
            let stop = if log.failing_mode == self.mode { Stop::Error } else { Stop::End };
            sink(Event::Finished(Box::new(Call { output: output.into(), stop, ..call })));
            if log.interrupt_after == Some(log.calls.len()) {
                cancel.set();
            }
        }
    }
}

struct Bench {
    home: Home,
    log: Rc<RefCell<Log>>,
    batch: usize,
    _folder: TempDir,
}

impl Bench {
    fn new(log: Log) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            home: Home::at(folder.path(), HubCache(folder.path().into())),
            log: Rc::new(log.into()),
            batch: 1,
            _folder: folder,
        }
    }

    fn sweeper(&self, cases: &[Case], modes: &[&str], repeats: usize) -> Sweeper {
        let config = Config::load(&self.home, None).unwrap();
        let modes = modes.iter().map(|name| ModeSetup::named(name, &config, None, None).unwrap()).collect();
        let design = Design {
            cases: cases.into(),
            documents: Vec::new(),
            modes,
            repeats,
            seed: None,
            max_tokens: None,
            batch: self.batch,
        };
        Sweeper::open(design, &self.home, false).unwrap()
    }

    fn sweep(&self, cases: &[Case], modes: &[&str], repeats: usize) -> Sweep {
        let mut open = |setup: &ModeSetup, _: &Run| -> Result<Box<dyn Backend>> {
            let mut log = self.log.borrow_mut();
            assert_eq!(log.open, 0, "two back ends are open at once");
            if log.absent_mode == setup.name {
                return Err(anyhow!("it is not fetched"));
            }
            log.open += 1;
            Ok(Box::new(Echo { mode: setup.name.clone(), log: self.log.clone() }))
        };
        self.sweeper(cases, modes, repeats).run(&mut open, &Cancel::default(), &mut |_| {}).unwrap()
    }
}

fn cases<const N: usize>(ids: [&str; N]) -> [Case; N] {
    ids.map(|id| Case::find(id).unwrap())
}

#[test]
fn the_modes_that_can_run_take_turns_to_go_first_and_a_skipped_one_is_made_up_later() {
    let bench = Bench::new(Log { absent_mode: "gptoss-single", ..Log::default() });
    let sweep = || bench.sweep(&cases(["closet", "discount"]), &["single:tiny", "gptoss-single", "single:small"], 2);
    let first = sweep();
    let order = ["tiny", "small", "small", "tiny", "small", "tiny", "tiny", "small"];
    assert_eq!(bench.log.borrow().calls, order.map(|cabinet| format!("single:{cabinet} single")));
    let skips: Vec<_> = first.skips().into_iter().map(|skip| (skip.mode, skip.reason, skip.trials)).collect();
    assert_eq!(skips, [("gptoss-single".into(), "it is not fetched".into(), 4)]);
    let note = first.modes[1].note.as_ref().unwrap();
    assert!(note.contains("uniform cabinet") && note.contains("not a frontier"));

    bench.log.take();
    let second = sweep();
    assert_eq!(bench.log.borrow().calls, ["gptoss-single single"; 4]);
    assert!(second.id == first.id && second.finished && second.skips().is_empty());
    for entry in Comparison::of_sweep(second, &bench.home).entries {
        assert_eq!(entry.run.settings.seed, first.seed + entry.repeat as u64);
    }
    assert_ne!(sweep().id, first.id);
}

#[test]
fn a_sweep_stopped_after_any_call_resumes_without_repeating_one() {
    let sweep = |bench: &Bench| bench.sweep(&cases(["closet"]), &["local-council", "local-single"], 2);
    let whole = Bench::new(Log::default());
    sweep(&whole);
    let calls = whole.log.take().calls;
    assert_eq!(calls.len(), 8);
    for stop in 1..calls.len() {
        let bench = Bench::new(Log { interrupt_after: Some(stop), ..Log::default() });
        assert!(!sweep(&bench).finished && sweep(&bench).finished);
        assert_eq!(bench.log.take().calls, calls);
        assert_eq!(Store::new(&bench.home).ids().unwrap().len(), 4);
    }
}

#[test]
fn only_an_idle_sweep_of_the_same_design_is_resumed() {
    let bench = Bench::new(Log::default());
    let open = |case, repeats| bench.sweeper(&cases([case]), &["local-single"], repeats);
    let running = open("closet", 1);
    assert!(!open("closet", 1).resumed);
    drop(running);
    assert_eq!(
        [open("closet", 1), open("closet", 2), open("discount", 1)].map(|one| one.resumed),
        [true, false, false]
    );
}

#[test]
fn a_case_that_is_too_long_is_skipped_alone_and_code_scores_a_keyed_one() {
    let bench = Bench::new(Log::default());
    let long = Case { id: "long".into(), question: "word ".repeat(20_000), ..Case::default() };
    let sweep = bench.sweep(&[long, Case::find("discount").unwrap()], &["local-council", "local-single"], 2);
    assert_eq!(sweep.skips().iter().map(|skip| skip.trials).sum::<usize>(), 4);
    let figures = Comparison::of_sweep(sweep, &bench.home).figures();
    let right: Vec<_> = figures.iter().map(|mode| mode.measures[&Measure::KeyedRight].repeats.clone()).collect();
    assert_eq!(right, [[0.0; 2], [1.0; 2]]);
}

#[test]
fn a_batched_sweep_shares_out_its_time_and_names_a_winner_by_field() {
    let bench = Bench { batch: 5, ..Bench::new(Log::default()) };
    let case = |number: usize| Case {
        id: number.to_string(),
        field: Some(["tax", "rent", " Tax ", "RENT"][number % 4].into()),
        ..Case::find("discount").unwrap()
    };
    let long = Case { question: "word ".repeat(20_000), ..case(9) };
    let cases: Vec<_> = [long].into_iter().chain((0..8).map(case)).collect();
    let sweep = bench.sweep(&cases, &["local-council", "local-single"], 1);
    assert_eq!(
        bench.log.borrow().calls[..5],
        [["local-council plan"; 4].as_slice(), &["local-council consult:legal"]].concat()
    );
    assert!(sweep.trials.iter().all(|trial| trial.seconds.is_some() == (trial.case != "9")));

    let comparison = Comparison::of_sweep(sweep, &bench.home);
    let ranking = comparison.ranking().unwrap();
    assert_eq!(ranking.summary, "local-single won: it beat local-council by more than chance explains.");
    assert!(ranking.differences[0].summary.starts_with("local-council against local-single: -100.0 points"));
    let fields: Vec<_> =
        comparison.by_field().into_iter().map(|one| (one.field, one.modes[1].outline().remove(0))).collect();
    assert_eq!(fields, ["rent", "tax"].map(|field| (field.to_owned(), "4 of 4 right".to_owned())));
}

#[test]
fn a_failed_run_counts_as_wrong_by_a_rubric_and_by_a_key() {
    let bench = Bench::new(Log { failing_mode: "single:tiny", ..Log::default() });
    let cases: Vec<_> = (0..6).map(|id| Case { id: id.to_string(), ..Case::find("closet").unwrap() }).collect();
    let sweep = bench.sweep(&cases, &["single:tiny", "single:small"], 1);
    let load = || Comparison::of_sweep(sweep.clone(), &bench.home);
    let mut sheets = score::sheets(&load());
    sheets.iter_mut().flat_map(|sheet| &mut sheet.marks).for_each(|mark| mark.met = Some(Met::Yes));
    score::record(&load(), &sheets, &Marks::new(&bench.home)).unwrap();
    let summary = load().ranking().unwrap().summary;
    assert_eq!(summary, "single:small won: it beat single:tiny by more than chance explains.");

    let keyed = bench.sweep(&[Case::find("discount").unwrap()], &["single:tiny"], 1);
    assert_eq!(Comparison::of_sweep(keyed, &bench.home).figures()[0].outline(), ["0 of 1 right"]);
}

#[test]
fn deleting_a_sweep_also_deletes_what_a_kill_left_half_written() {
    let bench = Bench::new(Log::default());
    let id = bench.sweep(&cases(["closet"]), &["local-single"], 1).id;
    std::fs::write(bench.home.sweeps().join(format!("{id}.draft")), "{\"cases\": [").unwrap();
    RunService::new(&bench.home).delete_sweep(&id).unwrap();
    assert_eq!(bench.home.sweeps().read_dir().unwrap().count(), 0);
}

#[test]
fn sheets_hide_the_mode_and_marks_count_only_when_whole() {
    let bench = Bench::new(Log::default());
    let sweep = bench.sweep(&cases(["closet", "discount"]), &["local-council", "local-single"], 16);
    let load = || Comparison::of_sweep(sweep.clone(), &bench.home);
    let (comparison, marks) = (load(), Marks::new(&bench.home));
    let mut sheets = score::sheets(&comparison);
    let shown = serde_json::to_string(&sheets).unwrap();
    assert!(["local-", "single", "experts", "phi-4", &sweep.id[..9]].iter().all(|secret| !shown.contains(secret)));
    let ids: Vec<_> = sheets.iter().map(|sheet| &score::reveal(&comparison, &sheet.token).unwrap().run.id).collect();
    assert!(ids.len() == 32 && !ids.is_sorted() && !ids.iter().rev().is_sorted());

    for sheet in &mut sheets {
        let first = if sheet.answer == "It is 480." { Met::Yes } else { Met::No };
        let given = [Some(first), Some(Met::NotApplicable), Some(Met::Yes), Some(Met::Yes), None];
        sheet.marks.iter_mut().zip(given).for_each(|(mark, met)| mark.met = met);
    }
    score::record(&comparison, &sheets, &marks).unwrap();
    assert!(load().unmarked() == 32 && !load().figures()[1].measures.contains_key(&Measure::Must));

    sheets.iter_mut().for_each(|sheet| sheet.marks[4].met = Some(Met::No));
    score::record(&comparison, &sheets, &marks).unwrap();
    let scores = |measure| load().figures().iter().map(|mode| mode.measures[&measure].value).collect::<Vec<_>>();
    assert_eq!([Measure::Must, Measure::Should, Measure::RedFlags].map(scores), [[0.0, 1.0], [1.0; 2], [1.0; 2]]);
}
