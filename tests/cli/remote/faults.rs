//! Servers that fail, stall, redirect or echo a key.

use serde_json::json;

use super::{EXPERTS, SINGLE, call_after, user_at, user_of};
use crate::{
    openai::{self, Script, delta, ending, frames, says, usage, words},
    support::{each, finish, signal, wait_for},
};

fn status(status: u16, retry_after: &str, message: &str) -> Script {
    Script::Status(status, format!("retry-after: {retry_after}\r\n"), message.into())
}

#[test]
fn a_failure_before_any_text_is_tried_again_after_the_wait_that_was_asked_for() {
    let dropped = Script::Raw(frames(&[delta("role", "assistant")]).into());
    let server = openai::serve([dropped, status(429, "0.1", "Slow down"), status(503, "0", "Loading"), says("Buy.")]);
    let asked = user_of(&server, "").run("ask --mode single -- Lease or buy?");
    assert_eq!(asked.expect(0, &["429: Slow down; trying again in 0.1 s"]).stdout, "Buy.\n");
    assert_eq!(server.state().requests.len(), 4);

    let server = openai::serve([(); 6].map(|()| status(500, "0", "Broken")));
    user_of(&server, "").run(SINGLE).expect(1, &["500: Broken (tried 5 times)"]);
}

#[test]
fn a_failure_after_text_or_one_that_will_not_pass_is_an_error_and_is_not_tried_again() {
    let after_text = |last| Script::Stream([words("Lease it"), vec![last]].concat());
    for (script, cause) in [
        (Script::Raw(frames(&words("Lease it")).into()), "ended before it was finished"),
        (Script::Raw(frames(&[delta("reasoning", "Hm")]).into()), "ended before it was finished"),
        (Script::Stream(words("Lease it")), "ended before it was finished"),
        (after_text(json!({"error": {"message": "Out of memory"}})), "reported an error: Out of memory"),
        (after_text(json!({"truncated": true, "choices": [{"finish_reason": "stop"}]})), "dropped part of the text"),
        (Script::Raw(b"data: <html>\n\n".into()), "not JSON: <html>"),
        (status(200, "0", "Hello"), "not a stream of events"),
        (status(400, "0", "This exceeds the context size"), "lower the model's `context`"),
        (status(400, "0", "Conversation roles must alternate"), "a chat template that takes a system message"),
        (status(400, "0", "System role not supported"), "a chat template that takes a system message"),
        (status(404, "0", "No such model"), "Check the model's `name`"),
        (status(429, "86400", "Tomorrow"), "a wait of 86400 s"),
    ] {
        let call = call_after(script, "", 1);
        assert!(call["stop"] == "error" && call["error"].as_str().unwrap().contains(cause), "{}", call["error"]);
    }
}

#[test]
fn a_byte_order_mark_and_bad_bytes_do_not_break_a_stream() {
    let first = b"\xef\xbb\xbfdata: {\"choices\": [{\"delta\": {\"content\": \"caf\xe9\"}}]}\n\n";
    let script = Script::Raw([&first[..], frames(&[ending("stop")]).as_bytes()].concat());
    assert_eq!(call_after(script, "", 0)["output"], "caf\u{fffd}");
}

#[test]
fn a_prompt_that_the_server_cut_or_could_not_hold_is_never_answered_as_if_whole() {
    let server = openai::serve([Script::Stream([words("Buy."), vec![ending("stop"), usage(512, 2)]].concat())]);
    let question = "lease ".repeat(1000);
    user_of(&server, "").pipe(question.as_bytes(), "ask --mode single").expect(1, &["read only 512 tokens"]);
    user_of(&server, "context = 1024").pipe(question.as_bytes(), "ask --mode single").expect(2, &["Shorten"]);
    assert_eq!(server.state().requests.len(), 1);
}

#[test]
fn a_count_that_is_exactly_a_smaller_context_means_that_a_long_prompt_was_cut() {
    // Each word is estimated at three tokens.
    for (length, read, cut) in [(2000, 4096, true), (2000, 2048, true), (2000, 4097, false), (1400, 4096, false)] {
        let server = openai::serve([Script::Stream([words("Buy."), vec![ending("stop"), usage(read, 2)]].concat())]);
        let asked =
            user_of(&server, "").pipe("leasehold ".repeat(length).as_bytes(), "ask --mode single --max-tokens 99");
        asked.expect(cut.into(), &[&if cut { format!("read only {read} tokens") } else { "Buy.".into() }]);
    }
}

#[test]
fn a_silent_server_times_out_by_the_models_limit_or_the_councils() {
    let server = openai::serve([(); 3].map(|()| Script::Hang(Vec::new())));
    user_of(&server, "stall_seconds = 0.1").run(SINGLE).expect(1, &["no progress for 0.1 s"]);
    let user = user_of(&server, "[councils.pair]\nmembers = [{}, {}]\nstall_seconds = 0.2");
    let run = user.run("ask --council pair --json -- Lease or buy?").expect(1, &["no progress for 0.2 s"]).json();
    assert_eq!(each(&run["calls"], "stop"), ["timeout"; 2]);
}

#[test]
fn an_interruption_stops_a_stream_or_a_wait_and_begins_no_more_calls() {
    for (script, cue) in [(Script::Hang(words("Lease it")), "reading"), (status(429, "250", "Busy"), "trying again")] {
        let server = openai::serve([script]);
        let user = user_of(&server, "concurrency = 1");
        let mut child = user.command(EXPERTS).spawn().unwrap();
        wait_for(&mut child, cue);
        server.wait_until(|state| !state.requests.is_empty());
        signal(&child, "INT");
        let run = finish(child).expect(130, &[]).json();
        assert_eq!((each(&run["calls"], "stop"), server.state().requests.len()), (vec!["cancelled"], 1));
    }
}

#[test]
fn neither_a_proxy_nor_a_redirect_carries_loopback_text_elsewhere() {
    let elsewhere = openai::serve([]);
    let server = openai::serve([Script::Status(307, format!("location: {}/v1\r\n", elsewhere.url), String::new())]);
    let mut user = user_at(&server.url.replace("127.0.0.1", "localhost"), "");
    user.env.extend(["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"].map(|name| (name, elsewhere.url.clone())));
    user.env.extend(["NO_PROXY", "no_proxy"].map(|name| (name, String::new())));
    user.run(SINGLE).expect(1, &["a redirect, which is never followed"]);
    user.run(SINGLE).expect(0, &["Marigold"]);
    assert_eq!((server.state().requests.len(), elsewhere.state().requests.len()), (2, 0));
}

#[test]
fn no_credential_is_printed_or_recorded_even_if_the_server_echoes_it() {
    const KEY: &str = "sk-hush-0123456789";
    for (login, keys, header) in
        [("", "api_key_env = 'BIG_KEY'", "Bearer sk-hush"), ("me:sk-hush-0123456789@", "", "Basic bWU6c2staHVzaC")]
    {
        let split = |field| KEY.chars().map(|letter| delta(field, &letter.to_string())).collect::<Vec<_>>();
        let server = openai::serve([
            status(503, "0", KEY),
            Script::Stream([split("reasoning"), split("content"), vec![ending("stop")]].concat()),
            Script::Stream(vec![ending(KEY)]),
            status(401, "0", KEY),
        ]);
        let mut user = user_at(&server.url.replace("//", &format!("//{login}")), keys);
        user.env.push(("BIG_KEY", KEY.into()));
        let mut shown = String::new();
        for (command, code) in [("ask --mode single Hello", 0), (SINGLE, 1), ("doctor", 1), ("models --json", 0)] {
            let outcome = user.run(command).expect(code, &[]);
            shown += &(outcome.stdout + &outcome.stderr);
        }
        shown += &json!(user.records()).to_string();
        assert!(!shown.contains("hush") && shown.contains("[secret]"), "{shown}");
        assert!(server.state().requests[0]["authorization"].as_str().unwrap().starts_with(header));
    }
}
