//! Streams an answer, and then follows it up on the models that are still loaded.
//!
//! ```sh
//! council fetch-models --cabinet tiny
//! cargo run --release --example ask -- tiny "Should our clinic lease or buy an MRI scanner?"
//! ```

use std::io::{Write, stderr, stdout};

use anyhow::{Result, bail};
use council::{Cancel, Chamber, Event, Mode, Options, Question};

fn main() -> Result<()> {
    let [cabinet, text] = &std::env::args().skip(1).collect::<Vec<_>>()[..] else {
        bail!("usage: ask CABINET QUESTION")
    };
    let mut chamber = Chamber::open(Options::default())?;

    let question = Question { cabinet: Some(cabinet.clone()), max_tokens: Some(200), ..Question::new(text) };
    let first = chamber.ask_with(question, &Cancel::default(), |event| {
        let _ = match event {
            Event::Answered(text) => write!(stdout(), "{text}").and_then(|()| stdout().flush()),
            Event::Warned(warning) => writeln!(stderr(), "warning: {}", warning.text),
            _ => Ok(()),
        };
    })?;
    if let Some(error) = first.error {
        bail!(error);
    }

    let second = chamber.ask(Question {
        follow_up: Some(first.id),
        mode: Some(Mode::Single),
        max_tokens: Some(60),
        ..Question::new("Put that in one sentence.")
    })?;
    writeln!(stdout(), "\n\nIn short: {}", second.answer.or(second.error).unwrap_or_default())?;
    Ok(())
}
