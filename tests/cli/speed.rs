//! The optimisations on real weights: they change the time and not the text.

use llama_cpp_2::{
    context::params::LlamaContextParams,
    llama_backend::LlamaBackend,
    llama_batch::LlamaBatch,
    model::{LlamaModel, params::LlamaModelParams},
};
use serde_json::Value;

use crate::support::{User, each};

const GREEDY: &str = "[models.smollm2-135m.sampling]\ntemperature = 0\nrepeat_penalty = 1\n\
                      [models.smollm2-360m.sampling]\ntemperature = 0\nrepeat_penalty = 1\n";
/// Activations are rounded to 8 bits, so the order of a sum moves these small models' logits by tenths.
const NEAR_TIE: f32 = 0.6;

/// How far apart the model's logits are for the tokens at which two of its replies to `call` part.
fn gap_at_parting(call: &Value, replies: [&str; 2]) -> f32 {
    let mut backend = LlamaBackend::init().unwrap_or(LlamaBackend {});
    backend.void_logs();
    let path = call["model"]["path"].as_str().unwrap();
    let model = LlamaModel::load_from_file(&backend, path, &LlamaModelParams::default()).unwrap();
    let [system, user] = each(&call["messages"], "content")[..] else { panic!() };
    let prompt =
        format!("<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n");
    let [a, b] =
        replies.map(|reply| model.vocab().tokenize(format!("{prompt}{reply}<|im_end|>").as_bytes(), false, true));
    let common = a.iter().zip(&b).take_while(|(a, b)| a == b).count();

    let params = LlamaContextParams::default().with_n_ctx(2048.try_into().ok()).with_n_threads_batch(2);
    let (mut context, mut batch) = (model.new_context(&backend, params).unwrap(), LlamaBatch::new(common, 1));
    batch.add_sequence(&a[..common], 0, false).unwrap();
    context.decode(&mut batch).unwrap();
    let logits = context.get_logits_ith(common as i32 - 1);
    let gap = (logits[a[common].0 as usize] - logits[b[common].0 as usize]).abs();
    // Dropping it would shut llama.cpp down for the other tests.
    std::mem::forget(backend);
    gap
}

fn total(run: &Value, pointer: &str) -> f64 {
    run["calls"]
        .as_array()
        .unwrap()
        .iter()
        .map(|call| call.pointer(pointer).and_then(Value::as_f64).unwrap_or(0.0))
        .sum()
}

#[test]
fn at_temperature_0_the_optimisations_give_the_plain_paths_tokens_except_at_near_ties() {
    let user = User::with_tiny();
    user.configure(GREEDY);
    let mut compared = 0;
    for arguments in ["--plan-only --seats legal", "--plan plan.json --max-tokens 64"] {
        let ask = |more: &str| user.run(&format!("ask --json {arguments} {more} -- Should we lease a scanner?")).json();
        let (plain, cold, warm) = (ask("--plain"), ask(""), ask(""));
        assert!(total(&plain, "/tokens/cached") == 0.0 && total(&warm, "/tokens/cached") > 300.0);
        assert!(total(&warm, "/work/passes") < 0.9 * total(&warm, "/tokens/completion"));
        for call in [&cold, &warm].into_iter().flat_map(|run| run["calls"].as_array().unwrap()) {
            // After a near tie, the calls that read the reply are no longer the same calls.
            let same = |other: &&Value| other["messages"] == call["messages"];
            let Some(reference) = plain["calls"].as_array().unwrap().iter().find(same) else { continue };
            let replies = [call, reference].map(|call| call["output"].as_str().unwrap());
            compared += 1;
            if replies[0] != replies[1] {
                let gap = gap_at_parting(call, replies);
                assert!(gap < NEAR_TIE, "they part where the logits are {gap} apart: {replies:#?}");
            }
        }
    }
    assert!(compared >= 8);
}

#[test]
fn fast_answers_in_parts_and_reads_the_contributions_once() {
    let user = User::with_tiny();
    let outcome = user.run("ask --fast --seats legal --max-tokens 160 --seed 1 -- Should we lease a scanner?");
    let run = &user.records()[0];
    let calls = run["calls"].as_array().unwrap();
    assert!(outcome.stdout.starts_with(run["answer"].as_str().unwrap()), "{}", outcome.stderr);
    assert!(outcome.stdout.contains("## Synthesis") && outcome.stdout.contains("\n### "));
    assert!(each(&run["calls"], "key").contains(&"consult:legal#1"));
    let outline = calls.iter().find(|call| call["key"] == "synthesis").unwrap()["tokens"]["prompt"].as_u64().unwrap();
    let sections = calls.iter().filter(|call| call["key"].as_str().unwrap().starts_with("synthesis#"));
    assert!(sections.map(|call| call["tokens"]["cached"].as_u64().unwrap()).min() > Some(outline - 80));
    user.run("ask --fast --mode single -- Why?").expect(2, &["--fast goes with"]);
}

#[test]
fn a_batch_loads_each_model_once_and_is_refused_whole_for_one_bad_line() {
    let user = User::with_tiny();
    user.write("questions.txt", "\u{feff}What is a lease?\r\n\r\n  Qu'est-ce qu'un dépôt ?\r\n");
    let outcome = user.run("ask --batch questions.txt --seats legal --max-tokens 24 --json");
    let runs: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(each(&runs.clone().into(), "question"), ["What is a lease?", "Qu'est-ce qu'un dépôt ?"]);
    assert!(runs.iter().all(|run| each(&run["calls"], "key") == ["plan", "consult:legal", "synthesis"]));
    assert_eq!((outcome.stderr.matches("Loaded ").count(), user.records().len()), (2, 2), "{}", outcome.stderr);
    user.run("ask --batch questions.txt --mode single --max-tokens 4").expect(0, &["# 1. What is a lease?", "# 2. Qu"]);

    user.write("questions.txt", format!("Why?\n\n{}\n", "word ".repeat(9000)));
    assert!(
        !user
            .run("ask --mode single --batch questions.txt")
            .expect(2, &["line 3: the question is"])
            .stderr
            .contains("Load")
    );
    user.write("questions.txt", "\n");
    user.run("ask --batch questions.txt").expect(2, &["holds no questions"]);
}

#[test]
fn tune_saves_what_it_measures_and_ask_runs_with_a_draft_model() {
    let user = User::with_tiny();
    user.configure("[models.smollm2-360m]\ndraft = 'smollm2-135m'");
    let tuned = user.run("tune --depth 32 --json").expect(0, &["flash attention off"]).json();
    assert_eq!(each(&tuned["models"], "model"), ["smollm2-360m", "smollm2-135m"]);
    assert!(tuned["models"][0]["costs"]["32"]["draft"].as_f64() > Some(0.0));
    let saved = || {
        let files = std::fs::read_dir(user.path("cache/tuning")).unwrap();
        files.map(|file| std::fs::read(file.unwrap().path()).unwrap()).collect::<std::collections::BTreeSet<_>>()
    };
    let before = saved();
    let run = user.run("ask --mode single --max-tokens 24 --seed 1 --json -- Describe a lease.").expect(0, &[]).json();
    assert!(total(&run, "/tokens/completion") > 10.0 && before.len() == 2 && saved() == before, "it measured again");

    user.configure("[models.absent]\nrepo = 'nobody/absent'\nfile = 'a.gguf'\n[models.smollm2-360m]\ndraft = 'absent'");
    user.run("ask --mode single --max-tokens 4 -- Why?").expect(0, &["without a draft model", "council fetch-models"]);
}

#[test]
fn a_call_counts_the_weights_that_it_read_and_costs_can_be_assumed() {
    let mut user = User::with_tiny();
    user.env.push(("COUNCIL_COSTS", "bandwidth".into()));
    user.configure(GREEDY);
    let ask = |user: &User, more: &str| {
        user.run(&format!("ask --mode single --max-tokens 48 --json {more} -- What is a lease?")).json()
    };
    let (plain, ngrams) = (ask(&user, "--plain"), ask(&user, ""));
    let pass_bytes = total(&plain, "/work/bytes") / total(&plain, "/work/passes");
    assert!((0.99..=1.0).contains(&(pass_bytes / User::gguf("360M").metadata().unwrap().len() as f64)), "{pass_bytes}");
    assert!(total(&ngrams, "/work/bytes") <= total(&plain, "/work/bytes"));

    user.env.push(("COUNCIL_COSTS", "cheap".into()));
    user.run("ask --mode single -- Why?").expect(2, &["COUNCIL_COSTS must be"]);
}
