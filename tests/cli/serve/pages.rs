//! What the pages show of each kind of run while it goes on.

use serde_json::json;

use super::{plans, scripted, single};
use crate::openai::{Script, says, words};

fn stalls(text: &str) -> Script {
    Script::Hang(words(&format!("{text} and so on ")))
}

#[test]
fn a_triage_leads_on_to_a_review_with_its_critiques() {
    let answer = || says("Reasoning:\n- Cash is short.\nAssumptions: None.\nConclusion: Lease it.\nConfidence: 0.8");
    let scripts = [says("Kind: analysis\nStakes: high"), answer(), answer(), answer(), stalls("Errors of fact:")];
    let (served, models) = scripted(scripts, "");
    let id = served.ask(&json!({"question": "Lease or buy?", "mode": "auto", "council": "contract"}));
    models.wait_until(|state| state.requests.len() == 10);
    let shown = ["its stakes are high", "Cash is short", "member-1 on member-3", "3 of 3", "Verdict"];
    let page = served.get(&format!("/runs/{id}")).expect(200, &shown);
    // A call that was expected under another key would show twice.
    assert_eq!(["topped seat", "class=\"critique\""].map(|card| page.matches(card).count()), [3, 6]);
    served.get(&format!("/runs/{id}/inspector")).expect(200, &["answer:member-2"]);
}

#[test]
fn the_cabinet_page_charts_what_its_runs_have_measured() {
    let (served, _models) = scripted([], "");
    served.ended(&served.ask(&single("Lease or buy?")));
    let page =
        served.get("/cabinet").expect(200, &["Tokens out", "mean for each answer", "Unsourced figures per answer"]);
    assert!(!page.contains("Keyed cases right"), "{page}");
}

#[test]
fn the_points_of_a_fast_plan_are_edited_and_their_calls_share_a_card() {
    let (served, _models) = scripted([plans(), says("Term."), says("Term."), stalls("## Tensions\n\n1. Cost")], "");
    let id = served.ask(&json!({"question": "Lease or buy?", "fast": true, "plan_only": true}));
    served.ended(&id);
    served.get(&format!("/runs/{id}")).expect(200, &["points/legal"]);
    let edits = json!({"sub_questions": {"legal": "What is a lease?"}, "points": {"legal": ["Length", "Exit"]}});
    served.act(&id, "approve", &edits).id();
    served.get(&format!("/runs/{id}/live")).until("<h2>Tensions</h2>");
    let page = served.get(&format!("/runs/{id}")).expect(200, &["<p>Term.</p>\n<p>Term.</p>"]);
    assert_eq!(page.matches("topped seat").count(), 1);
}
