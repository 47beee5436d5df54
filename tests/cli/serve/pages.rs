//! What the pages show of each kind of run.

use std::fs;

use serde_json::json;

use super::{Served, planned, plans, scripted, single};
use crate::{
    openai::{Script, delta, ending, says, words},
    support::User,
};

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

#[test]
fn a_long_reasoning_stream_is_followed_to_its_answer_and_shown_only_in_the_inspector() {
    let reasoning =
        || (0..20_000).map(|step| delta("reasoning_content", &format!("musing{step} "))).collect::<Vec<_>>();
    let whole = || Script::Stream([reasoning(), words("Lease it."), vec![ending("stop")]].concat());
    let (served, _models) = scripted([Script::Hang(reasoning()), whole(), whole()], "");
    let id = served.ask(&single("Lease or buy?"));
    served.get(&format!("/runs/{id}/live")).until("state thinking");
    served.act(&id, "cancel", &json!({})).id();
    served.ended(&id);
    served.act(&id, "resume", &json!({})).id();
    let drawn = served.get(&format!("/runs/{id}/live")).expect(200, &["event: ended"]);
    let page = served.get(&format!("/runs/{id}")).expect(200, &["Lease it."]);
    let chat = json!({"model": "single", "stream": true, "messages": [{"role": "user", "content": "Lease?"}]});
    let chat = served.post("/v1/chat/completions", &chat).expect(200, &["Lease", "[DONE]"]);
    assert!(![drawn, page, chat].concat().contains("musing"));
    served.get(&format!("/runs/{id}/inspector")).expect(200, &["musing19999"]);
}

#[test]
fn a_review_that_is_stopped_in_its_critiques_keeps_its_answers_and_shows_no_failure() {
    let answer = || says("Cash is short, so lease it.");
    let (served, models) = scripted([answer(), answer(), answer(), stalls("Errors of fact:")], "");
    let id = served.ask(&json!({"question": "Lease or buy?", "mode": "review"}));
    models.wait_until(|state| state.requests.len() > 3);
    let mut inspector = served.get(&format!("/runs/{id}/inspector/live"));
    inspector.until("answer:member-3");
    served.act(&id, "cancel", &json!({})).id();
    inspector.expect(200, &["stopped: cancelled", "event: ended"]);
    let page = served.get(&format!("/runs/{id}")).expect(200, &["Resume"]);
    assert_eq!(page.matches("Cash is short").count(), 3);
}

#[test]
fn a_verdict_comes_first_with_what_is_held_against_it_and_a_key_to_its_figures() {
    let (served, _models) = scripted([], "");
    let mut run = crate::pages::record("review");
    let missing = (1..=12).map(|number| format!("The critique of member-{number} by member-1 is missing: it stalled"));
    (run["warnings"], run["status"]) = (missing.collect(), "complete".into());
    run["review"]["responses"][0]["acceptable"] = false.into();
    run["review"]["verdict"]["agrees_with"] = json!(["A"]);
    run["review"]["verdict"]["confidence"] = 0.13.into();
    fs::create_dir_all(served.user.path("runs")).unwrap();
    served.user.write("runs/old.json", run.to_string());
    let page = served.get("/runs/old").expect(200, &[]);
    let in_order = [
        "pill disputed",
        "found unacceptable",
        "11 more like this",
        "<h2>Verdict",
        "less 0.1 for each",
        "topped seat",
        "<dt>Score",
    ];
    let places = in_order.map(|text| page.find(text).unwrap_or_else(|| panic!("no {text} in {page}")));
    assert!(places.is_sorted(), "{places:?}");
    served.user.run("runs show old").expect(0, &["> Warning: The verdict agrees with response A, which"]);
    served.user.run("runs export old").expect(0, &["Disputed.", "an independent answer that a cross-check rejected"]);
}

#[test]
fn a_vote_shows_how_its_confidence_was_worked_out() {
    let (served, _models) = scripted([(); 3].map(|()| says("$4,800")), "");
    let id = served.ask(&json!({"question": "What is a year's rent at $400 a month?", "mode": "vote"}));
    served.ended(&id);
    let working = "3 votes for the chosen answer ÷ (3 cast + 0.5 for doubt and any missing member) = 0.86";
    served.get(&format!("/runs/{id}")).expect(200, &["Confidence: 0.86", "member-2, 1 vote", working]);
}

#[test]
fn redos_and_follow_ups_are_linked_both_ways_and_never_to_a_deleted_run() {
    let (served, _models) = scripted([], "");
    let first = served.ask(&planned("Lease or buy?"));
    served.ended(&first);
    let redo = served.act(&first, "redo", &json!({"seat": "finance", "note": "Mind the tax."})).id();
    let next = served.ask(&json!({"question": "And in Bern?", "mode": "single", "follow_up": first}));
    let link = |id: &str, text: &str| format!("/runs/{id}\">{text}</a>");
    let page = |id: &str, texts: &[&str]| {
        served.ended(id);
        served.get(&format!("/runs/{id}")).expect(200, texts)
    };
    page(&redo, &[&link(&first, "An earlier run"), "with finance asked again", "Mind the tax."]);
    page(&next, &[&link(&first, "Lease or buy?")]);
    page(
        &first,
        &[&link(&redo, "with finance asked again"), &link(&next, "And in Bern?"), "name=\"plan_only\" checked"],
    );
    served.delete(&format!("/api/runs/{first}")).expect(200, &[]);
    assert!(!page(&next, &["Follows up: Lease or buy?", "has been deleted"]).contains(&first));
}

#[test]
fn a_search_ignores_accents_and_reads_phrases_ids_and_seats() {
    let (served, _models) = scripted([says("An easement may apply.")], "");
    let id = served.ask(&planned("Should Müller’s Café lease its van\nfleet?"));
    served.ended(&id);
    served.ended(&served.ask(&single("Does a fleet need a van?")));
    for (search, total) in [
        ("muller's+CAFE", 1),
        ("van+fleet", 2),
        ("%22van+fleet%22", 1),
        (&id, 1),
        ("easement", 1),
        ("easement+need", 0),
    ] {
        assert_eq!(served.get(&format!("/api/runs?search={search}")).json(200)["total"], total, "{search}");
    }
}

#[test]
fn a_damaged_record_is_listed_and_can_be_deleted() {
    let (served, _models) = scripted([], "");
    served.ended(&served.ask(&single("Lease?")));
    served.user.write("runs/torn.json", "{\"format\": 1, \"quest");
    served.get("/runs?search=lease").expect(200, &["torn.json", "/api/runs/torn\""]);
    served.delete("/api/runs/torn").expect(200, &[]);
    assert!(!served.user.path("runs/torn.json").exists());
}

#[test]
fn the_cabinet_page_has_one_budget_and_keeps_its_speeds() {
    let user = User::with_tiny();
    user.run("bench speed --seats lead --prompt-tokens 8 --decode-tokens 2 --depth 0 --repeats 1").expect(0, &[]);
    let served = Served::start(user, "");
    let mut other = served.ended(&served.ask(&json!({"question": "Lease?", "mode": "single", "max_tokens": 8})));
    other["settings"]["cabinet"] = "twin".into();
    (0..31).for_each(|number| served.user.write(&format!("runs/later-{number}.json"), other.to_string()));
    let page = served.get("/cabinet").expect(200, &["Writing, tokens a second", "latest saved runs"]);
    assert_eq!(page.matches("the budget of").count(), 1);
    assert!(page.contains("as it stood at the last run") && !page.contains("/memory/live"));
}

#[test]
fn every_citation_on_a_page_has_its_passage_to_open() {
    let (served, _models) = scripted([(); 4].map(|()| says("The rent is due monthly [P1].")), "");
    served.user.write("lease.txt", "The rent is due monthly.");
    let run = served.user.run("ask --plan plan.json -f lease.txt --json When?").json();
    for end in ["", "/thread", "/inspector"] {
        let page = served.get(&format!("/runs/{}{end}", run["id"].as_str().unwrap())).expect(200, &["\"citation\""]);
        for target in council::regex!(r#"popovertarget=("[^"]+")"#).captures_iter(&page) {
            assert_eq!(page.matches(&format!("popover id={}", &target[1])).count(), 1, "{end}: {page}");
        }
    }
}
