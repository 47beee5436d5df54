//! Runs one step's batches, each on a thread of its own, and relays their events.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use anyhow::Result;

use super::{
    Lever, Levers,
    batch::{self, Aids},
    context::{Context, Extent, Setup},
    drafter::Drafter,
    inventory::{Inventory, ModelFile},
    loader::Loader,
    planner, prefetch,
    residency::{Group, Step},
    sequence::Sequence,
    snapshots::Snapshots,
    speculation::Speculator,
    voices::Voices,
    watchdog::Watchdog,
};
use crate::domain::{Call, Cancel, Event, Sink, Stop};

/// The models that are resident for one step.
pub struct Stage<'a> {
    pub inventory: &'a Inventory,
    pub voices: &'a Voices,
    pub loader: &'a Loader,
    pub levers: &'a Levers,
    /// How many of them run at once.
    pub models: usize,
}

impl<'a> Stage<'a> {
    /// `sink` runs on the calling thread, so printing and saving never hold up a model.
    /// The file that is needed `next` is read meanwhile.
    pub fn decode(
        &self,
        step: &Step,
        batches: Vec<Vec<Sequence<'_>>>,
        next: Option<&ModelFile>,
        watchdog: Watchdog,
        cancel: &Cancel,
        sink: Sink<'_>,
    ) {
        batches.iter().flatten().for_each(|sequence| sink(sequence.started()));
        let ((sender, events), halt) = (mpsc::channel(), &Cancel::default());
        std::thread::scope(|scope| {
            for (group, sequences) in step.groups.iter().zip(batches) {
                let (sender, continued) = (sender.clone(), sequences.iter().any(|sequence| sequence.start.continued));
                scope.spawn(move || {
                    batch::run(self.equip(group, continued), sequences, halt, &mut |event| drop(sender.send(event)))
                });
            }
            if let Some(next) = next.filter(|_| self.levers.has(Lever::Prefetch)) {
                let bytes = next.header.file_bytes.min(self.loader.spare_bytes);
                scope.spawn(move || prefetch::read_ahead(&next.path, bytes, halt));
            }
            drop(sender);
            relay(&events, watchdog, cancel, halt, sink);
            halt.set();
        });
    }

    /// A model's context, its draft's if it has one, and their setup.
    /// A prompt that is `continued` must be cached as the batch that continues it will want.
    pub fn contexts(
        &self,
        file: usize,
        extent: Extent,
        continued: bool,
    ) -> Result<(Context<'a>, Option<Context<'a>>, Setup)> {
        #[cfg(own_kernels)]
        super::kernels::enable(self.levers.has(Lever::Kernels));
        let (alone, weights) = (
            planner::setup(&self.inventory.files[file], &self.loader.hardware, self.levers),
            self.loader.weights(file),
        );
        let extent = extent.at_least(self.inventory.files[file].header.shape.least_context);
        let setup = Setup {
            threads: (alone.threads / self.models).max(1),
            // Without it each sequence pays for attention over all the others.
            flash_attention: alone.flash_attention || extent.sequences > 1 || continued,
            ..alone
        };
        let draft =
            |draft| Context::new(draft, Extent { sequences: 1, ..extent }, Setup { flash_attention: true, ..setup });
        Ok((Context::new(&weights.model, extent, setup)?, weights.draft.as_ref().map(draft).transpose()?, setup))
    }

    fn equip(&self, group: &Group, continued: bool) -> Result<(Context<'a>, Aids<'a>)> {
        let ((context, draft, setup), file) =
            (self.contexts(group.file, group.extent, continued)?, &self.inventory.files[group.file]);
        let rewinding = |lever| self.levers.has(lever) && self.voices.can_rewind(group.file);
        let aids = Aids {
            snapshots: (self.levers.has(Lever::Snapshots))
                .then(|| Snapshots::new(&self.inventory.home, &file.identity, setup)),
            carried: (rewinding(Lever::Batching) && self.loader.may_carry)
                .then_some((&self.loader.carried, group.file)),
            speculator: rewinding(Lever::Speculation)
                .then(|| Speculator::new(file, setup, draft.map(Drafter::new), group.calls.len())),
            forcing: self.levers.has(Lever::Forcing),
        };
        Ok((context, aids))
    }
}

/// Passes on the batches' events until they are done, and halts them on a cancellation or a stall.
/// A pass cannot be abandoned, so a stalled call is over only when its pass returns.
fn relay(events: &Receiver<Event>, mut watchdog: Watchdog, cancel: &Cancel, halt: &Cancel, sink: Sink<'_>) {
    let (mut stopping, mut stalled) = (false, None::<String>);
    loop {
        match events.recv_timeout(watchdog.tick()) {
            Ok(Event::Finished(call)) if call.stop == Stop::Cancelled && stalled.is_some() => {
                sink(Event::Finished(Box::new(Call { stop: Stop::Timeout, error: stalled.clone(), ..*call })));
            }
            Ok(event) => {
                watchdog.heard();
                sink(event);
            }
            Err(RecvTimeoutError::Timeout) => {
                if let Some(limit) = watchdog.waited().filter(|_| !halt.is_set()) {
                    halt.set();
                    let cause = stalled.insert(format!("it made no progress for {} s", limit.as_secs_f64()));
                    sink(Event::Noted(format!("Stopping a stalled model: {cause}")));
                }
            }
            Err(RecvTimeoutError::Disconnected) => return,
        }
        if cancel.is_set() && !std::mem::replace(&mut stopping, true) {
            halt.set();
            sink(Event::Stopping);
        }
    }
}
