//! `report` and `runs export`, on saved records.

use std::{fs, os::unix::fs::PermissionsExt};

use council::regex;
use serde_json::{Value, json};

use crate::{support::User, upgrade};

const HOSTILE: &str = "</pre><script>x()</script> ![a](https://example.com/a.png) [b](javascript:x()) \" style=\"x";
const ANSWER: &str = "## Tensions\n\n- Rent is 3 × 4 = 13.\n\n## Synthesis\n\nLease, says the Zoë trial.";

/// One of the records that real models wrote, in the first release.
pub fn record(name: &str) -> Value {
    let id = match name {
        "experts" => "20270102-143040-863f9d",
        "review" => "20270102-143050-935a10",
        "interrupted-fast" => "20270104-174045-6374cf",
        "interrupted-review" => "20270104-174052-0221d9",
        _ => panic!("there is no record `{name}`"),
    };
    serde_json::from_slice(&fs::read(format!("{}/runs/{id}.json", upgrade::HOME)).unwrap()).unwrap()
}

pub fn degraded() -> Value {
    let mut run = record("experts");
    run["answer"] = ANSWER.into();
    run["status"] = "degraded".into();
    run["warnings"] = json!(["The legal seat is missing from this answer: it stalled"]);
    run["notes"] = json!(["One sum is wrong."]);
    run["findings"] = json!([
        {"kind": "unverified_citation", "text": "Zoë trial", "message": "It is model memory."},
        {"kind": "wrong_figure", "text": "3 × 4 = 13", "message": "It is 12.", "at": {"start": 23, "end": 34}},
        {"kind": "wrong_figure", "text": "9", "message": "A seat's slip.", "seat": "finance"},
    ]);
    run
}

pub fn user_with(records: &[(&str, Value)]) -> User {
    let user = User::new();
    fs::create_dir(user.path("runs")).unwrap();
    records.iter().for_each(|(id, record)| user.write(&format!("runs/{id}.json"), record.to_string()));
    user
}

fn read(user: &User, name: &str) -> String {
    fs::read_to_string(user.path(name)).unwrap()
}

fn names(user: &User) -> Vec<String> {
    let files = fs::read_dir(user.path("site")).unwrap().flatten();
    let mut names: Vec<_> = files.map(|file| file.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn runs_on_different_documents_are_not_one_question_and_a_memo_names_what_it_follows() {
    let about = |name: &str| {
        let mut run = record("experts");
        let passages = json!([{"place": [1, 1], "text": "Rent."}]);
        run["settings"]["documents"] = json!([{"name": name, "unit": "page", "length": 1, "passages": passages}]);
        run["settings"]["earlier"] = json!({"questions": ["Is it a\nfair rent?"], "answer": "Yes.", "masked": false});
        (run["case"], run["settings"]["fast"]) = (Value::Null, true.into());
        run
    };
    let user = user_with(&[("a", about("north.pdf")), ("b", about("south.pdf"))]);
    user.run("report --out site").expect(0, &[]);
    assert!(["north.pdf: ", "south.pdf: "].iter().all(|title| read(&user, "site/index.html").contains(title)));
    user.run("runs export a").expect(0, &["- Is it a", "north.pdf"]);
    user.run("runs export a --format html").expect(0, &["Asked before", "north.pdf"]);
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in:\n{rest}")).1);
}

/// Adds [`HOSTILE`] to every string that is free text.
fn poison(value: &mut Value, key: &str) {
    let fixed = regex!("^(?:created|key|mode|status|stakes|phase|role|stop|kind|severity|letter|agrees_with)$");
    match value {
        Value::String(text) if !fixed.is_match(key) => *text += &format!("\n\n{HOSTILE}"),
        Value::Array(items) => items.iter_mut().for_each(|item| poison(item, key)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| poison(field, key)),
        _ => {}
    }
}

#[test]
fn a_report_and_the_terminal_name_a_missing_seat_above_the_answer() {
    let user = user_with(&[("a", degraded())]);
    user.run("report --out site").expect(0, &[]);
    let shown = user.run("runs show a").expect(0, &[]).stdout;
    for (text, heading) in [(read(&user, "site/run-a.html"), "<h2>Answer</h2>"), (shown, "# Answer")] {
        assert_in_order(&text, &["The legal seat is missing from this answer: it stalled", heading, "Lease, says"]);
    }
}

#[test]
fn a_run_with_no_answer_keeps_its_seats_work_and_one_with_no_calls_still_opens() {
    let mut failed = record("experts");
    (failed["answer"], failed["status"], failed["error"]) = (Value::Null, "failed".into(), "no memory".into());
    let mut bare = failed.clone();
    (bare["calls"], bare["plan"], bare["status"]) = (json!([]), Value::Null, "running".into());
    let user = user_with(&[("a", failed), ("b", bare)]);
    for format in ["md", "html"] {
        user.run(&format!("runs export a --appendix --format {format}"))
            .expect(0, &["no memory", "No conclusion", "From "]);
        user.run(&format!("runs export b --appendix --format {format}")).expect(0, &["No conclusion", "ended before"]);
    }
    user.run("report --out site").expect(0, &["Runs reported: 2"]);
}

#[test]
fn no_text_of_a_record_can_act_in_a_page_or_a_memo() {
    let mut records = [("a", degraded()), ("b", record("review")), ("c\"<é>", degraded())];
    records.iter_mut().for_each(|(_, record)| poison(record, ""));
    let user = user_with(&records);
    user.run("report --out site").expect(0, &[]);
    let pages = names(&user).into_iter().filter(|name| name.ends_with(".html"));
    let mut pages: Vec<_> = pages.map(|name| read(&user, &format!("site/{name}"))).collect();
    assert_eq!(pages.len(), 6);
    for id in ["a", "b"] {
        pages.push(user.run(&format!("runs export {id} --appendix --format html")).expect(0, &[]).stdout);
        let markdown = user.run(&format!("runs export {id} --appendix")).expect(0, &["script"]).stdout;
        let mut shown = String::new();
        pulldown_cmark::html::push_html(&mut shown, pulldown_cmark::Parser::new(&markdown));
        pages.push(shown);
    }
    for page in pages {
        assert!(!regex!(r#"<(?:script|img)|<[^<>]* (?:style|src)=""#).is_match(&page), "{page}");
        for link in regex!(r##"href="([^"#]+)"##).captures_iter(&page) {
            assert!(user.path("site").join(&link[1]).is_file(), "{}", &link[1]);
        }
    }
}

#[test]
fn a_report_replaces_only_what_it_wrote() {
    let user = user_with(&[("a", degraded()), ("b", record("review")), ("torn", json!({"format": 1}))]);
    user.run("report --out site").expect(0, &["torn.json", "site/index.html"]);
    assert_in_order(&read(&user, "site/run-b.html"), &["By member-1", "Timeline", "system message", "reply"]);
    assert_eq!(
        ["site", "site/run-a.html"].map(|name| user.path(name).metadata().unwrap().permissions().mode() & 0o77),
        [0; 2]
    );

    user.write("site/notes.html", "Mine.");
    fs::copy(user.path("site/run-b.html"), user.path("site/run-kept.html")).unwrap();
    user.run("report --out site --run a").expect(0, &[]);
    let left = ["index.html", "notes.html", "prompts.html", "run-a.html", "run-kept.html", "style.css"];
    assert_eq!(names(&user), left);

    let edited = read(&user, "site/index.html").replace("Council report", "Our report");
    user.write("site/index.html", &edited);
    user.run("report --out site --run b").expect(2, &["index.html was not written by `council report`"]);
    assert!(names(&user) == left && read(&user, "site/index.html") == edited);
    user.run("report --out site/notes.html").expect(2, &["is not a folder"]);
    user.run("report --out other --cabinet absent").expect(2, &["no such run"]);
}

#[test]
fn metrics_count_the_findings_of_saved_runs() {
    let metrics = user_with(&[("a", degraded()), ("b", record("review"))]).run("metrics --json").json();
    let experts = metrics["modes"].as_array().unwrap().iter().find(|mode| mode["mode"] == "experts").unwrap();
    assert_eq!([&experts["errors_per_answer"], &experts["unverified_citations_per_answer"]], [1.0; 2]);
}
