use anyhow::Result;
use clap::Subcommand;
use jiff::{Timestamp, tz::TimeZone};

use super::{
    Exit, Invocation, explain,
    export::ExportArgs,
    output, progress,
    run_options::{self, RunOptions},
    sweeps,
};
use crate::{
    domain::{Phase, Refusal, Run, text},
    driver::Job,
    matters::Matters,
    runs::{ListedRun, Query, Store, Unavailable},
};

#[derive(Subcommand)]
#[command(after_help = "Name a run by its id, the start or end of its id, or `last`.")]
pub enum Runs {
    /// List saved runs, newest first
    List {
        /// List only runs with all these words or "phrases"
        words: Vec<String>,
        /// The same, as an option
        #[arg(long, value_name = "WORDS", conflicts_with = "words", hide = true)]
        search: Option<String>,
        /// The most runs to list
        #[arg(long, value_name = "N", default_value = "50")]
        limit: usize,
    },
    /// Show a run's answer, and how it was reached
    Show {
        /// The run
        id: String,
    },
    /// Finish an interrupted or failed run
    Resume {
        /// The run
        id: String,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Ask one seat again, as a new run
    Redo {
        /// The run
        id: String,
        /// A seat, a member, `lead` or `chairman`
        #[arg(long, value_name = "NAME")]
        seat: String,
        /// A correction or instruction for that seat
        #[arg(long, value_name = "TEXT")]
        note: Option<String>,
        /// Fix the random draws [default: random]
        #[arg(long, value_name = "N")]
        seed: Option<u64>,
        #[command(flatten)]
        options: RunOptions,
    },
    /// Write a run as a memo, in Word, HTML or Markdown
    Export(ExportArgs),
    /// Delete runs
    Delete {
        /// The runs
        #[arg(required = true)]
        ids: Vec<String>,
        /// Also delete the runs that came from these, which hold their text
        #[arg(long)]
        derived: bool,
    },
}

impl Runs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let json = invocation.common.json;
        let drive = |job: Result<Job>, options: RunOptions| {
            let job = job.map_err(|error| if error.is::<Unavailable>() { Refusal::of(error) } else { error })?;
            options.drive(invocation, &invocation.config()?, job, || true)
        };
        match self {
            Self::List { words, search, limit } => {
                if invocation.common.matter.is_none() && !Matters::new(&invocation.home).is_empty()? {
                    output::note("These are the runs that have no matter. For a matter's, add --matter NAME.");
                }
                list(&invocation.store()?, &Query::new(&search.unwrap_or(words.join(" "))), limit, json)
            }
            Self::Show { id } => {
                let (service, id) = invocation.resolve(&id)?;
                let run = service.store.load(&id)?;
                if json { output::json(&run) } else { show(&run, service.store.matter()) }
            }
            Self::Resume { id, options } => {
                return drive(invocation.resolve(&id).and_then(|(service, id)| service.resume(&id)), options);
            }
            Self::Redo { id, seat, note, seed, options } => {
                let (service, id) = invocation.resolve(&id)?;
                return drive(service.redo(&id, &seat, note.as_deref(), seed), options);
            }
            Self::Export(export) => export.run(invocation),
            Self::Delete { ids, derived } => delete(invocation, &ids, derived),
        }?;
        Ok(Exit::Complete)
    }
}

fn delete(invocation: &Invocation, given: &[String], with_derived: bool) -> Result<()> {
    // Nothing is deleted unless every id is good.
    let (service, ids) = invocation.resolve_all(given)?;
    let deletion = service.delete(ids, with_derived, |id| output::note(&format!("Deleted {id}")))?;
    sweeps::warn_of_copies(&deletion);
    if invocation.common.json { output::json(&deletion) } else { Ok(()) }
}

fn list(store: &Store, query: &Query, limit: usize, json: bool) -> Result<()> {
    let listing = store.list(query, limit)?;
    listing.faults.iter().for_each(|(_, fault)| output::warn(fault));
    if json {
        return output::json(&listing);
    }
    let (total, unlisted) = (listing.total, listing.total - listing.runs.len());
    if total == 0 {
        return output::line(if query.is_empty() { "No runs are saved yet." } else { "No run has all those words." });
    }
    let row = |run: ListedRun| {
        [
            run.id.clone(),
            local_time(run.created),
            run.mode.to_string(),
            run.status.to_string(),
            text::shorten(&run.question, 48),
        ]
    };
    output::table(["Id", "Asked", "Mode", "Status", "Question"], listing.runs.into_iter().map(row))?;
    if unlisted > 0 {
        output::line(format!("\n{unlisted} older runs are not listed; raise --limit to see them."))?;
    }
    Ok(())
}

pub fn local_time(moment: Timestamp) -> String {
    moment.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}

fn show(run: &Run, matter: Option<&str>) -> Result<()> {
    let cabinet = output::cabinet_label(&run.settings.cabinet, run.settings.cabinet_note.as_ref());
    let mut parts = vec![
        format!(
            "Run {}: {}, {:.1} s\nAsked {} in mode {}, with seed {}\nCabinet {cabinet}",
            run.id,
            run.status,
            run.seconds,
            local_time(run.created),
            run.mode,
            run.settings.seed
        ),
        format!("# Question\n\n{}", run.question),
    ];
    parts.extend(matter.map(|name| format!("Matter: {name}")));
    parts.extend(run.settings.facts().iter().map(|fact| format!("Standing fact: {fact}")));
    parts.extend(run.ancestors.last().map(|id| format!("It comes from run {id}.")));
    let names = text::list(run.settings.documents.iter().map(|document| &document.name));
    parts.extend((!names.is_empty()).then(|| format!("Documents: {names}")));
    parts.extend(run.triage.as_ref().map(progress::triage_line));
    parts.extend(run.plan.as_ref().map(progress::plan_lines));
    // What the plan, the review or the answer shows is not shown twice.
    let working = run.calls.iter().filter(|call| match call.phase {
        Phase::Triage | Phase::Plan => false,
        Phase::Consult | Phase::Read => true,
        Phase::Answer | Phase::Recheck | Phase::Critique => run.review.is_none() && run.vote.is_none(),
        _ => run.answer.is_none(),
    });
    parts.extend(
        working.filter(|call| !call.output.is_empty()).map(|call| format!("# {}\n\n{}", call.key, call.output)),
    );
    parts.extend(run.warnings.iter().map(|warning| format!("> Warning: {warning}")));
    parts.extend(run.error.iter().map(|error| format!("> Error: {error}")));
    parts.extend(run.answer.iter().map(|answer| format!("# Answer\n\n{answer}")));
    parts.extend(run_options::closing_parts(run));
    output::line(parts.join("\n\n"))?;
    explain::print(run)?;
    output::line(format!("\n# Calls\n\n{}", run.calls.iter().map(progress::call_line).collect::<Vec<_>>().join("\n")))
}
