use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::{Invocation, output};
use crate::{
    cabinet::Home,
    refuse,
    web::memo::{self, ExportFormat},
};

const EXAMPLES: &str = "Examples:
  council runs export last                   Markdown, on standard output
  council runs export last --out memo.html   one file, to send or print";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ExportArgs {
    /// An id, its start or end, or `last`
    id: String,
    /// [default: html if --out ends in .html, or else markdown]
    #[arg(long)]
    format: Option<ExportFormat>,
    /// Write to this file, which only you can read
    #[arg(short, long, value_name = "FILE", visible_alias = "output")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "out")]
    force: bool,
}

impl ExportArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let (service, id) = invocation.resolve(&self.id)?;
        let run = service.store.load(&id)?;
        let memo = memo::render(&run, self.format()?)?;
        if let Some(path) = &self.out {
            self.save(path, &memo)?;
        }
        match (&self.out, invocation.common.json) {
            (Some(path), true) => output::json(&serde_json::json!({ "id": run.id, "path": path.to_string_lossy() })),
            (None, true) => output::json(&serde_json::json!({ "id": run.id, "memo": memo })),
            (Some(_), false) => Ok(()),
            (None, false) => Ok(output::stream(&memo)?),
        }
    }

    fn format(&self) -> Result<ExportFormat> {
        let extension = self.out.as_deref().and_then(Path::extension).map(|end| end.to_string_lossy().to_lowercase());
        Ok(match (self.format, extension.as_deref()) {
            (Some(given), _) => given,
            (None, Some("html" | "htm")) => ExportFormat::Html,
            (None, None | Some("md" | "markdown" | "txt")) => ExportFormat::Markdown,
            (None, Some(other)) => refuse!("a memo is .md or .html, not .{other}; for a PDF, print the HTML"),
        })
    }

    fn save(&self, path: &Path, memo: &str) -> Result<()> {
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => refuse!("{} is not an ordinary file; name a new one", path.display()),
            Ok(_) if !self.force => refuse!("{} exists; add --force to replace it", path.display()),
            _ => Home::write(path, memo.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?,
        }
        output::note(&format!("Wrote {}", path.display()));
        Ok(())
    }
}
