//! `bench compare` and `bench score`: on `tiny`, and against a Messages API that each test starts on loopback.

use std::{fs, thread};

use council::internal::{Home, HubCache, Ledger};
use serde_json::{Value, json};

use crate::{
    anthropic::{self, Api, Fault, KEY},
    support::{User, each, finish, signal},
};

const BOTH: &str = "bench compare --cases cases --modes opus-council,opus-single --max-tokens 200";

/// A plan that routes two seats, or else a reply that costs nearly its worst case.
fn write(body: &Value) -> String {
    if body["system"].to_string().contains("sub_questions") {
        return json!({
            "core_question": "Lease?", "rationale": "Cost and terms.",
            "routes": {"healthcare": false, "legal": true, "finance": true}, "requires_recency_disclosure": false,
            "sub_questions": {"legal": "What is a lease?", "finance": "What is depreciation?"},
        })
        .to_string();
    }
    format!("## Tensions\n\n- One.\n- Two.\n- Three.\n\n## Synthesis\n\n{}", "Lease. ".repeat(180).trim_end())
}

fn payer(budget: &str, faults: &[Fault]) -> (User, Api) {
    let (mut user, api) = (User::new(), anthropic::serve(faults));
    api.state().writer = Some(write);
    user.env.extend(anthropic::variables(&api, budget));
    fs::create_dir(user.path("cases")).unwrap();
    user.write(
        "cases/lease.toml",
        "question = 'Lease or buy?'\n[rubric.lead]\nmust = ['Decides']\nred_flags = ['Rambles']",
    );
    (user, api)
}

/// The server's own bill is within the ledger, and the ledger within the cap.
#[track_caller]
fn assert_within(cap_micro_usd: u64, user: &User, api: &Api) {
    let home = Home::at(user.home.path(), HubCache(user.path("hub")));
    let (committed, billed) = (Ledger::new(&home).totals().unwrap().committed().0, api.state().billed_micro_usd);
    assert!(0.0 < billed && billed <= committed as f64 && committed <= cap_micro_usd, "{billed}, {committed}");
}

#[test]
fn a_sweep_on_real_models_skips_what_is_not_fetched_and_yields_a_report() {
    let user = User::with_tiny();
    let compare = "bench compare --case discount --max-tokens 12 --json --modes local-single,gptoss-single";
    let swept = user.run(compare).expect(3, &["Skipping gptoss-single", "fetch-models --cabinet gpt-oss"]).json();
    assert_eq!(swept["modes"][0]["metrics"]["keyed_right"]["of"], 1);
    assert_eq!(each(&swept["skipped"], "mode"), ["gptoss-single"]);
    user.run("report --out site").expect(0, &["from sweep"]);
    let index = fs::read_to_string(user.path("site/index.html")).unwrap();
    assert!(
        ["Keyed cases right", "not specialists", "gptoss-single skipped 1 run"].iter().all(|text| index.contains(text))
    );
}

#[test]
fn no_request_is_made_at_a_budget_of_0_or_for_modes_that_are_not_named() {
    let (user, api) = payer("0", &[]);
    user.run(BOTH).expect(1, &["Skipping opus-council: BENCH_BUDGET_USD is 0", "Skipping opus-single"]);
    let (funded, funded_api) = payer("5", &[]);
    let usual = funded.run("bench compare --json").expect(1, &["no mode gave an answer"]).json();
    assert_eq!(each(&usual["modes"], "name"), ["local-council", "local-single", "gptoss-council", "gptoss-single"]);
    assert_eq!(usual["sweep"]["cases"].as_array().unwrap().len(), 5);
    assert!(api.state().requests + funded_api.state().requests == 0 && user.records().is_empty());
}

#[test]
fn bad_input_is_refused_before_a_sweep_is_saved() {
    let (user, api) = payer("lots", &[]);
    for (args, fault) in [
        ("--modes opus-single", "BENCH_BUDGET_USD"),
        ("--modes opus", "there is no mode `opus`"),
        ("--modes single:opus", "there is no cabinet `opus`"),
        ("--cases cases --case rent", "choose from lease"),
        ("--cases cases --keyed", "has a `key`"),
        ("--cases absent", "cannot read absent"),
        ("--council code", "goes with a mode that has members"),
        ("--modes opus-single -f cases", "would send your files to Anthropic"),
        ("--modes local-single -f absent.pdf", "cannot read absent.pdf"),
        ("--repeat 100000", "from 1 to 5000 runs"),
    ] {
        user.run(&format!("bench compare {args}")).expect(2, &[fault]);
    }
    user.run("bench score").expect(2, &["there is no sweep yet"]);
    assert!(api.state().requests == 0 && !user.path("sweeps").exists());
}

#[test]
fn the_opus_modes_are_costed_marked_blind_and_reported_without_the_key() {
    let (user, api) = payer("5", &[Fault::Status(429)]);
    let swept = user.run(&format!("{BOTH} --json")).expect(0, &["The ledger holds"]).json();
    let cost = |mode: &Value| mode["metrics"]["cost_usd"].as_f64().unwrap();
    let costs = [cost(&swept["modes"][0]), cost(&swept["modes"][1])];
    assert!(((costs[0] + costs[1]) * 1e6 - api.state().billed_micro_usd).abs() < 0.5 && costs[0] > costs[1]);
    assert_eq!(user.run("metrics --json").json()["modes"][0]["cost_usd"], costs[0]);

    let blind = user.pipe(b"n\r\nb\nhm\nY\n-\nq\n", "bench score").expect(0, &["Lease or buy?", "still to mark: 1"]);
    let mut sheets = user.run("bench score --json").json();
    let shown = format!("{}{}{sheets}", blind.stdout, blind.stderr);
    assert!(!shown.contains("opus") && user.records().iter().all(|run| !shown.contains(run["id"].as_str().unwrap())));
    sheets["sheets"][0]["marks"][0]["met"] = "yes".into();
    sheets["sheets"][0]["marks"][1]["met"] = "no".into();
    user.write("edited.json", sheets.to_string().replace("Decides", "Rhymes"));
    user.run("bench score --import edited.json").expect(2, &["was changed"]);
    user.write("marked.json", format!("\u{feff}{sheets:#}\r\n"));
    let scored = user.run("bench score --import marked.json --json").expect(0, &[]).json();
    assert_eq!([0, 1].map(|mode| scored["modes"][mode]["measures"]["must"]["value"].clone()), [1.0, 1.0]);

    user.run("report --out site").expect(0, &[]);
    let page = |name| fs::read_to_string(user.path("site").join(name)).unwrap();
    assert!(page("index.html").contains("uniform cabinet") && page("case-1.html").contains("Decides"));
    for file in walkdir::WalkDir::new(user.home.path()).into_iter().flatten().filter(|file| file.path().is_file()) {
        assert!(!fs::read_to_string(file.path()).unwrap().contains(KEY), "{file:?}");
    }
    user.run("bench sweeps last --delete").expect(0, &[]);
    assert!(["runs", "marks", "sweeps"].iter().all(|folder| fs::read_dir(user.path(folder)).unwrap().count() == 0));
}

#[test]
fn a_run_that_meets_the_cap_waits_for_a_larger_one_and_pays_for_no_call_twice() {
    let (mut user, api) = payer("0.1", &[]);
    let compare = format!("{BOTH} --repeat 6");
    user.run(&compare).expect(3, &["the spending cap was reached"]);
    assert_within(100_000, &user, &api);
    assert!(user.records().iter().all(|run| run["status"] == "complete" || run["status"] == "interrupted"));

    user.env.push(("BENCH_BUDGET_USD", "5".into()));
    user.run(&compare).expect(0, &["Resuming sweep", "6 of 6"]);
    assert_eq!(each(&user.records().into(), "status"), ["complete"; 12]);
    assert_eq!(api.state().messages.len(), 6 * (4 + 1));
}

#[test]
fn the_cap_holds_across_a_sweep_that_is_killed_and_resumed() {
    let (user, api) = payer("0.15", &[]);
    let compare = format!("{BOTH} --repeat 12");
    for killer in ["KILL", "INT"] {
        // One call is settled, and the next is billed but never ends.
        api.state().faults.extend([Fault::StopReason("end_turn"), Fault::Hang]);
        let mut sweep = user.command(&compare).spawn().unwrap();
        api.wait_until(|state| state.faults.is_empty());
        signal(&sweep, killer);
        assert_eq!(sweep.wait().unwrap().code(), (killer == "INT").then_some(130));
    }
    user.run(&compare).expect(3, &["Resuming sweep", "the spending cap was reached"]);
    assert_within(150_000, &user, &api);
    assert_eq!(user.run("bench sweeps --json").json()["sweeps"].as_array().unwrap().len(), 1);
}

#[test]
fn two_sweeps_at_once_share_the_cap() {
    let (user, api) = payer("0.15", &[]);
    let sweeps = [1, 2].map(|seed| user.command(&format!("{BOTH} --repeat 12 --seed {seed}")).spawn().unwrap());
    for sweep in sweeps.map(|sweep| thread::spawn(|| finish(sweep))) {
        let outcome = sweep.join().unwrap();
        assert!(matches!(outcome.code, 1 | 3) && outcome.stdout.contains("BENCH_BUDGET_USD"), "{}", outcome.stderr);
    }
    assert_within(150_000, &user, &api);
    assert!(api.state().billed_micro_usd > 100_000.0);
}

#[test]
fn a_rejected_key_skips_the_mode_and_the_same_command_goes_on_once_it_is_right() {
    let (mut user, api) = payer("5", &[]);
    let compare = "bench compare --cases cases --modes opus-single --repeat 3 --max-tokens 200";
    user.env.push(("ANTHROPIC_API_KEY", "a-mistyped-key".into()));
    user.run(compare).expect(1, &["401", "give the same command to go on"]);
    assert_eq!((api.state().requests, each(&user.records().into(), "status")), (1, vec!["interrupted"]));
    user.env.pop();
    user.run(compare).expect(0, &[]);
    assert_eq!(each(&user.records().into(), "status"), ["complete"; 3]);
}

#[test]
fn an_endpoint_cannot_reach_the_paid_server_past_the_cap() {
    let (user, api) = payer("0", &[]);
    user.configure(&format!("[models.smollm2-360m]\nendpoint = '{}/v1'", api.url));
    user.run("ask --mode single -- Why?").expect(2, &["ANTHROPIC_BASE_URL"]);
    assert_eq!(api.state().requests, 0);
}
