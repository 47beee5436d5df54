//! The command lines and routes in the manual of 0.1.0.

use std::fs;

use serde_json::{Value, json};

use super::{old_user, stored};
use crate::{
    serve::Served,
    support::{User, finish},
};

/// In order, each with any file that it reads on standard input or writes its output to.
const COMMANDS: &str = r#"
    ask "Should our clinic lease or buy an MRI scanner?"
    ask --case glp1-cover
    ask "Is this clause one-sided?" < clause.txt
    ask -f lease.pdf -f costs.csv "Can we leave early, and at what cost?"
    ask --batch questions.txt
    ask --batch - --json < questions.txt
    ask --seats legal,finance --seed 1 --max-tokens 512 --plain --no-save --memory-budget 20GB Why?
    ask --case early-warning --plan-only > plan.json
    ask --case early-warning --plan plan.json
    ask --fast --plan plan.json Why?
    ask --mode single -f clause.txt "Summarise this."
    ask --mode review --explain "Does a US patent last 17 or 20 years?"
    ask --mode light --council roles Why?
    ask --mode auto "Can we store card numbers if we encrypt them?"
    ask --stakes low --redact Why?
    ask --council code < payments.py
    ask --council code -f - "Review this." < payments.py
    ask --cabinet small --batch questions.txt --mode single --seed 1 --max-tokens 512
    ask --allow-remote --config models.toml --plan plan.json "Should we self-insure?"
    runs redo last --seat legal --note "Think of Ontario."
    ask --follow-up last "And if we stay?"
    runs list
    runs list lease
    runs show last
    runs export last
    runs export last --out memo.html
    runs export last --out memo.html --force
    runs delete last --derived
    check clause.txt --source costs.csv
    check - --json --cutoff "June 2024" < clause.txt
    cases
    cases --json
    prompts
    models
    models --council second-opinion
    metrics --cabinet practice --council second-opinion
    doctor --allow-remote
    completions zsh
    completions bash
    completions fish
    bench compare --keyed --modes single
    bench compare --cases cases --case lease --modes review:small --council mixed --fresh
    bench compare --modes local-council,local-single --repeat 3
    bench score
    bench score --again --sweep last
    bench score --json > sheets.json
    bench score --import sheets.json
    bench sweeps
    report --out report
    report --out report --run last
    report --out report --all --cabinet practice --council second-opinion
    bench sweeps last --delete"#;

/// These need the hub or a model's weights, so here they are only parsed.
const PARSED: [&str; 6] = [
    "fetch-models --dry-run --council mixed",
    "bench speed --seats lead --sustained 300 --json",
    "tune --depth 2048",
    "serve --cabinet small --council roles --port 8000 --queue 32 --rate 60",
    "serve --config models.toml --memory-budget 20GB --allow-remote",
    "runs resume last --config models.toml",
];

/// Its exit code must say that it answered.
#[track_caller]
fn run_in_shell(user: &User, line: &str) {
    let shell = ["sh", "-c", &format!("exec \"$0\" {line}")];
    let outcome = finish(user.wrapped(&shell, "").spawn().unwrap());
    assert!(matches!(outcome.code, 0 | 3), "{line}: {}{}", outcome.stdout, outcome.stderr);
}

#[test]
fn its_command_lines_work() {
    let user = old_user();
    // `last` must mean this test's own, whatever the clock says.
    ["runs", "sweeps"].into_iter().for_each(|folder| fs::remove_dir_all(user.path(folder)).unwrap());
    user.write("lease.pdf", include_bytes!("../../../src/documents/tests/empty-password.pdf"));
    user.write("costs.csv", "item,monthly\nRent,4200\n");
    user.write("clause.txt", "The rent is $4,200 a month.");
    user.write("payments.py", "def half(n): return n / 0\n");
    user.write("questions.txt", "Lease?\n\nBuy?\n");
    fs::create_dir(user.path("cases")).unwrap();
    user.write("cases/lease.toml", "question = 'Lease or buy?'\nkey = { right = 'lease', wrong = ['buy'] }");
    COMMANDS.lines().skip(1).for_each(|line| run_in_shell(&user, line));
    for line in PARSED {
        user.run(&format!("{line} --help")).expect(0, &["Usage"]);
    }
}

#[test]
fn its_routes_work() {
    let served = Served::start(old_user(), "--rate 1000");
    let post = |path: &str, body: Value| served.post(path, &body).id();
    let answered = |id: &str| assert!(served.ended(id)["answer"].is_string(), "{}", served.ended(id));

    let options = json!({"case": "closet", "cabinet": "practice", "seats": ["legal"], "max_tokens": 99, "seed": 1});
    let id = post("/api/runs", options);
    answered(&id);
    for question in [
        json!({"question": "Lease or buy?", "mode": "review", "council": "roles"}),
        json!({"question": "Why?", "follow_up": id, "stakes": "low", "redact": true}),
        json!({"question": "Why?", "fast": true, "plan": {"routes": ["tax"], "sub_questions": {"tax": "Is it due?"}}}),
    ] {
        answered(&post("/api/runs", question));
    }
    answered(&post(&format!("/api/runs/{id}/redo"), json!({"seat": "legal", "note": "Be brief.", "seed": 2})));
    let planned = post("/api/runs", json!({"question": "Lease or buy?", "plan_only": true}));
    served.ended(&planned);
    answered(&post(&format!("/api/runs/{planned}/approve"), json!({"sub_questions": {"tax": "Is it due?"}})));
    let stopped = stored("runs").into_iter().find(|(_, run)| run["status"] == "interrupted").unwrap().0;
    answered(&post(&format!("/api/runs/{stopped}/resume"), json!({})));
    post(&format!("/api/runs/{id}/cancel"), json!({}));

    let sides = json!({"case": "closet", "first": {"mode": "single"}, "second": {"mode": "single", "cabinet": "tiny"}});
    post(&format!("/api/pairs/{}/cancel", post("/api/pairs", sides)), json!({}));
    let sheets = super::PRINTED.lines().find(|line| line.contains("bench score")).unwrap();
    let [pair, token] = council::regex!(r#"--sweep (\S+).*?"token": "(\w+)""#).captures(sheets).unwrap().extract().1;
    served.post(&format!("/api/pairs/{pair}/marks"), &json!({token: {"0": "no"}})).expect(200, &[]);

    for (path, text) in [
        ("/api/runs?search=lease&limit=2", "\"total\""),
        (&format!("/api/runs/{id}/export?format=markdown"), "Leave in March."),
        (&format!("/api/runs/{id}/export?format=html"), "<html"),
        ("/api/prompts", "US tax"),
        ("/api/cases", "glp1-cover"),
        ("/api/memory", "budget"),
        ("/v1/models", "light"),
        ("/v1/models/single:small", "single:small"),
        ("/", "<form"),
        ("/runs?search=lease", "lease"),
        ("/cabinet", "counsel"),
    ] {
        served.get(path).expect(200, &[text]);
    }
    for model in ["experts", "review", "light", "single", "auto", "single:small"] {
        let chat = json!({
            "model": model, "messages": [{"role": "user", "content": "Lease or buy?"}], "stream": model == "single",
            "max_completion_tokens": 200, "temperature": 0.5, "top_p": 0.9, "seed": 1, "store": false, "user": "me",
        });
        served.post("/v1/chat/completions", &chat).expect(200, &["chatcmpl-", "\"council\"", "\"findings\""]);
    }
    served.delete("/api/memory").expect(202, &[]);
    served.delete(&format!("/api/runs/{id}?derived=true")).expect(200, &["\"deleted\""]);
}
