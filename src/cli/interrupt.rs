//! Turns Ctrl-C and termination into a cancellation.

use std::{
    io,
    sync::{LazyLock, Mutex, MutexGuard, OnceLock},
    time::Duration,
};

use anyhow::Result;
use rustix::termios::{self, LocalModes, OptionalActions, Termios};

use super::{Exit, output};
use crate::{domain::Cancel, engine::ffi};

/// A forward pass of a large model cannot be stopped midway. After this long the process leaves without waiting for it;
/// the record is saved by then.
const GRACE: Duration = Duration::from_millis(1500);

static CANCEL: LazyLock<Cancel> = LazyLock::new(Cancel::default);

static TURN: Mutex<Option<Cancel>> = Mutex::new(None);

/// How the terminal was set before a line editor or a turn changed it.
static TERMINAL: OnceLock<Termios> = OnceLock::new();

fn turn() -> MutexGuard<'static, Option<Cancel>> {
    TURN.lock().expect("nothing panics while it is held")
}

/// While `work` runs, the first Ctrl-C sets only the cancellation that it is given, and the program goes on.
/// Keys are not echoed meanwhile, since they would break up the progress lines and the answer.
pub fn confined_to<T>(work: impl FnOnce(Cancel) -> T) -> T {
    let cancel = turn().insert(Cancel::default()).clone();
    set_terminal_without(LocalModes::ECHO);
    let outcome = work(cancel);
    set_terminal_without(LocalModes::empty());
    turn().take();
    outcome
}

/// Has the terminal put back as it is now, even if a signal ends the process in the middle of a line.
pub fn remember_terminal() {
    if let Ok(settings) = termios::tcgetattr(io::stdin()) {
        TERMINAL.get_or_init(|| settings);
    }
}

/// Sets it as it was remembered, less `modes`. One that has hung up is no fault.
fn set_terminal_without(modes: LocalModes) {
    if let Some(mut settings) = TERMINAL.get().cloned() {
        settings.local_modes.remove(modes);
        _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &settings);
    }
}

/// Call this once, after any reading from the keyboard.
pub fn listen() -> Result<Cancel> {
    ctrlc::set_handler(|| {
        if let Some(turn) = turn().take() {
            return turn.set();
        }
        CANCEL.set();
        std::thread::sleep(GRACE);
        set_terminal_without(LocalModes::empty());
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
