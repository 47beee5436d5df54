use anyhow::Result;
use clap::Subcommand;
use jiff::tz::TimeZone;
use serde_json::json;

use super::{Exit, Invocation, explain, output, watch};
use crate::{
    domain::{Phase, Run},
    runs::Store,
};

#[derive(Subcommand)]
pub enum Runs {
    /// List saved runs, newest first
    List {
        /// The most runs to list
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
    },
    /// Show a run: its plan, each seat's answer, and the final answer
    Show {
        /// An id, its start or end, or `last`
        id: String,
    },
    /// Delete runs
    Delete {
        /// Ids, their starts or ends, or `last`
        #[arg(required = true)]
        ids: Vec<String>,
    },
}

impl Runs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let (store, json) = (Store::new(&invocation.home), invocation.common.json);
        match self {
            Self::List { limit } => list(&store, limit, json),
            Self::Show { id } => {
                let run = store.load(&store.resolve(&id)?)?;
                if json { output::json(&run) } else { show(&run) }
            }
            Self::Delete { ids } => {
                // Nothing is deleted unless every id is good.
                let ids = ids.iter().map(|id| store.resolve(id)).collect::<Result<indexmap::IndexSet<_>>>()?;
                ids.iter().try_for_each(|id| store.delete(id).map(|()| output::note(&format!("Deleted {id}"))))?;
                if json { output::json(&json!({ "deleted": ids })) } else { Ok(()) }
            }
        }?;
        Ok(Exit::Complete)
    }
}

/// The records that open. Each one that does not gets a warning.
pub fn readable(store: &Store, ids: &[String]) -> impl Iterator<Item = Run> {
    ids.iter().filter_map(|id| {
        store.load(id).inspect_err(|fault| output::aside(&output::warning_line(&format!("{fault:#}")))).ok()
    })
}

fn list(store: &Store, limit: usize, json: bool) -> Result<()> {
    let ids = store.ids()?;
    let runs = readable(store, &ids[..limit.min(ids.len())]);
    if json {
        let summary = |run: Run| {
            let Run { id, created, mode, status, seconds, question, .. } = run;
            json!({
                "id": id, "created": created, "mode": mode, "cabinet": run.settings.cabinet,
                "status": status, "seconds": seconds, "question": question,
            })
        };
        return output::json(&json!({ "runs": runs.map(summary).collect::<Vec<_>>(), "total": ids.len() }));
    }
    if ids.is_empty() {
        return output::line("No runs are saved yet.");
    }
    let row = |run: Run| {
        let question = run.question.split_whitespace().take(30).collect::<Vec<_>>().join(" ");
        [
            run.id.clone(),
            local_time(&run),
            run.mode.to_string(),
            run.status.to_string(),
            console::truncate_str(&output::inert(&question), 48, "…").into_owned(),
        ]
    };
    output::table(["Id", "Asked", "Mode", "Status", "Question"], runs.map(row))?;
    if ids.len() > limit {
        output::line(format!("\n{} older runs are not listed; raise --limit to see them.", ids.len() - limit))?;
    }
    Ok(())
}

fn local_time(run: &Run) -> String {
    run.created.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

fn show(run: &Run) -> Result<()> {
    let cabinet = output::cabinet_label(&run.settings.cabinet, run.settings.cabinet_note.as_ref());
    let mut parts = vec![
        format!(
            "Run {}: {}, {:.1} s\nAsked {} in mode {}, with seed {}\nCabinet {cabinet}",
            run.id,
            run.status,
            run.seconds,
            local_time(run),
            run.mode,
            run.settings.seed
        ),
        format!("# Question\n\n{}", run.question),
    ];
    parts.extend(run.triage.as_ref().map(watch::triage_line));
    parts.extend(run.plan.as_ref().map(watch::plan_lines));
    // What the plan, the review or the answer shows is not shown twice.
    let working = run.calls.iter().filter(|call| match call.phase {
        Phase::Triage | Phase::Plan => false,
        Phase::Consult => true,
        Phase::Answer | Phase::Critique => run.review.is_none(),
        _ => run.answer.is_none(),
    });
    parts.extend(
        working.filter(|call| !call.output.is_empty()).map(|call| format!("# {}\n\n{}", call.key, call.output)),
    );
    parts.extend(run.warnings.iter().map(|warning| format!("> Warning: {warning}")));
    parts.extend(run.error.iter().map(|error| format!("> Error: {error}")));
    parts.extend(run.answer.iter().map(|answer| format!("# Answer\n\n{answer}")));
    parts.extend(explain::confidence(run));
    output::line(parts.join("\n\n"))?;
    explain::print(run)?;
    output::line(format!("\n# Calls\n\n{}", run.calls.iter().map(watch::call_line).collect::<Vec<_>>().join("\n")))
}
