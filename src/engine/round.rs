//! Runs a round, a step at a time: rest, make resident, decode.

use indexmap::IndexSet;

use super::{
    Engine, Lever, Planner, batch,
    carried::Carried,
    inventory::Inventory,
    loader::Blocked,
    native, prefill,
    residency::Need,
    sequence::{MARKER_TOKENS, Sequence},
    stage::Stage,
    voices::Voices,
    watchdog::Watchdog,
};
use crate::domain::{Call, Cancel, Event, Memory, Request, Sink};

impl Engine {
    pub(super) fn run_round(&mut self, round: &[Request], cancel: &Cancel, sink: Sink<'_>) {
        let Self { planner: Planner { inventory, loader, options, .. }, voices, heat, has_run, ahead } = self;
        let mut waiting = ready(inventory, voices, round, sink);
        loop {
            waiting.retain(|(_, sequence)| !sequence.withdrawn.is_set());
            if options.levers.has(Lever::Batching) {
                share_starts(inventory, voices, &loader.carried, &mut waiting);
            }
            let Some((_, first)) = waiting.first().filter(|_| !cancel.is_set()) else { break };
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
                _ if cancel.is_set() => break,
                Err(Blocked { calls, cause }) => batch::run(Err(cause), take(&calls), cancel, sink),
                Ok(step) => {
                    let mut batches: Vec<_> = step.groups.iter().map(|group| take(&group.calls)).collect();
                    for (group, batch) in step.groups.iter().zip(&mut batches) {
                        let load = loads.iter().find(|load| load.model == inventory.files[group.file].name);
                        batch[0].call.seconds.load = load.map_or(0.0, |load| load.seconds);
                    }
                    // Only the Lead is called again after its turn.
                    ahead.retain(|file| !step.resident.contains(file) || loader.residency.lead == Some(*file));
                    let mut upcoming = slots.iter().flatten().map(|(need, _)| need.file).chain(ahead.iter().copied());
                    let next = upcoming.find(|file| !step.resident.contains(file)).map(|file| &inventory.files[file]);
                    let watchdog = Watchdog::new(round.iter().filter_map(|request| request.stall_limit).min());
                    Stage { inventory, voices, loader, levers: &options.levers, models: batches.len() }
                        .decode(&step, batches, next, watchdog, cancel, sink);
                    sink(Event::Budgeted(Memory {
                        measured_peak_bytes: native::peak_resident_bytes(),
                        ..Memory::default()
                    }));
                    *has_run = true;
                }
            }
            waiting = slots.into_iter().flatten().collect();
        }
        loader.carried.end_round();
    }
}

/// Tokenises each request and sizes its context. One that cannot be made is reported at once.
fn ready<'a>(
    inventory: &Inventory,
    voices: &'a Voices,
    round: &[Request],
    sink: Sink<'_>,
) -> Vec<(Need, Sequence<'a>)> {
    let mut waiting = Vec::new();
    for request in round {
        match inventory.entry(&request.model).and_then(|entry| Ok((entry, voices.sequence(entry, request)?))) {
            Ok((entry, sequence)) => {
                let Call { tokens, max_tokens, .. } = sequence.call;
                let tokens = tokens.prompt + max_tokens + entry.thinking_share(request) + MARKER_TOKENS;
                waiting.push((Need::new(entry.file, tokens), sequence));
            }
            Err(error) => sink(Event::Finished(Box::new(voices.call(request).failed(&error)))),
        }
    }
    waiting
}

/// Sorts each file's prompts, so that whatever one shares with any earlier one, it shares with its neighbour.
fn share_starts(inventory: &Inventory, voices: &Voices, carried: &Carried, waiting: &mut [(Need, Sequence<'_>)]) {
    let files: IndexSet<_> = waiting.iter().map(|(need, _)| need.file).collect();
    waiting.sort_by_cached_key(|(need, sequence)| (files.get_index_of(&need.file), sequence.unread.clone()));
    for index in 0..waiting.len() {
        let (earlier, [(need, sequence), ..]) = waiting.split_at_mut(index) else { continue };
        let (header, can_rewind) = (&inventory.files[need.file].header, voices.can_rewind(need.file));
        sequence.start.continued &= can_rewind && !header.has_sliding_window;
        need.carried = if sequence.start.continued { sequence.unread.len() } else { 0 };
        let before = earlier.last().filter(|(other, _)| other.file == need.file && can_rewind);
        let shared = before.map_or(0, |(_, before)| prefill::shared_length(before, sequence));
        // A carried prompt comes back whole, in cells of its own.
        need.shared = if shared >= carried.length(need.file, &sequence.unread) { shared } else { 0 };
        sequence.start.shared = need.shared;
    }
}
