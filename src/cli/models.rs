use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{Exit, Invocation, output};
use crate::{
    cabinet::{Cabinet, Model},
    domain::{Demand, Mode, Phase, Run, text},
    engine::{Budget, Header},
    protocol,
    remote::Reach,
};

#[derive(Serialize)]
struct Row<'a> {
    seat: &'a str,
    model: &'a str,
    path: Option<PathBuf>,
    endpoint: Option<String>,
    bytes: Option<u64>,
    quantization: Option<String>,
    licence: Option<&'a str>,
    backbone_cutoff: Option<&'a str>,
    fine_tune_date: Option<&'a str>,
    /// Why it cannot run yet.
    problem: Option<String>,
}

#[derive(Serialize)]
struct LoadPlan {
    budget: Budget,
    steps: Vec<Step>,
    predicted_peak_bytes: u64,
    all_loaded_bytes: u64,
}

#[derive(Serialize)]
struct Step {
    calls: Vec<String>,
    loaded: Vec<String>,
    peak_bytes: u64,
}

/// Models that are not fetched yet are no failure. A cabinet that is there and cannot run is.
pub fn run(invocation: &Invocation) -> Result<Exit> {
    let config = invocation.config()?;
    let cabinet = invocation.cabinet()?;
    let members = cabinet.council.iter().flat_map(|council| {
        let members = council.members.iter().map(|member| (member.name.as_str(), &member.speaker));
        members.chain([("chairman", &council.chairman)]).map(|(name, speaker)| (name, &cabinet.models[&speaker.model]))
    });
    let rows: Vec<_> = cabinet.roles().chain(members).map(|(seat, model)| row(invocation, seat, model)).collect();
    let present = rows.iter().all(|row| row.path.is_some() || row.endpoint.is_some());
    let plan = present.then(|| load_plan(invocation, &cabinet));
    let cabinets: Vec<_> = config.cabinet_names().collect();
    if invocation.common.json {
        let plan = plan.as_ref().and_then(|plan| plan.as_ref().ok()?.as_ref());
        output::json(&json!({
            "cabinet": cabinet.name, "cabinet_note": cabinet.note, "models": rows, "plan": plan,
            "cabinets": cabinets, "councils": config.councils().collect::<indexmap::IndexMap<_, _>>(),
        }))?;
    } else {
        output::line(format!("Cabinet {}\n", output::cabinet_label(&cabinet.name, cabinet.note.as_ref())))?;
        print_models(&rows)?;
        print_endpoints(&cabinet)?;
        match &plan {
            Some(Ok(Some(plan))) => print_plan(plan)?,
            Some(Ok(None)) => output::line("\nNo model is loaded in this process.")?,
            Some(Err(_)) => {}
            None => print_problems(&rows)?,
        }
        output::line(format!("\nCabinets: {}\n", text::list(cabinets)))?;
        output::table(["Council", "Members"], config.councils().map(|(name, description)| [name, description]))?;
    }
    plan.transpose().map(|_| Exit::Complete)
}

fn row<'a>(invocation: &Invocation, seat: &'a str, model: &'a Model) -> Row<'a> {
    let located = model.locate(&invocation.home);
    let header = located.as_ref().map_err(|problem| format!("{problem:#}"));
    let header = header.and_then(|located| Header::read(&located.files).map_err(|problem| format!("{problem:#}")));
    Row {
        seat,
        model: &model.name,
        path: located.ok().map(|located| located.files[0].clone()),
        endpoint: model.shown_endpoint(),
        bytes: header.as_ref().ok().map(|header| header.file_bytes),
        quantization: header.as_ref().ok().map(|header| header.quantization.clone()),
        licence: model.licence.as_deref(),
        backbone_cutoff: model.backbone_cutoff.as_deref(),
        fine_tune_date: model.fine_tune_date.as_deref(),
        problem: header.err().filter(|_| model.endpoint.is_none()),
    }
}

/// None if every model is on a server.
fn load_plan(invocation: &Invocation, cabinet: &Cabinet) -> Result<Option<LoadPlan>> {
    let run = Run::sample(if cabinet.council.is_some() { Mode::Review } else { Mode::Experts }, cabinet.settings());
    let mut fleet = invocation.fleet_within(Reach::Nowhere, cabinet, &run)?;
    let forecast = fleet.local(&protocol::forecast(&run, &fleet)?);
    let Some(engine) = fleet.engine() else { return Ok(None) };
    let steps: Vec<_> = (engine.plan(&forecast)?.into_iter())
        .map(|step| {
            let demands = step.calls.iter().map(|&call| &forecast[step.round][call]);
            let name = |demand: &Demand| match demand.phase {
                Phase::Consult => demand.seat.clone(),
                phase => phase.to_string(),
            };
            let calls = demands.map(name).collect::<indexmap::IndexSet<_>>().into_iter().collect();
            Step { calls, loaded: step.loaded, peak_bytes: step.peak_bytes }
        })
        .collect();
    let predicted_peak_bytes = steps.iter().map(|step| step.peak_bytes).max().unwrap_or(0);
    let all_loaded_bytes = engine.all_loaded_bytes();
    Ok(Some(LoadPlan { budget: engine.budget()?, steps, predicted_peak_bytes, all_loaded_bytes }))
}

fn print_models(rows: &[Row<'_>]) -> Result<()> {
    let cells = |row: &Row<'_>| {
        let size = row.bytes.map(text::size);
        [
            Some(row.seat),
            Some(row.model),
            size.as_deref(),
            row.quantization.as_deref(),
            row.licence,
            row.backbone_cutoff,
            row.fine_tune_date,
        ]
        .map(|cell| cell.unwrap_or("-").to_owned())
    };
    output::table(
        ["Seat", "Model", "Size", "Quantisation", "Licence", "Backbone cutoff", "Fine-tuned"],
        rows.iter().map(cells),
    )
}

fn print_endpoints(cabinet: &Cabinet) -> Result<()> {
    let mut lines = String::new();
    for model in cabinet.models.values() {
        if let Some(address) = model.address()? {
            let place = if address.is_loopback() { "on this machine" } else { "which needs --allow-remote" };
            lines += &format!("\n{} runs at {address}, {place}.", model.name);
        }
    }
    if lines.is_empty() { Ok(()) } else { output::line(lines) }
}

/// Each line once, so that the command which fetches them all is given once, last.
fn print_problems(rows: &[Row<'_>]) -> Result<()> {
    let mut lines: indexmap::IndexSet<_> =
        rows.iter().filter_map(|row| row.problem.as_deref()).flat_map(str::lines).collect();
    lines.sort_by_key(|line| line.starts_with("Run: "));
    output::line(format!(
        "\nSizes and the load plan come from the files.\n{}",
        lines.into_iter().collect::<Vec<_>>().join("\n")
    ))
}

fn print_plan(plan: &LoadPlan) -> Result<()> {
    output::line(format!("\nBudget: {} ({})\n", text::size(plan.budget.bytes), plan.budget.reason))?;
    let cells = |step: &Step| [text::list(&step.calls), text::list(&step.loaded), text::size(step.peak_bytes)];
    output::table(["Step", "Loaded", "Memory"], plan.steps.iter().map(cells))?;
    let (peak, all) = (text::size(plan.predicted_peak_bytes), text::size(plan.all_loaded_bytes));
    let fits = if plan.all_loaded_bytes <= plan.budget.bytes { "within" } else { "over" };
    output::line(format!(
        "\nPeak: {peak}, if every call reaches its token limit.\nAll the models loaded at once: {all}, {fits} the \
         budget."
    ))
}
