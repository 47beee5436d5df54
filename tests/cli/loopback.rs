//! The HTTP under the scripted servers.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Condvar, Mutex, MutexGuard},
    thread,
    time::Duration,
};

use serde_json::Value;

/// A request, and the connection to answer it on. Dropping it closes the connection.
pub struct Visit {
    pub path: String,
    pub body: Value,
    headers: HashMap<String, String>,
    stream: TcpStream,
}

/// A server on 127.0.0.1, with a thread for each request.
pub struct Loopback<State> {
    pub url: String,
    state: Mutex<State>,
    changed: Condvar,
}

impl<State: Default + Send + 'static> Loopback<State> {
    pub fn serve(answer: fn(&Self, Visit)) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Arc::new(Self { url, state: Mutex::default(), changed: Condvar::new() });
        let shared = server.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let server = shared.clone();
                thread::spawn(move || Visit::read(stream).map(|visit| answer(&server, visit)));
            }
        });
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        let state = self.state.lock().unwrap();
        self.changed.notify_all();
        state
    }

    /// The limit only keeps a broken test from hanging.
    pub fn wait_until(&self, reached: impl Fn(&State) -> bool) {
        let waited = self.changed.wait_timeout_while(self.state(), Duration::from_secs(120), |state| !reached(state));
        assert!(!waited.unwrap().1.timed_out(), "the server never reached the state that was waited for");
    }
}

impl Visit {
    fn read(stream: TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(&stream);
        let head: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let fields = head.iter().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> = fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        reader.read_exact(&mut body).ok()?;
        let path = head.first()?.split(' ').nth(1)?.into();
        Some(Self { path, body: serde_json::from_slice(&body).unwrap_or_default(), headers, stream })
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// A field of the body that is not one of `known`, which are parted by spaces.
    pub fn unknown_field(&self, known: &str) -> Option<&String> {
        self.body.as_object()?.keys().find(|field| !known.split(' ').any(|known| known == *field))
    }

    /// Each of `headers` ends in CRLF.
    pub fn reply(&self, status: u16, headers: &str, body: &Value) {
        let body = body.to_string();
        let length = body.len();
        self.write(format!(
            "HTTP/1.1 {status} X\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
        ));
    }

    /// The stream ends cleanly, as far as HTTP can tell, when the connection closes.
    pub fn begin_stream(&self) {
        self.write("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n");
    }

    pub fn write(&self, bytes: impl AsRef<[u8]>) {
        let _ = (&self.stream).write_all(bytes.as_ref());
    }

    /// Says nothing more until the client leaves.
    pub fn hang(&self) {
        let _ = (&self.stream).read(&mut [0]);
    }
}
