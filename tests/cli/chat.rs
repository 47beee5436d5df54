//! `council chat`, and questions about files in the terminal.

use std::{io::Write, process::Stdio};

use serde_json::Value;

use crate::{
    openai::{self, Script, words},
    remote::user_of,
    support::{User, each, finish, signal},
};

#[test]
fn a_chat_loads_once_reads_nothing_twice_and_outlives_a_mistake() {
    let user = User::with_tiny();
    user.write("rent notes.txt", "The monthly rent is $4,200. It is paid on the first day of each month.\n".repeat(8));
    let lines =
        "/file rent\\ notes.txt\nWhat is the rent?\n/oops\n/file none.txt\nWhen is it paid?\n/new\nWhat is a lease?\n";
    let outcome = user.pipe(lines.as_bytes(), "chat --mode single --max-tokens 12 --json --no-save");
    let outcome =
        outcome.expect(0, &["there is no command /oops", "none.txt", "1 earlier turn, up to “What is the rent?”"]);
    let runs: Vec<Value> = outcome.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [first, second, apart] = &runs[..] else { panic!("{}", outcome.stdout) };
    assert_eq!([first, second, apart].map(|run| run["loads"].as_array().unwrap().len()), [1, 0, 0]);
    let tokens = |run: &Value, kind: &str| run["calls"][0]["tokens"][kind].as_u64().unwrap();
    assert!(tokens(second, "cached") + 12 > tokens(first, "prompt"), "{second}");
    assert!(!apart["calls"].to_string().contains("4,200") && user.records().is_empty());
}

#[test]
fn a_chat_takes_paths_as_they_are_typed_or_dragged_and_prints_only_answers() {
    let mut user = user_of(&openai::serve([]), "");
    user.env.extend([("HOME", user.home.path().display().to_string()), ("TERM", "dumb".into())]);
    std::fs::create_dir(user.path("old")).unwrap();
    for name in ["the lease.txt", "old/the lease.txt", "fees.txt"] {
        user.write(name, format!("This is {name}."));
    }
    let dragged = user.path("fees.txt").display().to_string();
    let lines = format!("/file ~/the lease.txt\n/file old\n{dragged} \n/file fees.txt\n/fiel fees.txt\nWhy?\n");
    let outcome = user.pipe(lines.as_bytes(), "chat --mode single --json");
    let run = outcome.expect(0, &["another file called the lease.txt", "there is no command /fiel"]).json();
    assert_eq!(each(&run["settings"]["documents"], "name"), ["the lease.txt", "fees.txt"]);
}

#[test]
fn a_redacted_chat_that_is_not_saved_stays_in_its_matter() {
    let user = user_of(&openai::serve([]), "");
    user.run("matter new Heron --mask Heron").expect(0, &[]);
    let chat = "chat --matter Heron --mode single --redact --no-save";
    user.pipe(b"May Heron leave?\nAnd then?\n", chat).expect(0, &["1 earlier turn"]);
}

#[test]
fn a_signal_stops_all_the_questions_that_are_piped_to_a_chat() {
    let models = openai::serve([Script::Hang(words("It may "))]);
    let user = user_of(&models, "");
    let mut chat = user.command("chat --mode single").stdin(Stdio::piped()).spawn().unwrap();
    chat.stdin.take().unwrap().write_all(b"May we leave?\nAnd then?\n").unwrap();
    models.wait_until(|state| !state.requests.is_empty());
    signal(&chat, "TERM");
    finish(chat).expect(130, &["council runs resume"]);
    assert_eq!(user.records().len(), 1);
}

#[test]
fn several_paths_follow_one_flag_on_either_side_of_the_question() {
    let user = User::with_tiny();
    std::fs::create_dir(user.path("mail")).unwrap();
    for (name, bytes) in
        [("a.txt", &b"Rent is due."[..]), ("mail/b.txt", b"Fees are due."), ("mail/scan.png", b"\x89PNG")]
    {
        user.write(name, bytes);
    }
    let options = "--mode single --max-tokens 8";
    let run = user.run(&format!("ask {options} --json Why? -f a.txt mail")).json();
    assert_eq!(each(&run["settings"]["documents"], "name"), ["a.txt", "b.txt", "scan.png"]);
    let outcome = user.run(&format!("ask {options} -f a.txt mail Why?")).expect(3, &[]);
    assert!(
        outcome.stdout.starts_with("> Warning: This answer is without a file: cannot read scan.png"),
        "{}",
        outcome.stdout
    );
    user.run("ask -f a.txt missing.txt Why?").expect(2, &["only one of `missing.txt`, `Why?` can be the question"]);
}
