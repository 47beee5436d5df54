//! The names that `--modes` takes.

use anyhow::Result;
use clap::ValueEnum;

use crate::{
    bench::anthropic::Anthropic,
    cabinet::{Cabinet, Config},
    domain::{Mode, Settings, text},
    refuse,
};

/// The paid modes are not among them: those run only when they are named.
pub const USUAL_MODES: [&str; 4] = ["local-council", "local-single", "gptoss-council", "gptoss-single"];

/// One call without the calculator, and one with thinking: the baselines that show what the council itself adds.
const PLAIN: &str = "local-plain";
const THINKING: &str = "local-thinking";

/// Each named mode with its protocol, and its cabinet unless that is the chosen one.
const NAMED: [(&str, Mode, Option<&str>); 8] = [
    ("local-council", Mode::Experts, None),
    ("local-single", Mode::Single, None),
    (PLAIN, Mode::Single, None),
    (THINKING, Mode::Single, None),
    ("gptoss-council", Mode::Experts, Some("gpt-oss")),
    ("gptoss-single", Mode::Single, Some("gpt-oss")),
    ("opus-council", Mode::Experts, None),
    ("opus-single", Mode::Single, None),
];

/// A mode of a sweep, resolved.
#[derive(Clone, Debug)]
pub struct ModeSetup {
    pub name: String,
    pub mode: Mode,
    pub cabinet: Cabinet,
    /// A paid model that plays every part. The cabinet then gives only its seats and their prompts.
    pub paid: Option<String>,
}

impl ModeSetup {
    /// `cabinet` and `council` are the user's choices, for the modes that leave them open.
    pub fn named(name: &str, config: &Config, cabinet: Option<&str>, council: Option<&str>) -> Result<Self> {
        let usual = NAMED.iter().find(|(known, ..)| *known == name).map(|(_, mode, own)| (*mode, *own));
        let (protocol, own) = name.split_once(':').map_or((name, None), |(mode, cabinet)| (mode, Some(cabinet)));
        let Some((mode, own)) = usual.or(Mode::from_str(protocol, false).ok().map(|mode| (mode, own))) else {
            refuse!(
                "there is no mode `{name}`; choose from {}, or give MODE:CABINET with MODE one of {}",
                text::list(NAMED.map(|(name, ..)| name)),
                text::list(Mode::value_variants().iter().map(Mode::to_string))
            );
        };
        let cabinet = config.cabinet_for(mode, own.or(cabinet), council)?;
        let paid = (usual.is_some() && name.starts_with("opus-")).then(|| config.prices().model);
        Ok(Self { name: name.into(), mode, cabinet, paid })
    }

    pub(super) fn settings(&self, seed: u64, max_tokens: Option<usize>) -> Settings {
        let usual = self
            .paid
            .as_ref()
            .map_or_else(|| self.cabinet.settings(), |model| Anthropic::settings(&self.cabinet, model));
        let thinking = (self.name == THINKING).then_some(true);
        Settings { seed, max_tokens, thinking, without_calculator: self.name == PLAIN, ..usual }
    }
}
