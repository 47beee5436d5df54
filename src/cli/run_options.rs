//! Drives one run and prints it, for `ask`, `chat`, `runs resume` and `runs redo`.

use std::io;

use anyhow::{Context, Result};
use clap::Args;

use super::{Exit, Invocation, explain, interrupt, output, progress::ProgressView};
use crate::{
    cabinet::Config,
    domain::{Run, SOURCES_CAUTION, Source, Status},
    driver::{self, BackendRouter, Job},
    engine::Optimizations,
    web::dispute,
};

#[derive(Args)]
pub struct RunOptions {
    /// Show the answers and critiques behind a vote or a review
    #[arg(long)]
    pub explain: bool,
    /// Turn off prompt caching, speculation and batching
    #[arg(long)]
    plain: bool,
    /// Exit 4 if the checks prove an error
    #[arg(long)]
    strict: bool,
}

impl RunOptions {
    /// With no model open yet.
    pub fn router(&self, invocation: &Invocation) -> BackendRouter {
        invocation.router(if self.plain { Optimizations::plain() } else { Optimizations::default() })
    }

    /// Opens the back end for runs like this one, and says what it is.
    pub fn open(&self, invocation: &Invocation, config: &Config, run: &Run) -> Result<BackendRouter> {
        let mut router = self.router(invocation);
        router.open(config, &[run])?;
        announce(&router, run);
        Ok(router)
    }

    /// `is_kept` says, once the run is over, whether its record is there to go back to.
    pub fn drive(
        &self,
        invocation: &Invocation,
        config: &Config,
        mut job: Job,
        is_kept: impl Fn() -> bool,
    ) -> Result<Exit> {
        job.cancel = interrupt::listen()?;
        let mut router = self.open(invocation, config, &job.run)?;
        Ok(self.drive_on(&mut router, job, invocation.common.json, is_kept)?.1)
    }

    /// The same on a back end that is open, with the record too.
    pub fn drive_on(
        &self,
        router: &mut BackendRouter,
        job: Job,
        json: bool,
        is_kept: impl Fn() -> bool,
    ) -> Result<(Run, Exit)> {
        let (cancel, mut view) = (job.cancel.clone(), ProgressView::new(!json));
        let run = driver::drive(job, router, &mut |event| {
            view.show(event);
            // A closed pipe means that nobody wants the rest. After any other failure the record still gets it.
            if view.failure.as_ref().is_some_and(|failure| failure.kind() == io::ErrorKind::BrokenPipe) {
                cancel.set();
            }
        })?;
        let streamed = view.failure.take().map_or(Ok(()), Err).context("cannot print the answer");
        drop(view);
        let printed = streamed.and_then(|()| self.print(&run, json));
        summarise(&run, is_kept());
        // A failed run is a failure whether or not it could be printed.
        let exit = if run.status == Status::Failed { Exit::Failed } else { printed.map(|()| self.exit(&run))? };
        Ok((run, exit))
    }

    pub fn exit(&self, run: &Run) -> Exit {
        let is_wrong = run.findings.iter().any(|finding| finding.seat.is_none() && finding.kind.is_error());
        if self.strict && is_wrong { Exit::Wrong } else { run.status.into() }
    }

    /// What follows the answer, or takes its place.
    pub fn print(&self, run: &Run, json: bool) -> Result<()> {
        if json {
            return output::json(run);
        }
        if let Some(plan) = run.plan.as_ref().filter(|_| run.settings.plan_only) {
            return output::pretty_json(plan);
        }
        closing_parts(run).try_for_each(|part| output::line(format!("\n{part}")))?;
        if self.explain { explain::print(run) } else { Ok(()) }
    }
}

/// Says where the run's models are.
pub fn announce(router: &BackendRouter, Run { settings, .. }: &Run) {
    let cabinet = output::cabinet_label(&settings.cabinet, settings.cabinet_note.as_ref());
    output::note(&format!("Cabinet {cabinet} on {router}"));
}

/// What goes under the answer.
pub fn closing_parts(run: &Run) -> impl Iterator<Item = String> {
    let dispute = dispute::of_run(run).map(|warning| format!("> Warning: {warning}"));
    dispute.into_iter().chain(run.agreement()).chain(sources(run)).chain(notes(run))
}

fn sources(run: &Run) -> Option<String> {
    let item = |Source { place, sentences }| format!("- {place}: “{}”\n", sentences.join("” “"));
    let items: String = run.sources().into_iter().map(item).collect();
    (!items.is_empty()).then(|| format!("## Sources\n\n{items}\n{SOURCES_CAUTION}"))
}

fn notes(run: &Run) -> Option<String> {
    let items: Vec<_> = run.notes.iter().map(|note| format!("- {}", note.replace('\n', " "))).collect();
    (!items.is_empty() && run.answer.is_some()).then(|| format!("## Notes\n\n{}", items.join("\n")))
}

pub fn summarise(run: &Run, saved: bool) {
    if let Some(error) = &run.error {
        output::error(error);
    }
    let (outcome, next) = match run.status {
        Status::Complete => ("Done in", "See it again with: council runs show"),
        Status::Degraded => ("Done, but degraded as warned above, in", "See it again with: council runs show"),
        Status::Interrupted => ("Interrupted after", "Go on with: council runs resume"),
        Status::Failed | Status::Running => ("Failed after", "Try again with: council runs resume"),
    };
    let next = if run.settings.redact { "See it with: council runs show" } else { next };
    let record = if saved { format!(" {next} {}", run.id) } else { String::new() };
    output::note(&format!("{outcome} {:.1} s.{record}", run.seconds));
}
