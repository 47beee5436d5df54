//! Runs a round, a step at a time: rest, make resident, decode.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use super::{
    Engine, batch,
    context::Context,
    inventory::Inventory,
    loader::{Blocked, Loader},
    native,
    residency::{Need, Step},
    sequence::Sequence,
    watchdog::Watchdog,
};
use crate::domain::{Call, Cancel, Event, Memory, Request, Sink, Stop};

impl Engine {
    pub(super) fn run_round(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let Self { inventory, loader, heat, has_run, .. } = self;
        let mut waiting = ready(inventory, round, sink);
        while let Some((_, first)) = waiting.first().filter(|_| !cancel.is_set()) {
            if std::mem::take(has_run) {
                heat.rest(&first.call.key, cancel, sink);
            }
            let needs: Vec<_> = waiting.iter().map(|(need, _)| *need).collect();
            let mut loads = Vec::new();
            let step = loader.advance(&inventory.files, &needs, cancel, &mut |event| {
                if let Event::Loaded(load) = &event {
                    loads.push(load.clone());
                }
                sink(event);
            });

            let mut slots: Vec<_> = waiting.into_iter().map(Some).collect();
            let mut take =
                |calls: &[usize]| calls.iter().filter_map(|&call| Some(slots[call].take()?.1)).collect::<Vec<_>>();
            match step {
                _ if cancel.is_set() => return,
                Err(Blocked { calls, cause }) => batch::run(Err(cause), take(&calls), cancel, sink),
                Ok(step) => {
                    let mut batches: Vec<_> = step.groups.iter().map(|group| take(&group.calls)).collect();
                    for (group, batch) in step.groups.iter().zip(&mut batches) {
                        let load = loads.iter().find(|load| load.model == inventory.files[group.file].name);
                        batch[0].call.seconds.load = load.map_or(0.0, |load| load.seconds);
                    }
                    let watchdog = Watchdog::new(round.iter().filter_map(|request| request.stall_limit).min());
                    decode(loader, &step, batches, watchdog, cancel, sink);
                    sink(Event::Budgeted(Memory {
                        measured_peak_bytes: native::peak_resident_bytes(),
                        ..Memory::default()
                    }));
                    *has_run = true;
                }
            }
            waiting = slots.into_iter().flatten().collect();
        }
    }
}

/// Tokenises each request and sizes its context. One that cannot be made is reported at once.
fn ready<'a>(inventory: &'a Inventory, round: &[Request], sink: Sink<'_>) -> Vec<(Need, Sequence<'a>)> {
    let mut waiting = Vec::new();
    for request in round {
        match inventory.entry(&request.model).and_then(|entry| Ok((entry, inventory.sequence(request)?))) {
            Ok((entry, sequence)) => {
                let tokens = sequence.call.tokens.prompt + sequence.call.max_tokens + entry.reserve();
                waiting.push((Need { file: entry.file, tokens }, sequence));
            }
            Err(error) => sink(Event::Finished(Box::new(inventory.call(request).failed(&error)))),
        }
    }
    waiting
}

/// Each batch decodes on a thread of its own, so that printing and saving never hold up the model.
fn decode(
    loader: &Loader,
    step: &Step,
    batches: Vec<Vec<Sequence<'_>>>,
    watchdog: Watchdog,
    cancel: &Cancel,
    sink: Sink<'_>,
) {
    batches.iter().flatten().for_each(|sequence| sink(sequence.started()));
    let threads = loader.hardware.threads_each(batches.len());
    let ((sender, events), halt) = (mpsc::channel(), Cancel::default());
    std::thread::scope(|scope| {
        for (group, sequences) in step.groups.iter().zip(batches) {
            let (sender, model, halt) = (sender.clone(), loader.model(group.file), &halt);
            scope.spawn(move || {
                let context = Context::new(model, group.extent, threads);
                batch::run(context, sequences, halt, &mut |event| drop(sender.send(event)));
            });
        }
        drop(sender);
        relay(&events, watchdog, cancel, &halt, sink);
    });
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
