//! A/B pairs, their marks, and what the report makes of them.

use std::fs;

use serde_json::json;

use super::{Served, scripted};
use crate::{
    openai::{Script, says, words},
    support::each,
};

impl Served {
    /// Runs a pair to its end, and gives its id.
    fn pair(&self) -> String {
        let order = json!({"case": "closet", "first": {"mode": "single"}, "second": {"mode": "experts"}});
        let id = self.post("/api/pairs", &order).id();
        self.get(&format!("/pairs/{id}/live")).until("event: ended");
        id
    }

    /// The sweep that `council report` takes by default, and its first page.
    fn report(&self) -> (String, String) {
        let told =
            self.user.run(&format!("report --json --out {}", self.user.path("out").display())).expect(0, &[]).json();
        (
            told["sweep"].as_str().unwrap_or_default().into(),
            fs::read_to_string(told["index"].as_str().unwrap()).unwrap(),
        )
    }
}

#[test]
fn a_pair_is_blind_until_it_is_marked_and_shares_its_marks_with_the_bench() {
    let (served, _models) = scripted([], "");
    let mut order = json!({"case": "closet", "first": {"mode": "single"}, "second": {"mode": "single"}});
    served.post("/api/pairs", &order).expect(400, &["both sides"]);
    order["second"]["mode"] = "experts".into();
    let id = served.post("/api/pairs", &order).id();
    served.get(&format!("/pairs/{id}/live")).until("event: ended");
    let blind = served.get(&format!("/pairs/{id}")).expect(200, &["Answer A<", "Answer B<", "Marigold"]);
    assert!(!blind.contains("/runs/") && !blind.contains("degraded\" role"), "{blind}");

    let sheets = served.user.run("bench score --json").json();
    let [first, second] = each(&sheets["sheets"], "token")[..] else { panic!("{sheets}") };
    let (marks, path) =
        (json!({"0": "yes", "1": "no", "2": "n/a", "3": "no", "4": "no"}), format!("/api/pairs/{id}/marks"));
    served.post(&path, &json!({first: {"5": "yes"}})).expect(400, &["no item 5"]);
    assert_eq!(served.post(&path, &json!({first: marks, second: {"0": "no"}})).json(200)["unmarked"], 1);
    assert!(!served.get(&format!("/pairs/{id}")).expect(200, &[]).contains("/runs/"));
    served.user.pipe(b"y\ny\nn\nn\n", "bench score").expect(0, &["Must-have points made"]);
    served.get(&format!("/pairs/{id}")).expect(200, &[": single:tiny", ": experts:tiny", "1 of 2"]);
    served.get("/pairs").expect(200, &[">marked<"]);
}

#[test]
fn a_stopped_pair_is_resumed_without_showing_either_run() {
    let (served, models) = scripted([Script::Hang(words("So far "))], "");
    let order = json!({"case": "closet", "first": {"mode": "single"}, "second": {"mode": "experts"}});
    let id = served.post("/api/pairs", &order).id();
    models.wait_until(|state| state.requests.len() == 1);
    for (action, shown) in [("cancel", "lacks an answer"), ("resume", "Answer B<")] {
        served.post(&format!("/api/pairs/{id}/{action}"), &json!({})).expect(202, &[]);
        served.get(&format!("/pairs/{id}/live")).until("event: ended");
        assert!(!served.get(&format!("/pairs/{id}")).expect(200, &[shown]).contains("/runs/"));
    }
    // It is saved just after its runs end.
    let is_finished = |_| served.user.run("bench sweeps --json").json()["sweeps"][0]["finished"] == true;
    assert!((0..500).any(is_finished));
}

#[test]
fn tensions_are_hidden_until_the_reveal_and_only_a_later_change_counts_as_not_blind() {
    let answer = || says("## Tensions\n\n1. Care against cost.\n\n## Synthesis\n\nSort it by season.");
    let (served, _models) = scripted([(); 12].map(|()| answer()), "");
    let id = served.pair();
    let blind = served.get(&format!("/pairs/{id}")).expect(200, &["Sort it by season."]);
    assert!(!blind.contains("Care against cost") && !blind.contains("Synthesis"), "{blind}");

    let sheets = served.user.run("bench score --json").json();
    let [first, second] = each(&sheets["sheets"], "token")[..] else { panic!("{sheets}") };
    let mark = |marks| served.post(&format!("/api/pairs/{id}/marks"), &marks).expect(200, &[]);
    let all = json!({"0": "yes", "1": "yes", "2": "yes", "3": "no", "4": "no"});
    mark(json!({first: all, second: all}));
    mark(json!({second: {"0": "no"}}));
    let revealed = served.get(&format!("/pairs/{id}")).expect(200, &["Care against cost", ":tiny won this case"]);
    let (_, report) = served.report();
    assert!(report.contains(":tiny won this case") && !(revealed + &report).contains("not blind"));

    mark(json!({first: {"1": "no", "0": "yes"}}));
    served.get(&format!("/pairs/{id}")).expect(200, &["1 mark changed after", "Neither mode won"]);
    assert!(served.report().1.contains("1 mark changed after it was shown"));
}

#[test]
fn a_pair_never_takes_a_real_sweeps_place_in_the_report_and_can_be_deleted() {
    let (served, _models) = scripted([], "");
    served.user.run("bench compare --case closet --modes single,experts").expect(0, &[]);
    let (sweep, _) = served.report();
    let (dead, whole) = (served.pair(), served.pair());
    assert_eq!(served.report().0, sweep);

    let deleted = served.delete(&format!("/api/pairs/{whole}")).json(200);
    assert_eq!((deleted["deleted"].as_array().unwrap().len(), served.user.records().len()), (2, 4));
    for id in &each(&served.get("/api/runs").json(200)["runs"], "id")[..2] {
        served.delete(&format!("/api/runs/{id}")).expect(200, &[]);
    }
    assert_eq!(served.report().0, sweep);
    served.user.run("bench score --json").expect(0, &["Marigold"]);

    served.get(&format!("/pairs/{dead}")).expect(200, &["has been deleted", "Delete this pair"]);
    served.delete(&format!("/api/pairs/{dead}")).expect(200, &[]);
    served.get(&format!("/pairs/{dead}")).expect(404, &[]);
}
