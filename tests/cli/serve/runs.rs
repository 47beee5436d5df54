//! A run's life through the API and the pages.

use std::fs;

use serde_json::{Value, json};

use super::{Reply, Served, planned, plans, scripted, single};
use crate::{
    openai::{Script, words},
    support::{User, each},
};

impl Served {
    fn upload(&self, files: &[(&str, &str)]) -> Reply {
        let part = |(name, text): &(&str, &str)| {
            format!("--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n{text}\r\n")
        };
        let (order, files) = (single("What is the rent?"), files.iter().map(part).collect::<String>());
        let form =
            format!("--b\r\nContent-Disposition: form-data; name=\"request\"\r\n\r\n{order}\r\n{files}--b--\r\n");
        self.send("POST /api/runs", &["Content-Type: multipart/form-data; boundary=b"], form.as_bytes())
    }
}

#[test]
fn a_second_question_loads_no_model_in_any_mode_and_ctrl_c_saves_the_third() {
    let mut served = Served::start(User::with_tiny(), "");
    let briefly = |mut order: Value| {
        order["max_tokens"] = 8.into();
        served.ended(&served.ask(&order))
    };
    assert_eq!(each(&briefly(planned("Lease or buy?"))["loads"], "model"), ["smollm2-135m", "smollm2-360m"]);
    for order in [single("What is rent?"), planned("Rent or own?")] {
        let run = briefly(order);
        assert!(run["answer"].is_string() && run["loads"] == json!([]), "{run}");
    }
    let memory = served.get("/api/memory").json(200);
    assert_eq!(each(&memory["loaded"], "model"), ["smollm2-135m", "smollm2-360m"]);
    assert!(memory["budget_bytes"].as_u64() > memory["used_bytes"].as_u64());
    served.get("/cabinet").expect(200, &["Apache-2.0", "Q8_0", "A whole bar is the budget", "tokens a second"]);

    let mut gauge = served.get("/memory/live");
    served.send("DELETE /api/memory", &[], b"").expect(202, &[]);
    gauge.until("No model is loaded");
    let long = served.ask(&json!({"question": "Should our clinic lease or buy an MRI scanner?"}));
    served.get(&format!("/api/runs/{long}/events")).until("event: started");
    served.interrupt().expect(130, &[]);
    assert_eq!(served.user.records().iter().find(|run| run["id"] == long).unwrap()["status"], "interrupted");
}

#[test]
fn ctrl_c_saves_the_waiting_questions_too() {
    let (mut served, models) = scripted([Script::Hang(words("So far "))], "");
    served.ask(&single("First?"));
    models.wait_until(|state| state.requests.len() == 1);
    served.ask(&single("Second?"));
    assert_eq!(each(&served.user.run("runs list --json").json()["runs"], "status"), ["running"; 2]);
    served.interrupt().expect(130, &[]);
    assert_eq!(each(&served.user.records().into(), "status"), ["interrupted"; 2]);
}

#[test]
fn a_plan_waits_for_edits_without_holding_the_models_and_keeps_the_leads_call() {
    let (served, models) = scripted([plans()], "");
    let id = served.ask(&json!({"question": "Lease or buy?", "plan_only": true}));
    assert_eq!(served.ended(&id)["plan"]["routes"], json!(["healthcare", "legal"]));
    served.get(&format!("/runs/{id}")).expect(200, &["Is a scan safe?</textarea>"]);
    assert_eq!(served.ended(&served.ask(&single("Meanwhile?")))["status"], "complete");

    served.act(&id, "approve", &json!({"sub_questions": {"tax": "Hm?"}})).expect(400, &["no seat `tax`"]);
    assert_eq!(served.act(&id, "approve", &json!({"sub_questions": {"finance": "What is the yield?"}})).id(), id);
    let run = served.ended(&id);
    assert_eq!(each(&run["calls"], "key"), ["plan", "consult:finance", "synthesis"]);
    assert!(models.state().requests[2]["messages"][1]["content"].as_str().unwrap().starts_with("What is the yield?"));
    served.get(&format!("/runs/{id}/inspector")).expect(200, &["edited by the user", "Is a scan safe?"]);
    served.act(&id, "approve", &json!({})).expect(400, &["not waiting"]);
}

#[test]
fn waiting_questions_share_a_round_and_one_can_be_stopped_or_refused_alone() {
    let (served, models) = scripted([(); 3].map(|()| Script::Hang(words("So far "))), "");
    let first = served.ask(&single("First?"));
    models.wait_until(|state| state.requests.len() == 1);
    let [second, third, _, too_long] =
        ["Second?", "Third?", &"word ".repeat(9000), &"word ".repeat(9000)].map(|one| served.ask(&single(one)));
    served.get(&format!("/runs/{third}")).expect(200, &["behind 2 others"]);
    served.act(&first, "cancel", &json!({})).id();
    models.wait_until(|state| state.requests.len() == 3);

    served.act(&second, "resume", &json!({})).expect(409, &["still running"]);
    served.send(&format!("DELETE /api/runs/{second}"), &[], b"").expect(409, &[]);
    let mut watching = served.get(&format!("/api/runs/{second}/events"));
    watching.until("event: wrote");
    served.act(&second, "cancel", &json!({})).id();
    watching.until(r#""stop":"cancelled""#);
    served.get(&format!("/runs/{third}/live")).until("So far");
    served.ended(&served.act(&third, "cancel", &json!({})).id());
    assert!(served.ended(&too_long)["error"].as_str().unwrap().contains("Shorten the question"));
    assert_eq!(served.ended(&served.act(&third, "resume", &json!({})).id())["answer"], "It is called Marigold.");
}

#[test]
fn a_run_is_redone_followed_up_found_exported_and_deleted() {
    let (served, _models) = scripted([], "");
    served.get("/runs").expect(200, &["Nothing has been asked yet"]);
    let id = served.ask(&planned("\u{feff}Lease <b>or</b>\r\nbuy in Zürich?"));
    assert_eq!(served.ended(&id)["question"], "Lease <b>or</b>\nbuy in Zürich?");
    let redone = served.ended(&served.act(&id, "redo", &json!({"seat": "legal", "note": "Mind the tax."})).id());
    assert_eq!(
        (&redone["ancestors"], &redone["settings"]["corrections"]["legal"]),
        (&json!([id]), &json!("Mind the tax."))
    );
    let next = served.ask(&json!({"question": "And in Bern?", "mode": "single", "follow_up": id}));
    assert!(served.ended(&next)["calls"][0]["messages"][1]["content"].as_str().unwrap().contains("Zürich"));

    assert_eq!(served.get("/api/runs?search=Z%C3%9CRICH").json(200)["total"], 2);
    for page in ["/", "/runs?search=%3Cb%3Eor", &format!("/runs/{id}"), &format!("/runs/{id}/inspector")] {
        assert!(!served.get(page).expect(200, &["Lease &lt;b&gt;or"]).contains("<b>or"));
    }
    let memo = served.get(&format!("/api/runs/{id}/export?format=html"));
    assert!(memo.head.contains("content-disposition: attachment"));
    memo.expect(200, &["Conclusion", "Marigold"]);
    let export = |query: &str| served.get(&format!("/api/runs/{id}/export?{query}"));
    export("title=&client=Acme+Ltd&appendix=true").expect(200, &["# Memo", "Acme Ltd", "Seed"]);
    export("format=pdf").expect(400, &["docx"]);
    assert_eq!(served.send(&format!("DELETE /api/runs/{id}?derived=true"), &[], b"").json(200)["deleted"][2], next);
    assert!(served.user.records().is_empty());
    assert_eq!(served.get("/api/prompts").json(200), served.user.run("prompts --json").json());
    assert_eq!(served.get("/api/cases").json(200), served.user.run("cases --json").json());
}

#[test]
fn an_upload_keeps_its_name_and_leaves_no_file() {
    let (served, _models) = scripted([], "");
    let run = served.ended(&served.upload(&[("../bail à Zürich.txt", "\u{feff}The rent is 900 francs.\r\n")]).id());
    assert_eq!(each(&run["settings"]["documents"], "name"), ["bail à Zürich.txt"]);
    assert!(run["calls"][0]["messages"][1]["content"].as_str().unwrap().contains("The rent is 900 francs."));
    assert_eq!(served.get("/api/runs?search=%22900+francs%22").json(200)["total"], 1);
    served.upload(&[("scan.gif", "GIF89a")]).expect(400, &["cannot read scan.gif: it is a picture"]);
    served.upload(&[("a.txt", "One."), ("a.txt", "Two.")]).expect(400, &["two files are called a.txt"]);
    served.upload(&[("..", "One.")]).expect(400, &["cannot be a file's name"]);
    let mut left = fs::read_dir(served.user.home.path()).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!left.any(|name| name.to_str().unwrap().contains("upload") || name.to_str().unwrap().ends_with(".txt")));
}

#[test]
fn nothing_private_reaches_a_redacted_runs_streams_or_pages() {
    let private = "kim@clinic.example";
    let complaint = Script::Status(503, "retry-after: 0\r\n".into(), format!("cannot take {private} now"));
    let (served, models) = scripted([complaint, Script::Hang(words(&format!("Write to {private} soon. Then ")))], "");
    let id = served.ask(&json!({"question": format!("Shall I write to {private}?"), "mode": "single", "redact": true}));
    let (stream, mut board) = (served.get(&format!("/api/runs/{id}/events")), served.get(&format!("/runs/{id}/live")));
    board.until("Write to [email] soon.");
    let mut seen = ["/runs/ID", "/api/runs/ID", "/runs"]
        .map(|path| served.get(&path.replace("ID", &id)).expect(200, &[]))
        .concat();
    served.act(&id, "cancel", &json!({})).id();
    seen += &(stream.expect(200, &["event: noted", "event: ended"]) + &board.expect(200, &[]));
    assert!(!seen.contains("kim@") && !seen.contains("clinic.example"), "{seen}");
    assert!(models.state().requests[0].to_string().contains(private));
}

#[test]
fn a_cabinet_that_is_not_fetched_says_how_to_fetch_it_and_loses_no_question() {
    let served = Served::start(User::new(), "--cabinet small");
    let remedy = "council fetch-models --cabinet small";
    let id = served.ask(&single("Lease or buy?"));
    assert_eq!(served.ended(&id)["status"], "failed");
    for page in ["/", "/cabinet", &format!("/runs/{id}")] {
        served.get(page).expect(200, &[remedy]);
    }
    let catalog = served.get("/cabinet").expect(200, &["What each cabinet takes"]);
    assert!(catalog.contains(" GB<small>at least") && !catalog.contains("<small>fetched"), "{catalog}");
    served.get(&format!("/?from={id}")).expect(200, &["Lease or buy?</textarea>"]);
}

#[test]
fn a_client_that_rejoins_gets_only_what_it_missed() {
    let (served, _models) = scripted([Script::Hang(words("one two three "))], "");
    let id = served.ask(&single("Count?"));
    let path = format!("GET /api/runs/{id}/events");
    served.send(&path, &[], b"").until("three");
    let (whole, rest) = (served.send(&path, &[], b""), served.send(&path, &["Last-Event-ID: 1"], b""));
    served.act(&id, "cancel", &json!({})).id();
    let (whole, rest) = (whole.expect(200, &["id: 0\n"]), rest.expect(200, &["event: ended"]));
    assert!(rest.starts_with("id: 2\n") && whole.ends_with(&rest), "{rest}");
}

#[test]
fn a_run_that_is_resumed_and_deleted_at_once_is_gone_for_good_or_refused() {
    let (served, _models) = scripted([(); 80].map(|()| Script::Hang(words("So far "))), "--rate 1000");
    let stop = |id: &str| {
        served.act(id, "cancel", &json!({})).expect(202, &[]);
        served.ended(id);
    };
    for _ in 0..40 {
        let id = served.ask(&single("Lease?"));
        stop(&id);
        let statuses = std::thread::scope(|scope| {
            let resumed = scope.spawn(|| served.act(&id, "resume", &json!({})).status);
            (served.send(&format!("DELETE /api/runs/{id}"), &[], b"").status, resumed.join().unwrap())
        });
        match statuses {
            (200, 404 | 409) => assert!(!served.user.path(&format!("runs/{id}.json")).exists()),
            (409, 202) => stop(&id),
            other => panic!("the deletion and the resumption gave {other:?}"),
        }
    }
}

#[test]
fn only_the_models_that_a_run_needs_must_be_fetched_and_a_change_of_mode_unloads_none() {
    let user = crate::memory::with_three_files();
    let seats = fs::read_to_string(user.path("models.toml")).unwrap();
    let council = "[councils.duo]\nchairman = 'a'\nmembers = [{ model = 'b' }, { model = 'lead' }]\n";
    user.write("models.toml", seats + council);
    fs::remove_file(user.path("c.gguf")).unwrap();
    let served = Served::start(user, "");
    let ask = |mode: &str, council: Option<&str>| {
        served.ended(&served.ask(&json!({"question": "Lease?", "mode": mode, "council": council, "max_tokens": 8})))
    };
    assert!(ask("single", None)["answer"].is_string());
    assert!(ask("experts", None)["error"].as_str().unwrap().contains("c.gguf"));
    assert_eq!(each(&ask("light", Some("duo"))["loads"], "model"), ["b", "a"], "the Lead is still loaded");
}
