use anyhow::Result;
use clap::{Args, builder::RangedU64ValueParser};

use super::{Exit, Invocation, interrupt, output, progress::ProgressView};
use crate::{
    bench::tune::{self, Tuned},
    refuse,
};

#[derive(Args)]
pub struct Tune {
    /// Tokens of context to measure with
    #[arg(long, value_name = "N", default_value = "2048", value_parser = RangedU64ValueParser::<usize>::new().range(32..=32768))]
    depth: usize,
}

impl Tune {
    pub fn run(self, invocation: &Invocation) -> Result<Exit> {
        let cabinet = invocation.cabinet()?;
        let local = cabinet.models.values().filter(|model| model.endpoint.is_none());
        let models: Vec<_> = local.map(|model| model.name.as_str()).collect();
        if models.is_empty() {
            refuse!("every model of {} runs on a server, so there is nothing to tune", cabinet.name);
        }
        let (cancel, mut view) = (interrupt::listen()?, ProgressView::new(false));
        let mut engine = invocation.engine(&cabinet, &models)?;
        let tuned = tune::tune(&mut engine, &cabinet, &models, self.depth, &cancel, &mut |event| view.show(event))?;
        if invocation.common.json { output::json(&serde_json::json!({ "models": tuned })) } else { print(&tuned) }?;
        Ok(Exit::Complete)
    }
}

fn print(tuned: &[Tuned]) -> Result<()> {
    let row = |tuned: &Tuned| [tuned.model.clone(), tuned.setup.to_string(), format!("{:.2}×", tuned.speed_up)];
    output::table(["Model", "Fastest with", "Against the usual"], tuned.iter().map(row))?;
    let rows = tuned.iter().flat_map(|Tuned { model, costs, .. }| {
        costs.iter().map(move |(depth, costs)| {
            let times = [Some(costs.widths[1]), Some(costs.widths[3]), Some(costs.widths[7]), costs.draft];
            let times = times.map(|cost| cost.map_or("-".into(), |cost| format!("{cost:.2}")));
            [model.clone(), depth.to_string()].into_iter().chain(times).collect::<Vec<_>>()
        })
    });
    output::line("\nThe time of a wider pass, in passes of one token. `ask` drafts tokens only where that pays.\n")?;
    output::table(["Model", "Depth", "2 tokens", "4", "8", "Draft model"], rows)?;
    output::line("\nSaved for this machine.")
}
