//! The optimisations on models that keep something other than a plain KV cache.

use super::*;
use crate::engine::{Header, memory::footprint::Footprint};

const ARCHITECTURES: [Architecture; 3] = [Architecture::Gemma4, Architecture::Qwen35Moe, Architecture::Mamba2];

fn toys() -> [Toy; 3] {
    ARCHITECTURES.map(Toy::of)
}

/// These toys would often end a reply at their first chance.
fn long(request: Request) -> Request {
    Request { grammar: Some(GRAMMAR.replace(")+", "){3}")), ..request }
}

fn round() -> Vec<Request> {
    super::round().into_iter().map(long).collect()
}

#[test]
fn the_memory_of_a_token_and_of_a_state_is_what_llama_cpp_saves() {
    for toy in toys().into_iter().chain([Toy::new()]) {
        let path = toy.model.path.clone().unwrap();
        let (weights, shape) = (load_weights(&path), Header::read(&[path]).unwrap().shape);
        let footprint = Footprint::new(&shape, toy.plain().planner.hardware());
        let mut context = Context::new(&weights, ContextSize { sequences: 1, tokens: 256 }, PARAMS).unwrap();
        for tokens in [8, WINDOW as usize - 1] {
            context.sync(&vec![LlamaToken(97); tokens], || true).unwrap();
            // A saved state also lists its cells and layers.
            let ratio = context.state(0).len() as f64 / footprint.kv_cache(tokens) as f64;
            assert!((1.0..1.08).contains(&ratio), "{:?}: {ratio}", toy.architecture);
        }
    }
}

#[test]
fn a_batch_shares_prefixes_takes_in_waiting_calls_and_gives_the_plain_replies() {
    for toy in toys() {
        let mut engine = toy.engine(&[]);
        // The second time, system prompts come from the disk.
        for _ in 0..2 {
            let calls = run(&mut engine, &round());
            toy.assert_plain_replies(&calls, &round());
            assert!(sum(&calls, |call| call.tokens.cached) * 2 > sum(&calls, |call| call.tokens.prompt));
            let passes: f64 = calls.iter().map(|call| call.work.passes).sum();
            assert!(passes * 5.0 < sum(&calls, |call| call.tokens.completion) as f64);
        }
    }
}

#[test]
fn seats_on_one_file_load_it_once_and_decode_as_one_batch() {
    let toy = Toy::of(Architecture::Gemma4);
    let (mut loads, mut passes, mut longest) = (0, 0.0, 0);
    toy.engine(&[Optimization::Speculation]).run(&round()[..3], &Cancel::default(), &mut |event| match event {
        Event::Loaded(_) => loads += 1,
        Event::Finished(call) => (passes, longest) = (passes + call.work.passes, call.tokens.completion.max(longest)),
        _ => {}
    });
    assert!(loads == 1 && passes > 20.0 && passes < longest as f64, "{loads} loads, {passes} passes");
}

#[test]
fn drafts_are_accepted_and_rejected_and_change_no_reply() {
    for mut toy in toys() {
        let (draft, round) = (Toy::new(), &round()[..8]);
        for draft_model in [None, Some(Box::new(draft.model.clone()))] {
            toy.model.draft_model = draft_model;
            let calls = run(&mut toy.engine(&[Optimization::Batching]), round);
            toy.assert_plain_replies(&calls, round);
            let (drafted, accepted) = (sum(&calls, |call| call.work.drafted), sum(&calls, |call| call.work.accepted));
            assert!(accepted > 10 && drafted > accepted + 10, "{:?}: {accepted} of {drafted}", toy.architecture);
        }
    }
}

#[test]
fn measuring_the_cost_of_drafts_changes_no_reply() {
    for toy in toys() {
        let (mut engine, round) = (toy.engine(&[Optimization::Batching]), &round()[..3]);
        engine.planner.assumed_costs = None;
        toy.assert_plain_replies(&run(&mut engine, round), round);
    }
}

#[test]
fn most_of_a_continued_prompt_is_not_prefilled_again() {
    for toy in toys() {
        let (mut engine, text) = (toy.engine(&[]), "abcd dcba ".repeat(60));
        let parts: Vec<_> = (0..3).map(|seed| long(request(seed, SYSTEM, &format!("{text}{seed}")))).collect();
        run(&mut engine, &[Request { continued: true, ..request(0, SYSTEM, &format!("{text}outline")) }]);
        let calls = run(&mut engine, &parts);
        assert!(calls.iter().all(|call| call.tokens.cached > SYSTEM.len() + text.len() / 2), "{calls:?}");
        toy.assert_plain_replies(&calls, &parts);
    }
}

/// Holds 150 characters after the first 20, and writes two others in their place.
struct LongPassage;

impl Reviser for LongPassage {
    fn holds_after(&self, text: &str) -> bool {
        text.len() == 20
    }

    fn revise(&self, _: &str, held: Held<'_>) -> Revision {
        match held.text.len() {
            150.. => Revision::Write("~~".into(), Vec::new()),
            _ if held.is_last => Revision::Keep,
            _ => Revision::Wait,
        }
    }
}

/// Calls that end meanwhile free KV cells, which sets llama.cpp reusing those that have left a window.
#[test]
fn a_long_revision_is_taken_back_without_reading_the_prompt_again() {
    let mut round = round();
    for request in round.iter_mut().step_by(4) {
        (request.max_tokens, request.grammar) = (200, Some(r#"start: /[a-z]{20}(~~[a-z]{20}|[a-z]{160})/"#.into()));
        request.reviser = Some(|_| Box::new(LongPassage));
    }
    for toy in toys() {
        toy.assert_plain_replies(&run(&mut toy.engine(&[]), &round), &round);
        let alone = run(&mut toy.plain(), &round[..1]).remove(0);
        assert!(alone.output.contains("~~") && (150.0..200.0).contains(&alone.work.passes), "{alone:?}");
    }
}

#[test]
fn short_revisions_and_drafts_go_together() {
    let revised = |request| Request { reviser: Some(|_| Box::new(SecondLetter)), ..request };
    let round: Vec<_> = round().into_iter().take(8).map(revised).collect();
    for toy in toys() {
        for off in [&[][..], &[Optimization::Batching]] {
            let calls = run(&mut toy.engine(off), &round);
            assert!(sum(&calls, |call| call.computed.len()) > 5, "{calls:?}");
            assert!(round.iter().zip(&calls).all(|(request, call)| toy.rounding_explains(request, call)));
        }
    }
}

#[test]
fn an_architecture_that_llama_cpp_lacks_is_named_with_what_to_do() {
    let toy = Toy::new();
    let path = toy.model.path.as_ref().unwrap();
    let mut bytes = fs::read(path).unwrap();
    while let Some(at) = bytes.windows(5).position(|window| window == b"llama") {
        bytes[at..at + 5].copy_from_slice(b"okapi");
    }
    fs::write(path, bytes).unwrap();
    let home = Home::at(toy.folder.path(), HubCache(toy.folder.path().into()));
    let error = Engine::open(&WorkingSet::of([&toy.model]), &home, EngineOptions::default()).err().unwrap().to_string();
    assert!(error.contains("has the model architecture 'okapi'") && error.contains("update council"), "{error}");
}
