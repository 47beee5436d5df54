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
    documents,
    domain::{Document, Refusal, text},
    driver::LONGEST_QUESTION,
    refuse,
};

#[derive(Default)]
pub struct Piped {
    pub question: String,
    pub documents: Vec<Document>,
    late: Arc<AtomicBool>,
}

impl Piped {
    /// A parent program may leave a pipe open and never use it, so beside an argument a silent one is waited for only
    /// briefly. If it speaks later, the run is stopped, since it is answering half of the question.
    pub fn read(argument: Option<&str>) -> Result<Self> {
        let piped = Self { question: argument.unwrap_or_default().into(), ..Self::default() };
        match argument {
            None if io::stdin().is_terminal() => {
                refuse!("give a question, as an argument, on standard input or with --case")
            }
            None | Some("-") => Ok(Self { question: as_question(&documents::load_stdin()?)?, ..piped }),
            Some(_) if io::stdin().is_terminal() => Ok(piped),
            Some(_) if is_ready(Some(&Timespec { tv_sec: 1, tv_nsec: 0 })) => {
                piped.with_material(documents::load_stdin()?)
            }
            Some(_) => {
                output::note("Standard input was silent for a second, so it is not part of the question");
                piped.stop_if_it_speaks();
                Ok(piped)
            }
        }
    }

    /// Short text joins the question, and anything else is a document.
    fn with_material(self, bytes: Vec<u8>) -> Result<Self> {
        if self.question.len() + bytes.len() > LONGEST_QUESTION || !documents::is_plain_text(&bytes) {
            output::note("Reading standard input as a document");
            return Ok(Self { documents: documents::read_piped(bytes)?, ..self });
        }
        let more = as_question(&bytes)?;
        if !more.trim().is_empty() {
            output::note(&format!("Adding {} lines of standard input to the question", more.lines().count()));
        }
        Ok(Self { question: format!("{}\n\n{more}", self.question), ..self })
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

fn as_question(bytes: &[u8]) -> Result<String> {
    if !documents::is_plain_text(bytes) {
        refuse!("standard input is a document, not a question; give the question as an argument");
    }
    text::read(bytes).context("cannot read the question").map_err(Refusal::of)
}

/// Whether there is something to read, or its end.
fn is_ready(within: Option<&Timespec>) -> bool {
    poll(&mut [PollFd::new(&io::stdin(), PollFlags::IN)], within).is_ok_and(|ready| ready > 0)
}
