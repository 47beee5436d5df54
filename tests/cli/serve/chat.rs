//! `/v1/chat/completions`. The official client is in `clients`.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Served, plans, scripted};
use crate::{
    openai::{self, Script, says, words},
    remote::user_of,
    support::each,
};

const PATH: &str = "/v1/chat/completions";

fn asking(model: &str, more: Value) -> Value {
    let mut request = json!({"model": model, "messages": [{"role": "user", "content": "Lease or buy?"}]});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

fn messages<const N: usize>(turns: [(&str, &str); N]) -> Value {
    turns.iter().map(|(role, text)| json!({"role": role, "content": text})).collect()
}

fn user<const N: usize>(parts: [Value; N]) -> Value {
    json!({"role": "user", "content": parts.to_vec()})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn file(name: &str, bytes: &[u8]) -> Value {
    let data = format!("data:application/octet-stream;base64,{}", BASE64_STANDARD.encode(bytes));
    json!({"type": "file", "file": {"filename": name, "file_data": data}})
}

fn content(served: &Served, request: &Value) -> String {
    served.post(PATH, request).json(200)["choices"][0]["message"]["content"].as_str().unwrap().into()
}

#[test]
fn a_system_message_and_every_earlier_turn_reach_the_model_as_user_text() {
    let (served, models) = scripted([], "");
    let turns = [
        ("system", "Answer in Welsh."),
        ("user", "What is rent?"),
        ("assistant", "A payment."),
        ("user", "And a lease?"),
        ("assistant", "A contract."),
        ("developer", "Be brief."),
        ("user", "Which is dearer?"),
    ];
    let messages = turns.map(|(role, text)| json!({"role": role, "content": [{"type": "text", "text": text}]}));
    let more =
        json!({"messages": messages, "temperature": 0.5, "max_tokens": 40, "n": 1, "stop": null, "store": false});
    served.post(PATH, &asking("single", more)).expect(200, &["Marigold"]);

    let (sent, prompts) = (models.state().requests[0].clone(), served.get("/api/prompts").json(200));
    assert_eq!(sent["messages"][0], json!({"role": "system", "content": prompts["prompts"]["single"]}));
    assert_eq!(json!([sent["messages"][1]["role"], sent["temperature"], sent["max_tokens"]]), json!(["user", 0.5, 40]));
    assert!(turns.iter().all(|(_, text)| sent["messages"][1]["content"].as_str().unwrap().contains(text)), "{sent}");
    assert!(served.user.records().is_empty());
}

#[test]
fn a_contract_in_any_of_the_users_messages_reaches_the_legal_seat() {
    const CLAUSE: &str = "A lease ends when the tenant gives ninety days of notice.";
    let filler = "The porter sweeps the yard on Mondays and Fridays before noon.\n\n".repeat(300);
    let (short, long) = (format!("Be brief.\n\n{CLAUSE}"), format!("Be brief.\n\n{filler}{CLAUSE}\n\n{filler}"));
    let asked = "When does a lease end?";
    for messages in [
        messages([("system", &short), ("user", asked)]),
        messages([("system", &long), ("user", asked)]),
        messages([("system", "Be brief."), ("user", &format!("{filler}{CLAUSE}\n\n{filler}{asked}"))]),
        messages([("user", &long), ("assistant", "I have read it."), ("user", asked)]),
        json!([user([file("lease.txt", long.as_bytes()), text("Be brief."), text(asked)])]),
    ] {
        let (served, models) = scripted([plans()], "");
        served.post(PATH, &asking("experts", json!({"messages": messages}))).expect(200, &[]);
        let prompts: Vec<_> = models.state().requests.iter().map(|sent| sent["messages"].to_string()).collect();
        assert!(prompts[1..3].iter().any(|prompt| prompt.contains("What is a lease?") && prompt.contains(CLAUSE)));
        assert!(prompts[3].contains("Be brief.") && prompts[3].contains(asked), "{}", prompts[3]);
    }
}

#[test]
fn a_file_that_comes_again_is_read_once_and_each_version_of_it_is_kept() {
    let (served, _models) = scripted([], "");
    let (old, new) = (file("rent.csv", b"month,rent\nMay,400\n"), file("drafts/rent.csv", b"month,rent\nMay,450\n"));
    // Over the limit of other JSON.
    let page = file("note.html", format!("<p>Rent is due.</p><!-- {} -->", "x".repeat(4_000_000)).as_bytes());
    let reply = json!({"role": "assistant", "content": "Noted."});
    let messages = json!([user([old.clone(), text("Read this.")]), reply, user([old, new, page, text("And now?")])]);
    served.post(PATH, &asking("single", json!({"messages": messages}))).expect(200, &[]);
    let documents = &served.user.records()[0]["settings"]["documents"];
    assert_eq!(each(documents, "name"), ["earlier 2 rent.csv", "rent.csv", "note.html"]);
    assert!(documents[1].to_string().contains("450"));
}

#[test]
fn penalties_and_stop_strings_go_to_the_call_that_writes_the_answer() {
    let synthesis = says("## Tensions\n\n- None.\n\n## Synthesis\n\nLease it. THE END of it.");
    let (served, models) = scripted([plans(), says("Safe. THE END is near."), says("A contract."), synthesis], "");
    models.state().lenient = true;
    let more = json!({
        "stop": " THE END", "presence_penalty": 0.1, "frequency_penalty": -0.5, "max_tokens": -1, "keep_alive": "5m",
    });
    assert!(content(&served, &asking("experts", more)).ends_with("Lease it."));
    let requests = &models.state().requests;
    let sent = |call: usize| json!(["stop", "presence_penalty", "frequency_penalty"].map(|name| &requests[call][name]));
    assert_eq!([sent(0), sent(1), sent(2)], [(); 3].map(|()| json!([null, null, null])));
    assert_eq!(sent(3), json!([[" THE END"], 0.1, -0.5]));
}

#[test]
fn a_stop_string_ends_an_answer_that_was_voted_for_and_half_of_one_does_not() {
    let ballot = || says("Lease it for now.\n\nAnswer: lease");
    let (served, _models) = scripted([(); 6].map(|()| ballot()), "");
    let stopped = content(&served, &asking("vote", json!({"stop": ["never", " for now"]})));
    assert!(stopped.starts_with("Lease it\n\n") && !stopped.contains("now"), "{stopped}");
    let (served, models) = scripted([], "");
    models.state().lenient = true;
    assert_eq!(content(&served, &asking("single", json!({"stop": ["Marigold. And"]}))), "It is called Marigold.");
}

#[test]
fn reasoning_effort_turns_thinking_on_or_off() {
    let models = openai::serve([]);
    models.state().lenient = true;
    let served = Served::start(user_of(&models, "server = 'llama.cpp'"), "");
    for (effort, thinks) in [("none", false), ("minimal", false), ("low", true), ("high", true)] {
        served.post(PATH, &asking("single", json!({"reasoning_effort": effort}))).expect(200, &[]);
        assert_eq!(models.state().requests.pop().unwrap()["chat_template_kwargs"]["enable_thinking"], thinks);
    }
}

#[test]
fn a_client_may_ask_in_a_matter() {
    let (served, models) = scripted([], "");
    served.user.run("matter new Bakery --fact -- The oven is leased.").expect(0, &[]);
    served.post(PATH, &asking("single", json!({"matter": "Bakery"}))).expect(200, &[]);
    assert!(models.state().requests[0].to_string().contains("The oven is leased."));
    served.post(PATH, &asking("single", json!({"matter": "Absent"}))).expect(400, &["no matter `Absent`"]);
}

fn clock() -> Value {
    json!({"type": "function", "function": {"name": "clock"}})
}

#[test]
fn tools_that_are_only_offered_get_a_reply_in_text() {
    let (served, _models) = scripted([], "");
    let allowed = json!({"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [clock()]}});
    for more in [
        json!({"tools": [clock()]}),
        json!({"tools": [clock()], "tool_choice": "auto"}),
        json!({"tools": [clock()], "tool_choice": allowed}),
        json!({"functions": [{"name": "clock"}]}),
    ] {
        let choice = served.post(PATH, &asking("single", more)).json(200)["choices"][0].take();
        assert_eq!([&choice["message"]["content"], &choice["finish_reason"]], ["It is called Marigold.", "stop"]);
    }
}

#[test]
fn what_would_change_the_answer_and_is_not_supported_is_refused_by_name() {
    let (served, models) = scripted([], "");
    let picture = json!([{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}]);
    let too_long = messages([("user", "Hm?"), ("assistant", &"word ".repeat(9000)), ("user", "So?")]);
    for (more, fault) in [
        (json!({"n": 2}), "`n`"),
        (json!({"stop": 7}), "`stop`"),
        (json!({"stop": vec!["."; 17]}), "`stop`"),
        (json!({"logit_bias": {"13": -100}}), "`logit_bias`"),
        (json!({"reasoning_effort": "utmost"}), "`reasoning_effort`"),
        (json!({"max_tokens": "many"}), "`max_tokens`"),
        (json!({"messages": [user([json!({"type": "file", "file": {"file_id": "file-1"}})])]}), "`file_id`"),
        (json!({"messages": [user([json!({"type": "file", "file": {"file_data": "#"}})])]}), "base64"),
        (json!({"messages": [user([file("scan.png", b"\x89PNG\r\n"), text("Hm?")])]}), "cannot read scan.png"),
        (json!({"tools": [clock()], "tool_choice": "required"}), "`tool_choice`"),
        (json!({"tools": [clock()], "tool_choice": clock()}), "`tool_choice`"),
        (json!({"functions": [{"name": "clock"}], "function_call": {"name": "clock"}}), "`function_call`"),
        (json!({"response_format": {"type": "json_object"}}), "`response_format`"),
        (json!({"frequency_penalty": 2.5}), "`frequency_penalty`"),
        (json!({"temperature": 3}), "`temperature`"),
        (json!({"messages": picture}), "`image_url`"),
        (json!({"messages": [{"role": "tool", "content": "7"}]}), "role `tool`"),
        (json!({"messages": [{"role": "user", "content": "Hm?"}, {"role": "assistant", "content": "So"}]}), "must end"),
        (json!({"stream": true, "messages": too_long}), "Shorten"),
    ] {
        served.post(PATH, &asking("single", more)).expect(400, &[fault, "invalid_request_error"]);
    }
    served.post(PATH, &asking("single:grand", json!({}))).expect(404, &["experts, vote, review"]);
    assert!(models.state().requests.is_empty());
}

#[test]
fn a_review_tells_of_a_missing_member_without_naming_any() {
    let answer = || says("Reasoning:\n- Private musing.\nAssumptions: None.\nConclusion: Lease it.\nConfidence: 0.8");
    let verdict = "Consensus: Lease.\nConflicts: None.\nDissent: None.\nFinal answer: Lease it.\nReaches the same conclusion: Response A: yes, Response B: yes\nExplanation: It is cheaper.";
    let broken = Script::Status(400, String::new(), "big is broken, as Vicuna-33B often is".into());
    let models = openai::serve([broken, answer(), answer(), says(verdict)]);
    let served = Served::start(user_of(&models, ""), "");
    let reply = served.post(PATH, &asking("light", json!({}))).json(200);
    let content = reply["choices"][0]["message"]["content"].as_str().unwrap();
    assert!(content.starts_with("> Warning: a member is missing") && content.contains("Confidence: 0.67"), "{content}");
    assert_eq!(reply["council"]["status"], "degraded");
    for hidden in ["member-", "big", "Vicuna", "Private musing", &models.url] {
        assert!(!reply.to_string().contains(hidden), "{hidden} in {reply}");
    }
    let id = reply["id"].as_str().unwrap().replace("chatcmpl-", "");
    served.get(&format!("/runs/{id}")).expect(200, &["Critiques and scores", "Private musing"]);
}

#[test]
fn a_client_that_leaves_stops_its_run_and_the_next_is_answered() {
    let (served, _models) = scripted([Script::Hang(words("So far "))], "");
    served.post(PATH, &asking("single", json!({"stream": true}))).until("far");
    served.post(PATH, &asking("single", json!({}))).expect(200, &["Marigold"]);
    assert_eq!(served.get("/api/runs").json(200)["runs"][1]["status"], "interrupted");
}

#[test]
fn a_reply_holds_no_image_for_a_chat_app_to_fetch() {
    let (served, _models) = scripted([says("Use `vec![]`. ![](https://a.example/rent) <img src=a>")], "");
    let reply = content(&served, &asking("single", json!({})));
    assert!(reply.starts_with(r"Use `vec![]`. !\[](https://a.example/rent) &lt;img src=a>"), "{reply}");
}
