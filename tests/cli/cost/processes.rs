//! The cap across processes: several at once, and killed at any moment.

use std::{
    env,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use council::internal::{Address, Anthropic, Config, Home, Usd};

use super::{Bench, WORST, calls, request};
use crate::anthropic::{self, Fault};

/// The address of the server that the parent test started.
const PARENTS_SERVER: &str = "COUNCIL_TEST_SERVER";
/// What the server bills for a reply that reaches its limit.
const DEAR: u64 = 25 + 2500;

#[test]
#[ignore = "the child process of the other tests here"]
fn spend_until_refused() {
    let server = env::var(PARENTS_SERVER).expect("only another test may start this one");
    assert!(Address::parse(&server).unwrap().is_loopback() && env::var("ANTHROPIC_BASE_URL") == Ok(server));
    let home = Home::from_env().unwrap();
    let mut anthropic = Anthropic::from_env(&home, Config::load(&home, None).unwrap().prices()).unwrap();
    let failed = (0..1000).map(|_| calls(&mut anthropic, &[request()]).remove(0)).find(|call| call.error.is_some());
    assert!(failed.as_ref().is_some_and(Anthropic::refused_by_cap), "{failed:?}");
}

impl Bench {
    /// Its replies cost nearly their worst case, so one call too many would pass the cap.
    fn dear(faults: &[Fault]) -> Self {
        let bench = Self::new(faults);
        bench.api.state().writer = Some(|_| "word ".repeat(100));
        bench
    }

    /// The cap is a millionth over `cap`, so that the back end always opens.
    fn spender(&self, cap: u64) -> Child {
        Command::new(env::current_exe().unwrap())
            .args(["--ignored", "--exact", "cost::processes::spend_until_refused", "--nocapture"])
            .envs(anthropic::variables(&self.api, &Usd(cap + 1).to_string()))
            .env(PARENTS_SERVER, &self.api.url)
            .env("COUNCIL_HOME", self.user.home.path())
            .stdout(Stdio::null())
            .spawn()
            .unwrap()
    }
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn benches_at_once_share_one_cap() {
    let (bench, cap) = (Bench::dear(&[]), 40 * WORST);
    for mut child in [(); 6].map(|()| bench.spender(cap)) {
        assert!(child.wait().unwrap().success());
    }
    // The others may have given up over reservations that were then settled for less.
    assert!(bench.spender(cap).wait().unwrap().success());
    assert_eq!((bench.totals(), bench.api.state().messages.len()), ((41 * DEAR, 0), 41));
}

#[test]
fn a_bench_killed_in_a_call_has_paid_its_worst_case() {
    let bench = Bench::dear(&[Fault::Hang; 3]);
    for kills in 1..=3 {
        let child = bench.spender(3 * WORST);
        bench.api.wait_until(|state| state.messages.len() == kills);
        kill(child);
        assert_eq!(bench.totals(), (0, kills as u64 * WORST));
    }
    assert!(bench.spender(3 * WORST).wait().unwrap().success());
    assert_eq!(bench.api.state().messages.len(), 3);
}

#[test]
fn kills_at_any_moment_leave_a_sound_ledger_that_covers_the_bill() {
    let (bench, cap, mut random) = (Bench::dear(&[]), 100 * WORST, fastrand::Rng::with_seed(11));
    for _ in 0..12 {
        if matches!(bench.totals(), (spent, reserved) if spent + reserved + WORST > cap) {
            break;
        }
        let before = bench.api.state().requests;
        let children = [(); 2].map(|()| bench.spender(cap));
        bench.api.wait_until(|state| state.requests > before);
        for child in children {
            thread::sleep(Duration::from_micros(random.u64(..8000)));
            kill(child);
        }
    }
    assert!(bench.spender(cap).wait().unwrap().success());
    let (spent, reserved) = bench.totals();
    assert!((cap - WORST..=cap + 1).contains(&(spent + reserved)), "{spent} + {reserved}");
}
