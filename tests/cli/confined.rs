//! The product in Linux namespaces that the test makes: with no network, a full disk, or a read-only one.
#![cfg(target_os = "linux")]

use std::{
    env, fs,
    io::{Read, Write},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::Command,
};

use serde_json::json;

use crate::{
    serve::Served,
    support::{User, each, wait_for},
};

const INSIDE: &str = "COUNCIL_TEST_CONFINED";

/// Runs `body` as the root of new network and mount namespaces, by starting the test of this `name` again there.
fn confined(name: &str, body: fn()) {
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    let _fetched_and_alone = User::with_tiny();
    let mut unshare = Command::new("unshare");
    unshare.args(["--map-root-user", "--net", "--mount"]).arg(env::current_exe().unwrap());
    let inner = unshare.args(["--ignored", "--exact", &format!("confined::{name}")]).env(INSIDE, "1").output().unwrap();
    let said = String::from_utf8_lossy(&inner.stdout);
    assert!(inner.status.success() && said.contains("1 passed"), "{said}{}", String::from_utf8_lossy(&inner.stderr));
}

fn shell(user: &User, script: &str) {
    assert!(Command::new("sh").args(["-ec", script]).current_dir(user.home.path()).status().unwrap().success());
}

#[test]
#[ignore = "needs user namespaces; scripts/test runs it where they are allowed"]
fn everything_but_fetching_works_with_no_network() {
    confined("everything_but_fetching_works_with_no_network", || {
        let mut user = User::with_tiny();
        user.env.retain(|(name, _)| *name != "HF_HUB_OFFLINE");
        user.configure("[cabinets.tiny]\nlead = 'smollm2-135m'");
        shell(&user, "ip link set lo up; test -z \"$(ip route)\"");

        for mode in ["experts", "review", "light", "single", "auto"] {
            let record = user.run(&format!("ask --mode {mode} --max-tokens 16 --seed 1 --json Lease?")).json();
            assert!(record["answer"].is_string(), "{record}");
        }
        user.run("bench speed --prompt-tokens 8 --decode-tokens 2 --depth 0 --repeats 1").expect(0, &["tokens/s"]);
        user.run("report --out site").expect(0, &["Runs reported: 5"]);
        user.run("doctor").expect(0, &["the system prompt arrived"]);

        let served = Served::start(user, "");
        served.get("/").expect(200, &["<form"]);
        let chat = json!({"model": "single", "max_tokens": 4, "messages": [{"role": "user", "content": "Hello."}]});
        served.post("/v1/chat/completions", &chat).expect(200, &["chat.completion"]);
    });
}

#[test]
#[ignore = "needs user namespaces; scripts/test runs it where they are allowed"]
fn a_full_disk_loses_neither_the_answer_nor_the_record() {
    confined("a_full_disk_loses_neither_the_answer_nor_the_record", || {
        let user = User::with_tiny();
        shell(&user, "mkdir runs cache out; for d in runs cache out; do mount -t tmpfs -o size=256k small $d; done");
        let fill = |folder: &str| fs::write(user.path(&format!("{folder}/filler")), vec![0; 300_000]).unwrap_err();
        let ask = "ask --plan plan.json --max-tokens 48 --seed 1 Lease?";

        fill("cache");
        // Its output is full, so it blocks on the answer's first word, before it can save the synthesis.
        let (mut reader, mut writer) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        while writer.write(b" ").is_ok() {}
        writer.set_nonblocking(false).unwrap();
        let mut child = user.command(ask).stdout(OwnedFd::from(writer)).spawn().unwrap();
        wait_for(&mut child, "synthesis (smollm2-360m): reading");
        fill("runs");
        let mut answer = String::new();
        reader.read_to_string(&mut answer).unwrap();
        assert!(answer.contains("## Synthesis"), "{answer}");
        crate::support::finish(child).expect(3, &["The record is incomplete", "No space left"]);
        assert_eq!(each(&user.run("runs show last --json").json()["calls"], "phase"), ["consult"; 3]);

        let refused = user.run(ask).expect(1, &["cannot save the run", "No space left"]);
        assert!(!refused.stderr.contains("Loaded"));
        fs::remove_file(user.path("runs/filler")).unwrap();
        user.run("runs resume last").expect(0, &["## Synthesis"]);
        assert_eq!(fs::read_dir(user.path("runs")).unwrap().count(), 1);

        user.run("runs export last --out out/memo.md").expect(0, &[]);
        let memo = fs::read(user.path("out/memo.md")).unwrap();
        fill("out");
        user.run("runs export last --force --out out/memo.md").expect(1, &["No space left"]);
        user.run("report --out out").expect(1, &["No space left"]);
        assert_eq!(fs::read(user.path("out/memo.md")).unwrap(), memo);
        shell(&user, "umount runs cache out");
    });
}

#[test]
#[ignore = "needs user namespaces; scripts/test runs it where they are allowed"]
fn a_read_only_home_is_named_and_still_answers_with_no_save() {
    confined("a_read_only_home_is_named_and_still_answers_with_no_save", || {
        let (mut user, scratch) = (User::with_tiny(), tempfile::tempdir().unwrap());
        let ask = "ask --mode single --max-tokens 4 Hi";
        user.run(ask).expect(0, &[]);
        fs::remove_dir_all(user.path("cache")).unwrap();
        shell(&user, "mount --bind \"$PWD\" \"$PWD\"; mount -o remount,ro,bind \"$PWD\"");
        let unsaved = ask.replacen("ask", "ask --no-save", 1);
        user.run(&unsaved).expect(1, &["set TMPDIR to a writable folder"]);
        user.env.push(("TMPDIR", scratch.path().display().to_string()));

        user.run(ask).expect(1, &["use --no-save", "Read-only file system"]);
        user.run(&unsaved).expect(0, &["Done in"]);
        for command in ["models", "doctor", "runs list", "runs export last", "metrics", "fetch-models"] {
            user.run(command).expect(0, &[]);
        }
        for command in ["runs delete last", "serve --port 0", "bench compare"] {
            user.run(command).expect(1, &["Read-only file system"]);
        }
        shell(&user, "umount --lazy \"$PWD\"");
    });
}
