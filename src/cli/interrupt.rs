//! Turns Ctrl-C and termination into a cancellation.

use std::{
    sync::{LazyLock, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::Result;

use super::{Exit, output};
use crate::{domain::Cancel, engine::ffi};

/// A forward pass of a large model cannot be stopped midway. After this long the process leaves without waiting for it;
/// the record is saved by then.
const GRACE: Duration = Duration::from_millis(1500);

static CANCEL: LazyLock<Cancel> = LazyLock::new(Cancel::default);

static TURN: Mutex<Option<Cancel>> = Mutex::new(None);

fn turn() -> MutexGuard<'static, Option<Cancel>> {
    TURN.lock().expect("nothing panics while it is held")
}

/// While `work` runs, the first Ctrl-C sets only the cancellation that it is given, and the program goes on.
pub fn confined_to<T>(work: impl FnOnce(Cancel) -> T) -> T {
    let cancel = turn().insert(Cancel::default()).clone();
    let outcome = work(cancel);
    turn().take();
    outcome
}

/// Call this once, after any reading from the keyboard.
pub fn listen() -> Result<Cancel> {
    ctrlc::set_handler(|| {
        if let Some(turn) = turn().take() {
            return turn.set();
        }
        CANCEL.set();
        std::thread::sleep(GRACE);
        output::note("\nInterrupted.");
        ffi::exit_now(Exit::Interrupted as i32);
    })?;
    Ok(CANCEL.clone())
}

/// Cancels as Ctrl-C does, but waits for as long as the work takes to stop.
pub fn raise() {
    CANCEL.set();
}

pub fn happened() -> bool {
    CANCEL.is_set()
}
