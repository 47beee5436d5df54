use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Document, Earlier, MatterContext, ModelChoice, Plan, Sampling, Stakes, is_default};

/// A model as a protocol sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Speaker {
    pub model: String,
    pub sampling: Sampling,
    /// The backbone's training cutoff, from `models.toml`, since models misreport their own.
    pub cutoff: Option<String>,
    /// Takes the place of the default limits on its answers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_tokens: Option<usize>,
}

/// A specialist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seat {
    pub name: String,
    /// What the planner routes by.
    pub description: String,
    pub prompt: String,
    pub speaker: Speaker,
}

/// Who answers and who chairs in a vote or a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Council {
    pub name: String,
    pub members: Vec<Member>,
    pub chairman: Speaker,
    pub critique_prompt: String,
    pub chair_prompt: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub judge_prompt: String,
    /// Whether the verdict is followed by a list of problems, in place of an explanation.
    pub findings: bool,
    /// A member that makes no progress for this long is dropped.
    pub stall_seconds: f64,
}

/// One of those who answer and critique in a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// `member-1` and so on.
    pub name: String,
    pub role: Option<String>,
    /// The system prompt for its answer.
    pub prompt: String,
    pub speaker: Speaker,
}

impl Council {
    /// A majority of the members, and at least two.
    pub fn quorum(&self) -> usize {
        (self.members.len() / 2 + 1).max(2)
    }
}

/// The Lead's system prompts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompts {
    pub triage: String,
    pub plan: String,
    pub synthesis: String,
    pub direct: String,
    pub single: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub read: String,
}

/// Everything besides the question that decides a run's calls, so that a record stands alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub cabinet: String,
    /// Shown wherever the cabinet is named, such as that its seats are not specialists.
    pub cabinet_note: Option<String>,
    /// How `--model` made the cabinet from another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub choice: Option<ModelChoice>,
    pub lead: Speaker,
    pub seats: Vec<Seat>,
    pub prompts: Prompts,
    pub seed: u64,
    /// The user's limit for each seat's answer and the final one.
    pub max_tokens: Option<usize>,
    /// A client's. The final answer ends before the first of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop_strings: Vec<String>,
    /// Routes fixed by the user. The Lead still writes the sub-questions.
    pub routes: Option<Vec<String>>,
    /// A plan given by the user, in place of the Lead's.
    pub plan: Option<Plan>,
    pub plan_only: bool,
    /// Present in the modes that may hold a vote or a review.
    pub council: Option<Council>,
    /// Set by the user, in place of the Lead's triage.
    pub stakes: Option<Stakes>,
    /// Private details are masked in the record and the events. The models still see them.
    pub redact: bool,
    /// Seats and the Lead write the parts of their answers at the same time.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fast: bool,
    /// Set by the user, in place of each model's `thinking`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub thinking: Option<bool>,
    /// No figure is computed or sent back for correction, as behind a plain server. It is for baselines.
    #[serde(default, skip_serializing_if = "is_default")]
    pub without_calculator: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub documents: Vec<Document>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier: Option<Earlier>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub matter: Option<MatterContext>,
    /// The user's notes to seats that were asked again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub corrections: IndexMap<String, String>,
}

impl Settings {
    /// Short enough to type, and exact in any reader of JSON.
    pub(crate) fn random_seed() -> u64 {
        fastrand::u32(..).into()
    }

    pub(crate) fn matter_name(&self) -> Option<&str> {
        self.matter.as_ref().map(|matter| matter.name.as_str())
    }

    /// The matter's standing facts.
    pub(crate) fn facts(&self) -> &[String] {
        self.matter.as_ref().map_or(&[], |matter| &matter.facts)
    }

    /// A follow-up that the Lead answers alone if it can.
    pub(crate) fn is_lead_first(&self) -> bool {
        self.earlier.as_ref().is_some_and(|earlier| earlier.lead_first)
    }

    pub(crate) fn has_passages(&self) -> bool {
        self.documents.iter().any(|document| !document.passages.is_empty())
    }

    pub fn seat_names(&self) -> Vec<&str> {
        self.seats.iter().map(|seat| seat.name.as_str()).collect()
    }

    /// The seats that this run may consult, in the cabinet's order.
    pub fn eligible_seats(&self) -> Vec<&Seat> {
        let fixed = self.plan.as_ref().map(|plan| &plan.routes).or(self.routes.as_ref());
        self.seats.iter().filter(|seat| fixed.is_none_or(|routes| routes.contains(&seat.name))).collect()
    }
}
