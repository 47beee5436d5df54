//! Matters through the API, beside the terminal.

use std::{fs, os::unix::fs::symlink};

use serde_json::{Value, json};

use super::{Reply, Served, scripted};
use crate::{
    matters::{MARKS, assert_prompts_kept_apart, traces},
    openai::{Script, words},
    support::each,
};

impl Served {
    /// Sends `request` with one more part, which has these parameters after `form-data`.
    fn post_with(&self, path: &str, request: &Value, parameters: &str, contents: &str) -> Reply {
        let part =
            |parameters, body: &str| format!("--b\r\nContent-Disposition: form-data; {parameters}\r\n\r\n{body}\r\n");
        let body = part("name=\"request\"", &request.to_string()) + &part(parameters, contents) + "--b--\r\n";
        self.send(&format!("POST {path}"), &["Content-Type: multipart/form-data; boundary=b"], body.as_bytes())
    }

    fn start_matter(&self, mark: &str) {
        self.post("/api/matters", &json!({"name": mark})).expect(201, &[]);
        let (facts, file) = (json!({"facts": [format!("It is {mark} Ltd.")]}), "name=\"file\"; filename=\"lease.txt\"");
        self.post_with(&format!("/api/matters/{mark}/add"), &facts, file, &format!("The {mark} pays rent."))
            .expect(200, &[]);
    }
}

fn question(matter: &str) -> Value {
    json!({"question": format!("May the {matter} leave?"), "mode": "single", "matter": matter})
}

#[test]
fn the_api_and_the_terminal_share_matters_across_a_restart_and_nothing_crosses() {
    let (mut served, models) = scripted([], "");
    let first = MARKS.map(|mark| {
        served.start_matter(mark);
        served.ended(&served.ask(&question(mark)))["id"].as_str().unwrap().to_owned()
    });
    served.restart();
    for (mark, first) in MARKS.into_iter().zip(&first) {
        let next = served.ask(&json!({"question": "And then?", "mode": "single", "matter": mark, "follow_up": "last"}));
        assert_eq!(served.ended(&next)["ancestors"], json!([first]));
        served
            .user
            .run(&format!("ask --mode single --matter {mark} --follow-up last Finally?"))
            .expect(0, &["lease.txt"]);
        served.get(&format!("/runs/{first}/thread")).expect(200, &["3 turns", "And then?", "Finally?", "if_needed"]);
        assert_eq!(served.get(&format!("/api/runs?matter={mark}")).json(200)["total"], 3);
        assert_eq!(served.get(&format!("/api/runs?search={mark}")).json(200)["total"], 0);
    }
    assert_eq!(served.get("/api/runs?matter=walnut&search=heron").json(200)["total"], 0);
    for path in
        ["/matters/walnut", "/runs?matter=walnut", &format!("/runs/{}", first[1]), &format!("/?from={}", first[1])]
    {
        assert!(!served.get(path).expect(200, &["walnut"]).contains("heron"), "{path}");
    }

    let crossing = json!({"question": "Why?", "matter": "walnut", "follow_up": first[0]});
    served.post("/api/runs", &crossing).expect(400, &["is in the matter `heron`"]);
    let saved = format!("{}/lease.txt", first[0]);
    served
        .post_with("/api/runs", &question("walnut"), "name=\"saved\"", &saved)
        .expect(400, &["in the matter `heron`"]);
    served.act(&first[0], "move", &json!({"matter": "walnut"})).expect(400, &["cannot be moved"]);
    assert_prompts_kept_apart(&models);

    assert_eq!(served.delete("/api/matters/heron").json(200)["deleted"].as_array().unwrap().len(), 3);
    assert!(traces(&served.user, "heron").is_empty() && !traces(&served.user, "walnut").is_empty());
    for path in ["/api/matters/heron", "/matters/heron", "/runs?matter=heron", &format!("/runs/{}/thread", first[0])] {
        served.get(path).expect(404, &[]);
    }
}

#[test]
fn a_matter_outlasts_its_running_question_and_its_name_stays_text() {
    let (served, _models) = scripted([Script::Hang(words("It may "))], "");
    let (name, path) = ("<b>A/B & Co?", "/api/matters/%3Cb%3Ea%2Fb%20%26%20co%3F");
    served.post("/api/matters", &json!({"name": name})).expect(201, &[]);
    assert_eq!(each(&served.get("/api/matters").json(200)["matters"], "name"), [name]);
    served.post(&format!("{path}/add"), &json!({"facts": ["It lets a shop."]})).expect(200, &["a shop"]);

    let id = served.ask(&question(name));
    for page in ["/", "/matters", &path[4..], &format!("/runs/{id}"), &format!("/runs/{id}/thread")] {
        assert!(!served.get(page).expect(200, &["&lt;b&gt;A"]).contains("<b>A/B"), "{page}");
    }
    served.delete(path).expect(409, &["still running"]);
    served.act(&id, "cancel", &json!({})).expect(202, &[]);
    served.ended(&id);
    served.delete(path).expect(200, &[&id]);
}

#[test]
fn the_token_adds_a_path_only_from_a_folder_that_was_named_to_the_server() {
    let files = tempfile::tempdir().unwrap();
    let path = |name: &str| files.path().join(name).display().to_string();
    fs::create_dir(path("shared")).unwrap();
    for name in ["shared/lease.txt", "diary.txt"] {
        fs::write(path(name), "Rent is due.").unwrap();
    }
    symlink(path("diary.txt"), path("shared/link.txt")).unwrap();
    let [unshared, shared] = ["", &path("shared")].map(|folder| scripted([], folder).0);
    let add = |served: &Served, path: &str| served.post("/api/matters/heron/add", &json!({"paths": [path]}));
    for served in [&unshared, &shared] {
        served.start_matter("heron");
    }

    add(&unshared, &path("shared/lease.txt")).expect(400, &["council matter add"]);
    for outside in ["diary.txt", "absent.txt", "shared/link.txt", "shared/../diary.txt"] {
        add(&shared, &path(outside)).expect(400, &["is not in a folder that was named"]);
    }
    add(&shared, "lease.txt").expect(400, &["whole path"]);
    add(&shared, &format!("'{}'", path("shared/lease.txt"))).expect(200, &["shared/lease.txt"]);
    shared.get("/matters/heron").expect(200, &["Or paths in"]);
}
