//! A run's calls as a watcher needs them: which are to come, and what a key says.

use super::writing::{critique_key, key};
use crate::domain::{LEAD, Mode, Phase, Plan, Settings};

/// A call, or the several that write one text between them.
pub struct Expected<'a> {
    pub key: String,
    pub phase: Phase,
    pub model: &'a str,
}

/// A key, taken apart.
pub struct Named<'a> {
    /// The key without its part number.
    pub whole: &'a str,
    /// None for the Lead and the chairman.
    pub seat: Option<&'a str>,
    /// The member whom a critique is of.
    pub subject: Option<&'a str>,
}

/// The calls that a run makes if all goes well, as far as its mode and plan tell. It needs no token counts, and so
/// leaves out the reading of long documents.
pub fn expected<'a>(settings: &'a Settings, mode: Mode, plan: Option<&Plan>) -> Vec<Expected<'a>> {
    let call = |phase, seat: &str, model| Expected { key: key(phase, seat), phase, model };
    let lead = |phase| call(phase, LEAD, settings.lead.model.as_str());
    let mut calls = Vec::new();
    match (mode, &settings.council) {
        (Mode::Auto, _) => calls.push(lead(Phase::Triage)),
        (Mode::Review | Mode::Light, Some(council)) => {
            for one in &council.members {
                calls.push(call(Phase::Answer, &one.name, &one.speaker.model));
                for other in council.members.iter().filter(|other| mode == Mode::Review && other.name != one.name) {
                    let critique = call(Phase::Critique, &one.name, &one.speaker.model);
                    calls.push(Expected { key: critique_key(&one.name, &other.name), ..critique });
                }
            }
            calls.push(Expected { model: &council.chairman.model, ..lead(Phase::Chair) });
        }
        (Mode::Experts, _) => {
            calls.extend(plan.is_none().then(|| lead(Phase::Plan)));
            let mut seats = settings.eligible_seats();
            seats.retain(|seat| plan.is_none_or(|plan| plan.routes.contains(&seat.name)));
            if !settings.plan_only {
                calls.extend(seats.iter().map(|seat| call(Phase::Consult, &seat.name, &seat.speaker.model)));
                calls.push(lead(if seats.is_empty() { Phase::Direct } else { Phase::Synthesis }));
            }
        }
        _ => calls.push(lead(Phase::Single)),
    }
    calls
}

impl<'a> Named<'a> {
    pub fn by(key: &'a str) -> Self {
        let whole = key.split('#').next().unwrap_or(key);
        let mut names = whole.split(':').skip(1);
        Self { whole, seat: names.next(), subject: names.next() }
    }
}
