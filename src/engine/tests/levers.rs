//! The whole engine on a toy model with random weights. Its sums are nearly exact, so a lever that misplaces one
//! token in the cache changes almost every reply, and rounding changes almost none.

use tempfile::TempDir;

use super::*;
use crate::{
    cabinet::{Home, HubCache, Model},
    domain::{Backend, Call, Cancel, Event, Message, Phase, Request, Sampling, Stop},
    engine::{Costs, Engine, Lever, Levers, Options, Setup, gguf::Float},
};

const SYSTEM: &str = "You write in the letters from a to d, and this prompt is long enough for a snapshot.";
/// Few letters, so that guesses are often right and often wrong, with forced text between them.
const GRAMMAR: &str = r#"start: (/[a-d]{9}/ " and then ")+"#;
const SETUP: Setup = Setup { threads: 1, flash_attention: true, batch_tokens: 64 };

struct Toy {
    folder: TempDir,
    model: Model,
}

impl Toy {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, template) = (Some(folder.path().join("toy.gguf")), Some("chatml".into()));
        let toy = Self { model: Model { name: "toy".into(), path, template, ..Model::default() }, folder };
        toy.write_weights(1);
        toy
    }

    fn write_weights(&self, seed: u64) {
        let mut gguf = Family { user_defined: &[], ..QWEN }.gguf();
        gguf.set("llama.feed_forward_length", Value::U32(64)).unwrap();
        gguf.set("llama.attention.layer_norm_rms_epsilon", Value::F32(1e-5)).unwrap();
        let mut shapes = vec![("token_embd".to_owned(), vec![259, 64]), ("output_norm".into(), vec![64])];
        for layer in 0..2 {
            shapes.extend(["attn_norm", "ffn_norm"].map(|part| (format!("blk.{layer}.{part}"), vec![64])));
            let matrices = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
            shapes.extend(matrices.map(|part| (format!("blk.{layer}.{part}"), vec![64, 64])));
        }
        let (mut random, mut data) = (fastrand::Rng::with_seed(seed), Vec::new());
        for (name, shape) in shapes {
            gguf.add_tensor(&format!("{name}.weight"), &shape, Float::F32).unwrap();
            let mut weight = || if shape.len() == 1 { 1.0 } else { (random.f32() - 0.5) * 0.7 };
            data.extend((0..shape.iter().product()).flat_map(|_| f32::to_le_bytes(weight())));
        }
        fs::write(self.model.path.as_ref().unwrap(), [gguf.header_bytes(), data].concat()).unwrap();
    }

    /// On a device where guesses are nearly free.
    fn engine(&self, off: &[Lever]) -> Engine {
        let home = Home::at(self.folder.path(), HubCache(self.folder.path().into()));
        let options = Options { levers: Levers::without(off), ..Options::default() };
        let mut engine = Engine::open(&[&self.model], &home, options).unwrap();
        engine.heat.fixed_pause = Some(std::time::Duration::ZERO);
        // Metal rounds wide passes to 16 bits.
        engine.planner.loader.hardware.gpu = None;
        engine.planner.try_setup("toy", SETUP).unwrap();
        engine.planner.inventory.files[0].tuning().learn(SETUP, 0, Costs { widths: [1.0; 8], draft: Some(0.001) });
        engine
    }

    fn plain(&self) -> Engine {
        self.engine(&[Lever::Snapshots, Lever::Batching, Lever::Forcing, Lever::Speculation])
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
        ..Request::new(Phase::Single, &format!("{seed:02}"), "toy", Message::pair(system, user), 60 + 3 * seed as usize)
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

#[track_caller]
fn assert_nearly_all_alike(calls: &[Call], reference: &[Call]) {
    assert!(sum(calls, |call| call.output.len()) > 20 * calls.len(), "{calls:?}");
    let alike = calls.iter().zip(reference).filter(|(a, b)| (&a.output, a.stop) == (&b.output, b.stop)).count();
    assert!(alike * 10 >= reference.len() * 8, "only {alike} of {} are alike", reference.len());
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
    assert!(run(&mut toy.plain(), &round).iter().zip(&calls).filter(|(a, b)| a.output == b.output).count() < 5);
}

/// Each seed gives the same sample with guesses as without, so the distribution is the same.
#[test]
fn speculation_samples_the_tokens_that_the_plain_path_does() {
    let toy = Toy::new();
    let (reference, calls) = (run(&mut toy.plain(), &round()), run(&mut toy.engine(&[Lever::Batching]), &round()));
    assert_nearly_all_alike(&calls, &reference);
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
    let reference = run(&mut toy.plain(), &round);
    let passes = [toy.model.clone(), stranger.model.clone()].map(|draft| {
        toy.model.draft_model = Some(Box::new(draft));
        let calls = run(&mut toy.engine(&[Lever::Batching]), &round);
        assert_nearly_all_alike(&calls, &reference);
        sum(&calls, |call| call.work.passes as usize)
    });
    assert!(passes[0] * 2 < passes[1], "{passes:?}");
}

#[test]
fn a_batch_with_every_lever_samples_them_too_in_far_fewer_passes() {
    let toy = Toy::new();
    let (reference, calls) = (run(&mut toy.plain(), &round()), run(&mut toy.engine(&[]), &round()));
    assert_nearly_all_alike(&calls, &reference);
    assert!(sum(&calls, |call| call.tokens.cached) * 2 > sum(&calls, |call| call.tokens.prompt));
    assert!(
        calls.iter().map(|call| call.work.passes).sum::<f64>() * 5.0
            < sum(&calls, |call| call.tokens.completion) as f64
    );
}

#[test]
fn a_continued_prompt_is_not_read_again_in_the_next_round_and_is_then_dropped() {
    let (toy, long) = (Toy::new(), "abcd dcba ".repeat(20));
    let (mut engine, parts) = (toy.engine(&[]), (0..5).map(|seed| request(seed, SYSTEM, &format!("{long}{seed}"))));
    let parts: Vec<_> = parts.collect();
    run(&mut engine, &[Request { continued: true, ..request(0, SYSTEM, &format!("{long}outline")) }]);
    let calls = run(&mut engine, &parts);
    assert!(calls.iter().all(|call| call.tokens.cached > SYSTEM.len() + long.len()), "{calls:?}");
    assert_nearly_all_alike(&calls, &run(&mut toy.plain(), &parts));
    assert_eq!(engine.planner.loader.carried.bytes(), 0);
}

#[test]
fn several_continued_prompts_with_a_long_common_start_fit_one_batch() {
    let (toy, document) = (Toy::new(), "abcd dcba ".repeat(60));
    let asked = |seed, question, end: &str| request(seed, SYSTEM, &format!("{document}Question {question}, {end}"));
    let mut engine = toy.engine(&[]);
    run(&mut engine, &[0, 1, 2].map(|question| Request { continued: true, ..asked(question, question, "outline") }));
    let parts: Vec<_> = (0..6).map(|seed| asked(seed, seed / 2, &format!("part {seed}"))).collect();
    assert_nearly_all_alike(&run(&mut engine, &parts), &run(&mut toy.plain(), &parts));
}

#[test]
fn a_withdrawn_call_stops_and_its_batch_goes_on() {
    let (toy, round) = (Toy::new(), round());
    let mut calls = Vec::new();
    toy.engine(&[]).run(&round, &Cancel::default(), &mut |event| match event {
        Event::Started { key, .. } if key == round[0].key => round[0].withdrawn.set(),
        Event::Finished(call) => calls.push(*call),
        _ => {}
    });
    calls.sort_by(|a, b| a.key.cmp(&b.key));
    assert_eq!(calls[0].stop, Stop::Cancelled);
    assert!(run(&mut toy.engine(&[]), &round[..1]).is_empty(), "one that has not begun is not made");
    assert_nearly_all_alike(&calls[1..], &run(&mut toy.plain(), &round[1..]));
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
    let afresh =
        |system: &str| run(&mut toy.engine(&[Lever::Snapshots]), &[request(1, system, "abc")]).remove(0).output;
    let other = SYSTEM.replace("a to d", "a to c");
    assert_eq!(ask(&other), (false, afresh(&other)));

    let weights = toy.model.path.as_ref().unwrap();
    let modified = fs::metadata(weights).unwrap().modified().unwrap();
    toy.write_weights(2);
    fs::File::open(weights).unwrap().set_modified(modified).unwrap();
    assert_eq!(ask(SYSTEM), (false, afresh(SYSTEM)));
}
