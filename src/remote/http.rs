//! What every HTTP client here shares: its set-up, and when and how soon to try again.

use std::{fmt, io, time::Duration};

use anyhow::{Result, ensure};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use reqwest::{Client, ClientBuilder, StatusCode, header::HeaderMap};
use tokio::runtime::Runtime;

use crate::regex;

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
/// A server that asks for a longer wait is not waited for.
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// A client that sends each request once.
pub fn client() -> ClientBuilder {
    Client::builder()
        .user_agent(concat!("council/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_LIMIT)
        .retry(reqwest::retry::never())
}

/// Runs on the calling thread.
pub fn runtime() -> io::Result<Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// A request that got no whole answer.
#[derive(Debug)]
pub struct Failure {
    pub kind: FailureKind,
    pub text: String,
    pub retry_after: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// No connection was made, so nothing was sent.
    Unreached,
    Status(StatusCode),
    /// It broke off, and the server may have done the work.
    Broken,
}

impl Failure {
    pub fn status(status: StatusCode, headers: &HeaderMap, text: String) -> Self {
        let retry_after = retry_after(headers, Timestamp::now()).or_else(|| quota_reset(headers));
        Self { kind: FailureKind::Status(status), text, retry_after }
    }

    pub fn broken(text: impl Into<String>) -> Self {
        Self { kind: FailureKind::Broken, text: text.into(), retry_after: None }
    }

    pub fn unfinished() -> Self {
        Self::broken("its reply ended before it was finished")
    }

    /// Whether trying again may help.
    pub fn is_transient(&self) -> bool {
        match self.kind {
            FailureKind::Status(status) => matches!(status.as_u16(), 408 | 409 | 429 | 500..),
            FailureKind::Unreached | FailureKind::Broken => true,
        }
    }
}

impl From<reqwest::Error> for Failure {
    /// Leaves out the URL, which may hold a password or a signature.
    fn from(error: reqwest::Error) -> Self {
        let (kind, what) = match error.is_connect() {
            true => (FailureKind::Unreached, "cannot connect"),
            false => (FailureKind::Broken, "the connection was lost"),
        };
        let error = anyhow::Error::from(error.without_url());
        Self { kind, text: format!("{what}: {}", error.root_cause()), retry_after: None }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Failure {}

/// The header gives seconds or a date.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?.trim();
    let until = || Some(DateTimeParser::new().parse_timestamp(value).ok()?.duration_since(now).as_secs_f64());
    let seconds: f64 = value.parse().ok().or_else(until)?;
    Some(Duration::from_secs_f64(seconds.max(0.0).min(u32::MAX.into())))
}

/// From `RateLimit: "api";r=0;t=55`. Every reply may carry that header, so it counts only when no requests remain.
fn quota_reset(headers: &HeaderMap) -> Option<Duration> {
    let spent = regex!(r";\s*r=0\s*;\s*t=([0-9]+)").captures(headers.get("ratelimit")?.to_str().ok()?)?;
    // A part of a second may be given as 0.
    Some(Duration::from_secs(spent[1].parse::<u64>().ok()?.max(1)))
}

/// The waits between the attempts at one request.
pub struct Backoff {
    attempts: u32,
    failures: u32,
}

impl Backoff {
    pub fn new(attempts: u32) -> Self {
        Self { attempts, failures: 0 }
    }

    /// An attempt got further than any before, so the count starts again.
    pub fn reset(&mut self) {
        self.failures = 0;
    }

    /// The wait before the next attempt, or why there is to be none. Unless the server names it, it doubles from
    /// a quarter of a second to 32, with up to a quarter more so that calls that failed together part.
    pub fn after(&mut self, failure: &Failure) -> Result<Duration> {
        let usual = Duration::from_millis(250 << self.failures.min(7)).mul_f64(1.0 + fastrand::f64() / 4.0);
        let wait = failure.retry_after.unwrap_or(usual);
        self.failures += 1;
        ensure!(self.failures < self.attempts, "{failure} (tried {} times)", self.failures);
        ensure!(wait <= LONGEST_WAIT, "{failure} (it asks for a wait of {} s)", wait.as_secs());
        Ok(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2031-03-04T10:00:00Z".parse().unwrap();
        for (value, seconds) in [
            ("7", Some(7.0)),
            ("0.5", Some(0.5)),
            ("Tue, 04 Mar 2031 10:01:30 GMT", Some(90.0)),
            ("Tue, 04 Mar 2031 09:00:00 GMT", Some(0.0)),
            ("1e99", Some(u32::MAX.into())),
            ("NaN", Some(0.0)),
            ("soon", None),
        ] {
            let headers = HeaderMap::from_iter([(reqwest::header::RETRY_AFTER, value.parse().unwrap())]);
            assert_eq!(retry_after(&headers, now).map(|wait| wait.as_secs_f64()), seconds, "{value}");
        }
    }

    #[test]
    fn a_spent_quota_is_waited_out() {
        for (value, seconds) in [
            (r#""api";r=0;t=55"#, Some(55)),
            (r#""api"; r=9; t=200, "resolvers"; r=0; t=0"#, Some(1)),
            (r#""api";r=40;t=55"#, None),
        ] {
            let headers = HeaderMap::from_iter([("ratelimit".parse().unwrap(), value.parse().unwrap())]);
            let failure = Failure::status(StatusCode::TOO_MANY_REQUESTS, &headers, String::new());
            assert_eq!(failure.retry_after, seconds.map(Duration::from_secs), "{value}");
        }
    }

    #[test]
    fn waits_double_unless_the_server_names_one_and_attempts_run_out() {
        let (mut backoff, lost) = (Backoff::new(5), Failure::broken("lost"));
        for least in [250, 500, 1000] {
            assert!((least..=least * 5 / 4).contains(&backoff.after(&lost).unwrap().as_millis()));
        }
        let busy = |seconds| Failure { retry_after: Some(Duration::from_secs(seconds)), ..Failure::broken("busy") };
        assert_eq!(backoff.after(&busy(40)).unwrap().as_secs(), 40);
        assert_eq!(backoff.after(&lost).unwrap_err().to_string(), "lost (tried 5 times)");
        backoff.reset();
        assert_eq!(backoff.after(&busy(3600)).unwrap_err().to_string(), "busy (it asks for a wait of 3600 s)");
    }
}
