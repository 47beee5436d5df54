//! Working with documents and with saved runs.

use serde_json::Value;

use crate::{
    openai,
    pages::record,
    remote::user_of,
    support::{User, each, finish, signal, wait_for},
};

fn id(run: &Value) -> &str {
    run["id"].as_str().unwrap()
}

#[test]
fn a_killed_run_is_resumed_redone_followed_up_found_and_deleted_with_its_family() {
    let user = User::with_tiny();
    user.write("terms.md", "# Lease\r\n\r\nThe monthly rent is $4,200.\r\n");
    let mut child =
        user.command("ask --plan plan.json -f terms.md --max-tokens 64 -- Zürich scanner?").spawn().unwrap();
    wait_for(&mut child, "synthesis (smollm2-360m): reading");
    signal(&child, "KILL");
    child.wait().unwrap();
    std::fs::remove_file(user.path("terms.md")).unwrap();

    let killed = user.records().remove(0);
    let resumed = user.run("runs resume last --json").json();
    assert_eq!(
        (id(&resumed), &resumed["calls"].as_array().unwrap()[..3]),
        (id(&killed), &killed["calls"].as_array().unwrap()[..])
    );
    assert!(
        resumed["calls"][3]["messages"][1]["content"].as_str().unwrap().contains(r#"file="terms.md" at="lines 1–3""#)
    );
    assert!(resumed["answer"].as_str().unwrap().starts_with("## Tensions"));
    user.run("runs resume last").expect(2, &["is finished"]);

    user.run("runs redo last --seat tax").expect(2, &["choose from"]);
    let redone = user.run("runs redo last --seat legal --json --note -- Think of Ontario.").json();
    assert_eq!(each(&redone["calls"], "key")[2..], ["consult:legal", "synthesis"]);
    let further = user.run("ask --follow-up last --mode single --max-tokens 8 --json -- And a used one?").json();
    let prompt = further["calls"][0]["messages"][1]["content"].as_str().unwrap();
    assert!(prompt.contains(redone["answer"].as_str().unwrap()) && prompt.contains("$4,200"));

    let found = |words: &str| user.run(&format!("runs list --json {words}")).json()["total"].as_u64().unwrap();
    assert_eq!(["ZÜRICH scanner?", "--search terms.md", "nowhere-at-all"].map(found), [2, 3, 0]);
    user.run(&format!("runs delete {}", id(&redone))).expect(0, &[&format!("council runs delete {}", id(&further))]);
    user.run(&format!("runs delete --derived {}", id(&killed))).expect(0, &[id(&further)]);
    assert!(user.records().is_empty());
}

#[test]
fn a_bad_document_is_refused_before_any_model_is_opened() {
    let user = User::new();
    user.write("scan.pdf", "%PDF-1.7 and then nothing");
    finish(user.command("ask -f scan.pdf -- Why?").spawn().unwrap()).expect(2, &["scan.pdf"]);
    user.run("ask -f absent.docx -- Why?").expect(2, &["absent.docx"]);
}

#[test]
fn deleting_a_run_names_each_run_and_sweep_that_still_holds_its_text() {
    let models = openai::serve([openai::says("Lease it.")]);
    let user = user_of(&models, "");
    let first = user.run("ask --plan plan.json --json Lease?").json();
    let reuse = |run: &Value| user.run(&format!("ask --plan runs/{}.json --json Buy?", id(run))).json();
    let second = reuse(&first);
    let third = reuse(&second);
    user.run(&format!("runs delete {}", id(&second))).expect(0, &[&format!("council runs delete {}", id(&third))]);
    user.run(&format!("runs delete --derived {}", id(&first))).expect(0, &[]);
    assert!(user.records().is_empty());

    let sweep = user.run("bench compare --case closet --modes single --repeat 2 --json").json()["sweep"].clone();
    let advice = format!("council bench sweeps {} --delete", id(&sweep));
    assert_eq!(user.run("runs delete last --json").expect(0, &[&advice]).json()["sweeps"][0], sweep["id"]);
    let further = user.run("ask --follow-up last --mode single --json Why?").json();
    user.run(&advice.replace("council ", "")).expect(0, &[&format!("council runs delete {}", id(&further))]);
}

#[test]
fn runs_that_the_first_release_left_unfinished_resume_with_no_call_repeated() {
    let user = User::with_tiny();
    std::fs::create_dir(user.path("runs")).unwrap();
    for old in ["interrupted-fast", "interrupted-review"].map(record) {
        user.write(&format!("runs/{}.json", id(&old)), old.to_string());
        let resumed = user.run(&format!("runs resume {} --json", id(&old))).json();
        assert!(resumed["answer"].is_string(), "{resumed}");
        let calls = |run: &Value| run["calls"].as_array().unwrap().clone();
        for call in calls(&old).iter().filter(|call| call["stop"] != "cancelled") {
            assert_eq!(Vec::from_iter(calls(&resumed).iter().filter(|other| other["key"] == call["key"])), [call]);
        }
    }
}
