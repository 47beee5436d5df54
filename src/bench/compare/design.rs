//! What a sweep is asked to do.

use jiff::Timestamp;

use super::Setup;
use crate::{
    cabinet::{Case, digest},
    runs::{Contender, Sweep, Trial},
};

pub struct Design {
    pub cases: Vec<Case>,
    pub modes: Vec<Setup>,
    pub repeats: usize,
    pub seed: Option<u64>,
    pub max_tokens: Option<usize>,
}

impl Design {
    fn digest(&self) -> String {
        let modes: Vec<_> =
            self.modes.iter().map(|setup| (&setup.name, setup.mode, setup.settings(0, self.max_tokens))).collect();
        digest::key(&(&self.cases, modes, self.repeats, self.seed))
    }

    /// A sweep with every trial still to make.
    pub(super) fn sweep(&self) -> Sweep {
        let created = Timestamp::now();
        let mut trials = Vec::new();
        for (repeat, case) in (0..self.repeats).flat_map(|repeat| self.cases.iter().map(move |case| (repeat, case))) {
            trials.extend(self.modes.iter().map(|setup| Trial {
                case: case.id.clone(),
                mode: setup.name.clone(),
                repeat,
                run: None,
                skipped: None,
            }));
        }
        let contender = |setup: &Setup| Contender::new(&setup.name, setup.mode, &setup.settings(0, None));
        Sweep {
            id: format!("{}-{:09}", created.strftime("%Y%m%d-%H%M%S"), created.subsec_nanosecond()),
            created,
            design: self.digest(),
            finished: false,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            repeats: self.repeats,
            modes: self.modes.iter().map(contender).collect(),
            cases: self.cases.clone(),
            trials,
        }
    }
}
