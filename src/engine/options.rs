//! How an engine is set up, and which models it is asked to run.

use std::str::FromStr;

use anyhow::Result;
use strum::{EnumString, VariantArray, VariantNames};

use crate::{cabinet::Model, domain::text, refuse};

#[derive(Clone, Debug, Default)]
pub struct EngineOptions {
    /// Replaces the default budget, up to the machine's hard limits.
    pub memory_budget: Option<u64>,
    pub optimizations: Optimizations,
}

/// The models that the next rounds may call.
#[derive(Clone, Debug, Default)]
pub struct WorkingSet {
    pub models: Vec<Model>,
    /// The model that stays loaded while others swap.
    pub pinned: Option<String>,
    /// The others may be called again, so they stay loaded for as long as they fit.
    pub keep_warm: bool,
}

impl WorkingSet {
    pub fn of<'a>(models: impl IntoIterator<Item = &'a Model>) -> Self {
        Self { models: models.into_iter().cloned().collect(), ..Self::default() }
    }
}

/// What `COUNCIL_WITHOUT` can turn off, by these names. All but the calculator change logits only by rounding.
#[derive(Clone, Copy, Debug, PartialEq, EnumString, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Optimization {
    #[strum(serialize = "snapshots")]
    DiskPrefixCache,
    /// Batched decoding, with shared prefixes prefilled once.
    Batching,
    /// Tokens that a grammar forces share one forward pass.
    #[strum(serialize = "forcing")]
    JumpForward,
    Speculation,
    /// The next model's file is read into the page cache while this one decodes.
    Prefetch,
    /// The context parameters that `council tune` saved.
    Tuning,
    Kernels,
    /// Each request's reviser.
    Calculator,
}

/// All are on by default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Optimizations {
    off: Vec<Optimization>,
}

impl Optimizations {
    pub fn without(off: &[Optimization]) -> Self {
        Self { off: off.into() }
    }

    /// The reference path: one call at a time, and one forward pass for each token.
    pub fn plain() -> Self {
        let all = <Optimization as VariantArray>::VARIANTS.iter().copied();
        Self { off: all.filter(|optimization| *optimization != Optimization::Calculator).collect() }
    }

    /// Also turns off those that `COUNCIL_WITHOUT` lists.
    pub(super) fn with_env(mut self) -> Result<Self> {
        let given = std::env::var("COUNCIL_WITHOUT").unwrap_or_default();
        for name in given.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            let Ok(optimization) = Optimization::from_str(name) else {
                let known = text::list(<Optimization as VariantNames>::VARIANTS);
                refuse!("COUNCIL_WITHOUT may list {known}, not `{name}`");
            };
            self.off.push(optimization);
        }
        Ok(self)
    }

    /// Turns off whatever `other` has off, too.
    pub(super) fn and(&self, other: &Self) -> Self {
        Self { off: [&self.off[..], &other.off].concat() }
    }

    pub fn has(&self, optimization: Optimization) -> bool {
        !self.off.contains(&optimization)
    }
}

/// Whether `COUNCIL_COSTS` says to plan speculation as a device would whose speed its memory bandwidth sets.
pub(super) fn assumes_bandwidth() -> Result<bool> {
    match std::env::var("COUNCIL_COSTS").unwrap_or_default().trim() {
        "" | "measured" => Ok(false),
        "bandwidth" => Ok(true),
        other => refuse!("COUNCIL_COSTS must be `measured` or `bandwidth`, not `{other}`"),
    }
}
