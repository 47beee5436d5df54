//! Tells a call that has stalled from one that is only slow.

use std::time::Duration;

/// Counts waits and not the clock, so time spent suspended or asleep is no stall.
pub struct Watchdog {
    limit: Option<Duration>,
    silence: Duration,
}

impl Watchdog {
    pub fn new(limit: Option<Duration>) -> Self {
        Self { limit, silence: Duration::ZERO }
    }

    /// How long to wait for progress at a time.
    pub fn tick(&self) -> Duration {
        self.limit.unwrap_or(Duration::MAX).min(Duration::from_millis(50))
    }

    pub fn reset(&mut self) {
        self.silence = Duration::ZERO;
    }

    /// Notes a tick with no progress. Gives the limit once it has been reached.
    pub fn waited(&mut self) -> Option<Duration> {
        self.silence += self.tick();
        self.limit.filter(|limit| self.silence >= *limit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unbroken_silence_is_a_stall() {
        let mut watchdog = Watchdog::new(Some(Duration::from_secs(1)));
        for _ in 0..1000 {
            assert!((0..19).all(|_| watchdog.waited().is_none()));
            watchdog.reset();
        }
        assert_eq!((0..20).filter_map(|_| watchdog.waited()).count(), 1);
        assert_eq!(Watchdog::new(None).waited(), None);
    }
}
