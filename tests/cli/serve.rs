//! `council serve`. Every address here is one that the test itself listens on, or has started the product on.

mod chat;
mod clients;
mod forms;
mod guards;
mod kills;
mod load;
mod matters;
mod pages;
mod pairs;
mod responses;
mod runs;

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Child,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    openai::{self, OpenAi, Script},
    remote::user_of,
    support::{Outcome, PLAN, User, finish, signal},
};

/// The product, serving on a port of its own until this is dropped.
pub struct Served {
    child: Option<Child>,
    link: String,
    pub token: String,
    /// With its port.
    host: String,
    pub user: User,
}

pub struct Reply {
    status: u16,
    /// In lower case.
    head: String,
    body: BufReader<TcpStream>,
}

/// A server whose models all follow these scripts.
fn scripted(scripts: impl IntoIterator<Item = Script>, options: &str) -> (Served, OpenAi) {
    let models = openai::serve(scripts);
    (Served::start(user_of(&models, ""), options), models)
}

/// A plan as a Lead writes it, for the legal and healthcare seats.
fn plans() -> Script {
    let plan = json!({
        "core_question": "Lease or buy?", "rationale": "It turns on care and contract.",
        "routes": {"healthcare": true, "legal": true, "finance": false}, "requires_recency_disclosure": false,
        "sub_questions": {"healthcare": "Is a scan safe?", "legal": "What is a lease?"},
    });
    openai::says(&plan.to_string())
}

/// A question for all three seats, which spares the Lead's plan.
fn planned(question: &str) -> Value {
    json!({"question": question, "plan": serde_json::from_str::<Value>(PLAN).unwrap()})
}

fn single(question: &str) -> Value {
    json!({"question": question, "mode": "single"})
}

impl Served {
    pub fn start(user: User, options: &str) -> Self {
        Self::start_on(user, "0", options)
    }

    /// Stops it, and starts it again on the same port.
    fn restart(&mut self) {
        self.interrupt().expect(130, &[]);
        let user = std::mem::replace(&mut self.user, User::new());
        *self = Self::start_on(user, self.host.rsplit(':').next().unwrap(), "");
    }

    fn start_on(user: User, port: &str, options: &str) -> Self {
        let mut child = user.command(&format!("serve --port {port} --json {options}")).spawn().unwrap();
        let Some(line) = BufReader::new(child.stdout.as_mut().unwrap()).lines().next() else {
            panic!("it did not start: {}", finish(child).stderr)
        };
        let told: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let [link, token, origin] = ["link", "token", "origin"].map(|field| told[field].as_str().unwrap().to_owned());
        Self { child: Some(child), link, token, host: origin.replace("http://", ""), user }
    }

    /// Sends exactly these headers. HTTP/1.0 keeps a stream's bytes free of chunk sizes.
    fn raw(&self, request: &str, headers: &[&str], body: &[u8]) -> Reply {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        // It only keeps a broken test from hanging.
        stream.set_read_timeout(Some(Duration::from_secs(300))).unwrap();
        stream.write_all(format!("{request} HTTP/1.0\r\n{}\r\n\r\n", headers.join("\r\n")).as_bytes()).unwrap();
        stream.write_all(body).unwrap();
        let mut body = BufReader::new(stream);
        let head: Vec<_> = (&mut body).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        Reply { status: head[0][9..12].parse().unwrap(), head: head.join("\n").to_lowercase(), body }
    }

    /// With the right host and token.
    fn send(&self, request: &str, more: &[&str], body: &[u8]) -> Reply {
        let (host, token) = (format!("Host: {}", self.host), format!("Authorization: Bearer {}", self.token));
        let length = format!("Content-Length: {}", body.len());
        let usual = [host.as_str(), &token].into_iter().chain((!body.is_empty()).then_some(length.as_str()));
        self.raw(request, &usual.chain(more.iter().copied()).collect::<Vec<_>>(), body)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&format!("GET {path}"), &[], b"")
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.send(&format!("POST {path}"), &["Content-Type: application/json"], body.to_string().as_bytes())
    }

    /// Gives the run's id.
    #[track_caller]
    pub fn ask(&self, order: &Value) -> String {
        self.post("/api/runs", order).id()
    }

    fn events(&self, id: &str) -> Vec<(String, Value)> {
        let text = self.get(&format!("/api/runs/{id}/events")).expect(200, &[]);
        let event = |frame: &str| {
            let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
            Some((field("event: ")?.to_owned(), serde_json::from_str(field("data: ")?).unwrap()))
        };
        text.split("\n\n").filter_map(event).collect()
    }

    /// Waits for the run's end, and gives its record.
    pub fn ended(&self, id: &str) -> Value {
        let (name, run) = self.events(id).pop().unwrap();
        assert_eq!(name, "ended");
        run
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.send(&format!("DELETE {path}"), &[], b"")
    }

    fn act(&self, id: &str, action: &str, body: &Value) -> Reply {
        self.post(&format!("/api/runs/{id}/{action}"), body)
    }

    /// As Ctrl-C does.
    fn interrupt(&mut self) -> Outcome {
        signal(self.child.as_ref().unwrap(), "INT");
        finish(self.child.take().unwrap())
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = (child.kill(), child.wait());
        }
    }
}

impl Reply {
    /// Checks the status and that the body holds each of `texts`, and gives the body.
    #[track_caller]
    pub fn expect(mut self, status: u16, texts: &[&str]) -> String {
        let mut body = String::new();
        self.body.read_to_string(&mut body).unwrap();
        assert_eq!(self.status, status, "{body}");
        for text in texts {
            assert!(body.contains(text), "no {text:?} in:\n{body}");
        }
        body
    }

    #[track_caller]
    fn json(self, status: u16) -> Value {
        serde_json::from_str(&self.expect(status, &[])).unwrap()
    }

    #[track_caller]
    pub fn id(self) -> String {
        self.json(202)["id"].as_str().unwrap().into()
    }

    /// Reads a stream up to the line that holds `text`.
    #[track_caller]
    fn until(&mut self, text: &str) {
        assert!((&mut self.body).lines().any(|line| line.unwrap().contains(text)), "it never sent {text:?}");
    }
}
