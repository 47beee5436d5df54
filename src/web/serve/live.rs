//! A run that is waiting or going on, as its clients see it.

use std::{sync::Arc, time::Instant};

use futures_util::{Stream, stream};
use tokio::sync::watch;

use crate::domain::{Cancel, Event, Run, Status};

pub struct Live {
    /// As it was handed in, masked if it is redacted, and without its documents' text.
    pub run: Run,
    pub cancel: Cancel,
    /// It only grows. Its writer waits while a reader borrows it, so never hold a borrow while waiting on a client.
    pub log: watch::Sender<Log>,
}

#[derive(Default)]
pub struct Log {
    /// When its turn came.
    pub began: Option<Instant>,
    /// As the driver let them out, and so masked if the run is redacted.
    pub events: Vec<(Instant, Event)>,
    pub end: Option<Arc<End>>,
}

pub struct End {
    pub run: Run,
    /// It never began, and the request is to blame.
    pub refused: bool,
}

#[expect(clippy::large_enum_variant, reason = "one is made at a time, and most are events")]
pub enum Entry {
    /// With its place in the log.
    Event(usize, Event),
    End(Arc<End>),
}

impl Live {
    pub fn new(mut run: Run) -> Self {
        run.settings.documents.iter_mut().for_each(|document| document.passages = Vec::new());
        Self { run, cancel: Cancel::default(), log: watch::Sender::default() }
    }

    pub fn append(&self, event: Event) {
        self.log.send_modify(|log| log.events.push((Instant::now(), event)));
    }

    pub fn has_ended(&self) -> bool {
        self.log.borrow().end.is_some()
    }

    /// Returns once the log is as `wanted`, or has ended.
    pub async fn wait_for(&self, wanted: impl Fn(&Log) -> bool) {
        _ = self.log.subscribe().wait_for(|log| log.end.is_some() || wanted(log)).await;
    }

    /// The events from `first` on, and then the end. A reader holds only its place, however far behind it falls.
    pub fn follow(self: Arc<Self>, first: usize) -> impl Stream<Item = Entry> + Send {
        stream::unfold(Some((self, first)), |place| async move {
            let (live, next) = place?;
            live.wait_for(|log| next < log.events.len()).await;
            let log = live.log.borrow();
            match log.events.get(next) {
                Some((_, event)) => Some((Entry::Event(next, event.clone()), Some((live.clone(), next + 1)))),
                None => Some((Entry::End(log.end.clone()?), None)),
            }
        })
    }
}

/// A record that nobody has locked reads as interrupted, even while the engine is being readied for it.
pub fn status(saved: Status, is_live: bool) -> Status {
    if is_live && saved == Status::Interrupted { Status::Running } else { saved }
}
