use anyhow::Result;
use serde_json::json;

use super::{Exit, Invocation, bars::Bars, interrupt, output};
use crate::bench::doctor::{Check, Doctor, Health};

pub fn run(invocation: &Invocation) -> Result<Exit> {
    let (cabinet, cancel, json) = (invocation.cabinet()?, interrupt::listen()?, invocation.common.json);
    let doctor = Doctor {
        cabinet: &cabinet,
        home: &invocation.home,
        memory_budget: invocation.common.memory_budget,
        policy: invocation.policy(),
        cancel: &cancel,
    };
    let width = cabinet
        .models
        .values()
        .chain(cabinet.drafts())
        .chain(&cabinet.embedding)
        .map(|model| model.name.chars().count() + " server".len())
        .fold("CPU features".len(), usize::max);
    let (bars, mut checks, mut printed) = (Bars::default(), Vec::new(), Ok(()));
    doctor.examine(&mut bars.clone(), &mut |check| {
        bars.clear();
        let check = Check { detail: without_home_folder(&check.detail), ..check };
        if !json && printed.is_ok() {
            let detail = check.detail.replace('\n', &format!("\n{:1$}", "", width + 11));
            printed = output::line(format!("{:7}  {:width$}  {detail}", check.health, check.subject));
        }
        checks.push(check);
    })?;
    bars.clear();
    printed?;
    let healthy = checks.iter().all(|check| check.health != Health::Failed);
    if cancel.is_set() {
        return Ok(Exit::Interrupted);
    } else if json {
        output::json(&json!({ "healthy": healthy, "checks": checks }))?;
    }
    Ok(if healthy { Exit::Complete } else { Exit::Failed })
}

/// This output gets pasted into bug reports, and a home folder carries its user's name. Quoted paths are left,
/// since they are in commands and a shell does not expand `~` there.
fn without_home_folder(text: &str) -> String {
    std::env::home_dir().map_or_else(|| text.into(), |home| text.replace(&format!(" {}/", home.display()), " ~/"))
}
