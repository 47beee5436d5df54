use std::{
    collections::BTreeMap,
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{
    Build, Call, Earlier, Finding, Mode, PassageId, Phase, Plan, Ranking, Review, Settings, Stop, Triage, Vote,
    citation, is_default,
    text::{counted, shorten},
};

/// The version of the record's format.
pub const FORMAT: u32 = 1;

/// How a run ended. `Degraded` has an answer, and warnings that say what it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Running,
    Complete,
    Degraded,
    Failed,
    Interrupted,
}

/// How much a warning takes from the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// The run is still complete.
    Marked,
    Degraded,
    /// Degraded because a whole part is absent, which is said above the answer wherever it goes.
    Missing,
}

/// Something that was cut, is missing or may mislead.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    pub weight: Weight,
    pub text: String,
}

/// What a run was allowed, was expected to use, and used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Memory {
    /// The budget in force at the predicted peak.
    pub budget_bytes: u64,
    /// The largest prediction made before a load or call of this run.
    pub predicted_peak_bytes: u64,
    /// The process's peak resident memory, as the system reports it.
    pub measured_peak_bytes: u64,
}

/// One reading of a model's weights into memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub model: String,
    pub bytes: u64,
    pub seconds: f64,
    /// When it began, in seconds from the start of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<f64>,
}

/// macOS's thermal pressure levels, coolest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Pressure {
    Nominal,
    Moderate,
    Heavy,
    Trapping,
    Sleeping,
}

/// The gap between two calls. A pressure is absent where it cannot be read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// The key of the call that followed.
    pub before: String,
    pub pressure: Option<Pressure>,
    pub pressure_after: Option<Pressure>,
    pub seconds: f64,
}

/// The record of one question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub format: u32,
    pub id: String,
    pub created: Timestamp,
    pub mode: Mode,
    pub question: String,
    /// The built-in case that gave the question.
    pub case: Option<String>,
    /// The runs that this one redoes or follows up, and whose text it holds. The nearest is last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ancestors: Vec<String>,
    pub status: Status,
    /// Why a failed run failed.
    pub error: Option<String>,
    pub warnings: Vec<String>,
    pub triage: Option<Triage>,
    pub plan: Option<Plan>,
    pub review: Option<Review>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub vote: Option<Vote>,
    pub answer: Option<String>,
    /// The answer in a number, a letter or a few words, where it has such a form.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conclusion: Option<String>,
    pub findings: Vec<Finding>,
    /// What goes under the answer: the findings in short, and what nobody read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<String>,
    /// The passages that each seat and the Lead were given. Absent where every model read all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub passages_read: IndexMap<String, Vec<PassageId>>,
    /// Each seat's best matches. They are kept so that a resumed run chooses as it did before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rankings: IndexMap<String, Ranking>,
    pub calls: Vec<Call>,
    /// Wall-clock time so far.
    pub seconds: f64,
    /// That is not the time of one whole question, since it was one of a batch or a redo.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untimed: bool,
    pub memory: Memory,
    pub loads: Vec<Load>,
    pub pauses: Vec<Pause>,
    pub settings: Settings,
    pub build: Build,
}

impl Run {
    /// A run with no calls yet. Ids sort by age.
    pub fn new(mode: Mode, question: &str, settings: Settings) -> Self {
        let created = Timestamp::now();
        Self {
            format: FORMAT,
            id: new_id(created),
            created,
            mode,
            question: question.trim().into(),
            case: None,
            ancestors: Vec::new(),
            status: Status::Running,
            error: None,
            warnings: Vec::new(),
            triage: None,
            plan: None,
            review: None,
            vote: None,
            answer: None,
            conclusion: None,
            findings: Vec::new(),
            notes: Vec::new(),
            passages_read: IndexMap::new(),
            rankings: IndexMap::new(),
            calls: Vec::new(),
            seconds: 0.0,
            untimed: false,
            memory: Memory::default(),
            loads: Vec::new(),
            pauses: Vec::new(),
            settings,
            build: Build::current(),
        }
    }

    /// A run of a question of ordinary length, for planning memory before there is a real one.
    pub fn sample(mode: Mode, settings: Settings) -> Self {
        Self::new(mode, &"word ".repeat(150), settings)
    }

    /// The mode that answers, which for `auto` is known only after the triage.
    pub fn chosen_mode(&self) -> Mode {
        self.triage.as_ref().map_or(self.mode, |triage| triage.mode)
    }

    /// The ids of its conversation's earlier turns, oldest first.
    pub fn turns(&self) -> Vec<String> {
        match &self.settings.earlier {
            // A record of 0.1.0 does not tell a turn from a redo.
            Some(earlier) if earlier.runs.is_empty() => self.ancestors.clone(),
            earlier => earlier.iter().flat_map(|earlier| earlier.runs.clone()).collect(),
        }
    }

    /// The sentence that says which matter, earlier turns and files go with the question, if any do.
    pub fn carried(&self) -> Option<String> {
        const MOST_NAMED: usize = 8;
        let (settings, mut parts) = (&self.settings, Vec::new());
        parts.extend(settings.matter.as_ref().map(|matter| match matter.facts.len() {
            0 => format!("the matter {}", matter.name),
            facts => format!("the matter {} and its {}", matter.name, counted(facts, "standing fact")),
        }));
        parts.extend(settings.earlier.as_ref().and_then(|Earlier { questions, .. }| {
            Some(format!("{}, up to “{}”", counted(questions.len(), "earlier turn"), shorten(questions.last()?, 60)))
        }));
        let names: Vec<_> = settings.documents.iter().map(|document| document.name.as_str()).collect();
        let (named, others) = names.split_at(names.len().min(MOST_NAMED));
        parts.extend(named.iter().map(|name| name.to_string()));
        parts.extend((!others.is_empty()).then(|| counted(others.len(), "more document")));
        let changes = settings.earlier.iter().flat_map(|earlier| &earlier.document_changes);
        let changes: String = changes.map(|change| format!(" {change}")).collect();
        (!parts.is_empty()).then(|| format!("With this question: {}.{changes}", parts.join("; ")))
    }

    /// How far the members agree with the answer, from 0 to 1, if they had a say.
    pub fn confidence(&self) -> Option<f64> {
        let verdict = self.review.as_ref().and_then(|review| review.verdict.as_ref());
        self.vote.as_ref().map(|vote| vote.confidence).or(verdict.map(|verdict| verdict.confidence))
    }

    /// The same in words, which go under the answer wherever it is shown.
    pub fn agreement(&self) -> Option<String> {
        let of_review = || {
            let (verdict, council) = (self.review.as_ref()?.verdict.as_ref()?, self.settings.council.as_ref()?);
            let (agreeing, members) = (verdict.agrees_with.len(), council.members.len());
            Some(format!(
                "Confidence: {:.2}. The verdict agrees with {agreeing} of {members} members.",
                verdict.confidence
            ))
        };
        let agreement = self.vote.as_ref().map(Vote::describe).or_else(of_review)?;
        Some(format!("{agreement} This measures agreement, not truth."))
    }

    /// What a seat or a member answered, with its parts in order. None if it has given nothing to use.
    pub fn contribution(&self, seat: &str) -> Option<String> {
        Some(citation::spell_out(&self.as_written(seat)?, &self.settings.documents))
    }

    /// The same for another model to read, with passages cited by number.
    pub(crate) fn as_written(&self, seat: &str) -> Option<String> {
        let own = |call: &&Call| call.seat == seat && matches!(call.phase, Phase::Consult | Phase::Answer);
        let first = self.calls.iter().filter(own).filter(|call| !call.key.is_correction());
        let parts: BTreeMap<_, _> =
            first.filter_map(|call| Some((&call.key, self.corrected(call).usable().ok()?))).collect();
        (!parts.is_empty()).then(|| parts.into_values().collect::<Vec<_>>().join("\n\n"))
    }

    /// The call that wrote this one's text again without its wrong figures, if that is whole, or else itself.
    pub fn corrected<'a>(&'a self, call: &'a Call) -> &'a Call {
        // A model may only apologise, in place of writing it all again.
        let is_whole = |again: &&Call| again.stop == Stop::End && 4 * again.output.len() >= call.output.len();
        self.finished(&call.key.correction()).filter(is_whole).unwrap_or(call)
    }

    /// The call with this key, if it ran to its own end, good or bad.
    pub fn finished(&self, key: &str) -> Option<&Call> {
        self.calls.iter().rfind(|call| call.key == key && call.stop != Stop::Cancelled)
    }
}

/// Ends in a count from a random start, so that runs made in one instant differ and keep their order.
fn new_id(created: Timestamp) -> String {
    static COUNT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..0x800).into());
    let count = COUNT.fetch_add(1, Ordering::Relaxed) % 0x1000;
    format!("{}-{:03}{count:03x}", created.strftime("%Y%m%d-%H%M%S"), created.subsec_millisecond())
}
