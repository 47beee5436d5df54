use std::{fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// The `seat` of the Lead's calls, and of the chairman's.
pub const LEAD: &str = "lead";
pub const CHAIRMAN: &str = "chairman";
const CORRECTION: &str = "+correction";

/// The step of a protocol that a call is for. Within a run, a phase builds only on earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Triage,
    Plan,
    Consult,
    /// Notes on one part of documents that are too long to take at once.
    Read,
    Synthesis,
    Direct,
    Single,
    Answer,
    /// A member's further answer, in a vote that the first ones did not settle.
    Recheck,
    /// A choice among answers that have no conclusion in common.
    Judge,
    Critique,
    Chair,
}

impl Phase {
    /// Whether this phase writes the run's answer.
    pub fn answers(self) -> bool {
        matches!(self, Self::Synthesis | Self::Direct | Self::Single | Self::Chair)
    }

    /// Whether it answers the question or a part of it, which is what a user can have done again.
    pub fn speaks(self) -> bool {
        self.answers() || matches!(self, Self::Consult | Self::Answer | Self::Recheck)
    }

    /// Whether its calls are made only if members disagree.
    pub fn is_escalation(self) -> bool {
        matches!(self, Self::Recheck | Self::Judge)
    }

    /// Its place in the order of phases.
    pub fn order(self) -> u8 {
        self as u8
    }
}

/// Names a call: unique in its run, and the same in every run that makes that call.
///
/// It reads as the string that records hold, `PHASE[:SEAT[:SUBJECT]][#PART][+correction]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CallKey {
    text: String,
    phase: Phase,
    seat: Option<String>,
    subject: Option<String>,
    part: Vec<usize>,
    /// Which of several runs that share a round it belongs to. It is no part of the text.
    pub(crate) run: usize,
}

impl CallKey {
    /// `seat` counts only in a phase that has a call for each of several.
    pub(crate) fn new(phase: Phase, seat: &str) -> Self {
        let seat =
            matches!(phase, Phase::Consult | Phase::Answer | Phase::Recheck | Phase::Critique).then(|| seat.into());
        Self::of(phase, seat, None, Vec::new())
    }

    pub(crate) fn critique(critic: &str, subject: &str) -> Self {
        Self::of(Phase::Critique, Some(critic.into()), Some(subject.into()), Vec::new())
    }

    /// The key of one of the calls that share this one's job, or with no numbers, of the job itself.
    pub(crate) fn with_part(&self, numbers: &[usize]) -> Self {
        Self::of(self.phase, self.seat.clone(), self.subject.clone(), numbers.into())
    }

    /// The key of the call in which this one's wrong figures are sent back.
    pub(crate) fn correction(&self) -> Self {
        Self { text: format!("{}{CORRECTION}", self.text), ..self.clone() }
    }

    pub fn is_correction(&self) -> bool {
        self.text.ends_with(CORRECTION)
    }

    fn of(phase: Phase, seat: Option<String>, subject: Option<String>, part: Vec<usize>) -> Self {
        let mut text = phase.to_string();
        text.extend(seat.iter().chain(&subject).map(|name| format!(":{name}")));
        text.extend(part.iter().enumerate().map(|(at, number)| format!("{}{number}", if at == 0 { '#' } else { '.' })));
        Self { text, phase, seat, subject, part, run: 0 }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// None for the Lead, the reader and the chairman.
    pub fn seat(&self) -> Option<&str> {
        self.seat.as_deref()
    }

    /// The member whom a critique is of.
    pub fn subject(&self) -> Option<&str> {
        self.subject.as_deref()
    }

    /// Counted from 1. Empty unless several calls share a job.
    pub fn part(&self) -> &[usize] {
        &self.part
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for CallKey {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        if let Some(corrected) = text.strip_suffix(CORRECTION) {
            return Ok(Self::try_from(corrected.to_owned())?.correction());
        }
        let (names, part) = text.split_once('#').unwrap_or((&text, ""));
        let mut names = names.split(':').map(String::from);
        let phase = Phase::from_str(&names.next().unwrap_or_default())?;
        Ok(Self::of(
            phase,
            names.next(),
            names.next(),
            part.split_terminator('.').map(str::parse).collect::<Result<_, _>>()?,
        ))
    }
}

impl From<CallKey> for String {
    fn from(key: CallKey) -> Self {
        key.text
    }
}

impl Deref for CallKey {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl PartialEq<&str> for CallKey {
    fn eq(&self, other: &&str) -> bool {
        self.text == *other
    }
}

impl fmt::Display for CallKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_stored_as_format_1_spells_it() {
        for (key, text) in [
            (CallKey::new(Phase::Chair, CHAIRMAN), "chair"),
            (CallKey::new(Phase::Plan, LEAD).with_part(&[2]), "plan#2"),
            (CallKey::new(Phase::Read, "reader").with_part(&[1, 30]), "read#1.30"),
            (CallKey::new(Phase::Consult, "tax.uk").with_part(&[3]), "consult:tax.uk#3"),
            (CallKey::new(Phase::Consult, "tax").with_part(&[3]).correction(), "consult:tax#3+correction"),
            (CallKey::critique("member-1", "member-2"), "critique:member-1:member-2"),
        ] {
            assert_eq!(serde_json::to_value(&key).unwrap(), text);
            assert_eq!(serde_json::from_value::<CallKey>(text.into()).unwrap(), key);
        }
    }
}
