use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{CallKey, is_default, text};

/// An answer whose confidence is above this is called confident.
pub const CONFIDENT: f64 = 0.8;

/// How the members' answers were settled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    /// The first answers, and then any rechecks.
    pub ballots: Vec<Ballot>,
    /// The place among them of the run's answer.
    pub chosen: usize,
    /// No conclusion led, so a judge read the answers and chose.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judged: bool,
    /// Measures agreement, not truth.
    pub confidence: f64,
}

/// One answer in a vote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// The call that wrote it.
    pub call: CallKey,
    /// Its short answer, if it has one.
    pub conclusion: Option<String>,
    /// An answer that was reasoned out first counts twice.
    pub weight: usize,
    /// Whether it is the run's answer, or reaches the same conclusion.
    pub agrees: bool,
}

impl Vote {
    pub fn agreeing(&self) -> usize {
        self.ballots.iter().filter(|ballot| ballot.agrees).count()
    }

    /// The agreement and any dissent, for a reader of the answer.
    pub fn describe(&self) -> String {
        let (agreeing, all, mut dissent) = (self.agreeing(), self.ballots.len(), IndexMap::<_, usize>::new());
        let others = self.ballots.iter().filter(|ballot| !ballot.agrees);
        others
            .filter_map(|ballot| ballot.conclusion.as_ref())
            .for_each(|other| *dissent.entry(other).or_default() += 1);
        let dissent = dissent.iter().map(|(other, count)| format!("{count} concluded “{other}”"));
        let dissent =
            Some(text::list(dissent)).filter(|list| !list.is_empty()).map(|list| format!(" Dissent: {list}."));
        let outcome = match self.judged {
            true => format!("The {all} answers had no short conclusion in common, so the best of them was chosen."),
            false => format!("{agreeing} of {all} answers reach this conclusion."),
        };
        let verdict = if self.confidence > CONFIDENT { "confident" } else { "not confident: check this answer" };
        format!("Confidence: {:.2}, {verdict}. {outcome}{}", self.confidence, dissent.unwrap_or_default())
    }
}
