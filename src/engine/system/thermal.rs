//! Pauses a fanless Mac between calls, since throttling is silent and can halve its speed.

use std::{process::Command, time::Duration};

use anyhow::Result;

use crate::{
    domain::{Cancel, Event, Pause, Pressure, Sink},
    refuse,
};

const LONGEST_WAIT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_secs(2);
/// For a Mac whose pressure cannot be read.
const BLIND_PAUSE: Duration = Duration::from_secs(5);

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
        let hot = |pressure: Option<Pressure>| pressure.filter(|pressure| *pressure >= Pressure::Heavy);
        let pressure = read();
        let (mut pressure_after, mut waited) = (pressure, Duration::ZERO);
        let blind = (self.is_mac && pressure.is_none()).then_some((BLIND_PAUSE, "the thermal pressure cannot be read"));
        if let Some((pause, reason)) =
            self.fixed_pause.map(|pause| (pause, "COUNCIL_AGENT_PAUSE_SECONDS is set")).or(blind)
        {
            if !pause.is_zero() {
                sink(Event::Noted(format!("Pausing for {} s: {reason}", pause.as_secs_f64())));
                waited = sleep(pause);
                pressure_after = read();
            }
        } else if let Some(level) = hot(pressure) {
            sink(Event::Noted(format!(
                "Thermal pressure is {level}: waiting up to {} s for it to fall",
                LONGEST_WAIT.as_secs()
            )));
            let mut slept = POLL;
            while hot(pressure_after).is_some() && waited < LONGEST_WAIT && slept >= POLL {
                slept = sleep(POLL);
                waited += slept;
                pressure_after = read();
            }
            if waited >= LONGEST_WAIT && hot(pressure_after).is_some() {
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
        assert_eq!((notes[1].starts_with("Still hot"), pause.unwrap().seconds), (true, 120.0));
    }

    #[test]
    fn only_a_mac_pauses_for_an_unreadable_pressure() {
        assert_eq!(simulate(MAC, &["Failed with code 9"]).1.unwrap().seconds, 5.0);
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
