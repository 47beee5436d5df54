//! `council mcp`, from the official Python client and line by line.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::fs::symlink,
    process::{Child, ChildStdout},
};

use serde_json::{Value, json};

use crate::{
    openai::{self, Script, words},
    remote::user_of,
    support::{User, finish, signal},
};

/// A client that fails on any line of stdout that is not a message.
struct Session {
    child: Child,
    stdout: BufReader<ChildStdout>,
}

impl Session {
    fn begin(user: &User, options: &str) -> Self {
        let mut child = user.command(&format!("mcp {options}")).stdin(std::process::Stdio::piped()).spawn().unwrap();
        let mut session = Self { stdout: BufReader::new(child.stdout.take().unwrap()), child };
        let client = json!({"name": "test", "version": "1"});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        session.send(json!({"id": 0, "method": "initialize", "params": params}));
        assert_eq!(session.result()["serverInfo"]["name"], "council");
        session.send(json!({"method": "notifications/initialized"}));
        session
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn start(&mut self, tool: &str, arguments: Value) {
        let params = json!({"name": tool, "arguments": arguments, "_meta": {"progressToken": "p"}});
        self.send(json!({"id": fastrand::u32(1..), "method": "tools/call", "params": params}));
    }

    fn result(&mut self) -> Value {
        let mut messages =
            (&mut self.stdout).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        messages.find(|message| message["method"] != "notifications/progress").unwrap()["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.start(tool, arguments);
        self.result()
    }
}

fn write_in(user: &User, folder: &str, name: &str, text: &str) {
    fs::create_dir_all(user.path(folder)).unwrap();
    user.write(&format!("{folder}/{name}"), text);
}

#[test]
fn the_official_client_asks_checks_searches_and_cancels_and_reads_only_what_is_shared() {
    let models = openai::serve([]);
    let user = user_of(&models, "");
    write_in(&user, "shared", "lease.txt", "The deposit is $9,000.");
    write_in(&user, "shared/mail", "note.txt", "The keys are ready.");
    write_in(&user, "private", "notes.txt", "The Zinnia deposit is $7,000.");
    write_in(&user, "private", "zinnia.txt", "Its name is private too.");
    write_in(&user, "bakery", "oven.txt", "The oven is leased.");
    symlink(user.path("private"), user.path("shared/linked")).unwrap();
    symlink("../private/notes.txt", user.path("shared/linked.txt")).unwrap();
    for command in ["matter new Bakery bakery", "matter new Clinic", "matter new Florist private"] {
        user.run(command).expect(0, &[]);
    }
    user.run("ask --mode single -- Who is Zinnia?").expect(0, &[]);
    models.state().requests.clear();
    models.state().scripts.push_back(Script::Hang(words("So far ")));

    let [python, script] = ["target/venv/bin/python", "tests/clients/mcp_client.py"]
        .map(|path| format!("{}/{path}", env!("CARGO_MANIFEST_DIR")));
    let mut client = user.wrapped(&[&python, "-B", &script], "mcp shared --matter Bakery --matter clinic");
    finish(client.spawn().expect("run `scripts/test`, which installs the clients")).expect(0, &[]);

    let prompts: Vec<_> = models.state().requests.iter().map(|sent| sent["messages"].to_string()).collect();
    assert!(prompts.len() == 3 && !prompts.concat().to_lowercase().contains("zinnia"), "{prompts:?}");
    assert!(["The oven is leased.", "$9,000", "Who owns the oven?"].iter().all(|text| prompts[2].contains(text)));
    assert!(user.records().iter().any(|run| run["question"] == "Lease or buy?" && run["status"] == "interrupted"));
}

#[test]
fn the_councils_own_records_are_not_shared_with_a_folder_around_them() {
    let (models, around) = (openai::serve([]), tempfile::tempdir().unwrap());
    let mut user = user_of(&models, "");
    user.env.push(("COUNCIL_HOME", around.path().join("council").display().to_string()));
    user.run("ask --config models.toml --mode single -- Who is Zinnia?").expect(0, &[]);
    fs::write(around.path().join("lease.txt"), "The rent is due.").unwrap();

    let mut session = Session::begin(&user, &around.path().display().to_string());
    let found = session.call("search", json!({"query": "Zinnia"})).to_string();
    assert!(found.contains("The rent is due.") && !found.contains("Zinnia"), "{found}");
    assert_eq!(session.call("search", json!({"query": "Zinnia", "files": ["council/runs"]}))["isError"], true);
}

#[test]
fn a_follow_up_needs_no_record_and_does_not_bring_back_a_deleted_one() {
    for saves in [false, true] {
        let models = openai::serve([]);
        let user = user_of(&models, "");
        let mut session = Session::begin(&user, if saves { "" } else { "--no-save" });
        let run = session.call("ask", json!({"question": "Who?", "mode": "single"}))["structuredContent"]["run"].take();
        if saves {
            user.run(&format!("runs delete {}", run.as_str().unwrap())).expect(0, &[]);
        }
        let further = session.call("ask", json!({"question": "Why?", "mode": "single", "follow_up": run}));
        assert!(further["isError"] == saves && user.records().is_empty(), "{further}");
    }
}

#[test]
fn a_run_is_saved_as_interrupted_when_the_client_leaves_or_ends_the_server() {
    for code in [0, 130] {
        let models = openai::serve([Script::Hang(words("So far "))]);
        let user = user_of(&models, "");
        let mut session = Session::begin(&user, "");
        session.start("ask", json!({"question": "Lease or buy?", "mode": "single"}));
        models.wait_until(|state| !state.requests.is_empty());
        if code == 130 {
            signal(&session.child, "TERM");
        }
        finish(session.child).expect(code, &[]);
        assert_eq!(user.records()[0]["status"], "interrupted");
    }
}

#[test]
fn what_cannot_be_shared_is_refused_at_the_start() {
    let user = User::new();
    user.write("lease.txt", "Rent.");
    user.run("mcp absent").expect(2, &["cannot share the folder absent"]);
    user.run("mcp lease.txt").expect(2, &["cannot share the folder lease.txt"]);
    user.run("--matter Absent mcp").expect(2, &["no matter `Absent`"]);
    assert_eq!(user.run("mcp").expect(0, &["Shared folders: none"]).stdout, "");
}

#[test]
fn local_models_search_by_meaning_and_answer_with_nothing_else_on_stdout() {
    let user = User::with_tiny();
    write_in(&user, "shared", "a.txt", "Rent is paid by transfer on the first day of each month.");
    write_in(&user, "shared", "b.txt", "No animal may be kept in the building.");
    let mut session = Session::begin(&user, "shared");
    for _ in 0..2 {
        let found = session.call("search", json!({"query": "Can I bring my dog?", "limit": 1}));
        assert_eq!(found["structuredContent"]["passages"][0]["place"], "b.txt, line 1", "{found}");
    }
    assert!(!user.path("embeddings").exists());
    let asked = session.call("ask", json!({"question": "What is rent?", "mode": "single", "max_tokens": 8}));
    assert!(asked["structuredContent"]["answer"].as_str().unwrap().contains("limit of 8 tokens"), "{asked}");
    drop(session.child.stdin.take());
    assert_eq!(session.stdout.lines().count(), 0);
    finish(session.child).expect(0, &[]);
}
