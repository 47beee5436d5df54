//! An OpenAI-compatible server on loopback. Like OpenAI's own, it refuses a field that it does not know.

use std::{collections::VecDeque, sync::Arc};

use serde_json::{Value, json};

use crate::loopback::{Loopback, Visit};

const FIELDS: &str = "model messages stream stream_options seed temperature top_p max_tokens";

/// How the next request is answered.
pub enum Script {
    /// These chunks and `[DONE]`.
    Stream(Vec<Value>),
    /// These bytes, and the connection closes.
    Raw(Vec<u8>),
    /// These chunks, and then silence.
    Hang(Vec<Value>),
    /// A status, headers that each end in CRLF, and a message.
    Status(u16, String, String),
}

#[derive(Default)]
pub struct State {
    pub scripts: VecDeque<Script>,
    /// Takes any field, as llama.cpp's does.
    pub lenient: bool,
    /// Each request's body, with its `path` and `authorization` added.
    pub requests: Vec<Value>,
    /// No request is answered until this many have come.
    pub gate: usize,
    pub in_flight: usize,
    pub most_in_flight: usize,
}

pub type OpenAi = Arc<Loopback<State>>;

pub fn serve(scripts: impl IntoIterator<Item = Script>) -> OpenAi {
    let server = Loopback::serve(answer);
    server.state().scripts.extend(scripts);
    server
}

pub fn delta(field: &str, text: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {field: text}, "finish_reason": null}]})
}

pub fn words(text: &str) -> Vec<Value> {
    text.split_inclusive(' ').map(|word| delta("content", word)).collect()
}

pub fn ending(reason: &str) -> Value {
    json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]})
}

pub fn usage(prompt: usize, completion: usize) -> Value {
    let details = json!({"cached_tokens": 7});
    json!({"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion, "prompt_tokens_details": details}})
}

/// A whole reply.
pub fn says(text: &str) -> Script {
    Script::Stream([vec![delta("role", "assistant")], words(text), vec![ending("stop"), usage(40, 9)]].concat())
}

pub fn frames(chunks: &[Value]) -> String {
    chunks.iter().map(|chunk| format!(": keep-alive\r\ndata: {chunk}\r\n\r\n")).collect()
}

fn answer(server: &Loopback<State>, visit: Visit) {
    let mut seen = json!({"path": visit.path, "authorization": visit.header("authorization")});
    seen.as_object_mut().unwrap().extend(visit.body.as_object().cloned().unwrap_or_default());
    let script = {
        let mut state = server.state();
        state.requests.push(seen);
        state.in_flight += 1;
        state.most_in_flight = state.most_in_flight.max(state.in_flight);
        match visit.unknown_field(FIELDS).filter(|_| !state.lenient) {
            Some(field) => Script::Status(400, String::new(), format!("Unrecognized request argument: {field}")),
            None => state.scripts.pop_front().unwrap_or_else(|| says("It is called Marigold.")),
        }
    };
    server.wait_until(|state| state.requests.len() >= state.gate);
    server.state().in_flight -= 1;
    if let Script::Status(status, headers, message) = &script {
        return visit.reply(*status, headers, &json!({"error": {"message": message}}));
    }
    visit.begin_stream();
    match script {
        Script::Stream(chunks) => visit.write(frames(&chunks) + "data: [DONE]\n\n"),
        Script::Raw(bytes) => visit.write(bytes),
        Script::Hang(chunks) => {
            visit.write(frames(&chunks));
            visit.hang();
        }
        Script::Status(..) => {}
    }
}
