use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Exit, Invocation, interrupt, output};
use crate::{
    engine::Optimizations,
    mcp::{self, Scope, Tools},
};

const EXAMPLES: &str = "Examples:
  council mcp                                  questions and checks, with no file to read
  council mcp ~/Clients/bakery                 and the files in that folder
  council mcp --matter Bakery --matter Clinic  and those two matters

Give one of these as the command of an MCP server in your assistant's settings. Whatever the council returns goes to
that assistant, and to its provider if it runs off this machine.";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Mcp {
    /// Folders whose files the assistant may read
    #[arg(value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// A matter that the assistant may read and ask in. Repeatable
    // It has the common option's id, and so takes its place.
    #[arg(id = "matter", long = "matter", value_name = "NAME")]
    matters: Vec<String>,
    /// Keep no records
    #[arg(long)]
    no_save: bool,
}

impl Mcp {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (Invocation { common, home }, mut config) = (invocation, invocation.config()?);
        invocation.cabinet_in(&config)?;
        config.prefer(common.cabinet.as_deref(), common.council.as_deref());
        let scope = Scope::new(home, &self.folders, &self.matters)?;
        output::note(&format!("Serving MCP on standard input and output. {scope}"));
        let router = invocation.router(Optimizations::default());
        let cancel = interrupt::listen()?;
        mcp::serve(Tools::new(home, config, router, scope, !self.no_save), &cancel)?;
        Ok(if cancel.is_set() { Exit::Interrupted } else { Exit::Complete })
    }
}
