//! Many clients at once.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    thread,
    time::Duration,
};

use serde_json::json;
use sysinfo::{Pid, ProcessesToUpdate, System};

use super::{Served, single};
use crate::{openai, remote::user_of};

const CLIENTS: usize = 50;

impl Served {
    fn resident_bytes(&self) -> u64 {
        let (pid, mut system) = (Pid::from_u32(self.child.as_ref().unwrap().id()), System::new().unwrap());
        system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
        system.process(pid).unwrap().memory()
    }

    /// Has each client get so many answers, streamed or not. Gives how many refusals they met on the way.
    fn throng(&self, answers_each: usize) -> usize {
        let refusals = AtomicUsize::new(0);
        // Long, so that keeping anything of each run would show.
        let messages = json!([{"role": "user", "content": "Lease or buy? ".repeat(4000)}]);
        let client = |number: usize| {
            let request = json!({"model": "single", "stream": number.is_multiple_of(2), "messages": messages});
            for _ in 0..answers_each {
                let mut reply = self.post("/v1/chat/completions", &request);
                while reply.status == 429 {
                    reply.expect(429, &["rate_limit_error", "queue is full"]);
                    refusals.fetch_add(1, Ordering::Relaxed);
                    thread::sleep(Duration::from_millis(300));
                    reply = self.post("/v1/chat/completions", &request);
                }
                reply.expect(200, &["Marigold", r#""finish_reason":"stop""#]);
            }
        };
        thread::scope(|scope| (0..CLIENTS).for_each(|number| _ = scope.spawn(move || client(number))));
        refusals.into_inner()
    }
}

#[test]
fn fifty_clients_get_answers_or_clean_refusals_and_memory_stays_flat_over_200_runs() {
    let models = openai::serve([]);
    let served = Served::start(user_of(&models, "context = 100000"), "--rate 1000");
    let refused = served.throng(2);
    let before = served.resident_bytes();
    let refused = refused + served.throng(4);
    let after = served.resident_bytes();

    let listed = served.get("/api/runs?limit=1").json(200);
    assert_eq!((listed["total"].as_u64(), models.state().requests.len()), (Some(300), 300));
    let memory = served.get("/api/memory").json(200);
    assert_eq!(json!([memory["running"], memory["waiting"]]), json!([0, 0]));
    // One copy of each question would be 11 MB.
    assert!(after < before + 8_000_000, "it grew from {before} to {after} bytes, with {refused} refusals");
}

#[test]
fn a_client_that_never_reads_stalls_nobody() {
    let models = openai::serve([]);
    let served = Served::start(user_of(&models, "context = 2000000"), "");
    models.state().gate = usize::MAX;
    // Escaped, and repeated in the last two events, this is more than a socket's buffers hold.
    let id = served.ask(&single(&format!("Go {} on?", "\u{1}".repeat(600_000))));
    let _unread = ["/api/runs/ID/events", "/runs/ID/live"].map(|path| served.get(&path.replace("ID", &id)));
    models.state().gate = 0;
    assert_eq!(served.ended(&id)["status"], "complete");
    assert_eq!(served.ended(&served.ask(&single("And then?")))["status"], "complete");
}
