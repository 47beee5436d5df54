//! A question or a plan that cannot run is refused in place, or comes back as it was typed.

use serde_json::{Value, json};

use super::{Reply, Served, plans, scripted, single};
use crate::{
    openai::{self, Script},
    remote::user_of,
    support::{User, each},
};

impl Served {
    /// `part` is the rest of a part's header, and its text.
    fn post_form(&self, request: &Value, (name, text): (&str, &str)) -> Reply {
        let part = |name: &str, text: &str| format!("--b\r\nContent-Disposition: form-data; {name}\r\n\r\n{text}\r\n");
        let body = part("name=request", &request.to_string()) + &part(name, text) + "--b--\r\n";
        self.send("POST /api/runs", &["Content-Type: multipart/form-data; boundary=b"], body.as_bytes())
    }
}

#[test]
fn a_checked_question_on_a_cabinet_that_is_not_fetched_is_refused_and_leaves_nothing() {
    let served = Served::start(User::new(), "--cabinet small");
    let pair = json!({"case": "closet", "first": {"mode": "single"}, "second": {"mode": "experts"}});
    for (path, request) in [("runs", json!({"question": "Lease?", "redact": true})), ("pairs", pair)] {
        served.post(&format!("/api/{path}?check=true"), &request).expect(400, &["council fetch-models"]);
    }
    assert!(served.user.records().is_empty());
}

#[test]
fn editing_a_question_brings_back_its_options_its_files_and_its_earlier_run() {
    let (served, _models) = scripted([], "");
    let first = served.post_form(&single("Lease?"), ("name=file; filename=lease.txt", "Rent is due monthly.")).id();
    served.ended(&first);
    let request = json!({"question": "And now?", "follow_up": first, "cabinet": "small", "mode": "light",
        "council": "contract", "max_tokens": 77, "seed": 0, "think": true});
    let failed = served.post_form(&request, ("name=file; filename=rider.txt", "Rent is due weekly.")).id();
    assert_eq!(served.ended(&failed)["status"], "failed");

    let follow_up = format!("name=\"follow_up\" value=\"{first}\"");
    let chosen = ["\"light\" checked", "\"small\" selected", "\"contract\" selected", "\"think\" checked"];
    let typed = ["And now?</textarea>", "value=\"77\"", "value=\"0\"", "/rider.txt\" checked", &follow_up];
    let form = served.get(&format!("/?from={failed}")).expect(200, &[&chosen[..], &typed].concat());
    assert!(!form.contains("lease.txt"), "it comes with the earlier run");

    let request = json!({"question": "And now?", "follow_up": first, "mode": "single"});
    let again = served.ended(&served.post_form(&request, ("name=saved", &format!("{failed}/rider.txt"))).id());
    assert_eq!(each(&again["settings"]["documents"], "name"), ["lease.txt", "rider.txt"]);
    served.post_form(&request, ("name=saved", "../token/x")).expect(404, &[]);
}

#[test]
fn a_plan_that_cannot_run_stays_open_to_editing() {
    let models = openai::serve([plans()]);
    let served = Served::start(user_of(&models, "context = 8192"), "");
    let id = served.ask(&json!({"question": "Lease or buy?", "plan_only": true}));
    served.ended(&id);
    let approve = |question: &str| served.act(&id, "approve", &json!({"sub_questions": {"legal": question}}));
    approve(&"What is a lease? ".repeat(20_000)).expect(400, &["tokens"]);

    models.state().scripts.extend([(); 2].map(|()| Script::Status(400, String::new(), "too long".into())));
    assert_eq!(served.ended(&approve("What is a long lease?").id())["status"], "failed");
    served.get(&format!("/runs/{id}")).expect(200, &["What is a long lease?</textarea>"]);
    models.state().scripts.clear();
    let run = served.ended(&approve("What is a lease?").id());
    assert!(run["answer"].is_string() && run["plan"]["sub_questions"]["legal"] == "What is a lease?", "{run}");
}
