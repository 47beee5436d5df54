use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Critical,
    Major,
    Minor,
    None,
}

/// A review so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// In the order of their letters, which is the order that the chairman saw.
    pub responses: Vec<Response>,
    pub verdict: Option<Verdict>,
}

/// A member's answer, with what the others made of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub letter: char,
    pub member: String,
    /// As the others saw it, with self-identification removed.
    pub text: String,
    pub conclusion: String,
    /// The share of the members that back its conclusion, its author included.
    pub confidence: f64,
    /// A critique that failed is absent.
    pub critiques: Vec<Critique>,
    /// From 0 to 100.
    pub score: u32,
    /// 1 is best, and ties share a rank.
    pub rank: usize,
    pub acceptable: bool,
}

/// One member's view of another's response.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Critique {
    pub critic: String,
    pub text: String,
    pub agrees: bool,
    pub severity: Severity,
}

/// The chairman's decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub consensus: String,
    pub conflicts: String,
    pub dissent: String,
    pub conclusion: String,
    /// The letters of the responses that reach the same conclusion.
    pub agrees_with: Vec<char>,
    /// Measures agreement, not truth.
    pub confidence: f64,
    /// The chairman's, worst first. They are a model's opinion, unlike a run's own `findings`.
    pub findings: Vec<Problem>,
}

/// A fault that the chairman finds in the matter under review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub severity: Severity,
    pub text: String,
    pub confidence: f64,
    pub recommendation: String,
}

impl Review {
    /// All of its prose.
    pub(crate) fn texts_mut(&mut self) -> Vec<&mut String> {
        let mut texts = Vec::new();
        for Response { text, conclusion, critiques, .. } in &mut self.responses {
            texts.extend([text, conclusion].into_iter().chain(critiques.iter_mut().map(|critique| &mut critique.text)));
        }
        for Verdict { consensus, conflicts, dissent, conclusion, findings, .. } in self.verdict.iter_mut() {
            texts.extend([consensus, conflicts, dissent, conclusion]);
            texts.extend(findings.iter_mut().flat_map(|problem| [&mut problem.text, &mut problem.recommendation]));
        }
        texts
    }
}
