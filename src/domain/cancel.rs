use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

/// Asks a run to stop. Clones share their state, which any thread may set.
#[derive(Clone, Debug)]
pub struct Cancel(Vec<Arc<AtomicBool>>);

impl Default for Cancel {
    fn default() -> Self {
        Self(vec![Arc::default()])
    }
}

impl Cancel {
    /// One that is set when all of `parts` are, and that sets them all.
    pub fn all<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| part.0.iter().cloned()).collect())
    }

    pub fn set(&self) {
        self.0.iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
    }

    pub fn is_set(&self) -> bool {
        self.0.iter().all(|flag| flag.load(Ordering::Relaxed))
    }

    /// Sleeps for `time` or until this is set, and returns how long that was.
    pub(crate) fn sleep(&self, time: Duration) -> Duration {
        let started = Instant::now();
        while started.elapsed() < time && !self.is_set() {
            std::thread::sleep(time.saturating_sub(started.elapsed()).min(Duration::from_millis(50)));
        }
        started.elapsed()
    }
}
