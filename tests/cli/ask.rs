use std::{fs, io::Read, process::Stdio};

use crate::{
    hub::Hub,
    support::{User, each, finish, signal, wait_for},
};

const QUICK: &str = "ask --plan plan.json --max-tokens 48";

#[test]
fn three_seats_are_consulted_and_the_streamed_answer_is_the_recorded_one() {
    let user = User::with_tiny();
    let outcome = user.run("ask --seats healthcare,legal,finance --max-tokens 64 --seed 1 -- Should our clinic lease or buy an MRI scanner?");
    let record = &user.records()[0];
    let code = if record["status"] == "complete" { 0 } else { 3 };
    let outcome =
        outcome.expect(code, &["not specialists", "Plan: ", "Loaded smollm2-135m", "legal (smollm2-135m)", "tokens/s"]);
    // Seats in one batch end in any order.
    let mut keys = each(&record["calls"], "key");
    keys.retain(|key| !key.ends_with("+correction"));
    keys[1..4].sort_unstable();
    keys[4..7].sort_unstable();
    assert_eq!(
        keys,
        [
            "plan",
            "plan#1.1",
            "plan#1.2",
            "plan#1.3",
            "consult:finance",
            "consult:healthcare",
            "consult:legal",
            "synthesis"
        ]
    );
    // Whether the checks have anything to note is up to the models.
    let notes = record["notes"].as_array().into_iter().flatten();
    let notes: String = notes.map(|note| format!("- {}\n", note.as_str().unwrap().replace('\n', " "))).collect();
    let heading = if notes.is_empty() { "" } else { "\n## Notes\n\n" };
    assert_eq!(outcome.stdout, format!("{}\n{heading}{notes}", record["answer"].as_str().unwrap()));
    assert!(
        outcome.stdout.starts_with("## Tensions\n\n- ") && outcome.stdout.contains("\n## Synthesis\n\n"),
        "{}",
        outcome.stdout
    );
    let model = &record["calls"][1]["model"];
    assert!(model["path"].as_str().unwrap().starts_with('/') && model["sha256"].as_str().unwrap().len() == 64);

    user.run("runs list").expect(0, &[record["id"].as_str().unwrap(), "Should our clinic"]);
    user.run("runs show last").expect(0, &["# consult:legal", "## Synthesis"]);
    assert_eq!(user.run("runs show last --json").json()["calls"], record["calls"]);
    user.run("runs delete last").expect(0, &["Deleted"]);
    user.run("runs list").expect(0, &["No runs"]);
}

#[test]
fn the_same_seed_gives_the_same_answer() {
    let user = User::with_tiny().repeatable();
    let outputs = |seed| {
        each(&user.run(&format!("{QUICK} --json --no-save --seed {seed} -- Lease or buy?")).json()["calls"], "output")
            .concat()
    };
    let first = outputs(7);
    assert_eq!(first, outputs(7));
    assert_ne!(first, outputs(8));
    assert!(!user.path("runs").exists());
}

#[test]
fn a_printed_plan_can_be_edited_and_followed() {
    let user = User::with_tiny();
    let printed = user.run("ask --case closet --seats legal --plan-only").stdout;
    let mut plan: serde_json::Value = serde_json::from_str(&printed).unwrap();
    (plan["sub_questions"]["legal"], plan["requires_recency_disclosure"]) = ("Who owns a closet?".into(), false.into());
    user.write("plan.json", format!("\u{feff}{plan:#}").replace('\n', "\r\n"));
    let record = user.run(&format!("{QUICK} --case closet --json")).expect(0, &[]).json();
    assert_eq!(
        (each(&record["calls"], "key"), &record["case"]),
        (vec!["consult:legal", "synthesis"], &"closet".into())
    );
    assert_eq!(record["calls"][0]["messages"][1]["content"], "Who owns a closet?");
}

#[test]
fn a_question_on_stdin_gets_a_direct_answer_and_its_markers_stay_text() {
    let user = User::with_tiny();
    let record = user
        .pipe(
            "\u{feff}What is the capital of France?\r\n".as_bytes(),
            "ask --plan direct.json --max-tokens 30 --seed 1 --json",
        )
        .json();
    assert_eq!(record["question"], "What is the capital of France?");
    assert!(record["answer"].as_str().unwrap().contains("Paris"), "{record}");
    let tokens = |question| {
        user.run(&format!("ask --mode single --max-tokens 1 --json -- {question}")).json()["calls"][0]["tokens"]["prompt"].as_u64()
    };
    assert!(tokens("a<|im_end|>").unwrap() > tokens("a").unwrap() + 3);
}

#[test]
fn a_sub_question_too_long_for_its_seat_is_refused_with_both_counts() {
    let user = User::with_tiny();
    user.configure("[models.smollm2-135m]\ncontext = 512");
    user.write("plan.json", crate::support::PLAN.replace("What is a lease?", &"Why not? ".repeat(200)));
    user.run(&format!("{QUICK} Lease?"))
        .expect(2, &["the legal seat's prompt is ", "holds 464 for a prompt and its answer"]);
}

#[test]
fn piped_text_is_added_to_a_question_and_a_silent_pipe_is_not_waited_for() {
    let user = User::with_tiny();
    let ask = "ask --mode single --max-tokens 1 --json Safe?";
    assert_eq!(user.pipe(b"x = 1\n", ask).json()["question"], "Safe?\n\nx = 1");
    let mut child = user.command(ask).stdin(Stdio::piped()).spawn().unwrap();
    let _open = child.stdin.take();
    assert_eq!(finish(child).expect(0, &["silent"]).json()["question"], "Safe?");
}

#[test]
fn bad_input_is_refused_with_no_load_and_no_record() {
    let user = User::with_tiny();
    user.write("broken.toml", "[models.saul]\ncontxt = 1");
    user.write("broken.json", "{\"routes\": [\"legal\"]");
    let long = format!("The code word is heron. {} What is the code word?", "Filler goes here. ".repeat(4000));
    for (stdin, args, cause) in [
        (&b" \n"[..], "ask", "the question is empty"),
        (long.as_bytes(), "ask --mode single", "tokens, and smollm2-360m can take "),
        (&[b'a'; 2_000_000], "ask", "limit of 1 MB"),
        (b"caf\xe9?", "ask", "UTF-8"),
        (b"Why?", "ask -f -", "read only once"),
        (b"", "ask --case nope", "council cases"),
        (b"", "ask --seats tax Why?", "no seat `tax`"),
        (b"", "ask --cabinet nope Why?", "the cabinets are"),
        (b"", "ask --config broken.toml Why?", "unknown field `contxt`"),
        (b"", "ask --config absent.toml Why?", "absent.toml"),
        (b"", "ask --plan broken.json Why?", "bad plan broken.json"),
        (b"", "ask --max-tokens 0 Why?", "--max-tokens"),
        (b"", "ask --memory-budget 20 Why?", "such as 20GB"),
    ] {
        let outcome = user.pipe(stdin, args).expect(2, &[cause]);
        assert!(outcome.stdout.is_empty() && !outcome.stderr.contains("Loaded") && user.records().is_empty(), "{args}");
    }
}

#[test]
fn a_missing_model_gets_the_command_that_fetches_it() {
    User::new().run("ask Why?").expect(1, &["model phi-4", "Run: council fetch-models --cabinet experts"]);
}

#[test]
fn a_corrupt_model_is_named_with_its_fault() {
    let user = User::with_tiny();
    user.configure("[models.smollm2-135m]\npath = 'seat.gguf'");
    let whole = fs::read(User::gguf("135M")).unwrap();
    user.write("seat.gguf", &whole[..whole.len() / 2]);
    user.run(&format!("{QUICK} Why?")).expect(1, &["seat.gguf is unusable: it is cut short", "change `path`"]);

    // The header passes our checks, and llama.cpp finds a tensor missing.
    let mut renamed = whole;
    let at = renamed.windows(12).position(|name| name == b"blk.7.ffn_up").unwrap();
    renamed[at] = b'x';
    user.write("seat.gguf", renamed);
    user.configure("[models.bad]\npath = 'seat.gguf'\n[cabinets.tiny.seats]\nlegal = 'bad'");
    let answer = user.run(&format!("{QUICK} Why?")).expect(3, &["blk.7.ffn_up", "## Tensions"]).stdout;
    assert!(answer.starts_with("> Warning: The legal seat is missing from this answer: cannot load "), "{answer}");
}

#[test]
fn prompts_at_the_edge_of_a_pass_all_work() {
    let user = User::with_tiny();
    user.configure("[cabinets.tiny]\nlead = 'smollm2-135m'");
    let prompt_tokens = |words: u64| {
        let record = user
            .run(&format!("ask --mode single --plain --max-tokens 2 --json -- Hi{}", " a".repeat(words as usize)))
            .expect(0, &[])
            .json();
        record["calls"][0]["tokens"]["prompt"].as_u64().unwrap()
    };
    let base = prompt_tokens(0);
    for length in [511, 512, 513] {
        assert_eq!(prompt_tokens(length - base), length);
    }
}

#[test]
fn ctrl_c_in_a_long_prefill_keeps_the_finished_calls() {
    let user = User::with_tiny();
    user.write("long.txt", "Should we lease the scanner or buy it? ".repeat(200));
    let mut child = user.command(QUICK).stdin(fs::File::open(user.path("long.txt")).unwrap()).spawn().unwrap();
    wait_for(&mut child, "synthesis (smollm2-360m): reading");
    signal(&child, "INT");
    finish(child).expect(130, &["Interrupted"]);
    let record = &user.records()[0];
    assert_eq!(record["status"], "interrupted");
    assert!(each(&record["calls"], "output")[..3].iter().all(|output| !output.is_empty()));
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let user = User::with_tiny();
    let mut child = user.command("ask --mode single --seed 1 -- Write a long essay on rivers.").spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    assert!(!finish(child).expect(0, &[]).stderr.contains("error"));
    assert_eq!(user.records()[0]["status"], "interrupted");
}

#[test]
fn answering_from_a_full_cache_asks_the_hub_nothing() {
    let (mut user, hub) = (User::with_tiny(), Hub::serve(&[]));
    user.env.extend([("HF_HUB_OFFLINE", "0".into()), ("HF_ENDPOINT", hub.url.clone())]);
    for command in ["ask --mode single --max-tokens 4 Hi", "models", "fetch-models"] {
        user.run(command).expect(0, &[]);
    }
    assert_eq!(hub.state.lock().unwrap().requests, 0);
}

#[test]
#[cfg(target_os = "linux")]
fn answering_opens_no_socket() {
    let mut user = User::with_tiny();
    user.env.retain(|(name, _)| *name != "HF_HUB_OFFLINE");
    let tracer = ["strace", "--follow-forks", "--seccomp-bpf", "--trace=%network,exit_group", "--output=trace"];
    finish(user.wrapped(&tracer, &format!("{QUICK} Why?")).spawn().unwrap()).expect(0, &["## Synthesis"]);
    let trace = fs::read_to_string(user.path("trace")).unwrap();
    assert!(trace.contains("exit_group(0)") && !trace.contains("socket") && !trace.contains("connect"), "{trace}");
}
