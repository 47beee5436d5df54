use std::fs;

use council::internal::{Config, Engine, EngineOptions, Home, HubCache, WorkingSet};
use serde_json::Value;

use crate::support::{User, each, finish};

/// Gives each seat a file of its own.
pub fn with_three_files() -> User {
    let user = User::with_tiny();
    let mut config = "[cabinets.tiny.seats]\nhealthcare = 'a'\nlegal = 'b'\nfinance = 'c'\n".to_owned();
    for name in ["a", "b", "c"] {
        fs::copy(User::gguf("135M"), user.path(&format!("{name}.gguf"))).unwrap();
        config += &format!("[models.{name}]\npath = '{name}.gguf'\nsampling.repeat_penalty = 1.2\n");
    }
    user.configure(&config);
    user
}

const ASK: &str = "ask --seats healthcare,legal,finance --max-tokens 24 --seed 1 --json Lease?";

fn bytes(record: &Value, key: &str) -> u64 {
    record["memory"][key].as_u64().unwrap()
}

#[test]
fn seats_swap_beside_the_lead_and_the_lead_swaps_only_when_it_must() {
    let user = with_three_files().repeatable();
    let peak = bytes(&user.run(ASK).json(), "predicted_peak_bytes");

    // A seat's file is 145 MB, so this holds the Lead and just one.
    let outcome = user.run(&format!("{ASK} --memory-budget {}B", peak + 50_000_000));
    let (record, moves) = (outcome.json(), outcome.stderr.lines().filter(|line| line.contains("oaded ")));
    let moves: Vec<_> = moves.map(|line| line.split(" (").next().unwrap()).collect();
    assert_eq!(
        moves,
        ["Loaded smollm2-360m", "Loaded a", "Unloaded a", "Loaded b", "Unloaded b", "Loaded c", "Unloaded c"]
    );
    for (seat, model) in [("healthcare", "a"), ("legal", "b"), ("finance", "c")] {
        let ended = outcome.stderr.rfind(&format!("{seat} ({model}): ")).unwrap();
        assert!(ended < outcome.stderr.find(&format!("Unloaded {model}")).unwrap(), "{}", outcome.stderr);
    }
    assert!(bytes(&record, "measured_peak_bytes") <= bytes(&record, "predicted_peak_bytes"), "{}", record["memory"]);

    let outcome = user.run(&format!("{ASK} --memory-budget {}B", peak - 50_000_000));
    assert!(outcome.stderr.contains("so the Lead is unloaded meanwhile"), "{}", outcome.stderr);
    assert_eq!(each(&outcome.json()["loads"], "model"), ["smollm2-360m", "a", "b", "c", "smollm2-360m"]);
    assert_eq!(each(&outcome.json()["calls"], "key"), each(&record["calls"], "key"));
    // This budget has no room for the prefix cache, which changes the rounding of every call after the plan.
    assert_eq!(outcome.json()["calls"][0]["output"], record["calls"][0]["output"]);
    assert!(outcome.json()["answer"].as_str().unwrap().starts_with("## Tensions"));
}

#[test]
fn seats_that_measured_faster_side_by_side_run_so_and_answer_the_same() {
    let user = with_three_files().repeatable();
    let ask = "ask --plan plan.json --max-tokens 24 --seed 1 --json Lease?";
    let in_turn = user.run(ask).json();

    let home = Home::at(user.home.path(), HubCache(user.path("hub")));
    let cabinet = Config::load(&home, None).unwrap().cabinet(None).unwrap();
    let models = WorkingSet::of(cabinet.models.values());
    Engine::open(&models, &home, EngineOptions::default()).unwrap().planner.set_side_by_side(true).unwrap();
    let at_once = user.run(ask);
    assert!(
        at_once.stderr.find("Loaded c").unwrap() < at_once.stderr.find("Unloaded a").unwrap(),
        "{}",
        at_once.stderr
    );
    assert_eq!(at_once.json()["answer"], in_turn["answer"]);
}

#[test]
fn a_budget_for_the_weights_but_not_the_cache_is_refused_with_one_that_does() {
    let user = User::with_tiny();
    let ask = "ask --plan direct.json --max-tokens 6000 --seed 1 Hi --memory-budget";
    let refusal = user
        .run(&format!("{ask} 650MB"))
        .expect(1, &["for weights", "for a context of", "The budget is 650 MB"])
        .stderr;
    assert!(!refusal.contains("Loaded") && user.records().is_empty());
    let enough = refusal.rsplit("--memory-budget ").next().unwrap().split(' ').next().unwrap();
    user.run(&format!("{ask} {enough}")).expect(0, &["Loaded"]);
}

#[test]
fn memory_that_another_council_has_reserved_is_waited_for() {
    let user = User::with_tiny();
    let folder = user.path(&format!("council-memory-{}", rustix::process::getuid().as_raw()));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("other.claim"), r#"{"reserved": 9000000000000, "held": 0}"#).unwrap();
    let other = fs::File::open(folder.join("other.claim")).unwrap();
    other.lock().unwrap();

    let mut child = user.command("ask --mode single --max-tokens 4 Hi").spawn().unwrap();
    crate::support::wait_for(&mut child, "Waiting for another council process");
    drop(other);
    finish(child).expect(0, &["Loaded smollm2-360m"]);
}

#[test]
fn a_fixed_pause_is_taken_between_calls_and_recorded() {
    let mut user = User::with_tiny();
    user.env.push(("COUNCIL_AGENT_PAUSE_SECONDS", "0.1".into()));
    let record = user.run("ask --plan plan.json --max-tokens 8 --json Why?").expect(0, &["Pausing for 0.1 s"]).json();
    assert_eq!(each(&record["pauses"], "before"), ["synthesis"]);
    user.env.push(("COUNCIL_AGENT_PAUSE_SECONDS", "soon".into()));
    user.run("ask Why?").expect(2, &["COUNCIL_AGENT_PAUSE_SECONDS must be"]);
}
