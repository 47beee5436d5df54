use anyhow::Result;
use clap::Args;

use super::{Exit, Invocation, output};
use crate::cabinet::{Case, Rubric};

#[derive(Args)]
pub struct Cases {
    /// Show this case's question and rubric
    id: Option<String>,
}

impl Cases {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        match (self.id, invocation.common.json) {
            (Some(id), true) => output::json(&Case::find(&id)?),
            (Some(id), false) => print(&Case::find(&id)?),
            (None, true) => output::json(&serde_json::json!({ "cases": Case::built_in() })),
            (None, false) => output::table(
                ["Id", "Case", "Tests"],
                Case::built_in().iter().cloned().map(|case| [case.id, case.title.unwrap_or(case.question), case.tests]),
            ),
        }?;
        Ok(Exit::Complete)
    }
}

fn print(case: &Case) -> Result<()> {
    output::line(format!("# {}\n\n{}", case.title.as_ref().unwrap_or(&case.id), case.question))?;
    case.key.iter().try_for_each(|key| output::line(format!("\nRight answer: {}", key.right())))?;
    for (seat, Rubric { must, should, red_flags }) in &case.rubric {
        output::line(format!("\n## {seat}\n"))?;
        for (level, items) in [("Must", must), ("Should", should), ("Red flag", red_flags)] {
            items.iter().try_for_each(|item| output::line(format!("- {level}: {item}")))?;
        }
    }
    Ok(())
}
