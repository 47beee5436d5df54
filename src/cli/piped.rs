//! A question from an argument, from standard input, or from both.

use std::{
    io::{self, IsTerminal},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::{interrupt, output};
use crate::{
    domain::{Refusal, text},
    refuse,
};

#[derive(Default)]
pub struct Piped {
    pub question: String,
    late: Arc<AtomicBool>,
}

impl Piped {
    /// A parent program may leave a pipe open and never use it, so beside an argument a silent one is waited for only
    /// briefly. If it speaks later, the run is stopped, since it is answering half of the question.
    pub fn read(argument: Option<&str>) -> Result<Self> {
        let piped = Self::default();
        let question = match argument {
            None if io::stdin().is_terminal() => {
                refuse!("give a question, as an argument, on standard input or with --case")
            }
            None | Some("-") => read_stdin()?,
            Some(question) if io::stdin().is_terminal() => question.into(),
            Some(question) if is_ready(Some(&Timespec { tv_sec: 1, tv_nsec: 0 })) => {
                let more = read_stdin()?;
                if !more.trim().is_empty() {
                    output::note(&format!("Adding {} lines of standard input to the question", more.lines().count()));
                }
                format!("{question}\n\n{more}")
            }
            Some(question) => {
                output::note("Standard input was silent for a second, so it is not part of the question");
                piped.stop_if_it_speaks();
                question.into()
            }
        };
        Ok(Self { question, ..piped })
    }

    fn stop_if_it_speaks(&self) {
        let late = self.late.clone();
        thread::spawn(move || {
            if is_ready(None) && rustix::io::ioctl_fionread(io::stdin()).is_ok_and(|bytes| bytes > 0) {
                late.store(true, Ordering::Relaxed);
                output::error(
                    "text came on standard input after the question was put without it. To wait for a slow command, \
                     add `-f -`; to ignore it, add `< /dev/null`",
                );
                interrupt::raise();
            }
        });
    }

    pub fn came_late(&self) -> bool {
        self.late.load(Ordering::Relaxed)
    }
}

fn read_stdin() -> Result<String> {
    text::read(io::stdin()).context("cannot read the question").map_err(Refusal::of)
}

/// Whether there is something to read, or its end.
fn is_ready(within: Option<&Timespec>) -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], within).is_ok_and(|ready| ready > 0)
}
