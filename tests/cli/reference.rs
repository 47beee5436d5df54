//! The importer against a reference implementation.

use council::{
    Cancel, Event,
    internal::{Backend, Config, Engine, EngineOptions, Home, HubCache, Request, WorkingSet},
    record::{Message, Phase},
};

use crate::support::{User, finish};

/// Each question with its prompt's length and its greedy continuation, from transformers 5.17 in float32.
/// At every step its best two logits are over 0.1 apart, so rounding cannot change the choice.
/// The middle one is the shortest, so that the batch goes on without it.
#[rustfmt::skip]
const CONTINUATIONS: [(&str, usize, &[u32]); 3] = [
    ("What is photosynthesis?", 21, &[
        33580, 14870, 314, 253, 980, 411, 527, 2109, 28, 12325, 28, 284,
        634, 3939, 7728, 1420, 1439, 429, 260, 2388, 618, 2819, 1439, 6314,
    ]),
    ("List three planets, with one fact about each.", 27, &[
        4590, 359, 1296, 9244, 351, 582, 1027, 563, 971, 42, 1116, 33,
        30, 1903, 61, 9532, 4253, 378, 13341, 3925,
    ]),
    ("Write a Python function that adds 12 and 345.", 32, &[
        4590, 506, 253, 5905, 1517, 338, 7845, 216, 33, 34, 284, 216,
        35, 36, 37, 42, 198, 198, 3725, 5367, 198, 1604, 803, 79,
    ]),
];

#[test]
fn a_checkpoint_imported_from_a_folder_continues_as_transformers_does_even_in_a_batch() {
    let user = User::with_tiny();
    let hub = HubCache::from_env().unwrap();
    let home = Home::at(user.home.path(), hub);
    let cabinet = || Config::load(&home, None).unwrap().cabinet(None).unwrap();
    let source = || cabinet().models["smollm2-135m"].locate_source(&home);
    if source().is_err() {
        // The prepared cabinet has outlived the download that it was made from.
        let mut fetch = std::process::Command::new(crate::support::BINARY);
        assert!(
            fetch
                .args(["fetch-models", "--cabinet", "tiny"])
                .env("COUNCIL_HOME", user.path("again"))
                .status()
                .unwrap()
                .success()
        );
    }
    let folder = source().unwrap().files[0].parent().unwrap().to_owned();
    user.configure(&format!("[models.smollm2-135m]\npath = '{}'", folder.display()));
    finish(user.command("fetch-models").spawn().unwrap()).expect(0, &["Importing the checkpoint"]);

    let request = |(question, _, ids): &(&str, usize, &[u32])| {
        Request::new(Phase::Direct, question, "smollm2-135m", Message::pair("Be helpful.", question), ids.len())
    };
    let mut engine =
        Engine::open(&WorkingSet::of([&cabinet().models["smollm2-135m"]]), &home, EngineOptions::default()).unwrap();
    let mut calls = Vec::new();
    engine.run(&CONTINUATIONS.each_ref().map(request), &Cancel::default(), &mut |event| {
        if let Event::Finished(call) = event {
            calls.push((call.tokens.prompt, call.output));
        }
    });

    let tokenizer = tokenizers::from_file(folder.join("tokenizer.json")).unwrap();
    calls.sort();
    let expected = CONTINUATIONS
        .map(|(_, prompt_tokens, ids)| (prompt_tokens, tokenizer.decode(ids, &Default::default()).unwrap()));
    assert_eq!(calls, expected);
}
