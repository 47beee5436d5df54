//! Times a model through the same context and sampler that answer questions.

use std::time::Instant;

use anyhow::Result;
use llama_cpp_2::token::LlamaToken;

use super::{
    Engine, Planner,
    context::{Context, Extent, Setup},
    costs::Costs,
    inventory::{Entry, ModelFile},
    residency::Need,
    sampler::Sampler,
    stage::Stage,
};
use crate::domain::{Cancel, Sink};

/// One loaded model with a context of one sequence.
pub struct Meter<'a> {
    context: Context<'a>,
    draft: Option<Context<'a>>,
    file: &'a ModelFile,
    can_rewind: bool,
    setup: Setup,
    sampler: Sampler,
    /// Ordinary prose, repeated as far as needed.
    prose: Vec<LlamaToken>,
    next: LlamaToken,
    cancel: Cancel,
}

impl Engine {
    /// Loads these models together, each with a context of `tokens` and its share of the threads.
    /// They must be different files. Gives None if they do not all fit.
    pub fn meters(
        &mut self,
        models: &[&str],
        tokens: usize,
        prose: &str,
        cancel: &Cancel,
        sink: Sink<'_>,
    ) -> Result<Option<Vec<Meter<'_>>>> {
        let Self { planner: Planner { inventory, loader, options, .. }, voices, .. } = self;
        let entries = models.iter().map(|model| inventory.entry(model)).collect::<Result<Vec<_>>>()?;
        let needs: Vec<_> = entries.iter().map(|entry| Need::new(entry.file, tokens)).collect();
        let usual = std::mem::replace(&mut loader.residency.side_by_side, true);
        let step = loader.advance(&inventory.files, &needs, cancel, sink);
        loader.residency.side_by_side = usual;
        if step.map_err(|blocked| blocked.cause)?.groups.len() < needs.len() {
            return Ok(None);
        }
        let stage = Stage { inventory, voices, loader, levers: &options.levers, models: models.len() };
        let meter = |entry: &Entry| {
            let (context, draft, setup) = stage.contexts(entry.file, Extent { sequences: 1, tokens }, false)?;
            let prose = stage.voices.chat(entry).vocabulary.encode_plain(prose);
            Ok(Meter {
                context,
                draft,
                file: &stage.inventory.files[entry.file],
                can_rewind: stage.voices.can_rewind(entry.file),
                setup,
                sampler: Sampler::new(entry.model.sampling, 0),
                next: prose[0],
                prose,
                cancel: cancel.clone(),
            })
        };
        entries.into_iter().map(meter).collect::<Result<_>>().map(Some)
    }
}

impl Planner {
    /// Runs a model with this setup from now on, and forgets the costs that were measured of it.
    pub fn try_setup(&mut self, model: &str, setup: Setup) -> Result<()> {
        let file = self.file_number(model)?;
        self.inventory.files[file].tuning().start_afresh(setup);
        self.loader.residency.files[file].keeps_scores = !setup.flash_attention;
        Ok(())
    }

    /// Keeps a model's setup and costs for later engines on this machine.
    pub fn save_tuning(&self, model: &str) -> Result<()> {
        self.inventory.files[self.file_number(model)?].tuning().save()
    }
}

impl Meter<'_> {
    /// Reads `count` more tokens and picks the next. Returns the seconds taken.
    pub fn prefill(&mut self, count: usize) -> Result<f64> {
        let (tokens, started): (Vec<_>, _) = (self.prose.iter().copied().cycle().take(count).collect(), Instant::now());
        if count > 0 {
            self.read(&tokens)?;
        }
        Ok(started.elapsed().as_secs_f64())
    }

    /// Writes `count` tokens, whether or not the model would stop. Returns the seconds taken.
    pub fn decode(&mut self, count: usize) -> Result<f64> {
        let started = Instant::now();
        (0..count).try_for_each(|_| self.read(&[self.next]))?;
        Ok(started.elapsed().as_secs_f64())
    }

    /// Forgets all but the first `length` tokens.
    pub fn rewind(&mut self, length: usize) -> Result<()> {
        self.context.rewind(0, length)
    }

    /// Measures what wider passes cost at the present depth, and has the engine guess ahead by that.
    /// None for a model that cannot take back a guess.
    pub fn costs(&mut self, repeats: usize) -> Result<Option<Costs>> {
        if !self.can_rewind {
            return Ok(None);
        }
        let costs = Costs::measure(&mut self.context, 0, self.draft.as_mut(), repeats)?;
        self.file.tuning().learn(self.setup, self.context.tokens(0).len(), costs);
        Ok(Some(costs))
    }

    fn read(&mut self, tokens: &[LlamaToken]) -> Result<()> {
        self.next = self.sampler.pick(self.context.read(0, tokens, || !self.cancel.is_set())?, None)?;
        self.sampler.accept(self.next);
        Ok(())
    }
}
