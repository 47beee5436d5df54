//! The ways of going faster that leave the answer alone. Each can be turned off, to check it or to measure it.

use std::str::FromStr;

use anyhow::Result;
use strum::{EnumString, VariantArray, VariantNames};

use crate::{domain::text, refuse};

#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Lever {
    /// System prompts are restored from disk, not read.
    Snapshots,
    /// Calls decode together, and what their prompts share is read once.
    Batching,
    /// Text that a grammar forces is read in one pass.
    Forcing,
    Speculation,
    /// The next model's file is read while this one writes.
    Prefetch,
    /// The settings that `council tune` saved.
    Tuning,
    /// Our own attention, and product of 8-bit weights. Only on x86 Linux.
    Kernels,
}

/// All are on by default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Levers {
    off: Vec<Lever>,
}

impl Levers {
    pub fn without(off: &[Lever]) -> Self {
        Self { off: off.into() }
    }

    /// The reference path: one call at a time, and one pass for each token.
    pub fn plain() -> Self {
        Self::without(<Lever as VariantArray>::VARIANTS)
    }

    /// Also turns off those that `COUNCIL_WITHOUT` lists.
    pub(super) fn with_env(mut self) -> Result<Self> {
        let given = std::env::var("COUNCIL_WITHOUT").unwrap_or_default();
        for name in given.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let Ok(lever) = Lever::from_str(name) else {
                refuse!("COUNCIL_WITHOUT may list {}, not `{name}`", text::list(<Lever as VariantNames>::VARIANTS));
            };
            self.off.push(lever);
        }
        Ok(self)
    }

    pub fn has(&self, lever: Lever) -> bool {
        !self.off.contains(&lever)
    }
}
