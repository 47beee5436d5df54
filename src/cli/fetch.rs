use anyhow::{Result, anyhow};
use clap::Args;
use serde_json::json;

use super::{Exit, Invocation, bars::Bars, output};
use crate::{
    cabinet::Cabinet,
    domain::text,
    engine::KeepAwake,
    models::{FetchJob, Fetcher, check_space},
};

#[derive(Args)]
pub struct Fetch {
    /// Show what would be downloaded, and stop
    #[arg(long)]
    dry_run: bool,
}

impl Fetch {
    /// One model's failure does not keep the others from being fetched.
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let cabinet = invocation.cabinet()?;
        let (mut fetcher, mut bars) = (Fetcher::new(&invocation.home), Bars::default());
        let (mut jobs, mut failures) = (Vec::new(), Vec::new());
        let mut note_failure = |model: &str, failure: anyhow::Error| match without(&cabinet, model) {
            Some(effect) => output::warn(format!("{failure:#}\n{effect}")),
            None => failures.push(format!("{failure:#}")),
        };
        for model in cabinet.models.values().chain(cabinet.drafts()).chain(&cabinet.embedding) {
            match fetcher.survey(model, &mut bars) {
                Ok(job) => jobs.push(job),
                Err(failure) => note_failure(&model.name, failure),
            }
        }
        bars.clear();
        if !invocation.common.json {
            output::line(format!("Cabinet {}\n", output::cabinet_label(&cabinet.name, cabinet.note.as_ref())))?;
            print_jobs(&jobs)?;
        }
        if let Err(no_room) = check_space(&invocation.home, &jobs) {
            jobs.extract_if(.., |job| !cabinet.models.contains_key(&job.model))
                .for_each(|optional| note_failure(&optional.model, anyhow!("{no_room:#}")));
        }
        let no_room = check_space(&invocation.home, &jobs).err();
        let _awake = KeepAwake::hold();
        for job in jobs.iter().filter(|_| !self.dry_run && no_room.is_none()) {
            fetcher.fetch(job, &mut bars).unwrap_or_else(|failure| note_failure(&job.model, failure));
        }
        failures.extend(no_room.iter().map(|failure| format!("{failure:#}")));
        bars.clear();

        failures.iter().for_each(|failure| output::error(failure));
        if invocation.common.json {
            output::json(
                &json!({ "cabinet": cabinet.name, "dry_run": self.dry_run, "models": jobs, "errors": failures }),
            )?;
        } else if failures.is_empty() && !self.dry_run {
            let network = match jobs.iter().any(|job| job.served) {
                true => "No server was contacted; `council doctor` tests them.",
                false => "Answering needs no network.",
            };
            output::line(format!("The cabinet {} is ready. {network}", cabinet.name))?;
        }
        Ok(if failures.is_empty() { Exit::Complete } else { Exit::Failed })
    }
}

/// How the cabinet does without a model. None if it cannot.
fn without(cabinet: &Cabinet, model: &str) -> Option<&'static str> {
    if cabinet.models.contains_key(model) {
        None
    } else if cabinet.embedding.iter().any(|embedding| embedding.name == model) {
        Some("The cabinet works without this embedding model, but ranks passages by their words alone.")
    } else {
        Some("The cabinet works without this draft model, more slowly.")
    }
}

fn print_jobs(jobs: &[FetchJob]) -> Result<()> {
    if jobs.is_empty() {
        return Ok(());
    }
    let row = |job: &FetchJob| {
        let download = (job.download_bytes > 0).then(|| format!("download {}", text::size(job.download_bytes)));
        let work = text::list(download.into_iter().chain(job.prepare.then(|| "prepare".into())));
        let licence = job.licence.clone().unwrap_or_else(|| "not stated".into());
        [
            job.model.clone(),
            job.source.clone(),
            if job.served { "-".into() } else { text::size(job.bytes) },
            licence,
            if work.is_empty() { "nothing".into() } else { work },
        ]
    };
    output::table(["Model", "Source", "Size", "Licence", "To do"], jobs.iter().map(row))?;
    output::line(format!("\nTo download: {}", text::size(jobs.iter().map(|job| job.download_bytes).sum())))
}
