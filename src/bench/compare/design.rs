//! What a sweep is asked to do.

use jiff::Timestamp;

use super::ModeSetup;
use crate::{
    cabinet::{Case, Model, digest},
    runs::{Contender, Sweep, Trial},
};

pub struct Design {
    pub cases: Vec<Case>,
    pub modes: Vec<ModeSetup>,
    pub repeats: usize,
    pub seed: Option<u64>,
    pub max_tokens: Option<usize>,
    /// The most cases that a mode takes through its models together.
    pub batch: usize,
}

impl Design {
    fn digest(&self) -> String {
        let modes: Vec<_> =
            self.modes.iter().map(|setup| (&setup.name, setup.mode, setup.settings(0, self.max_tokens))).collect();
        let models =
            self.modes.iter().filter(|setup| setup.paid.is_none()).flat_map(|setup| setup.cabinet.models.values());
        let describe = |model: &Model| {
            let place =
                (model.shown_endpoint(), &model.served_name, &model.path, &model.repo, &model.revision, &model.file);
            let key = digest::key(&(
                place,
                &model.sha256,
                model.quantize,
                &model.template,
                model.context,
                model.thinking_budget,
            ));
            // Sweeps of format 1 have no `thinking`, and must keep their keys.
            model.thinking.map_or(key.clone(), |thinking| digest::key(&(key, thinking)))
        };
        let key = digest::key(&(&self.cases, modes, models.map(describe).collect::<Vec<_>>(), self.repeats, self.seed));
        if self.batch > 1 { digest::key(&(key, self.batch)) } else { key }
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
                seconds: None,
                skipped: None,
            }));
        }
        let contender = |setup: &ModeSetup| Contender::new(&setup.name, setup.mode, &setup.settings(0, None));
        Sweep {
            id: format!("{}-{:09}", created.strftime("%Y%m%d-%H%M%S"), created.subsec_nanosecond()),
            created,
            design: self.digest(),
            from_page: Some(false),
            finished: false,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..).into()),
            repeats: self.repeats,
            modes: self.modes.iter().map(contender).collect(),
            cases: self.cases.clone(),
            trials,
        }
    }
}
