use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// How a question is answered.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// The Lead plans, the seats answer apart, and the Lead synthesises
    Experts,
    /// Members answer apart, and think again only if they disagree
    Vote,
    /// Members answer apart and critique each other, and a blind chairman decides
    Review,
    /// A review with no critiques
    Light,
    /// The Lead answers alone, in one call
    Single,
    /// The Lead sorts the question, and one of the other modes answers it
    Auto,
}

impl Mode {
    /// The mode for a user who names none, and may have given stakes or a council.
    pub fn implied(stakes_given: bool, council_given: bool) -> Self {
        match (stakes_given, council_given) {
            (true, _) => Self::Auto,
            (false, true) => Self::Review,
            (false, false) => Self::Experts,
        }
    }

    pub fn needs_council(self) -> bool {
        matches!(self, Self::Vote | Self::Review | Self::Light | Self::Auto)
    }
}

/// What rides on a question, which picks its mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Stakes {
    Low,
    Medium,
    High,
}

impl Stakes {
    pub(crate) fn mode(self) -> Mode {
        match self {
            Self::Low => Mode::Single,
            Self::Medium => Mode::Light,
            Self::High => Mode::Review,
        }
    }
}

/// What `--mode auto` chose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Triage {
    pub mode: Mode,
    pub reason: String,
}
