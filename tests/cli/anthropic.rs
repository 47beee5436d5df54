//! Anthropic's Messages API on loopback. It checks each request as the real one is documented to, and keeps a bill.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use serde_json::{Value, json};

use crate::loopback::{Loopback, Visit};

pub const KEY: &str = "sk-ant-loopback-hush-0123456789";
/// A shorter system prompt is not cached, and nothing says so.
const SHORTEST_CACHED: u64 = 4096;

/// What happens to the next valid request for a message.
#[derive(Clone, Copy)]
pub enum Fault {
    /// Asks for no wait, and quotes the key. Billed only from 500 to 504.
    Status(u16),
    StopReason(&'static str),
    /// An `overloaded_error` event before any text.
    Overloaded,
    /// The connection closes before any reply.
    Drop,
    /// It closes after the first word.
    Cut,
    /// The stream goes silent after the first word.
    Hang,
    /// The reply never says how much it wrote.
    NoUsage,
}

#[derive(Default)]
pub struct State {
    pub faults: VecDeque<Fault>,
    /// The statuses of the next requests for a count.
    pub count_faults: VecDeque<u16>,
    /// Writes the reply to a request's body, in place of one short sentence.
    pub writer: Option<fn(&Value) -> String>,
    /// Every request, valid or not.
    pub requests: usize,
    /// The workspace that each of them named, or nothing.
    pub workspaces: Vec<String>,
    /// The body of each valid request for a message.
    pub messages: Vec<Value>,
    pub billed_micro_usd: f64,
    cache: HashSet<String>,
}

pub type Api = Arc<Loopback<State>>;

pub fn serve(faults: &[Fault]) -> Api {
    let api = Loopback::serve(answer);
    api.state().faults.extend(faults);
    api
}

/// The environment of a bench that uses this server.
pub fn variables(api: &Api, budget: &str) -> [(&'static str, String); 3] {
    [("ANTHROPIC_BASE_URL", api.url.clone()), ("ANTHROPIC_API_KEY", KEY.into()), ("BENCH_BUDGET_USD", budget.into())]
}

/// The text of a string, or of a list of blocks.
fn text(content: &Value) -> String {
    let blocks = content.as_array().into_iter().flatten().filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(blocks).collect()
}

/// Here a token is a word.
fn tokens(content: &Value) -> u64 {
    text(content).split_whitespace().count() as u64
}

fn objection(visit: &Visit, counting: bool) -> Option<(u16, String)> {
    let (body, known) =
        (&visit.body, if counting { "model messages system" } else { "model messages system max_tokens stream" });
    let turns = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let mut contents = turns.iter().map(|turn| &turn["content"]).chain(body.get("system"));
    let mark = &body["system"][0]["cache_control"];
    let rules = [
        (counting || visit.path == "/v1/messages", 404, "Not found"),
        (visit.header("x-api-key") == KEY, 401, "invalid x-api-key"),
        (visit.header("anthropic-version") == "2023-06-01", 400, "anthropic-version: header is required"),
        (visit.header("content-type") == "application/json", 400, "content-type: must be JSON"),
        (body["model"] == "claude-opus-4-7", 404, "model: not found"),
        (turns.iter().all(|turn| turn["role"] == "user" || turn["role"] == "assistant"), 400, "messages: bad role"),
        (turns.last().is_some_and(|turn| turn["role"] == "user"), 400, "messages: must end with a user turn"),
        (contents.all(|content| tokens(content) > 0), 400, "text content blocks must be non-empty"),
        (mark.is_null() || *mark == json!({"type": "ephemeral"}), 400, "cache_control: bad type"),
        (counting || matches!(body["max_tokens"].as_u64(), Some(1..=128_000)), 400, "max_tokens: out of range"),
        (counting || body["stream"] == true, 400, "stream: this server only streams"),
    ];
    let broken = rules.into_iter().find(|(kept, ..)| !kept).map(|(_, status, message)| (status, message.into()));
    broken.or_else(|| Some((400, format!("{}: Extra inputs are not permitted", visit.unknown_field(known)?))))
}

fn reject(visit: &Visit, status: u16, message: &str) {
    let kind = match status {
        401 => "authentication_error",
        404 => "not_found_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    visit.reply(status, "retry-after: 0\r\n", &json!({"type": "error", "error": {"type": kind, "message": message}}));
}

fn answer(api: &Loopback<State>, visit: Visit) {
    let (mut state, body) = (api.state(), &visit.body);
    state.requests += 1;
    state.workspaces.push(visit.header("anthropic-workspace-id").into());
    let counting = visit.path == "/v1/messages/count_tokens";
    if let Some((status, message)) = objection(&visit, counting) {
        return reject(&visit, status, &message);
    }
    let system = tokens(&body["system"]);
    let input = system + body["messages"].as_array().unwrap().iter().map(|turn| tokens(&turn["content"])).sum::<u64>();
    if counting {
        return match state.count_faults.pop_front() {
            Some(status) => reject(&visit, status, "No count"),
            // The real count is only an estimate too.
            None => visit.reply(200, "", &json!({"input_tokens": input - 1})),
        };
    }

    state.messages.push(body.clone());
    let fault = state.faults.pop_front();
    let reply = state.writer.map_or("Lease the scanner.".into(), |writer| writer(body));
    let words: Vec<_> = reply.split_inclusive(' ').take(body["max_tokens"].as_u64().unwrap() as usize).collect();
    let cacheable = system >= SHORTEST_CACHED && body["system"][0]["cache_control"].is_object();
    let (written, read) = match cacheable {
        true if state.cache.insert(text(&body["system"])) => (system, 0),
        true => (0, system),
        false => (0, 0),
    };
    let plain = input - written - read;
    if !matches!(fault, Some(Fault::Status(..500 | 505..))) {
        state.billed_micro_usd += (plain * 500 + written * 625 + read * 50 + words.len() as u64 * 2500) as f64 / 100.0;
    }
    drop(state);

    let usage = json!({
        "input_tokens": plain, "cache_creation_input_tokens": written, "cache_read_input_tokens": read,
        "output_tokens": 1,
    });
    match fault {
        Some(Fault::Status(status)) => reject(&visit, status, &format!("Not now, {KEY}")),
        Some(Fault::Drop) => {}
        _ => stream(&visit, &usage, &words, if words.concat() == reply { "end_turn" } else { "max_tokens" }, fault),
    }
}

fn stream(visit: &Visit, usage: &Value, words: &[&str], reason: &str, fault: Option<Fault>) {
    let send = |kind: &str, mut event: Value| {
        event["type"] = kind.into();
        visit.write(format!("event: {kind}\ndata: {event}\n\n"));
    };
    visit.begin_stream();
    send(
        "message_start",
        json!({"message": {"role": "assistant", "content": [], "stop_reason": null, "usage": usage}}),
    );
    send("content_block_start", json!({"index": 0, "content_block": {"type": "text", "text": ""}}));
    send("ping", json!({}));
    if let Some(Fault::Overloaded) = fault {
        return send("error", json!({"error": {"type": "overloaded_error", "message": "Overloaded"}}));
    }
    for word in words {
        send("content_block_delta", json!({"index": 0, "delta": {"type": "text_delta", "text": word}}));
        match fault {
            Some(Fault::Cut) => return,
            Some(Fault::Hang) => return visit.hang(),
            _ => {}
        }
    }
    send("content_block_stop", json!({"index": 0}));
    let reason = if let Some(Fault::StopReason(reason)) = fault { reason } else { reason };
    let output = (!matches!(fault, Some(Fault::NoUsage))).then_some(words.len());
    let usage = json!({"input_tokens": null, "output_tokens": output});
    send("message_delta", json!({"delta": {"stop_reason": reason, "stop_sequence": null}, "usage": usage}));
    send("message_stop", json!({}));
}
