//! What release 0.1.0 stored still opens whole, and what its manual shows still works.

mod manual;

use std::{fs, path::Path, sync::Arc};

use council::regex;
use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::{
    anthropic,
    loopback::{Loopback, Visit},
    openai::{ending, frames, words},
    serve::Served,
    support::User,
};

/// A home folder as 0.1.0 wrote it, with the built-in `tiny` and `small` on a server.
pub const HOME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/records/0.1.0");
/// What 0.1.0 printed there, by command.
const PRINTED: &str = include_str!("../records/0.1.0-printed.json");

/// A user of that home, whose models are on a server of the test's own.
fn old_user() -> User {
    let mut user = User::new();
    for entry in WalkDir::new(HOME).min_depth(1).into_iter().map(Result::unwrap) {
        let copy = user.home.path().join(entry.path().strip_prefix(HOME).unwrap());
        if entry.file_type().is_dir() { fs::create_dir(copy) } else { fs::copy(entry.path(), copy).map(drop) }.unwrap();
    }
    let (config, server) = (fs::read_to_string(user.path("models.toml")).unwrap(), serve_models());
    user.write("models.toml", &*regex!("http://[^/]+").replace_all(&config, &server.url));
    user.env.push(("GPU_KEY", "a-key-for-the-test-server".into()));
    user
}

/// Replies in the form that each system prompt asks for.
fn serve_models() -> Arc<Loopback<()>> {
    Loopback::serve(|_, visit: Visit| {
        let plan = json!({
            "core_question": "Leave?", "rationale": "It turns on the contract.", "requires_recency_disclosure": false,
            "routes": {"legal": true}, "sub_questions": {"legal": "What is a break clause?"},
        });
        let replies = [
            ("Marigold", "It is called Marigold."),
            ("\"routes\"", &plan.to_string()),
            ("## Tensions", "## Tensions\n\n- Notice is short.\n\n## Synthesis\n\nLeave in March."),
            ("Final answer:", "Consensus: All agree.\nConflicts: None.\nDissent: None.\nFinal answer: Leave in March."),
        ];
        let system = visit.body["messages"][0]["content"].as_str().unwrap();
        let reply = replies.into_iter().find(|(sign, _)| system.contains(sign)).map_or("It is 480.", |found| found.1);
        visit.begin_stream();
        visit.write(frames(&[words(reply), vec![ending("stop")]].concat()) + "data: [DONE]\n\n");
    })
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Each file of one of the home's folders, by its id.
fn stored(folder: &str) -> Vec<(String, Value)> {
    let paths = Path::new(HOME).join(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files: Vec<_> =
        paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().into(), read_json(&path))).collect();
    assert!(!files.is_empty());
    files
}

/// `new` may have more fields than `old`, and nothing else may differ.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, place: &str) {
    match (new, old) {
        (Value::Object(_), Value::Object(fields)) => {
            for (name, field) in fields {
                let place = format!("{place}/{name}");
                assert_holds(new.get(name).unwrap_or_else(|| panic!("{place} is lost")), field, &place);
            }
        }
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter().zip(old).for_each(|(new, old)| assert_holds(new, old, place));
        }
        _ => assert_eq!(new, old, "{place}"),
    }
}

#[test]
fn lists_metrics_scores_and_marks_are_what_it_printed() {
    let user = old_user();
    for (command, printed) in serde_json::from_str::<serde_json::Map<_, _>>(PRINTED).unwrap() {
        let outcome = user.run(&command).expect(0, &[]);
        assert!(!outcome.stderr.contains("cannot"), "{}", outcome.stderr);
        assert_holds(&outcome.json(), &printed, &command);
    }
}

#[test]
fn each_record_is_shown_exported_reported_and_served_whole() {
    let served = Served::start(old_user(), "");
    let user = &served.user;
    user.run("report --all --out site").expect(0, &[]);
    for (id, record) in stored("runs") {
        assert_eq!(user.run(&format!("runs show {id} --json")).json(), record);
        let sent = served.get(&format!("/api/runs/{id}")).expect(200, &[]);
        assert_eq!(serde_json::from_str::<Value>(&sent).unwrap(), record);

        let question = regex!(r"[\w ]+").find(record["question"].as_str().unwrap()).unwrap().as_str().trim();
        for command in ["show", "export", "export --format html"] {
            user.run(&format!("runs {command} {id}")).expect(0, &[question]);
        }
        for page in ["", "/inspector"] {
            served.get(&format!("/runs/{id}{page}")).expect(200, &[question]);
        }
        assert!(fs::read_to_string(user.path(&format!("site/run-{id}.html"))).unwrap().contains(question));
    }
    for (id, sweep) in stored("sweeps") {
        user.run(&format!("report --sweep {id} --out site")).expect(0, &[]);
        let page = fs::read_to_string(user.path("site/index.html")).unwrap();
        assert!(sweep["modes"].as_array().unwrap().iter().all(|mode| page.contains(mode["name"].as_str().unwrap())));
    }
}

#[test]
fn each_unfinished_run_resumes_with_no_call_repeated_and_each_answer_can_be_redone_and_followed_up() {
    let user = old_user();
    let answered = |command: String| {
        let run = user.run(&format!("{command} --json")).json();
        assert!(run["answer"].is_string(), "{command}: {}", run["error"]);
        run
    };
    let calls = |run: &Value| run["calls"].as_array().unwrap().clone();
    for (id, old) in stored("runs") {
        if old["status"] == "interrupted" {
            let resumed = answered(format!("runs resume {id}"));
            assert_holds(&resumed["settings"], &old["settings"], &id);
            for call in calls(&old).iter().filter(|call| call["stop"] != "cancelled") {
                assert_eq!(Vec::from_iter(calls(&resumed).iter().filter(|other| other["key"] == call["key"])), [call]);
            }
        } else if old["answer"].is_string() && old["settings"]["cabinet"] != "opus" {
            let further = answered(format!("ask --follow-up {id} --mode single Why?"));
            assert_eq!(further["settings"]["documents"], old["settings"]["documents"]);
            if old["settings"]["redact"] == false {
                let seat = calls(&old).pop().unwrap()["seat"].take();
                answered(format!("runs redo {id} --seat {}", seat.as_str().unwrap()));
            }
        }
    }
}

#[test]
fn its_token_still_admits_and_its_pair_and_its_plan_go_on() {
    let served = Served::start(old_user(), "");
    assert_eq!(read_json(&Path::new(HOME).join("token.json"))["token"], served.token);

    let (pair, sweep) = stored("sweeps").into_iter().find(|(_, sweep)| sweep["finished"] == false).unwrap();
    served.get("/pairs").expect(200, &[&pair]);
    served.post(&format!("/api/pairs/{pair}/resume"), &json!({})).expect(202, &[]);
    let (plan, _) = stored("runs").into_iter().find(|(_, run)| run["settings"]["plan_only"] == true).unwrap();
    served.post(&format!("/api/runs/{plan}/approve"), &json!({})).expect(202, &[]);
    let runs = sweep["trials"].as_array().unwrap().iter().map(|trial| trial["run"].as_str().unwrap());
    assert!(runs.chain([&*plan]).all(|id| served.ended(id)["answer"].is_string()));
    served.get(&format!("/pairs/{pair}")).expect(200, &["Leave in March."]);
}

#[test]
fn its_ledger_still_counts_against_the_cap() {
    let (mut user, api) = (old_user(), anthropic::serve(&[]));
    let compare = "bench compare --case discount --modes opus-single --max-tokens 200";
    let old = read_json(&user.path("ledger.json"));
    user.env.extend(anthropic::variables(&api, "0.001"));
    user.run(compare).expect(1, &["the ledger already holds"]);
    assert_eq!(api.state().requests, 0);

    user.env.extend(anthropic::variables(&api, "5"));
    let cost = user.run(&format!("{compare} --json")).json()["modes"][0]["metrics"]["cost_usd"].as_f64().unwrap();
    let new = read_json(&user.path("ledger.json"));
    assert_eq!(new["reserved_micro_usd"], old["reserved_micro_usd"]);
    assert_eq!(new["spent_micro_usd"], old["spent_micro_usd"].as_u64().unwrap() + (cost * 1e6).round() as u64);
}
