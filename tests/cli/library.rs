//! The library's own API, and its example.

use std::{path::Path, process::Command};

use council::{Cancel, Chamber, Event, Mode, Options, Question, Refusal, Status, record::FindingKind};

use crate::support::{BINARY, User};

#[test]
fn a_chamber_streams_saves_and_follows_up_on_one_load_with_a_seat_not_fetched() {
    let user = User::with_tiny();
    user.configure("[cabinets.tiny.seats]\nlegal = 'saul'");
    let mut chamber = Chamber::open(Options { home: Some(user.path("")), ..Options::default() }).unwrap();
    let ask = |text| Question { mode: Some(Mode::Single), max_tokens: Some(24), seed: Some(1), ..Question::new(text) };
    let mut streamed = String::new();
    let first = chamber.ask_with(ask("What is the capital of France?"), &Cancel::default(), |event| {
        if let Event::Answered(text) = event {
            streamed += &text;
        }
    });
    let first = first.unwrap();
    assert!(!streamed.is_empty() && first.answer == Some(streamed));

    let second = chamber.ask(Question { follow_up: Some(first.id.clone()), ..ask("And of Spain?") }).unwrap();
    assert_eq!((first.loads.len(), second.loads.len(), second.ancestors), (1, 0, vec![first.id]));
    assert_eq!(user.records().len(), 2);

    assert!(chamber.ask(ask(" ")).unwrap_err().is::<Refusal>());
    let cancel = Cancel::default();
    cancel.set();
    assert_eq!(chamber.ask_with(ask("Why?"), &cancel, drop).unwrap().status, Status::Interrupted);
}

#[test]
fn a_text_is_checked_against_documents() {
    let user = User::new();
    user.write("lease.txt", "The rent is $4,200 a month.");
    let findings =
        council::check("You pay $4,200 a month.", &council::read_documents(&[user.path("lease.txt")]).unwrap());
    assert!(findings[0].kind == FindingKind::TracedFigure && findings[0].message.contains("lease.txt"));
}

#[test]
fn the_example_runs() {
    let user = User::with_tiny();
    user.configure("[cabinets.tiny]\nlead = 'smollm2-135m'");
    let mut example = Command::new(Path::new(BINARY).with_file_name("examples").join("ask"));
    example.args(["tiny", "Is a lease a debt?"]).env("COUNCIL_HOME", user.path("")).env("TMPDIR", user.path(""));
    let ran = example.output().expect("scripts/test builds the example");
    assert!(ran.status.success() && String::from_utf8_lossy(&ran.stdout).contains("\n\nIn short: "), "{ran:?}");
    assert_eq!(user.records().len(), 2);
}
