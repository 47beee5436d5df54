//! A server's address, judged from its text alone. Nothing here touches the network.

use std::{fmt, net::IpAddr};

use anyhow::{Context, Result, ensure};
use url::{Host, Url};

const ANTHROPIC_DOMAINS: [&str; 3] = ["anthropic.com", "claude.ai", "claude.com"];

/// The base URL of an API. It prints without its user, password and query, any of which may be a credential.
#[derive(Clone, PartialEq)]
pub struct Address(Url);

impl Address {
    /// The error never quotes `given`.
    pub fn parse(given: &str) -> Result<Self> {
        let url = Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.context("it must be a web address, such as http://localhost:8080/v1")?;
        // An unescaped `/`, `?` or `#` in a password makes the user's name pass for the host.
        let after_host = &url[url::Position::BeforePath..];
        ensure!(!after_host.contains('@'), "it has an `@` after its host; percent-encode the password");
        Ok(Self(url))
    }

    /// Whether it is certain to be this machine. No name is looked up, so only `localhost` itself counts.
    pub fn is_loopback(&self) -> bool {
        self.0.domain() == Some("localhost") || self.ip().is_some_and(|ip| ip.is_loopback())
    }

    pub fn is_encrypted(&self) -> bool {
        self.0.scheme() == "https"
    }

    pub fn is_anthropic(&self) -> bool {
        let host = format!(".{}", self.0.domain().unwrap_or_default().trim_end_matches('.'));
        match self.ip() {
            Some(IpAddr::V4(ip)) => matches!(ip.octets(), [160, 79, 104..=111, _]),
            Some(IpAddr::V6(ip)) => matches!(ip.segments(), [0x2607, 0x6bc0, ..]),
            None => ANTHROPIC_DOMAINS.iter().any(|domain| host.ends_with(&format!(".{domain}"))),
        }
    }

    /// Whether it holds a user or a password.
    pub fn has_login(&self) -> bool {
        !self.0.username().is_empty() || self.0.password().is_some()
    }

    /// The URL of `path` under this one, credentials included: to send, never to show.
    pub fn url(&self, path: &str) -> Url {
        let mut url = self.0.clone();
        url.set_path(&format!("{}/{path}", self.0.path().trim_end_matches('/')));
        url
    }

    fn ip(&self) -> Option<IpAddr> {
        match self.0.host()? {
            Host::Ipv4(ip) => Some(ip.into()),
            Host::Ipv6(ip) => Some(ip.to_canonical()),
            Host::Domain(_) => None,
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.origin().ascii_serialization(), self.0.path().trim_end_matches('/'))
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(host: &str) -> Address {
        Address::parse(&format!("http://{host}/v1")).unwrap()
    }

    #[test]
    fn only_a_host_that_must_be_this_machine_is_loopback() {
        for host in ["localhost", "LocalHost:8080", "127.0.0.1", "127.8.9.1:1", "[::1]", "[::ffff:127.0.0.1]", "127.1"]
        {
            assert!(at(host).is_loopback(), "{host}");
        }
        for host in ["localhost.example", "127.0.0.1.example", "localhost@gpu.example", "a.localhost", "192.0.2.1"] {
            assert!(!at(host).is_loopback(), "{host}");
        }
    }

    #[test]
    fn anthropic_is_known_however_it_is_spelt() {
        let names = ["api.anthropic.com", "API.Anthropic.COM.:443", "me@claude.ai", "api%2Eanthropic。com"];
        for host in names.into_iter().chain(["160.79.104.10", "[::ffff:160.79.104.10]", "[2607:6bc0::10]"]) {
            assert!(at(host).is_anthropic(), "{host}");
        }
        for host in ["philanthropic.com", "anthropic.com.example", "api.anthropic.com@localhost"] {
            assert!(!at(host).is_anthropic(), "{host}");
        }
    }

    #[test]
    fn credentials_are_sent_and_never_shown() {
        let address = Address::parse("https://me:hush@gpu.example:8443/v1/?key=hush#hush").unwrap();
        assert_eq!(format!("{address} {address:?}"), "https://gpu.example:8443/v1 https://gpu.example:8443/v1");
        assert_eq!(address.url("chat").as_str(), "https://me:hush@gpu.example:8443/v1/chat?key=hush#hush");
        for bad in ["hush", "localhost:8080/hush", "ftp://me:hush@gpu.example", "http://me:12/hush@gpu.example"] {
            assert!(!format!("{:#}", Address::parse(bad).unwrap_err()).contains("hush"));
        }
    }
}
