//! Real clients: headless Chromium, and OpenAI's own library. `scripts/test` installs them.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Command, Stdio},
};

use super::{Served, plans, scripted};
use crate::{
    matters::{assert_prompts_kept_apart, traces},
    openai::{self, Script, says, words},
    support::User,
};

impl Served {
    /// Runs a script of `tests/clients`, which gets the link. Each line that it prints has the server restarted.
    fn drive(&mut self, script: &str) {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut python = Command::new(root.join("target/venv/bin/python"));
        python.arg("-B").arg(root.join("tests/clients").join(script)).arg(&self.link).env("no_proxy", "127.0.0.1");
        python.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = python.spawn().expect("run `scripts/test`, which installs the clients");
        for _ in BufReader::new(child.stdout.take().unwrap()).lines() {
            self.restart();
            writeln!(child.stdin.as_ref().unwrap(), "restarted").unwrap();
        }
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn the_official_openai_client_works_streaming_and_not() {
    let slip = || says("The rent is 12 x $400 = $5,800 a year.");
    let correction = || says("It is $4,800.");
    let broken = Script::Status(400, String::new(), "the model is broken".into());
    let (mut served, models) = scripted([slip(), correction(), slip(), correction(), broken], "");
    models.state().lenient = true;
    served.drive("openai_client.py");
    // The run that failed was not made again.
    assert_eq!(models.state().requests.len(), 6);
}

#[test]
fn the_official_openai_client_gets_responses_streaming_and_not() {
    let slip = || [says("The rent is 12 x $400 = $5,800 a year."), says("It is $4,800.")];
    let cut = Script::Stream([words("So far "), vec![openai::ending("length")]].concat());
    let broken = Script::Raw(openai::frames(&words("So far ")).into());
    let (mut served, models) = scripted(slip().into_iter().chain(slip()).chain([says("Monthly."), cut, broken]), "");
    served.drive("openai_responses.py");
    let follow_up = models.state().requests[4]["messages"].to_string();
    for text in ["at $400 a month", "It is $4,800.", "Rent is paid monthly.", "How often?"] {
        assert!(follow_up.contains(text), "no {text} in {follow_up}");
    }
}

/// The run that is stopped has one seat on a server that never finishes, so that it cannot end first.
#[test]
fn a_browser_asks_watches_stops_inspects_and_marks_and_no_request_leaves_the_origin() {
    let models = openai::serve([]);
    let markup = format!(
        "![chart]({0}/chart.png) <img src=\"{0}/tag.png\"> <script>document.title = 'ran'</script>\n\n\
         The rent is 12 x $400 = $5,800 a year.",
        models.url
    );
    let synthesis = format!("## Tensions\n\n1. Care against cost.\n\n## Synthesis\n\n{markup}");
    models.state().scripts.extend([
        plans(),
        Script::Hang(words(&format!("{markup} A lease is "))),
        says(&markup),
        // Both are sent back for their sum.
        says(&markup),
        says(&synthesis),
        says("It is $4,800."),
    ]);
    let user = User::with_tiny();
    user.configure(&format!(
        "[models.scripted]\nendpoint = '{}/v1'\n\
         [cabinets.mixed]\nlead = 'scripted'\nseats = {{ healthcare = 'smollm2-135m', legal = 'scripted', finance = 'scripted' }}",
        models.url
    ));
    let mut served = Served::start(user, "");
    served.drive("browser.py");
    assert!(models.state().requests.iter().all(|request| request["path"] == "/v1/chat/completions"));
    served.user.run("bench score").expect(0, &["Must-have points made", "single:tiny"]);
}

#[test]
fn a_browser_loses_no_page_draft_file_or_mark_to_a_reload_a_restart_or_a_second_tab() {
    let (mut served, _models) = scripted([plans()], "");
    served.drive("drafts.py");
}

#[test]
fn a_browser_takes_two_clients_through_a_week_apart_and_deletes_one_without_trace() {
    let (mut served, models) = scripted([], "");
    served.drive("matters.py");
    assert_prompts_kept_apart(&models);
    assert!(traces(&served.user, "heron").is_empty() && !traces(&served.user, "walnut").is_empty());
}
