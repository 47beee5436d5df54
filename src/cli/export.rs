use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::{Invocation, output};
use crate::{
    cabinet::Home,
    refuse,
    web::memo::{Memo, MemoFormat, MemoOptions},
};

const EXAMPLES: &str = "Examples:
  council runs export last                                  Markdown, on standard output
  council runs export last --out memo.docx --client Acme    a Word file, to edit and send
  council runs export last --out memo.html --conversation   every turn, in one page to print";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ExportArgs {
    /// The run
    id: String,
    /// The memo's format [default: by the ending of --out, else markdown]
    #[arg(long)]
    format: Option<MemoFormat>,
    /// Write to this file
    #[arg(short, long, value_name = "FILE", visible_alias = "output")]
    out: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long, requires = "out")]
    force: bool,
    #[command(flatten)]
    options: MemoOptions,
}

impl ExportArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let ((service, id), format) = (invocation.resolve(&self.id)?, self.format()?);
        let memo = Memo::of(service.store.load(&id)?, &service.matters, &self.options)?.write(format)?;
        if let Some(path) = &self.out {
            self.save(path, &memo)?;
        }
        match (&self.out, invocation.common.json) {
            (Some(path), true) => output::json(&serde_json::json!({ "id": id, "path": path.to_string_lossy() })),
            (Some(_), false) => Ok(()),
            (None, _) if format == MemoFormat::Docx => refuse!("a Word memo needs a file; add --out memo.docx"),
            (None, true) => output::json(&serde_json::json!({ "id": id, "memo": String::from_utf8(memo)? })),
            (None, false) => Ok(output::stream(&String::from_utf8(memo)?)?),
        }
    }

    fn format(&self) -> Result<MemoFormat> {
        let extension = self.out.as_deref().and_then(Path::extension).map(|end| end.to_string_lossy().to_lowercase());
        Ok(match (self.format, extension.as_deref()) {
            (Some(given), _) => given,
            (None, Some("docx")) => MemoFormat::Docx,
            (None, Some("html" | "htm")) => MemoFormat::Html,
            (None, None | Some("md" | "markdown" | "txt")) => MemoFormat::Markdown,
            (None, Some(other)) => refuse!("a memo is .docx, .html or .md, not .{other}; for a PDF, print the HTML"),
        })
    }

    fn save(&self, path: &Path, memo: &[u8]) -> Result<()> {
        match path.symlink_metadata() {
            Ok(found) if !found.is_file() => refuse!("{} is not an ordinary file; name a new one", path.display()),
            Ok(_) if !self.force => refuse!("{} exists; add --force to replace it", path.display()),
            _ => Home::write(path, memo).with_context(|| format!("cannot write {}", path.display()))?,
        }
        output::note(&format!("Wrote {}", path.display()));
        Ok(())
    }
}
