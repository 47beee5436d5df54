//! `ask`, `chat` and the server, killed at seeded moments.

use std::{io::Write, process::Stdio, thread, time::Duration};

use serde_json::json;

use super::{Served, plans};
use crate::{
    matters::traces,
    openai,
    remote::user_of,
    support::{User, signal},
};

const QUESTION: &str = "May the heron leave?";

/// Puts the question through `command`, and sends it the signal `name` once `wait` returns.
fn kill(user: User, command: &str, name: &str, wait: impl FnOnce()) -> User {
    if command == "serve" {
        let mut served = Served::start(user, "");
        served.ask(&json!({"question": QUESTION}));
        wait();
        signal(served.child.as_ref().unwrap(), name);
        served.child.take().unwrap().wait().unwrap();
        return std::mem::replace(&mut served.user, User::new());
    }
    let mut child = user.command(command).stdin(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{QUESTION}").unwrap();
    wait();
    signal(&child, name);
    child.wait().unwrap();
    user
}

#[test]
fn a_killed_run_keeps_its_calls_resumes_and_is_deleted_without_trace() {
    let mut random = fastrand::Rng::with_seed(21);
    for command in ["ask", "chat", "serve"] {
        for name in ["KILL", "INT", "KILL", "TERM"] {
            let models = openai::serve([plans()]);
            // A plan, two seats and a synthesis.
            let (calls, delay) = (random.usize(1..=4), Duration::from_micros(random.u64(..20_000)));
            let user = kill(user_of(&models, ""), command, name, || {
                models.wait_until(|state| state.requests.len() >= calls);
                thread::sleep(delay);
            });

            let moment = format!("{command}, {name}, {delay:?} after call {calls} began");
            let killed = user.run("runs show last --json").json();
            let finished = killed["calls"].as_array().unwrap().iter().filter(|call| call["stop"] == "end");
            assert!(finished.clone().count() >= [0, 1, 1, 3][calls - 1], "{moment}: {killed}");
            let run = match killed["status"].as_str().unwrap() {
                "interrupted" => user.run("runs resume last --json").json(),
                _ => killed.clone(),
            };
            assert!(run["question"] == QUESTION && run["answer"].is_string(), "{moment}: {run}");
            finished.for_each(|call| assert!(run["calls"].as_array().unwrap().contains(call), "{moment}: {run}"));
            user.run("runs delete last").expect(0, &[]);
            assert!(traces(&user, "heron").is_empty(), "{moment}");
        }
    }
}
