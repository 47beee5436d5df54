use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{is_default, text};

const MOST_POINTS: usize = 8;

/// The Lead's step back from the question: who is asked what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(default)]
    pub core_question: String,
    #[serde(default)]
    pub rationale: String,
    pub routes: Vec<String>,
    pub sub_questions: IndexMap<String, String>,
    #[serde(default)]
    pub requires_recency_disclosure: bool,
    #[serde(default)]
    pub recency_notes: String,
    /// By seat. Under `--fast` each is answered in a call of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub points: IndexMap<String, Vec<String>>,
}

impl Plan {
    /// Checks that each route is one of `seats` and has exactly one sub-question.
    pub fn validate(&self, seats: &[&str]) -> Result<()> {
        for (index, route) in self.routes.iter().enumerate() {
            ensure!(seats.contains(&route.as_str()), "there is no seat `{route}`; the seats are {}", text::list(seats));
            ensure!(!self.routes[..index].contains(route), "`{route}` is routed twice");
            let asked = self.sub_questions.get(route).is_some_and(|question| !question.trim().is_empty());
            ensure!(asked, "`{route}` is routed but has no sub-question");
        }
        for seat in self.sub_questions.keys() {
            ensure!(self.routes.contains(seat), "`{seat}` has a sub-question but is not in `routes`");
        }
        for (seat, points) in &self.points {
            ensure!(self.routes.contains(seat), "`{seat}` has points but is not in `routes`");
            ensure!(points.len() <= MOST_POINTS, "`{seat}` has over {MOST_POINTS} points");
            ensure!(points.iter().all(|point| !point.trim().is_empty()), "`{seat}` has an empty point");
        }
        Ok(())
    }
}
