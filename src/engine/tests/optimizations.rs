//! The whole engine on a toy model with random weights. An optimisation that misplaces one token in the KV cache
//! changes almost every reply, and every reply must be the plain path's, or one that rounding explains.

mod architectures;

use std::collections::HashMap;

use tempfile::TempDir;

use super::*;
use crate::{
    cabinet::{Home, HubCache, Model},
    domain::{Backend, Cancel, ComputedFigure, Held, Message, Phase, Request, Reviser, Revision, Sampling, Stop},
    engine::{
        ContextParams, Costs, Engine, EngineOptions, Optimizations, WorkingSet,
        llama::context::{Context, ContextSize},
        options::Optimization,
        scheduler,
    },
};

/// The most that the order of a sum, and a 16-bit KV cache, may move a logit.
const ROUNDING: f32 = 0.02;
const SYSTEM: &str = "You write in the letters from a to d, and this prompt is long enough for a snapshot.";
/// Few letters, so that draft tokens are often right and often wrong, with forced text between them.
const GRAMMAR: &str = r#"start: (/[a-d]{9}/ " and then ")+"#;
const PARAMS: ContextParams = ContextParams { threads: 1, flash_attention: true, batch_tokens: 64, kernels: false };

struct Toy {
    folder: TempDir,
    model: Model,
    architecture: Architecture,
}

impl Toy {
    fn new() -> Self {
        Self::of(Architecture::Llama)
    }

    fn of(architecture: Architecture) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, template) = (Some(folder.path().join("toy.gguf")), Some("chatml".into()));
        let toy =
            Self { model: Model { name: "toy".into(), path, template, ..Model::default() }, folder, architecture };
        toy.write_weights(1);
        toy
    }

    fn write_weights(&self, seed: u64) {
        self.architecture.write(self.model.path.as_ref().unwrap(), 64, seed);
    }

    /// On a device where draft tokens are nearly free.
    fn engine(&self, off: &[Optimization]) -> Engine {
        let home = Home::at(self.folder.path(), HubCache(self.folder.path().into()));
        let options = EngineOptions { optimizations: Optimizations::without(off), ..EngineOptions::default() };
        let mut engine = Engine::open(&WorkingSet::of([&self.model]), &home, options).unwrap();
        engine.thermal.fixed_pause = Some(std::time::Duration::ZERO);
        // Metal rounds wide passes to 16 bits.
        engine.planner.loader.hardware.gpu = None;
        engine.planner.set_params("toy", PARAMS).unwrap();
        engine.planner.assumed_costs = Some(|_| Costs { widths: [1.0; 8], draft: Some(0.001) });
        engine
    }

    fn plain(&self) -> Engine {
        self.engine(&[
            Optimization::DiskPrefixCache,
            Optimization::Batching,
            Optimization::JumpForward,
            Optimization::Speculation,
        ])
    }

    /// Whether the plain path writes `call`'s reply when each logit is moved by no more than rounding.
    fn rounding_explains(&self, request: &Request, call: &Call) -> bool {
        let (engine, weights) = (self.plain(), load_weights(self.model.path.as_ref().unwrap()));
        let mut context = Context::new(&weights, ContextSize { sequences: 1, tokens: 1024 }, PARAMS).unwrap();
        let (mut logits_after, mut random) = (HashMap::new(), fastrand::Rng::with_seed(1));
        (0..200).any(|_| {
            let (_, mut sequence) = scheduler::prepare(&engine.planner, &engine.tokenizers, request).unwrap();
            let (mut tokens, mut text) = (Vec::new(), String::new());
            while !sequence.is_finished() && call.output.starts_with(&text) {
                tokens.truncate(tokens.len() - std::mem::take(&mut sequence.revised));
                tokens.append(&mut sequence.pending);
                let exact = || context.sync(&tokens, || true).unwrap().to_vec();
                let exact = logits_after.entry(tokens.clone()).or_insert_with(exact).iter();
                sequence.advance(&Vec::from_iter(exact.map(|logit| logit + ROUNDING * (2.0 * random.f32() - 1.0))));
                let Event::Wrote { text: fresh, .. } = sequence.progress() else { panic!() };
                text += &fresh;
            }
            (text, sequence.call.stop) == (call.output.clone(), call.stop)
        })
    }

    #[track_caller]
    fn assert_plain_replies(&self, calls: &[Call], round: &[Request]) {
        assert!(calls.len() == round.len() && sum(calls, |call| call.output.len()) > 20 * calls.len(), "{calls:?}");
        for ((call, plain), request) in calls.iter().zip(run(&mut self.plain(), round)).zip(round) {
            let same = (&call.output, call.stop) == (&plain.output, plain.stop);
            assert!(
                same || self.rounding_explains(request, call),
                "{:?}: {:?} is not {:?} {:?}",
                self.architecture,
                call.output,
                plain.output,
                call.error
            );
        }
    }

    fn snapshots(&self) -> Vec<std::path::PathBuf> {
        fs::read_dir(self.folder.path().join("cache/prompts")).unwrap().map(|file| file.unwrap().path()).collect()
    }
}

fn request(seed: u32, system: &str, user: &str) -> Request {
    Request {
        seed,
        sampling: Sampling { temperature: 1.5, ..Sampling::GREEDY },
        grammar: Some(GRAMMAR.into()),
        ..Request::new(
            Phase::Consult,
            &format!("{seed:02}"),
            "toy",
            Message::pair(system, user),
            60 + 3 * seed as usize,
        )
    }
}

/// Prompts that are the same, that part early or late, and that span several passes.
fn round() -> Vec<Request> {
    let user = |seed: u32| format!("{}{}", "abcd dcba ".repeat(seed as usize % 4 * 5), seed % 7);
    (0..20).map(|seed| request(seed, [SYSTEM, "Be brief."][seed as usize % 2], &user(seed))).collect()
}

fn run(engine: &mut Engine, round: &[Request]) -> Vec<Call> {
    let mut calls = Vec::new();
    engine.run(round, &Cancel::default(), &mut |event| {
        if let Event::Finished(call) = event {
            calls.push(*call);
        }
    });
    calls.sort_by(|a, b| a.key.cmp(&b.key));
    calls
}

fn sum(calls: &[Call], count: fn(&Call) -> usize) -> usize {
    calls.iter().map(count).sum()
}

#[test]
fn the_plain_path_takes_a_pass_for_each_token_and_the_toy_heeds_its_whole_prompt() {
    let (toy, mut round) = (Toy::new(), round());
    let calls = run(&mut toy.plain(), &round);
    for call in calls.iter().filter(|call| call.stop == Stop::Length) {
        assert!(call.tokens.cached == 0 && call.work.passes as usize >= call.tokens.completion - 11, "{call:?}");
    }
    round.iter_mut().for_each(|request| request.messages[0].content.insert(3, '!'));
    assert!(round.iter().zip(&calls).filter(|(request, call)| toy.rounding_explains(request, call)).count() < 5);
}

/// Each seed gives the same sample with draft tokens as without, so the distribution is the same.
#[test]
fn speculation_samples_the_tokens_that_the_plain_path_does() {
    let toy = Toy::new();
    let calls = run(&mut toy.engine(&[Optimization::Batching]), &round());
    toy.assert_plain_replies(&calls, &round());
    let (drafted, accepted) = (sum(&calls, |call| call.work.drafted), sum(&calls, |call| call.work.accepted));
    assert!(accepted > 40 && drafted > accepted + 40, "{accepted} of {drafted}");
}

#[test]
fn a_draft_model_saves_passes_when_it_is_right_and_changes_nothing_when_it_is_wrong() {
    let (mut toy, stranger) = (Toy::new(), Toy::new());
    stranger.write_weights(2);
    let free =
        |request| Request { grammar: None, sampling: Sampling { repeat_penalty: 1.05, ..Sampling::GREEDY }, ..request };
    let round: Vec<_> = round().into_iter().map(free).collect();

    let passes = [toy.model.clone(), stranger.model.clone()].map(|draft| {
        toy.model.draft_model = Some(Box::new(draft));
        let calls = run(&mut toy.engine(&[Optimization::Batching]), &round);
        toy.assert_plain_replies(&calls, &round);
        sum(&calls, |call| call.work.passes as usize)
    });
    assert!(passes[0] * 2 < passes[1], "{passes:?}");
}

/// The draft model knows nothing of the penalty, so its first choice is often wrong and another branch is kept.
#[test]
fn a_draft_model_drafts_trees_for_a_batch_and_its_bytes_are_counted() {
    let (mut toy, round) = (Toy::new(), round());
    let mut letters = round[..3].to_vec();
    letters.iter_mut().for_each(|request| {
        (request.grammar, request.sampling) =
            (Some("start: /[ -~]{200}/".into()), Sampling { repeat_penalty: 1.3, ..Sampling::GREEDY })
    });
    let without = run(&mut toy.engine(&[]), &letters);
    toy.model.draft_model = Some(Box::new(toy.model.clone()));
    let with = run(&mut toy.engine(&[]), &letters);
    toy.assert_plain_replies(&with, &letters);
    assert!(sum(&with, |call| call.work.accepted) > sum(&without, |call| call.work.accepted) + 10, "{with:?}");

    let model_bytes = toy.engine(&[]).planner.registry.files[0].header.shape.pass_bytes as f64;
    let passes_read = |call: &Call| call.work.bytes as f64 / model_bytes / call.work.passes;
    assert!((passes_read(&without[0]) - 1.0).abs() < 1e-3 && passes_read(&with[0]) > 2.0);
}

#[test]
fn a_draft_model_that_will_not_load_is_named_and_fails_nothing() {
    let (mut toy, hollow) = (Toy::new(), Toy::new());
    Family { user_defined: &[], ..QWEN }.write(hollow.model.path.as_ref().unwrap());
    toy.model.draft_model = Some(Box::new(hollow.model.clone()));
    let (mut notes, mut calls) = (String::new(), Vec::new());
    toy.engine(&[]).run(&round()[..2], &Cancel::default(), &mut |event| match event {
        Event::Noted(note) => notes += &note,
        Event::Finished(call) => calls.push(call.stop),
        _ => {}
    });
    assert!(notes.contains("without a draft model") && calls.len() == 2 && !calls.contains(&Stop::Error), "{notes}");
}

#[test]
fn a_batch_with_every_optimisation_samples_them_too_in_far_fewer_passes() {
    let toy = Toy::new();
    let calls = run(&mut toy.engine(&[]), &round());
    toy.assert_plain_replies(&calls, &round());
    assert!(sum(&calls, |call| call.tokens.cached) * 2 > sum(&calls, |call| call.tokens.prompt));
    assert!(
        calls.iter().map(|call| call.work.passes).sum::<f64>() * 5.0
            < sum(&calls, |call| call.tokens.completion) as f64
    );
}

#[test]
fn a_continued_prompt_is_not_prefilled_again_in_the_next_round_and_is_then_dropped() {
    let (toy, long) = (Toy::new(), "abcd dcba ".repeat(20));
    let (mut engine, parts) = (toy.engine(&[]), (0..5).map(|seed| request(seed, SYSTEM, &format!("{long}{seed}"))));
    let parts: Vec<_> = parts.collect();
    run(&mut engine, &[Request { continued: true, ..request(0, SYSTEM, &format!("{long}outline")) }]);
    let calls = run(&mut engine, &parts);
    assert!(calls.iter().all(|call| call.tokens.cached > SYSTEM.len() + long.len()), "{calls:?}");
    toy.assert_plain_replies(&calls, &parts);
    assert_eq!(engine.planner.loader.prefix_cache.bytes(), 0);
}

#[test]
fn several_continued_prompts_with_a_long_common_prefix_fit_one_batch() {
    let (toy, document) = (Toy::new(), "abcd dcba ".repeat(60));
    let asked = |seed, question, end: &str| request(seed, SYSTEM, &format!("{document}Question {question}, {end}"));
    let mut engine = toy.engine(&[]);
    run(&mut engine, &[0, 1, 2].map(|question| Request { continued: true, ..asked(question, question, "outline") }));
    let parts: Vec<_> = (0..6).map(|seed| asked(seed, seed / 2, &format!("part {seed}"))).collect();
    toy.assert_plain_replies(&run(&mut engine, &parts), &parts);
}

#[test]
fn a_cancelled_call_stops_and_its_batch_goes_on() {
    let (toy, round) = (Toy::new(), round());
    let mut calls = Vec::new();
    toy.engine(&[]).run(&round, &Cancel::default(), &mut |event| match event {
        Event::Started { key, .. } if key == round[0].key => round[0].cancel.set(),
        Event::Finished(call) => calls.push(*call),
        _ => {}
    });
    calls.sort_by(|a, b| a.key.cmp(&b.key));
    assert_eq!(calls[0].stop, Stop::Cancelled);
    assert!(run(&mut toy.engine(&[]), &round[..1]).is_empty(), "one that has not begun is not made");
    toy.assert_plain_replies(&calls[1..], &round[1..]);
}

#[test]
fn a_snapshot_is_the_same_bytes_whatever_the_user_asked() {
    let saved = ["A secret.", "\nAnother matter altogether."].map(|user| {
        let toy = Toy::new();
        run(&mut toy.engine(&[]), &[request(1, SYSTEM, user)]);
        let ([path], bytes) = (&toy.snapshots()[..], |path| fs::read(path).unwrap()) else { panic!() };
        bytes(path).split_last_chunk::<4>().unwrap().0.to_vec()
    });
    assert!(saved[0] == saved[1]);
}

#[test]
fn a_snapshot_that_is_damaged_or_of_other_weights_or_another_prompt_is_a_miss() {
    let toy = Toy::new();
    let ask = |system: &str| {
        let call = run(&mut toy.engine(&[]), &[request(1, system, "abc")]).remove(0);
        (call.tokens.cached > 0, call.output)
    };
    let (_, answer) = ask(SYSTEM);
    assert_eq!(ask(SYSTEM), (true, answer.clone()));
    let path = toy.snapshots().remove(0);
    let whole = fs::read(&path).unwrap();
    let flipped = [&whole[..9000], &[!whole[9000]], &whole[9001..]].concat();
    for damaged in [&whole[..whole.len() / 2], &flipped, &[]] {
        fs::write(&path, damaged).unwrap();
        assert_eq!(ask(SYSTEM), (false, answer.clone()));
    }
    let afresh = |system: &str| {
        run(&mut toy.engine(&[Optimization::DiskPrefixCache]), &[request(1, system, "abc")]).remove(0).output
    };
    let other = SYSTEM.replace("a to d", "a to c");
    assert_eq!(ask(&other), (false, afresh(&other)));

    let weights = toy.model.path.as_ref().unwrap();
    let modified = fs::metadata(weights).unwrap().modified().unwrap();
    toy.write_weights(2);
    fs::File::open(weights).unwrap().set_modified(modified).unwrap();
    assert_eq!(ask(SYSTEM), (false, afresh(SYSTEM)));
}

/// Holds the three characters after `b`, and makes the second a `d`.
struct SecondLetter;

impl Reviser for SecondLetter {
    fn holds_after(&self, text: &str) -> bool {
        text.ends_with('b')
    }

    fn revise(&self, _: &str, Held { text: held, is_last, .. }: Held<'_>) -> Revision {
        match held.len() {
            3 => {
                let replaced = (&held[1..2] != "d").then(|| held[1..2].into());
                Revision::Write(
                    format!("{}d", &held[..1]),
                    vec![ComputedFigure { working: held[..1].into(), result: "d".into(), replaced }],
                )
            }
            _ if is_last => Revision::Keep,
            _ => Revision::Wait,
        }
    }
}

#[test]
fn a_model_reads_revised_text_in_place_of_its_own_under_every_optimisation() {
    let toy = Toy::new();
    let revised = |request| Request { reviser: Some(|_| Box::new(SecondLetter)), ..request };
    let round: Vec<_> = round().into_iter().map(revised).collect();
    let calls = run(&mut toy.engine(&[]), &round);
    for (request, call) in round.iter().zip(&calls) {
        assert!(toy.rounding_explains(request, call) && call.tokens.completion <= call.max_tokens, "{call:?}");
        // The grammar has the last word.
        assert!(call.output.split(" and then ").all(|letters| letters.len() == 9 || call.output.ends_with(letters)));
        assert!(
            call.computed
                .iter()
                .all(|figure| call.output.contains(&format!("b{}d", figure.working)) || call.stop == Stop::Length)
        );
    }
    let replaced =
        |calls: &[Call]| sum(calls, |call| call.computed.iter().filter(|one| one.replaced.is_some()).count());
    assert!(replaced(&calls) > 5 && sum(&calls, |call| call.work.accepted) > 0, "{}", replaced(&calls));
    assert_eq!(replaced(&run(&mut toy.engine(&[Optimization::Calculator]), &round)), 0);
    assert!(Optimizations::plain().has(Optimization::Calculator));
}
