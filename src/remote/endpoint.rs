//! The way to one server. Text goes to its address and nowhere else.

use std::{
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, stream};
use reqwest::{
    Client, Response,
    header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue},
    redirect::Policy,
};
use serde::Serialize;
use serde_json::Value;

use super::{
    http::{self, Failure},
    secrets::Secrets,
};
use crate::{
    cabinet::Address,
    domain::{Event, Warning, Weight, text},
};

/// Far more than any answer with its framing, so that only a stream with no end reaches it.
const MOST_STREAM_BYTES: u64 = 128_000_000;
const MOST_BODY_BYTES: usize = 64_000;
/// How much of a server's complaint is quoted.
const QUOTED_CHARS: usize = 500;

#[derive(Clone, Copy, Debug)]
pub struct EndpointLimits {
    /// Calls in flight at once.
    pub concurrency: usize,
    pub attempts: u32,
    /// For a request that has no `stall_limit` of its own.
    pub stall: Duration,
}

pub struct Endpoint {
    pub address: Address,
    pub limits: EndpointLimits,
    pub(super) secrets: Secrets,
    client: Client,
}

impl Endpoint {
    /// Connects to nothing yet. `headers` go with every request, and `key` is the secret among them.
    pub fn new(
        address: Address,
        headers: &[(&'static str, &str)],
        key: Option<&str>,
        limits: EndpointLimits,
    ) -> Result<Self> {
        let mut defaults = HeaderMap::new();
        for &(name, value) in headers {
            let value = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii());
            let mut value = value.with_context(|| {
                format!("the `{name}` header would hold a line break or another character that it cannot")
            })?;
            value.set_sensitive(true);
            defaults.insert(name, value);
        }
        // A kept connection may have died since, and a request lost on it cannot be told from one that was served.
        let mut builder = http::client().default_headers(defaults).redirect(Policy::none()).pool_max_idle_per_host(0);
        if address.is_loopback() {
            let here = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into()].map(|ip| SocketAddr::new(ip, 0));
            builder = builder.no_proxy().resolve_to_addrs("localhost", &here);
            if !address.is_encrypted() {
                // Spares reading the system's certificates.
                builder = builder.tls_certs_only([]);
            }
        }
        let (client, url) = (builder.build()?, address.url(""));
        let sample = client.post(url.clone()).build().map_err(reqwest::Error::without_url)?;
        let login = sample.headers().get(AUTHORIZATION).and_then(|login| login.to_str().ok()?.strip_prefix("Basic "));
        let secrets = Secrets::new(&url, key.into_iter().chain(login).map(String::from));
        Ok(Self { address, limits, secrets, client })
    }

    /// What a run must say and record before it sends text to `model` this way.
    pub fn notice(&self, model: &str) -> Option<Event> {
        let how = if self.address.is_encrypted() { "" } else { ", unencrypted" };
        let text = format!("Text for {model} leaves this machine{how}: it goes to {}", self.address);
        (!self.address.is_loopback()).then_some(Event::Warned(Warning { weight: Weight::Marked, text }))
    }

    /// Sends a request once, and reads its short JSON reply.
    pub async fn ask(&self, path: &str, body: &impl Serialize) -> Result<Value> {
        self.parse(&read(self.post(path, body).await?).await?)
    }

    pub fn parse(&self, sent: &str) -> Result<Value> {
        serde_json::from_str(sent).map_err(|_| anyhow!("it sent something that is not JSON: {}", self.quote(sent)))
    }

    /// Sends a request once, and gives the data of each event in its reply.
    pub async fn stream(
        &self,
        path: &str,
        body: &impl Serialize,
    ) -> Result<impl Stream<Item = Result<String>> + Unpin> {
        let response = self.post(path, body).await?;
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        if kind.is_some_and(|kind| !kind.starts_with(b"text/event-stream")) {
            return Err(anyhow!("its reply is not a stream of events: {}", self.quote(&read(response).await?)));
        }
        // The event parser panics on a leading byte-order mark and stalls on invalid UTF-8, so it gets neither.
        let (mut decoder, mut total) = (encoding_rs::UTF_8.new_decoder_with_bom_removal(), 0);
        let decoded = response.bytes_stream().map(move |bytes| {
            let bytes = bytes.map_err(Failure::from)?;
            total += bytes.len() as u64;
            ensure!(total <= MOST_STREAM_BYTES, "its reply is over {}", text::size(MOST_STREAM_BYTES));
            let mut text = String::with_capacity(3 * bytes.len() + 16);
            let _ = decoder.decode_to_string(&bytes, &mut text, false);
            Ok(text)
        });
        Ok(stream::iter([Ok("\n".into())]).chain(decoded).eventsource().map(|event| match event {
            Ok(event) => Ok(event.data),
            Err(EventStreamError::Transport(error)) => Err(error),
            Err(_) => Err(anyhow!("its stream of events is malformed")),
        }))
    }

    /// The message in a server's complaint: masked, on one line, and short.
    pub fn quote(&self, body: &str) -> String {
        let json = serde_json::from_str::<Value>(body).ok();
        let message = json.as_ref().map_or(body.into(), |json| {
            let places = ["/error/message", "/error", "/message", "/detail"];
            let found = places.into_iter().find_map(|place| json.pointer(place)?.as_str());
            found.map_or_else(|| json.to_string(), String::from)
        });
        text::shorten(&self.secrets.mask_error(&message), QUOTED_CHARS)
    }

    async fn post(&self, path: &str, body: &impl Serialize) -> Result<Response, Failure> {
        let response = self.client.post(self.address.url(path)).json(body).send().await?;
        let (status, headers) = (response.status(), response.headers().clone());
        if status.is_success() {
            return Ok(response);
        }
        let reason = match status.is_redirection() {
            true => "a redirect, which is never followed; configure the address that it leads to".into(),
            false => self.quote(&read(response).await.unwrap_or_default()),
        };
        let text = format!("it answered {}: {reason}", status.as_u16());
        Err(Failure::status(status, &headers, text.trim_end_matches(": ").into()))
    }
}

async fn read(mut response: Response) -> Result<String, Failure> {
    let mut bytes = Vec::new();
    while bytes.len() < MOST_BODY_BYTES
        && let Some(chunk) = response.chunk().await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(String::from_utf8_lossy(&bytes).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(address: &str) -> Endpoint {
        let limits = EndpointLimits { concurrency: 1, attempts: 1, stall: Duration::ZERO };
        Endpoint::new(Address::parse(address).unwrap(), &[], Some("key/0123456789"), limits).unwrap()
    }

    #[test]
    fn an_address_off_this_machine_is_announced_without_its_credentials() {
        let Some(Event::Warned(warning)) = endpoint("http://me:hush@gpu.example/v1").notice("big") else { panic!() };
        assert_eq!(warning.text, "Text for big leaves this machine, unencrypted: it goes to http://gpu.example/v1");
        assert_eq!(endpoint("http://localhost/v1").notice("big"), None);
    }

    #[test]
    fn a_complaint_is_masked_before_it_is_shortened() {
        let endpoint = endpoint("http://me:hush@localhost/v1");
        assert_eq!(
            endpoint.quote(r#"{"got": ["key\/0123456789", "Basic bWU6aHVzaA=="]}"#).matches("[secret]").count(),
            2
        );
        assert!(endpoint.quote(&format!("{}key/0123456789 and so on", "x".repeat(490))).ends_with("x[secret]…"));
    }
}
