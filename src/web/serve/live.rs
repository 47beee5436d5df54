//! A run that is waiting or going on, as its clients see it.

use std::{sync::Arc, time::Instant};

use futures_util::{Stream, stream};
use tokio::sync::watch;

use crate::domain::{Cancel, Event, Run};

pub struct LiveRun {
    /// As it was handed in, masked if it is redacted, and without its documents' text.
    pub run: Run,
    pub cancel: Cancel,
    /// It only grows. Its writer waits while a reader borrows it, so never hold a borrow while waiting on a client.
    pub log: watch::Sender<EventLog>,
}

#[derive(Default)]
pub struct EventLog {
    /// When its turn came.
    pub began: Option<Instant>,
    /// As the driver let them out, and so masked if the run is redacted.
    pub events: Vec<(Instant, Event)>,
    pub end: Option<Arc<RunEnd>>,
}

pub struct RunEnd {
    pub run: Run,
    /// It never began, and the request is to blame.
    pub refused: bool,
}

#[expect(clippy::large_enum_variant, reason = "one is made at a time, and most are events")]
pub enum LogItem {
    /// With its place in the log.
    Event(usize, Event),
    End(Arc<RunEnd>),
}

impl LiveRun {
    pub fn new(mut run: Run, cancel: Cancel) -> Self {
        run.settings.documents.iter_mut().for_each(|document| document.passages = Vec::new());
        Self { run, cancel, log: watch::Sender::default() }
    }

    pub fn append(&self, event: Event) {
        self.log.send_modify(|log| log.events.push((Instant::now(), event)));
    }

    pub fn has_ended(&self) -> bool {
        self.log.borrow().end.is_some()
    }

    /// Returns once the log is as `wanted`, or has ended.
    pub async fn wait_for(&self, wanted: impl Fn(&EventLog) -> bool) {
        _ = self.log.subscribe().wait_for(|log| log.end.is_some() || wanted(log)).await;
    }

    /// The events from `first` on, and then the end. A reader holds only its place, however far behind it falls.
    pub fn follow(self: Arc<Self>, first: usize) -> impl Stream<Item = LogItem> + Send {
        stream::unfold(Some((self, first)), |place| async move {
            let (live, next) = place?;
            live.wait_for(|log| next < log.events.len()).await;
            let log = live.log.borrow();
            match log.events.get(next) {
                Some((_, event)) => Some((LogItem::Event(next, event.clone()), Some((live.clone(), next + 1)))),
                None => Some((LogItem::End(log.end.clone()?), None)),
            }
        })
    }
}
