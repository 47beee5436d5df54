//! `/v1/chat/completions`. The official client is in `clients`.

use serde_json::{Value, json};

use super::{Served, scripted};
use crate::{
    openai::{self, Script, says, words},
    remote::user_of,
};

const PATH: &str = "/v1/chat/completions";

fn asking(model: &str, more: Value) -> Value {
    let mut request = json!({"model": model, "messages": [{"role": "user", "content": "Lease or buy?"}]});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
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
    for (more, fault) in [
        (json!({"n": 2}), "`n`"),
        (json!({"stop": ["."]}), "`stop`"),
        (json!({"tools": [clock()], "tool_choice": "required"}), "`tool_choice`"),
        (json!({"tools": [clock()], "tool_choice": clock()}), "`tool_choice`"),
        (json!({"functions": [{"name": "clock"}], "function_call": {"name": "clock"}}), "`function_call`"),
        (json!({"response_format": {"type": "json_object"}}), "`response_format`"),
        (json!({"frequency_penalty": 0.5}), "`frequency_penalty`"),
        (json!({"temperature": 3}), "`temperature`"),
        (json!({"messages": picture}), "only text"),
        (json!({"messages": [{"role": "tool", "content": "7"}]}), "role `tool`"),
        (json!({"messages": [{"role": "user", "content": "Hm?"}, {"role": "assistant", "content": "So"}]}), "must end"),
        (json!({"stream": true, "messages": [{"role": "user", "content": "word ".repeat(9000)}]}), "Shorten"),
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
