//! Pauses a hot Mac between calls, for only as long as can pay or as its safety needs.

use std::{process::Command, time::Duration};

use anyhow::Result;

use crate::{
    domain::{Cancel, Event, Pause, Pressure, Sink},
    refuse,
};

/// A cool machine saves a typical call 13 s or more, so a longer wait may lose more than it wins.
const WAIT_FOR_SPEED: Duration = Duration::from_secs(10);
/// Past heavy pressure the system is about to stop work itself.
const WAIT_FOR_SAFETY: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct ThermalPolicy {
    /// Replaces the policy.
    pub fixed_pause: Option<Duration>,
    pub is_mac: bool,
}

impl ThermalPolicy {
    pub fn from_env() -> Result<Self> {
        let mut fixed_pause = None;
        if let Some(given) = std::env::var("COUNCIL_AGENT_PAUSE_SECONDS").ok().filter(|given| !given.is_empty()) {
            match given.trim().parse() {
                Ok(seconds @ 0.0..=3600.0) => fixed_pause = Some(Duration::from_secs_f64(seconds)),
                _ => refuse!("COUNCIL_AGENT_PAUSE_SECONDS must be a number from 0 to 3600, not `{given}`"),
            }
        }
        Ok(Self { fixed_pause, is_mac: cfg!(target_os = "macos") })
    }

    /// None on other systems, and on a Mac that will not say.
    pub fn pressure(self) -> Option<Pressure> {
        let read =
            || Command::new("/usr/bin/notifyutil").args(["-g", "com.apple.system.thermalpressurelevel"]).output().ok();
        parse(&String::from_utf8_lossy(&self.is_mac.then(read)??.stdout))
    }

    /// Waits as long as the policy says before the call `before`.
    pub fn pause(self, before: &str, cancel: &Cancel, sink: Sink<'_>) {
        self.pause_with(before, &mut || self.pressure(), &mut |time| cancel.sleep(time), sink);
    }

    /// `sleep` returns the time that passed, which is less than asked for only on cancelling.
    fn pause_with(
        self,
        before: &str,
        read: &mut dyn FnMut() -> Option<Pressure>,
        sleep: &mut dyn FnMut(Duration) -> Duration,
        sink: Sink<'_>,
    ) {
        let longest = |pressure| match pressure {
            Some(Pressure::Heavy) => WAIT_FOR_SPEED,
            Some(Pressure::Trapping | Pressure::Sleeping) => WAIT_FOR_SAFETY,
            _ => Duration::ZERO,
        };
        let pressure = read();
        let (mut pressure_after, mut waited) = (pressure, Duration::ZERO);
        if let Some(pause) = self.fixed_pause {
            if !pause.is_zero() {
                sink(Event::Noted(format!(
                    "Pausing for {} s: COUNCIL_AGENT_PAUSE_SECONDS is set",
                    pause.as_secs_f64()
                )));
                waited = sleep(pause);
                pressure_after = read();
            }
        } else if let Some(level) = pressure.filter(|level| *level >= Pressure::Heavy) {
            let seconds = longest(pressure).as_secs();
            sink(Event::Noted(format!("Thermal pressure is {level}: waiting up to {seconds} s for it to fall")));
            let mut slept = POLL;
            while waited < longest(pressure_after) && slept >= POLL {
                slept = sleep(POLL);
                waited += slept;
                pressure_after = read();
            }
            if pressure_after >= Some(Pressure::Heavy) && slept >= POLL {
                sink(Event::Noted("Still hot: going on, probably at a lower speed".into()));
            }
        }
        if pressure.is_some() || !waited.is_zero() {
            sink(Event::Paused(Pause {
                before: before.into(),
                pressure,
                pressure_after,
                seconds: waited.as_secs_f64(),
            }));
        }
    }
}

/// `notifyutil` prints the name of the notification and then the level.
fn parse(output: &str) -> Option<Pressure> {
    use Pressure::{Heavy, Moderate, Nominal, Sleeping, Trapping};
    let level: usize = output.split_whitespace().last()?.parse().ok()?;
    [Nominal, Moderate, Heavy, Trapping, Sleeping].get(level).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MAC: ThermalPolicy = ThermalPolicy { fixed_pause: None, is_mac: true };

    /// Pauses against `notifyutil` printing these levels, the last for ever. Gives the notes and the recorded pause.
    fn simulate(thermal: ThermalPolicy, levels: &[&str]) -> (Vec<String>, Option<Pause>) {
        let mut levels = levels.iter().chain(std::iter::repeat(levels.last().unwrap()));
        let mut read = || parse(&format!("com.apple.system.thermalpressurelevel {}\n", levels.next().unwrap()));
        let (mut notes, mut pause) = (Vec::new(), None);
        thermal.pause_with("synthesis", &mut read, &mut |time| time, &mut |event| match event {
            Event::Noted(note) => notes.push(note),
            Event::Paused(recorded) => pause = Some(recorded),
            other => panic!("{other:?}"),
        });
        (notes, pause)
    }

    #[test]
    fn a_cool_mac_does_not_pause_and_its_pressure_is_recorded() {
        for (level, pressure) in [("0", Pressure::Nominal), ("1", Pressure::Moderate)] {
            let (notes, pause) = simulate(MAC, &[level]);
            assert_eq!(
                (notes.len(), pause.map(|pause| (pause.pressure, pause.seconds))),
                (0, Some((Some(pressure), 0.0)))
            );
        }
    }

    #[test]
    fn a_hot_mac_waits_until_it_cools_or_the_limit() {
        let (notes, pause) = simulate(MAC, &["3", "2", "2", "1"]);
        assert!(notes[0].contains("trapping"));
        assert_eq!(pause.map(|pause| (pause.pressure_after, pause.seconds)), Some((Some(Pressure::Moderate), 6.0)));
        let (notes, pause) = simulate(MAC, &["2"]);
        assert_eq!((notes[1].starts_with("Still hot"), pause.unwrap().seconds), (true, 10.0));
        assert_eq!(simulate(MAC, &["3"]).1.unwrap().seconds, 120.0);
    }

    #[test]
    fn a_pressure_that_cannot_be_read_is_no_reason_to_pause() {
        assert_eq!(simulate(MAC, &["Failed with code 9"]), (Vec::new(), None));
        assert_eq!(simulate(ThermalPolicy { is_mac: false, ..MAC }, &[""]), (Vec::new(), None));
    }

    #[test]
    fn a_fixed_pause_replaces_the_policy() {
        let fixed = |seconds| ThermalPolicy { fixed_pause: Some(Duration::from_secs(seconds)), ..MAC };
        assert_eq!(simulate(fixed(0), &["2"]).1.unwrap().seconds, 0.0);
        assert_eq!(simulate(fixed(0), &[""]).1, None);
        assert_eq!(simulate(fixed(7), &["0"]).1.unwrap().seconds, 7.0);
    }
}
