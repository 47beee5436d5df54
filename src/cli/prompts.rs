use anyhow::Result;
use clap::Args;

use super::{Common, Exit, Invocation, output};
use crate::{
    cabinet::prompts,
    domain::{Mode, text},
    refuse,
};

#[derive(Args)]
pub struct PromptsArgs {
    /// Print only this prompt, with no heading
    name: Option<String>,
}

impl PromptsArgs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let Common { cabinet, council, .. } = &invocation.common;
        let settings = invocation.config()?.cabinet_for(Mode::Auto, cabinet.as_deref(), council.as_deref())?.settings();
        let mut all = prompts::named(&settings);
        if let Some(name) = self.name.as_deref() {
            if !all.contains_key(name) {
                refuse!("there is no prompt `{name}`; the prompts are {}", text::list(all.keys()));
            }
            all.retain(|other, _| *other == name);
        }
        if invocation.common.json {
            output::json(&serde_json::json!({ "prompts": all }))?;
        } else if self.name.is_some() {
            output::line(all[0])?;
        } else {
            output::line(
                all.iter().map(|(name, prompt)| format!("# {name}\n\n{prompt}")).collect::<Vec<_>>().join("\n\n"),
            )?;
        }
        Ok(Exit::Complete)
    }
}
