//! A run as a memo for someone who was not there.

use anyhow::Result;
use minijinja::{Value, context, value::Serde};

pub use super::view::Format;
use super::{templates, view::RunView};
use crate::domain::Run;

/// One file that needs no other, and asks for none.
pub fn render(run: &Run, format: Format) -> Result<String> {
    let name = if format == Format::Html { "memo.html" } else { "memo.md" };
    let stylesheet = Value::from_safe_string(templates::STYLESHEET.into());
    templates::render(name, context! { view => Serde(RunView::new(run, format)), stylesheet })
}
