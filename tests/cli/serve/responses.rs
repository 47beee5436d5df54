//! What `/v1/responses` does not share with `chat`. The official client is in `clients`.

use serde_json::{Value, json};

use super::scripted;

const PATH: &str = "/v1/responses";

fn asking(more: Value) -> Value {
    let mut request = json!({"model": "single", "input": "Lease or buy?"});
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

#[test]
fn an_earlier_output_can_come_back_as_input() {
    let (served, models) = scripted([], "");
    let output = served.post(PATH, &asking(json!({"store": false}))).json(200)["output"][0].take();
    let [first, second] = ["What is it called?", "Why?"].map(|text| json!({"role": "user", "content": text}));
    let more = json!({
        "input": [first, {"type": "reasoning", "summary": []}, output, second], "instructions": "Answer in Welsh.",
        "max_output_tokens": 40, "text": {"format": {"type": "text"}}, "reasoning": {"summary": "auto"},
        "include": ["reasoning.encrypted_content"], "truncation": "auto", "store": false,
    });
    served.post(PATH, &asking(more)).expect(200, &[]);
    let sent = &models.state().requests[1];
    for text in ["What is it called?", "It is called Marigold.", "Why?", "Answer in Welsh."] {
        assert!(sent["messages"][1]["content"].as_str().unwrap().contains(text), "{sent}");
    }
    assert!(sent["max_tokens"] == 40 && served.user.records().is_empty());
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    let (served, models) = scripted([], "");
    let linked = json!([{"role": "user", "content": [{"type": "input_file", "file_url": "data:,"}]}]);
    let turns = ["user", "assistant", "user"].map(|role| json!({"role": role, "content": "Hm?"}));
    for (more, fault) in [
        (json!({"input": null}), "`input` is missing"),
        (json!({"input": 7}), "bad `input`"),
        (json!({"input": linked}), "`file_url`"),
        (json!({"input": [{"type": "function_call_output", "output": "7"}]}), "`function_call_output`"),
        (json!({"input": turns, "previous_response_id": "resp_1"}), "`previous_response_id`"),
        (json!({"text": {"format": {"type": "json_object"}}}), "`text.format`"),
        (json!({"include": ["message.output_text.logprobs"]}), "`include`"),
        (json!({"background": true}), "`background`"),
        (json!({"conversation": "conv_1"}), "`conversation`"),
    ] {
        served.post(PATH, &asking(more)).expect(400, &[fault]);
    }
    for id in ["resp_absent", "resp_../token"] {
        served.post(PATH, &asking(json!({"previous_response_id": id}))).expect(404, &[]);
    }
    assert!(models.state().requests.is_empty() && served.user.records().is_empty());
}
