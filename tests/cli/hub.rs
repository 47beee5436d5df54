//! A model hub on loopback. Like the real one, it redirects a large file to another host, and gives the file's
//! SHA-256 only in that redirect.

use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use serde_json::json;
use sha2::{Digest, Sha256};

pub const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// What goes wrong with the next download.
#[derive(Clone, Copy)]
pub enum Fault {
    /// The connection drops at 60% of the file.
    Drop,
    /// A well-formed reply holds only 60% of it.
    EndEarly,
    /// It stops sending at 60% and stays open.
    Hang,
    IgnoreRange,
    FlipByte,
    Status(u16),
    /// 429, asking for a wait of this many seconds.
    Busy(u32),
}

#[derive(Default)]
pub struct State {
    pub files: Vec<(String, Vec<u8>)>,
    pub faults: VecDeque<Fault>,
    /// Set for a private repo. Any other token is refused, even by a public one.
    pub token: Option<&'static str>,
    /// The size that the listing gives every file, in place of its own.
    pub claimed_size: Option<usize>,
    /// Every listing gets 429.
    pub is_limited: bool,
    /// A file is first redirected to the repo's new name, and then to storage on the hub's own host.
    pub is_renamed: bool,
    pub requests: usize,
    /// The offset that each download asked for.
    pub downloads: Vec<usize>,
    pub token_left_the_hub: bool,
}

pub struct Hub {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Hub {
    /// Serves these files as the repo `lab/model`.
    pub fn serve(files: &[(&str, &[u8])]) -> Self {
        let files = files.iter().map(|(name, bytes)| ((*name).into(), bytes.to_vec())).collect();
        let state = Arc::new(Mutex::new(State { files, ..State::default() }));
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [url, storage] = listeners.each_ref().map(|listener| format!("http://{}", listener.local_addr().unwrap()));
        for listener in listeners {
            let (state, storage) = (state.clone(), storage.clone());
            std::thread::spawn(move || {
                listener.incoming().flatten().for_each(|stream| answer(stream, &state, &storage))
            });
        }
        Self { url, state }
    }

    pub fn with(self, faults: &[Fault]) -> Self {
        self.state.lock().unwrap().faults.extend(faults);
        self
    }

    pub fn downloads(&self) -> Vec<usize> {
        self.state.lock().unwrap().downloads.clone()
    }
}

fn answer(mut stream: TcpStream, state: &Mutex<State>, storage: &str) {
    let head: Vec<_> =
        BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(path) = head.first().and_then(|line| line.split([' ', '?']).nth(1)) else { return };
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut state = state.lock().unwrap();
    state.requests += 1;
    let file = |name: &str| state.files.iter().find(|(known, _)| known == name).map(|(_, bytes)| bytes.clone());
    let mut reply = |status: u16, headers: &str, length: usize, body: &[u8]| {
        let head = format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n");
        let _ = stream.write_all(&[head.as_bytes(), body].concat());
    };
    let mut reply_json =
        |value: serde_json::Value| reply(200, "", value.to_string().len(), value.to_string().as_bytes());

    let given = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    let resolved = |repo: &str| path.strip_prefix(&format!("/{repo}/resolve/{COMMIT}/"));
    if given != state.token && !path.starts_with("/storage/") {
        reply(401, if given.is_some() { "x-error-message: Invalid credentials\r\n" } else { "" }, 0, b"");
    } else if state.is_limited {
        reply(429, "ratelimit: \"api\";r=0;t=55\r\n", 0, b"");
    } else if let Some(name) = resolved("lab/model").filter(|_| state.is_renamed) {
        reply(307, &format!("location: /lab/renamed/resolve/{COMMIT}/{name}\r\n"), 0, b"");
    } else if path.starts_with("/api/models/lab/model/revision/") {
        reply_json(json!({"id": "lab/model", "sha": COMMIT}));
    } else if path == format!("/api/models/lab/model/tree/{COMMIT}") {
        let entry = |(name, bytes): &(String, Vec<u8>)| json!({"type": "file", "oid": COMMIT, "path": name, "size": state.claimed_size.unwrap_or(bytes.len()), "lfs": {"oid": sha256(bytes)}});
        reply_json(state.files.iter().map(entry).collect());
    } else if let Some(name) = resolved("lab/model").or(resolved("lab/renamed")) {
        let storage = if state.is_renamed { "" } else { storage };
        match file(name) {
            Some(bytes) => reply(
                302,
                &format!("location: {storage}/storage/{name}\r\nx-linked-etag: \"{}\"\r\n", sha256(&bytes)),
                0,
                b"",
            ),
            None => reply(404, "", 0, b""),
        }
    } else if let Some(mut bytes) = path.strip_prefix("/storage/").and_then(file) {
        let asked = header("range")
            .map_or(0, |range| range.trim_start_matches("bytes=").trim_end_matches('-').parse().unwrap());
        state.token_left_the_hub |= header("authorization").is_some();
        state.downloads.push(asked);
        let (fault, length) = (state.faults.pop_front(), bytes.len());
        let (status, cut) = (if asked > 0 { 206 } else { 200 }, asked.max(length * 6 / 10));
        match fault {
            None => reply(status, "", length - asked, &bytes[asked..]),
            Some(Fault::Drop | Fault::Hang) => reply(status, "", length - asked, &bytes[asked..cut]),
            Some(Fault::EndEarly) => reply(status, "", cut - asked, &bytes[asked..cut]),
            Some(Fault::IgnoreRange) => reply(200, "", length, &bytes),
            Some(Fault::Status(status)) => reply(status, "", 9, b"<h1>No</>"),
            Some(Fault::Busy(seconds)) => reply(429, &format!("retry-after: {seconds}\r\n"), 0, b""),
            Some(Fault::FlipByte) => {
                bytes[length - 1] ^= 1;
                reply(status, "", length - asked, &bytes[asked..]);
            }
        }
        if let Some(Fault::Hang) = fault {
            drop(state);
            let _ = stream.read(&mut [0]);
        }
    } else {
        reply(404, "", 0, b"");
    }
}

/// A million bytes with just enough of a GGUF header to count as one of `shards` whole files.
pub fn gguf(shards: u32, filler: u8) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let number = |key: &str, value: u32| [text(key), 4_u32.to_le_bytes().into(), value.to_le_bytes().into()].concat();
    let keys = [
        [text("general.architecture"), 8_u32.to_le_bytes().into(), text("llama")].concat(),
        [
            text("tokenizer.ggml.tokens"),
            9_u32.to_le_bytes().into(),
            8_u32.to_le_bytes().into(),
            1_u64.to_le_bytes().into(),
            text("a"),
        ]
        .concat(),
        number("llama.block_count", 1),
        number("llama.context_length", 512),
        number("llama.embedding_length", 8),
        number("llama.attention.head_count", 1),
        number("split.count", shards),
    ];
    // One dimension of 200,000 floats, at the start of the data.
    let tensor = [&text("weights")[..], &1_u32.to_le_bytes(), &200_000_u64.to_le_bytes(), &[0; 12]].concat();
    let counts = [1, keys.len() as u64].map(u64::to_le_bytes).concat();
    let mut bytes = [&b"GGUF"[..], &3_u32.to_le_bytes(), &counts, &keys.concat(), &tensor].concat();
    bytes.resize(1_000_000, filler);
    bytes
}
