//! Models on an OpenAI-compatible server. Every address here is a server that the test started on loopback.

mod faults;

use serde_json::{Value, json};

use crate::{
    openai::{self, OpenAi, Script, delta, ending, says, usage, words},
    support::{PLAN, User, each},
};

const SINGLE: &str = "ask --mode single --json -- Lease or buy?";
const EXPERTS: &str = "ask --plan plan.json --json -- Lease or buy?";

/// One whose whole cabinet is the model `big` at `url`, with these further `keys`.
fn user_at(url: &str, keys: &str) -> User {
    let user = User::new();
    let seats = "healthcare = 'big', legal = 'big', finance = 'big'";
    user.configure(&format!(
        "[cabinets.tiny]\nlead = 'big'\nseats = {{ {seats} }}\n[models.big]\nendpoint = '{url}/v1'\nname = 'lab/big'\n{keys}"
    ));
    user.write("plan.json", PLAN);
    user
}

pub fn user_of(server: &OpenAi, keys: &str) -> User {
    user_at(&server.url, keys)
}

/// The one call of a run that gets this reply and exits with `code`.
#[track_caller]
fn call_after(script: Script, keys: &str, code: i32) -> Value {
    let server = openai::serve([script]);
    let call = user_of(&server, keys).run(SINGLE).expect(code, &[]).json()["calls"][0].take();
    assert_eq!(server.state().requests.len(), 1);
    call
}

#[test]
fn an_answer_streams_and_is_recorded_with_its_server_and_usage() {
    let server = openai::serve([says("\n Lease it, in Zürich. \n")]);
    let user = user_of(&server, "");
    let outcome = user.run("ask --mode single --max-tokens 50 -- Lease or buy?").expect(0, &[&server.url]);
    assert_eq!(outcome.stdout, "Lease it, in Zürich.\n");
    let (call, sent) = (&user.records()[0]["calls"][0], &server.state().requests[0]);
    assert_eq!(call["model"]["endpoint"], format!("{}/v1", server.url));
    assert_eq!(call["tokens"], json!({"prompt": 40, "cached": 7, "completion": 9, "reasoning": 0}));
    assert_eq!((&sent["messages"], &sent["seed"]), (&call["messages"], &call["seed"]));
    let shape = json!([sent["path"], sent["model"], sent["max_tokens"], sent["temperature"], sent["authorization"]]);
    assert_eq!(shape, json!(["/v1/chat/completions", "lab/big", 50, 0.2, ""]));
}

#[test]
fn reasoning_is_kept_apart_however_the_server_sends_it() {
    for (start, keys) in [
        (vec![delta("reasoning_content", "Costs first.")], ""),
        (vec![delta("reasoning", "Costs first.")], "thinking_budget = 100"),
        (["<thi", "nk>Costs first.</", "think>\n\n"].map(|piece| delta("content", piece)).into(), ""),
        (words("Costs first. </think> "), "thinking_budget = 100"),
    ] {
        let call = call_after(Script::Stream([start, words("Lease it."), vec![ending("stop")]].concat()), keys, 0);
        assert_eq!(json!([call["reasoning"], call["output"]]), json!(["Costs first.", "Lease it."]));
        assert!(call["tokens"]["reasoning"].as_u64() > Some(0));
    }
}

#[test]
fn a_thinking_budget_is_added_to_the_limit_and_never_spent_on_the_answer() {
    let chunks = [vec![delta("reasoning", "Hm.")], words("one two three four five"), vec![ending("stop")]].concat();
    let server = openai::serve([Script::Stream(chunks)]);
    let asked = user_of(&server, "thinking_budget = 100").run("ask --mode single --max-tokens 3 -- Count.");
    assert_eq!(asked.expect(0, &["cut at its limit of 3 tokens"]).stdout, "one two three\n");
    assert_eq!(server.state().requests[0]["max_tokens"], 103);

    let call = call_after(Script::Stream(vec![delta("reasoning", "Hm"), ending("length")]), "", 1);
    assert!(call["error"].as_str().unwrap().contains("raise the model's `thinking_budget`"));
}

#[test]
fn each_finish_reason_becomes_a_stop() {
    for (reason, stop, code) in [("length", "length", 3), ("content_filter", "refusal", 1), ("abort", "error", 1)] {
        let call =
            call_after(Script::Stream([words("Lease it"), vec![ending(reason), usage(40, 2)]].concat()), "", code);
        assert_eq!(json!([call["stop"], call["output"]]), json!([stop, "Lease it"]));
    }
}

#[test]
fn settings_outside_the_api_are_sent_to_a_server_that_has_them_and_otherwise_named() {
    let (server, sampling) = (openai::serve([]), "sampling = { top_k = 20, repeat_penalty = 1.5 }");
    let run = user_of(&server, sampling).run(SINGLE).expect(0, &["lacks: top_k, repeat_penalty"]).json();
    assert_eq!(run["calls"][0]["sampling"]["top_k"], 0);

    server.state().lenient = true;
    for (kind, penalty) in [("llama.cpp", "repeat_penalty"), ("vllm", "repetition_penalty")] {
        let run = user_of(&server, &format!("{sampling}\nserver = '{kind}'")).run(SINGLE).expect(0, &[]).json();
        let sent = server.state().requests.pop().unwrap();
        assert_eq!(json!([sent["top_k"], sent[penalty], run["warnings"]]), json!([20, 1.5, []]));
    }
}

#[test]
fn a_reasoning_model_of_openai_gets_no_temperature_or_top_p() {
    let (server, keys) = (openai::serve([]), "server = 'openai'\nsampling = { temperature = 0.5, top_p = 0.75 }");
    server.state().lenient = true;
    user_of(&server, keys).run(SINGLE).expect(0, &[]);
    let asked = user_of(&server, &format!("{keys}\nthinking_budget = 100")).run(SINGLE);
    let run = asked.expect(0, &["lacks for a model that reasons: temperature, top_p."]).json();
    let recorded = &run["calls"][0]["sampling"];
    assert_eq!([&recorded["temperature"], &recorded["top_p"]], [1.0; 2]);
    let sent = |place: usize| ["temperature", "top_p"].map(|name| server.state().requests[place].get(name).cloned());
    assert_eq!([sent(0), sent(1)], [[Some(json!(0.5)), Some(json!(0.75))], [None, None]]);
}

#[test]
fn a_round_goes_at_once_up_to_the_bound() {
    for (keys, at_once) in [("", 3), ("concurrency = 2", 2), ("concurrency = 1", 1)] {
        let server = openai::serve([]);
        server.state().gate = at_once;
        let run = user_of(&server, keys).run(EXPERTS).json();
        assert_eq!((each(&run["calls"], "stop"), server.state().most_in_flight), (vec!["end"; 4], at_once));
    }
}

#[test]
fn a_seat_on_a_server_answers_beside_the_local_ones() {
    let (server, user) = (openai::serve([]), User::with_tiny());
    user.configure(&format!("[models.saul]\nendpoint = '{}'\n[cabinets.tiny.seats]\nlegal = 'saul'", server.url));
    let run = user.run("ask --plan plan.json --max-tokens 8 --json -- Lease or buy?").expect(0, &[]).json();
    for call in run["calls"].as_array().unwrap() {
        assert_eq!(call["model"]["endpoint"].is_string(), call["seat"] == "legal");
    }
    assert!(run["calls"][3]["messages"][1]["content"].as_str().unwrap().contains("Marigold"));
    assert_eq!(each(&user.run("models --json").expect(0, &[]).json()["models"], "model")[2], "saul");
    let speed = "bench speed --seats legal,finance --depth 0 --repeats 1 --prompt-tokens 4 --decode-tokens 2 --json";
    assert_eq!(each(&user.run(speed).expect(0, &["Leaving out legal"]).json()["seats"], "seat"), ["finance"]);
    assert_eq!(server.state().requests.len(), 1);
}

#[test]
fn the_other_commands_know_a_model_on_a_server_and_only_doctor_calls_it() {
    let server = openai::serve([]);
    let mut user = user_of(&server, "api_key_env = 'BIG_KEY'");
    user.run("models").expect(0, &[&format!("big runs at {}/v1", server.url), "No model is loaded"]);
    user.run("fetch-models").expect(0, &["No server was contacted"]);
    user.run("bench speed").expect(2, &["Leaving out lead"]);
    user.run(SINGLE).expect(2, &["BIG_KEY, which is not set"]);
    user.run("doctor").expect(1, &["BIG_KEY, which is not set"]);
    assert!(server.state().requests.is_empty());
    user.env.push(("BIG_KEY", " sesame\r\n".into()));
    user.run("doctor").expect(0, &["the system prompt arrived"]);
    assert_eq!(server.state().requests[0]["authorization"], "Bearer sesame");
}

#[test]
fn a_bad_entry_is_refused_by_name_and_without_quoting_a_key() {
    let server = openai::serve([]);
    for (keys, cause) in [
        ("api_key = 'sk-hush'", "`api_key_env`"),
        ("endpont = 'http://me:hush@localhost'", "line 8: unknown field `endpont`"),
        ("api_key_env = 'sk_hush'", "in capitals"),
        ("path = 'big.gguf'", "give one of"),
        ("template = 'chatml'", "`template` does not go with `endpoint`"),
        ("concurrency = 0", "at least 1"),
        ("stall_seconds = nan", "`stall_seconds` must be"),
        ("server = 'other'", "llama.cpp"),
        ("[models.saul]\nname = 'saul'", "`name` goes with `endpoint`"),
    ] {
        assert!(!user_of(&server, keys).run("models").expect(2, &[cause]).stderr.contains("hush"));
    }
}

#[test]
fn thinking_is_the_models_setting_unless_the_run_has_its_own() {
    let server = openai::serve([]);
    user_of(&server, "thinking = false").run(SINGLE).expect(0, &["lacks: thinking"]);
    server.state().lenient = true;
    let user = user_of(&server, "thinking = false\nserver = 'llama.cpp'");
    for (option, sent) in [("", false), ("--think", true), ("--no-think", false)] {
        user.run(&format!("ask --mode single {option} -- Lease?")).expect(0, &[]);
        assert_eq!(server.state().requests.pop().unwrap()["chat_template_kwargs"]["enable_thinking"], sent);
    }
    user.run("ask --think --no-think -- Lease?").expect(2, &["cannot be used with"]);
}

#[test]
fn a_servers_wrong_sum_is_sent_back_once_and_fails_a_strict_run() {
    let server = openai::serve([says("It is 12 x $450 = $5,600."), says("12 x $450 = $5,400."), says("It is $9.")]);
    let user = user_of(&server, "");
    user.run("ask --mode single --strict -- Cost?").expect(4, &["$5,600.\n\n## Correction\n\n12 x $450 = $5,400."]);
    assert_eq!(server.state().requests.len(), 2);
    user.run("ask --mode single --strict -- Cost?").expect(0, &["No source or working: $9"]);
}
