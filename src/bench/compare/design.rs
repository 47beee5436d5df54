//! What a sweep is asked to do.

use jiff::Timestamp;

use super::ModeSetup;
use crate::{
    cabinet::{Case, Model, digest},
    domain::{Document, Settings},
    runs::{Contender, Sweep, Trial},
};

pub struct Design {
    pub cases: Vec<Case>,
    /// Every case is asked about these.
    pub documents: Vec<Document>,
    pub modes: Vec<ModeSetup>,
    pub repeats: usize,
    pub seed: Option<u64>,
    pub max_tokens: Option<usize>,
    /// The most cases that a mode takes through its models together.
    pub batch: usize,
}

impl Design {
    pub(super) fn settings(&self, setup: &ModeSetup, seed: u64) -> Settings {
        Settings { documents: self.documents.clone(), ..setup.settings(seed, self.max_tokens) }
    }

    /// Differs if anything that decides the results does.
    fn digest(&self) -> String {
        let modes: Vec<_> = self.modes.iter().map(|setup| (&setup.name, setup.mode, self.settings(setup, 0))).collect();
        let models =
            self.modes.iter().filter(|setup| setup.paid.is_none()).flat_map(|setup| setup.cabinet.models.values());
        let models: Vec<_> = models.map(model_digest).collect();
        digest::key(&(&self.cases, modes, models, self.repeats, self.seed, self.batch))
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

/// Of what decides a model's replies and is not in a run's settings.
fn model_digest(model: &Model) -> String {
    let source = (model.source(), model.shown_endpoint(), &model.served_name, &model.sha256, model.quantize);
    let reasoning = (model.thinking, model.thinking_budget, &model.reasoning);
    digest::key(&(source, reasoning, model.server, &model.template, model.context))
}
