//! The cost guard, against a server that each test starts on loopback.

mod processes;

use std::{collections::HashMap, fs, time::Duration};

use anyhow::Result;
use council::{
    Cancel, Event, Mode, Refusal, Run,
    internal::{Anthropic, Backend, Config, Home, HubCache, Ledger, Request, RunService, Totals, Usd, drive},
    record::{Call, Message, Phase, Sampling, Stop},
};

use crate::{
    anthropic::{self, Api, Fault, KEY},
    support::{PLAN, User},
};

/// For [`request`]: a count of 4 with its margin of 16 at $6.25 a million, and 100 out at $25.
const WORST: u64 = 125 + 2500;
/// 5 tokens in at $5 a million, and 3 out at $25.
const USUAL: u64 = 25 + 75;

struct Bench {
    api: Api,
    user: User,
    home: Home,
}

fn request() -> Request {
    Request {
        sampling: Sampling { top_k: 20, top_p: 0.9, ..Sampling::default() },
        ..Request::new(Phase::Single, "lead", "any", Message::pair("Be brief.", "Lease or buy?"), 100)
    }
}

/// Makes a round, and checks that no event holds the key.
fn calls(anthropic: &mut Anthropic, round: &[Request]) -> Vec<Call> {
    let mut calls = Vec::new();
    anthropic.run(round, &Cancel::default(), &mut |event| {
        assert!(!format!("{event:?}").contains("hush"), "{event:?}");
        if let Event::Finished(call) = event {
            calls.push(*call);
        }
    });
    calls
}

impl Bench {
    fn new(faults: &[Fault]) -> Self {
        let user = User::new();
        let home = Home::at(user.home.path(), HubCache(user.path("hub")));
        Self { api: anthropic::serve(faults), user, home }
    }

    fn config(&self) -> Config {
        Config::load(&self.home, None).unwrap()
    }

    fn open(&self, budget: &str, key: &str) -> Result<Anthropic> {
        let mut variables = HashMap::from(anthropic::variables(&self.api, budget));
        variables.insert("ANTHROPIC_API_KEY", key.into());
        Anthropic::from_variables(&self.home, self.config().prices(), &|name| variables.get(name).cloned())
    }

    fn call(&self, cap: u64, request: Request) -> Call {
        calls(&mut self.open(&Usd(cap).to_string(), KEY).unwrap(), &[request]).remove(0)
    }

    /// What is spent and what is reserved, which together must cover the server's own bill.
    #[track_caller]
    fn totals(&self) -> (u64, u64) {
        let billed = self.api.state().billed_micro_usd;
        let Totals { spent, reserved } = Ledger::new(&self.home).totals().unwrap();
        assert!((spent + reserved).0 as f64 >= billed, "{spent} and {reserved} do not cover {billed}");
        (spent.0, reserved.0)
    }
}

#[test]
fn without_a_budget_or_a_key_there_is_no_back_end_and_no_request() {
    let bench = Bench::new(&[]);
    for (budget, key, reason, malformed) in [
        ("", KEY, "BENCH_BUDGET_USD is 0", false),
        ("0.00", KEY, "BENCH_BUDGET_USD is 0", false),
        ("5", " ", "ANTHROPIC_API_KEY is not set", false),
        ("-5", KEY, "number of dollars", true),
        ("inf", KEY, "number of dollars", true),
        ("5", "hush\nhush", "line break", true),
    ] {
        let error = bench.open(budget, key).err().unwrap();
        assert!(error.to_string().contains(reason) && !format!("{error:?}").contains("hush"), "{error}");
        assert_eq!(error.is::<Refusal>(), malformed);
    }
    assert!(bench.api.state().requests == 0 && !bench.home.ledger().exists());
}

#[test]
fn the_count_and_the_message_name_the_workspace_if_one_is_set() {
    let bench = Bench::new(&[]);
    let mut variables = HashMap::from(anthropic::variables(&bench.api, "1"));
    for workspace in ["", " wrkspc_01\n"] {
        variables.insert("ANTHROPIC_WORKSPACE_ID", workspace.into());
        let opened =
            Anthropic::from_variables(&bench.home, bench.config().prices(), &|name| variables.get(name).cloned());
        calls(&mut opened.unwrap(), &[request()]);
    }
    assert_eq!(bench.api.state().workspaces, ["", "", "wrkspc_01", "wrkspc_01"]);
}

#[test]
fn the_cap_is_checked_before_the_count_and_after_it_to_the_millionth() {
    for (cap, requests, refused) in [(2499, 0, true), (2500, 1, true), (WORST - 1, 1, true), (WORST, 2, false)] {
        let bench = Bench::new(&[]);
        let call = bench.call(cap, request());
        assert_eq!(call.tokens.prompt, if refused { 0 } else { 5 });
        let spent = if refused { 0 } else { USUAL };
        assert_eq!((bench.api.state().requests, Anthropic::refused_by_cap(&call)), (requests, refused));
        assert_eq!((bench.totals(), call.cost_usd), ((spent, 0), Some(Usd(spent).dollars())));
    }
}

#[test]
fn the_cap_covers_earlier_benches_until_the_ledger_is_moved_away() {
    let bench = Bench::new(&[]);
    let refused = || Anthropic::refused_by_cap(&bench.call(WORST + USUAL, request()));
    assert_eq!([refused(), refused(), refused()], [false, false, true]);
    assert!(bench.open("0.0002", KEY).err().unwrap().to_string().contains("already holds $0.0002"));
    fs::rename(bench.home.ledger(), bench.user.path("old.json")).unwrap();
    assert!(!refused());
}

#[test]
fn each_outcome_is_settled_released_or_kept() {
    use Fault::{Cut, Drop, Hang, NoUsage, Overloaded, Status, StopReason};
    for (faults, stop, attempts, spent, kept) in [
        (&[Status(429), Status(529)][..], Stop::End, 3, USUAL, 0),
        (&[Status(529); 9], Stop::Error, 8, 0, 0),
        (&[Status(400)], Stop::Error, 1, 0, 0),
        (&[Status(500), Status(504)], Stop::End, 3, USUAL, 2),
        (&[Drop], Stop::End, 2, USUAL, 1),
        (&[Overloaded], Stop::End, 2, USUAL, 1),
        (&[Cut], Stop::Error, 1, 0, 1),
        (&[Hang], Stop::Timeout, 1, 0, 1),
        (&[NoUsage], Stop::End, 1, 0, 1),
        (&[StopReason("refusal")], Stop::Refusal, 1, USUAL, 0),
        (&[StopReason("max_tokens")], Stop::Length, 1, USUAL, 0),
        (&[StopReason("model_context_window_exceeded")], Stop::Length, 1, USUAL, 0),
        (&[StopReason("pause_turn")], Stop::Error, 1, USUAL, 0),
    ] {
        let bench = Bench::new(faults);
        let stall_limit = (stop == Stop::Timeout).then_some(Duration::from_secs(2));
        let call = bench.call(1_000_000, Request { stall_limit, ..request() });
        assert_eq!((call.stop, bench.api.state().messages.len()), (stop, attempts), "{:?}", call.error);
        assert_eq!((bench.totals(), call.cost_usd), ((spent, kept * WORST), Some(Usd(spent + kept * WORST).dollars())));
        assert!(!Anthropic::refused_by_cap(&call) && (stop != Stop::End || call.output == "Lease the scanner."));
    }
}

#[test]
fn retries_and_the_calls_of_a_round_each_need_room_of_their_own() {
    let bench = Bench::new(&[Fault::Status(500); 8]);
    assert!(Anthropic::refused_by_cap(&bench.call(3 * WORST - 1, request())));
    assert_eq!((bench.totals(), bench.api.state().messages.len()), ((0, 2 * WORST), 2));

    let bench = Bench::new(&[Fault::NoUsage; 6]);
    let round = vec![request(); 6];
    let made = calls(&mut bench.open(&Usd(3 * WORST).to_string(), KEY).unwrap(), &round);
    assert_eq!(
        (made.iter().filter(|call| Anthropic::refused_by_cap(call)).count(), bench.totals()),
        (3, (0, 3 * WORST))
    );
}

#[test]
fn nothing_is_bought_without_a_count_and_a_rejected_request_costs_nothing() {
    let bench = Bench::new(&[]);
    bench.api.state().count_faults.extend([429, 400]);
    assert!(bench.call(WORST, request()).error.unwrap().contains("400: No count"));
    let too_long = bench.call(9_000_000, Request { max_tokens: 130_000, ..request() });
    assert!(too_long.error.unwrap().contains("400: max_tokens: out of range"));
    assert!(
        calls(&mut bench.open("1", "another-key").unwrap(), &[request()])[0].error.as_ref().unwrap().contains("401")
    );
    assert_eq!((bench.totals(), bench.api.state().messages.len()), ((0, 0), 0));
}

#[test]
fn a_long_system_prompt_is_cached_and_priced_as_configured() {
    let bench = Bench::new(&[]);
    bench.user.write("models.toml", "[prices]\noutput = 30");
    let long = || Request { messages: Message::pair(&"word ".repeat(5001), "Lease or buy?"), ..request() };
    let seen = [(); 2].map(|()| bench.call(1_000_000, long()));
    let seen = seen.map(|call| (call.tokens.prompt, call.tokens.cache_written, call.tokens.cached, call.cost_usd));
    assert_eq!(seen, [(5004, 5001, 0, Some(0.031_362)), (5004, 0, 5001, Some(0.002_606))]);
    assert_eq!(bench.call(1_000_000, Request { messages: Message::pair("", "Why?"), ..request() }).stop, Stop::End);
}

#[test]
fn a_corrupt_ledger_stops_a_bench_that_is_open_and_one_that_is_not() {
    let bench = Bench::new(&[]);
    let mut open = bench.open("1", KEY).unwrap();
    bench.user.write("ledger.json", "");
    assert!(bench.open("1", KEY).err().unwrap().to_string().contains("corrupt"));
    assert!(calls(&mut open, &[request()])[0].error.as_ref().unwrap().contains("corrupt"));
    assert_eq!((bench.api.state().requests, fs::read(bench.home.ledger()).unwrap()), (0, Vec::new()));
}

#[test]
fn a_cancelled_call_keeps_its_reservation() {
    let (bench, cancel) = (Bench::new(&[Fault::Hang]), Cancel::default());
    let mut stops = Vec::new();
    bench.open("1", KEY).unwrap().run(&[request()], &cancel, &mut |event| match event {
        Event::Wrote { .. } => cancel.set(),
        Event::Finished(call) => stops.push(call.stop),
        _ => {}
    });
    assert_eq!((stops, bench.totals()), (vec![Stop::Cancelled], (0, WORST)));
}

#[test]
fn a_whole_run_has_opus_in_every_seat_and_its_calls_add_up_to_the_ledger() {
    let bench = Bench::new(&[]);
    bench.api.state().writer = Some(|_| format!("Lease it, {KEY}."));
    let mut settings = Anthropic::settings(&bench.config().cabinet(None).unwrap(), "any");
    settings.plan = serde_json::from_str(PLAN).unwrap();
    let (run, mut anthropic) = (Run::new(Mode::Experts, "Lease or buy?", settings), bench.open("1", KEY).unwrap());
    let run = drive(RunService::new(&bench.home).start(run, false).unwrap(), &mut anthropic, &mut drop).unwrap();
    assert_eq!(run.answer.as_deref(), Some("Lease it, [secret]."));
    assert!(run.settings.seats.iter().all(|seat| seat.speaker == run.settings.lead));
    assert!(run.calls.len() >= 4 && run.settings.cabinet_note.unwrap().contains("uniform"));
    let cost = run.calls.iter().map(|call| (call.cost_usd.unwrap() * 1e6).round() as u64).sum();
    assert_eq!((bench.totals(), bench.api.state().billed_micro_usd), ((cost, 0), cost as f64));
}
