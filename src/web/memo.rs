//! A run as a memo for someone who was not there.

use anyhow::Result;
use minijinja::{Value, context, value::Serde};

pub use super::view::ExportFormat;
use super::{templates, view::RunView};
use crate::domain::Run;

/// One file that needs no other, and asks for none.
pub fn render(run: &Run, format: ExportFormat) -> Result<String> {
    let name = if format == ExportFormat::Html { "memo.html" } else { "memo.md" };
    let stylesheet = Value::from_safe_string(templates::STYLESHEET.into());
    templates::render(name, context! { view => Serde(RunView::new(run, format)), stylesheet })
}
