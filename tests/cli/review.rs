use crate::{
    memory::with_three_files,
    support::{User, each},
};

#[test]
fn a_review_runs_end_to_end_and_counts_in_the_metrics() {
    let user = User::with_tiny();
    let outcome = user.run("ask --mode review --case discount --max-tokens 100 --seed 1 --explain");
    let record = &user.records()[0];
    let outcome = outcome.expect(
        i32::from(record["status"] != "complete") * 3,
        &["member-1 on member-2", "## Response C", "By member-3", "Dissent: "],
    );
    let after = outcome.stdout.strip_prefix(record["answer"].as_str().unwrap()).expect(&outcome.stdout);
    let mut paragraphs = after.trim_start().split("\n\n").skip_while(|part| part.starts_with("> Warning: The verdict"));
    assert!(paragraphs.next().unwrap().starts_with("Confidence: "), "{after}");
    let mut phases = each(&record["calls"], "key");
    phases.retain(|key| !key.ends_with("+correction"));
    let phases = Vec::from_iter(phases.into_iter().filter_map(|key| key.split(':').next()));
    assert_eq!(phases, [&["answer"; 3][..], &["critique"; 6], &["chair"]].concat());
    assert!(
        record["review"]["responses"].as_array().unwrap().iter().all(|response| response["critiques"]
            .as_array()
            .unwrap()
            .len()
            == 2)
    );
    assert_eq!(record["loads"].as_array().unwrap().len(), 1);
    // The members' prompts are the same, so the others read their last token at most.
    let cached = |call: &&serde_json::Value| {
        call["tokens"]["cached"].as_u64().map(|cached| cached + 1) >= call["tokens"]["prompt"].as_u64()
    };
    assert_eq!(record["calls"].as_array().unwrap()[..3].iter().filter(cached).count(), 2);

    user.run("runs show last").expect(0, &["## Ranking", "measures agreement, not truth"]);
    user.run("metrics").expect(0, &["review", "Keyed cases right", "of 1)"]);
    assert_eq!(user.run("metrics --json").json()["modes"][0]["keyed_right"]["of"], 1);
}

#[test]
fn a_vote_is_swept_against_one_call_on_json_lines_and_reported() {
    let user = User::with_tiny();
    let case =
        |field, question, key| format!("{{\"field\": \"{field}\", \"question\": \"{question}\", \"key\": {key}}}\n");
    let sum = case("sums", "What is 12 + 30?", r#"{"number": 42}"#);
    user.write(
        "set.jsonl",
        sum + &case("facts", "Is ice cold? Answer Yes or No.", r#"{"right": "Yes", "wrong": ["No"]}"#),
    );
    let outcome = user.run("bench compare --cases set.jsonl --modes single,vote --max-tokens 48 --seed 1");
    let outcome =
        outcome.expect(0, &["By field", "sums", "of 1 right", "No mode won", "vote against single: ", "95% interval"]);
    assert_eq!(outcome.stderr.matches("Loaded ").count(), 2, "each mode is one batch");

    let records = user.records();
    let vote = records.iter().find(|record| record["mode"] == "vote").unwrap();
    let chosen = &vote["vote"]["ballots"][vote["vote"]["chosen"].as_u64().unwrap() as usize]["call"];
    assert!(
        vote["calls"].as_array().unwrap().iter().any(|call| call["key"] == *chosen && call["output"] == vote["answer"])
    );
    for command in ["show", "export"] {
        user.run(&format!("runs {command} {}", vote["id"].as_str().unwrap()))
            .expect(0, &["answers reach this", "not truth"]);
    }
    user.run("report --out site").expect(0, &[]);
    let page = |name: &str| std::fs::read_to_string(user.path("site").join(name)).unwrap();
    assert!(page("index.html").contains("No mode won") && page("index.html").contains("By field"));
    assert!(page(&format!("run-{}.html", vote["id"].as_str().unwrap())).contains("The vote"));
}

#[test]
fn a_preset_reviews_code_from_stdin_and_redacts_it() {
    let user = User::with_tiny();
    let code = "KEY = 'sk-test-abcdefghijklmnop0123'  # ops@example.com\ndef half(n):\n    return n / 0\n";
    let outcome = user.pipe(code.as_bytes(), "ask --council code --mode light --redact --max-tokens 160 --seed 1");
    assert!(
        outcome.stdout.contains("## Findings") && !outcome.stdout.contains("## Response"),
        "{}{}",
        outcome.stdout,
        outcome.stderr
    );
    let record = user.records()[0].to_string();
    assert!(
        record.contains("KEY = '[key]'  # [email]")
            && !format!("{record}{}{}", outcome.stdout, outcome.stderr).contains("sk-test-abcdefghijklmnop")
    );
}

#[test]
fn a_users_council_of_different_models_loads_each_once_when_all_fit() {
    let user = with_three_files();
    user.write("pedant.md", "Check every word.");
    let council = "[councils.mine]\nchairman = 'finance'\nmembers = [{ model = 'a', role = 'pedant.md' }, { model = 'legal', temperature = 0.9 }]";
    user.write("models.toml", std::fs::read_to_string(user.path("models.toml")).unwrap() + council);
    let record = user.run("ask --council mine --max-tokens 1 --seed 1 --json Lease?").json();
    assert_eq!(each(&record["loads"], "model"), ["a", "b", "c"]);
    assert!(record["calls"][0]["messages"][0]["content"].as_str().unwrap().ends_with("Check every word."));
    assert!(record["review"]["verdict"]["confidence"].is_number(), "{record}");
    user.run("models --council mine").expect(0, &["member-2", "critique"]);
}

#[test]
fn members_that_stall_are_dropped_and_the_run_keeps_what_it_has() {
    let user = User::with_tiny();
    user.configure("[councils.resample]\nstall_seconds = 0.000001");
    let record = user.run("ask --mode review --json Lease?").expect(1, &["made no progress", "the quorum is 2"]).json();
    assert_eq!(each(&record["calls"], "stop"), ["timeout"; 3]);
}

#[test]
fn auto_says_what_it_chose_and_why() {
    let user = User::with_tiny();
    user.run("ask --stakes low --max-tokens 8 Hi").expect(0, &["Mode single, because you set the stakes to low."]);
    let outcome = user.run("ask --mode auto --max-tokens 8 --json -- What is the capital of France?");
    let record = outcome.json();
    assert!(record["calls"][0]["output"].as_str().unwrap().starts_with("Kind: "));
    assert!(outcome.stderr.contains(&format!("Mode {}, because", record["triage"]["mode"].as_str().unwrap())));
    for (args, cause) in [
        ("--mode single --stakes high", "--stakes goes with"),
        ("--explain", "goes with --mode review"),
        ("--council nope", "the councils are"),
    ] {
        user.run(&format!("ask {args} Hi")).expect(2, &[cause]);
    }
}

#[test]
fn a_sweep_asks_each_case_about_the_files_and_members_open_with_what_is_asked() {
    let user = User::with_tiny();
    user.write("rent.txt", "What is the rent?");
    user.write("lease.txt", "The rent is $950 a month.");
    user.run("bench compare --cases rent.txt --modes single,vote --max-tokens 24 --seed 1 -f lease.txt").expect(0, &[]);
    let records = user.records();
    let calls: Vec<_> = records.iter().flat_map(|record| record["calls"].as_array().unwrap()).collect();
    assert!(calls.iter().all(|call| call["messages"][1]["content"].as_str().unwrap().contains("$950 a month")));
    let answers = calls.iter().filter(|call| call["phase"] == "answer");
    assert_eq!(answers.filter(|call| call["output"].as_str().unwrap().starts_with("Asked:")).count(), 3);
}
