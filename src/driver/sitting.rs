//! Runs that go through their rounds together. It merges their calls, and sorts the events back out.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::recorder::Recorder;
use crate::{
    domain::{Cancel, Event, Request, Run, Sizer, Status},
    protocol::{self, Next},
    runs::Store,
};

pub struct Sitting<'a> {
    entries: Vec<Entry>,
    /// The run and the key in it of each call in this round, by the key that the back end was given.
    owners: HashMap<String, (usize, String)>,
    sink: &'a mut dyn FnMut(usize, Event),
}

enum Entry {
    Open(Box<Recorder>, Cancel),
    Closed(Box<Run>),
}

enum Turn {
    Calls(Vec<Request>),
    Ends(Status),
}

impl<'a> Sitting<'a> {
    pub fn new(runs: Vec<(Run, Cancel)>, sink: &'a mut dyn FnMut(usize, Event)) -> Self {
        let shared = runs.len() > 1;
        let open = |(run, cancel): (Run, _)| {
            Entry::Open(Box::new(Recorder::new(Run { untimed: run.untimed || shared, ..run })), cancel)
        };
        let entries = runs.into_iter().map(open).collect();
        Self { entries, owners: HashMap::new(), sink }
    }

    pub fn keep_in(&mut self, store: &Store) -> Result<()> {
        for entry in &mut self.entries {
            if let Entry::Open(recorder, _) = entry {
                let lease = store.lease(&recorder.run.id);
                lease
                    .and_then(|lease| recorder.keep_under(lease))
                    .context("cannot save the run; use --no-save, or set COUNCIL_HOME to a writable folder")?;
            }
        }
        Ok(())
    }

    pub fn take(&mut self, mut event: Event) {
        let owner = event.key_mut().and_then(|key| {
            let (index, own_key) = self.owners.get(key)?;
            key.clone_from(own_key);
            Some(*index)
        });
        for index in owner.map_or(0..self.entries.len(), |owner| owner..owner + 1) {
            if let Entry::Open(recorder, _) = &mut self.entries[index] {
                recorder.take(event.clone(), &mut |event| (self.sink)(index, event));
            }
        }
    }

    /// Closes the runs that are over. The round is cancelled once all of those that are left have been.
    pub fn next_round(&mut self, sizer: &dyn Sizer) -> Option<(Vec<Request>, Cancel)> {
        let (asked, alone) = (std::mem::take(&mut self.owners), self.entries.len() == 1);
        let mut round = Vec::new();
        for (index, entry) in self.entries.iter_mut().enumerate() {
            let Entry::Open(recorder, cancel) = entry else { continue };
            let sink = &mut |event| (self.sink)(index, event);
            let keys = asked.values().filter(|(owner, _)| *owner == index).map(|(_, key)| key.as_str());
            let (status, error) = match turn(recorder, keys, sizer, cancel, sink) {
                Ok(Turn::Calls(requests)) => {
                    for request in requests {
                        let key = if alone { request.key.clone() } else { format!("{}/{}", index + 1, request.key) };
                        self.owners.insert(key.clone(), (index, request.key.clone()));
                        round.push(Request { key, withdrawn: cancel.clone(), ..request });
                    }
                    continue;
                }
                Ok(Turn::Ends(status)) => (status, None),
                Err(error) => (Status::Failed, Some(format!("{error:#}"))),
            };
            *entry = Entry::Closed(Box::new(recorder.close(status, error, sink)));
        }
        let cancel = Cancel::all(round.iter().map(|request| &request.withdrawn));
        (!round.is_empty()).then_some((round, cancel))
    }

    pub fn into_runs(self) -> Vec<Run> {
        let run = |entry| match entry {
            Entry::Open(..) => unreachable!("the last round closes every run"),
            Entry::Closed(run) => *run,
        };
        self.entries.into_iter().map(run).collect()
    }
}

/// Records where a run stands, after the round that `asked` for these keys.
fn turn<'k>(
    recorder: &mut Recorder,
    mut asked: impl Iterator<Item = &'k str>,
    sizer: &dyn Sizer,
    cancel: &Cancel,
    sink: &mut dyn FnMut(Event),
) -> Result<Turn> {
    if let Some(key) = asked.find(|key| !cancel.is_set() && recorder.run.finished(key).is_none()) {
        bail!("the back end did not make the {key} call");
    }
    let standing = protocol::standing(&recorder.run, sizer)?;
    if let Some(triage) = standing.triage.filter(|_| recorder.run.triage.is_none()) {
        recorder.take(Event::Triaged(triage), sink);
    }
    recorder.run.review = standing.review;
    if let Some(plan) = standing.plan.filter(|_| recorder.run.plan.is_none()) {
        recorder.take(Event::Planned(plan), sink);
    }
    standing.warnings.into_iter().for_each(|warning| recorder.take(Event::Warned(warning), sink));
    match standing.next {
        Next::Done(answer) => {
            (recorder.run.answer, recorder.run.notes) = (answer, standing.notes);
            Ok(Turn::Ends(Status::Complete))
        }
        Next::Failed(cause) => bail!(cause),
        Next::Round(_) if cancel.is_set() => Ok(Turn::Ends(Status::Interrupted)),
        Next::Round(round) => Ok(Turn::Calls(round)),
    }
}
