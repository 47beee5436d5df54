//! All printing goes through here. Text from a user or a model can never drive the terminal.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
use comfy_table::{ContentArrangement, Row, Table, presets};
use console::style;
use serde::Serialize;

use crate::{
    domain::{Event, Warning, Weight},
    regex,
};

/// Shows control characters, other than newline and tab, as the replacement character.
pub fn inert(text: &str) -> Cow<'_, str> {
    regex!(r"\r\n|[\p{Cc}&&[^\n\t]]")
        .replace_all(text, |found: &regex::Captures<'_>| if &found[0] == "\r\n" { "\n" } else { "\u{fffd}" })
}

/// Writes to stdout at once, with no line end.
pub fn stream(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(inert(text).as_bytes())?;
    stdout.flush()
}

pub fn line(text: impl AsRef<str>) -> Result<()> {
    Ok(stream(&format!("{}\n", text.as_ref()))?)
}

/// One line of JSON. serde_json leaves the control characters from DEL up unescaped, so they are escaped here.
pub fn json(value: &impl Serialize) -> Result<()> {
    line(escape_controls(&serde_json::to_string(value)?))
}

/// JSON for a person to edit.
pub fn pretty_json(value: &impl Serialize) -> Result<()> {
    line(escape_controls(&serde_json::to_string_pretty(value)?))
}

fn escape_controls(json: &str) -> Cow<'_, str> {
    regex!(r"[\x7f-\x9f]").replace_all(json, |found: &regex::Captures<'_>| {
        format!("\\u{:04x}", found[0].chars().map(u32::from).sum::<u32>())
    })
}

pub fn table(header: impl Into<Row>, rows: impl IntoIterator<Item = impl Into<Row>>) -> Result<()> {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_header(header)
        .add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    line(table.trim_fmt())
}

/// A line for stderr, already made inert. A closed stderr is no reason to stop.
pub fn aside(styled: &str) {
    let _ = writeln!(io::stderr(), "{styled}");
}

pub fn note(text: &str) {
    aside(&inert(text));
}

pub fn warning_line(text: &str) -> String {
    format!("{} {}", style("warning:").for_stderr().yellow().bold(), inert(text))
}

/// An error is shown with its causes.
pub fn warn(warning: impl Display) {
    aside(&warning_line(&format!("{warning:#}")));
}

/// If `event` says that a part of the answer is absent, the paragraph that tells a reader of stdout alone.
pub fn missing_part(event: &Event) -> Option<String> {
    let Event::Warned(Warning { weight: Weight::Missing, text }) = event else { return None };
    Some(format!("> Warning: {}\n\n", text.replace('\n', " ")))
}

/// Whether the reader of stdout has left, having all that it wanted.
pub fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn error(text: &str) {
    aside(&format!("{} {}", style("error:").for_stderr().red().bold(), inert(text)));
}

/// A cabinet's name with the note that must go wherever it does.
pub fn cabinet_label(name: &str, note: Option<&String>) -> String {
    note.map_or_else(|| name.into(), |note| format!("{name} ({note})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_drive_the_terminal() {
        assert_eq!(inert("a\x1b[2J\u{9b}b\rc\r\n\té"), "a\u{fffd}[2J\u{fffd}b\u{fffd}c\n\té");
        assert_eq!(escape_controls("\"\u{9b}é\""), r#""\u009bé""#);
    }
}
