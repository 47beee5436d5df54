use anyhow::Result;
use clap::{Args, Command};
use clap_complete::Shell;

use super::{Exit, output};

#[derive(Args)]
#[command(after_help = "Example, in ~/.zshrc after compinit:\n  source <(council completions zsh)")]
pub struct Completions {
    /// The shell to complete in
    shell: Shell,
}

impl Completions {
    pub fn run(self, mut command: Command) -> Result<Exit> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "council", &mut script);
        output::stream(&String::from_utf8(script)?)?;
        Ok(Exit::Complete)
    }
}
