use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::{Common, Exit, Invocation, output};
use crate::{
    driver::RunService,
    refuse,
    runs::{Comparison, Sweeps},
    web::report,
};

const EXAMPLES: &str = "Examples:
  council report --out report                 the newest sweep, or every saved run if there is no sweep
  council report --out report --run last      one run
  council report --out report --all --cabinet small";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ReportArgs {
    /// The folder to write, replacing any earlier report
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Report on this sweep
    #[arg(long, value_name = "ID", conflicts_with_all = ["run", "all"])]
    sweep: Option<String>,
    /// Report on this run. Repeatable
    #[arg(long, value_name = "ID", value_delimiter = ',', conflicts_with = "all")]
    run: Vec<String>,
    /// Report on every saved run
    #[arg(long)]
    all: bool,
}

impl ReportArgs {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let comparison = self.comparison(invocation)?;
        comparison.faults.iter().for_each(output::warn);
        if comparison.entries.is_empty() {
            refuse!("there is no such run to report on; see `council runs list`, or `council bench compare`");
        }
        let index = report::write(&comparison, &self.out)?;
        let (sweep, runs) = (comparison.sweep.as_ref().map(|sweep| &sweep.id), comparison.entries.len());
        let source = sweep.map_or("your saved runs".into(), |id| format!("sweep {id}"));
        output::note(&format!(
            "Runs reported: {runs}, from {source}. The pages hold their questions and answers in full."
        ));
        if sweep.is_some() && comparison.unmarked() > 0 {
            output::note(
                "The report names each answer's mode. To mark blind, run `council bench score` before you read it.",
            );
        }
        match invocation.common.json {
            true => {
                output::json(&serde_json::json!({ "index": index.to_string_lossy(), "sweep": sweep, "runs": runs }))
            }
            false => output::line(index.to_string_lossy()),
        }?;
        Ok(Exit::Complete)
    }

    fn comparison(&self, invocation: &Invocation) -> Result<Comparison> {
        let (home, Common { cabinet, council, matter, .. }) = (&invocation.home, &invocation.common);
        let sweeps = Sweeps::new(home);
        let narrowed = cabinet.is_some() || council.is_some() || matter.is_some();
        if self.sweep.is_some() && narrowed {
            refuse!("--cabinet, --council and --matter narrow saved runs; a sweep is reported whole");
        }
        let of_runs = self.all || narrowed || !self.run.is_empty();
        let usual = sweeps.newest(|sweep| !sweep.is_ab_test())?.or(sweeps.newest(|_| true)?).filter(|_| !of_runs);
        if let Some(id) = self.sweep.as_ref().map(|given| sweeps.resolve(given)).transpose()?.or(usual) {
            return Ok(Comparison::of_sweep(sweeps.load(&id)?, home));
        }
        let (RunService { store, .. }, given) = invocation.resolve_all(&self.run)?;
        let ids = if given.is_empty() { store.ids()? } else { given };
        Comparison::of_runs(&store, &ids, |run| run.used(cabinet.as_deref(), council.as_deref()), home)
    }
}
