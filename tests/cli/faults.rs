//! Kills, closed pipes, and councils in each other's way.

use std::{fs, io::Write, process::Stdio, thread, time::Instant};

use serde_json::{Value, json};

use crate::{
    pages::record,
    serve::Served,
    support::{User, finish, signal, wait_for},
};

fn finished_calls(record: &Value) -> Vec<&Value> {
    record["calls"].as_array().unwrap().iter().filter(|call| call["stop"] != "cancelled").collect()
}

/// A run is killed, and so is each resume of it, until one gets to the end.
#[test]
fn fifty_kills_at_random_moments_lose_no_finished_call() {
    let user = User::with_tiny();
    user.configure("[cabinets.tiny]\nlead = 'smollm2-135m'");
    let ask = "ask --plan plan.json --max-tokens 12 --seed 1 Lease?";
    user.run(&format!("{ask} --no-save")).expect(0, &[]);
    let started = Instant::now();
    user.run(&format!("{ask} --no-save")).expect(0, &[]);
    let (whole, mut random) = (started.elapsed(), fastrand::Rng::with_seed(3));

    let (mut kills, mut open) = (0, None::<Value>);
    while kills < 50 || open.is_some() {
        let mut child = user.command(if open.is_some() { "runs resume last" } else { ask }).spawn().unwrap();
        if kills < 50 {
            thread::sleep(whole.mul_f64(random.f64()));
            child.kill().unwrap();
        }
        let status = child.wait().unwrap();
        kills += usize::from(status.code().is_none());
        if user.records().is_empty() {
            continue;
        }
        let record = user.run("runs show last --json").expect(0, &[]).json();
        let before = open.as_ref().map(finished_calls).unwrap_or_default();
        assert!(finished_calls(&record).starts_with(&before), "{record}");
        if record["status"] == "interrupted" && status.code().is_none() {
            open = Some(record);
        } else {
            assert_eq!((&record["status"], finished_calls(&record).len()), (&json!("complete"), 4), "{record}");
            user.run("runs delete last").expect(0, &[]);
            open = None;
        }
    }
}

#[test]
fn deleting_also_removes_what_a_run_left_that_was_killed_before_its_first_save() {
    let user = User::new();
    fs::create_dir(user.path("runs")).unwrap();
    user.write("runs/a.json", record("experts").to_string());
    user.write("runs/b.draft", "{\"question\": \"Something priv");
    user.write("runs/b.lock", "");
    user.run("runs delete a").expect(0, &[]);
    assert_eq!(fs::read_dir(user.path("runs")).unwrap().count(), 0);
}

#[test]
fn a_copied_record_is_a_run_of_its_own() {
    let user = User::new();
    fs::create_dir(user.path("runs")).unwrap();
    for id in ["a", "a copy"] {
        user.write(&format!("runs/{id}.json"), record("experts").to_string());
    }
    assert_eq!(
        ["a", "copy"].map(|id| user.run(&format!("runs show {id} --json")).json()["id"].take()),
        ["a", "a copy"]
    );
}

#[test]
fn every_command_is_quiet_when_its_reader_has_gone() {
    let user = User::with_tiny();
    user.run("ask --mode single --max-tokens 4 Hi").expect(0, &[]);
    user.write("memo.txt", "3 × 4 = 13");
    let commands = "--help, cases, cases --json, prompts, models, doctor, metrics, runs list, runs show last, \
                    runs export last, check memo.txt, completions zsh, fetch-models, report --out site, bench sweeps, \
                    ask --mode single --max-tokens 4 --json Hi, ask --mode single --max-tokens 4 --batch memo.txt";
    for command in commands.split(", ") {
        let (_, closed) = std::io::pipe().unwrap();
        let outcome = finish(user.command(command).stdout(closed).spawn().unwrap()).expect(0, &[]);
        assert!(!outcome.stderr.contains("error"), "{command}: {}", outcome.stderr);
    }
    let (_, closed) = std::io::pipe().unwrap();
    finish(user.command("ask --mode single --max-tokens 4 Hi").stderr(closed).spawn().unwrap()).expect(0, &[]);
}

#[test]
fn text_that_is_piped_too_late_stops_the_run_that_lacks_it_and_leaves_none_to_resume() {
    let user = User::with_tiny();
    let mut child = user.command("ask --plan plan.json --seed 1 Safe?").stdin(Stdio::piped()).spawn().unwrap();
    wait_for(&mut child, "Loaded");
    child.stdin.take().unwrap().write_all(b"x = 1\n").unwrap();
    let outcome = finish(child).expect(2, &["text came on standard input after the question was put"]);
    assert!(outcome.stdout.is_empty() && user.records().is_empty() && !outcome.stderr.contains("resume"));
}

/// Metal aborts at exit if a model is alive. An engine's reservation goes only after its models do, so none must be left.
#[test]
fn models_are_freed_before_exit_however_a_run_ends() {
    let user = User::with_tiny();
    let folder = user.path(&format!("council-memory-{}", rustix::process::getuid().as_raw()));
    let claims =
        || fs::read_dir(&folder).unwrap().flatten().filter(|file| file.path().extension().unwrap() == "claim").count();
    user.run("ask --mode single --max-tokens 4 Hi").expect(0, &[]);
    assert_eq!(claims(), 0);
    for stop in ["INT", "TERM", "HUP"] {
        let mut child = user.command("ask --mode single --seed 1 -- Write a long essay on rivers.").spawn().unwrap();
        std::io::Read::read_exact(child.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        assert_eq!(claims(), 1);
        signal(&child, stop);
        finish(child).expect(130, &[]);
        assert_eq!(claims(), 0, "{stop}");
    }
}

/// More than there is, so that the budget is the machine's own limit, whatever other programs use.
const ALL: &str = "--memory-budget 1000000GB";

/// Claims all of that but the room for one run and a half.
fn leave_memory_for_one(user: &User) -> fs::File {
    let plan = &user.run(&format!("models --json {ALL}")).json()["plan"];
    let record = user.run("ask --mode single --max-tokens 32 --json --no-save Hi").json();
    let (budget, peak) = (&plan["budget"]["bytes"], &record["memory"]["predicted_peak_bytes"]);
    let reserved = budget.as_u64().unwrap() - peak.as_u64().unwrap() * 3 / 2;
    let path = user.path(&format!("council-memory-{}/other.claim", rustix::process::getuid().as_raw()));
    fs::write(&path, json!({ "reserved": reserved }).to_string()).unwrap();
    let claim = fs::File::open(path).unwrap();
    claim.lock().unwrap();
    claim
}

#[test]
fn two_councils_with_memory_for_one_take_turns() {
    let user = User::with_tiny();
    let _rest = leave_memory_for_one(&user);
    let ask = format!("ask {ALL} --mode single --max-tokens 64 --seed 1 -- Write a long essay on rivers.");
    let mut first = user.command(&ask).spawn().unwrap();
    wait_for(&mut first, "Loaded");
    signal(&first, "STOP");
    let mut second = user.command(&ask).spawn().unwrap();
    wait_for(&mut second, "Waiting for another council");
    signal(&first, "CONT");
    assert_eq!(finish(first).expect(0, &[]).stdout, finish(second).expect(0, &["Loaded"]).stdout);
}

#[test]
fn an_idle_server_gives_its_memory_to_a_council_that_waits() {
    let user = User::with_tiny();
    let _rest = leave_memory_for_one(&user);
    let served = Served::start(user, ALL);
    served.ended(&served.ask(&json!({"question": "Hi", "mode": "single", "max_tokens": 4})));
    served.get("/api/memory").expect(200, &["smollm2-360m"]);
    served
        .user
        .run(&format!("ask {ALL} --mode single --max-tokens 4 Hi"))
        .expect(0, &["Waiting for another council", "Loaded"]);
    served.get("/api/memory").expect(200, &[r#""loaded":[]"#]);
}

#[test]
fn an_idle_chat_gives_its_memory_to_a_council_that_waits_and_then_goes_on() {
    let user = User::with_tiny();
    let _rest = leave_memory_for_one(&user);
    let options = format!("{ALL} --mode single --max-tokens 2");
    let mut chat = user.command(&format!("chat {options}")).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(chat.stdin.as_ref().unwrap(), "Hi").unwrap();
    wait_for(&mut chat, "Done");
    user.run(&format!("ask {options} Hi")).expect(0, &["Waiting for another council", "Loaded"]);
    writeln!(chat.stdin.take().unwrap(), "And then?").unwrap();
    finish(chat).expect(0, &["Loaded", "1 earlier turn"]);
}
