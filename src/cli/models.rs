use anyhow::Result;
use serde_json::json;

use super::{Exit, Invocation, output};
use crate::{
    bench::survey::{Catalog, CatalogEntry, InstalledRow, LoadPlan, LoadStep, ModelRow, Survey},
    cabinet::{Cabinet, Installed},
    domain::text,
};

/// Models that are not fetched yet are no failure. A cabinet that is there and cannot fit is.
pub fn run(invocation: &Invocation) -> Result<Exit> {
    let config = invocation.config()?;
    let cabinet = invocation.cabinet_in(&config)?;
    let survey = Survey::of(&cabinet, &invocation.home, invocation.engine_options(), false);
    let cabinets: Vec<_> = config.cabinet_names().collect();
    let catalog = Catalog::of(&invocation.home, invocation.common.memory_budget)?;
    let installed = Installed::discover();
    installed.faults.iter().for_each(output::warn);
    let installed = InstalledRow::all(&installed, &invocation.home);
    if invocation.common.json {
        let plan = survey.plan.as_ref().ok();
        output::json(&json!({
            "cabinet": cabinet.name, "cabinet_note": cabinet.note, "models": survey.rows, "plan": plan,
            "cabinets": cabinets, "councils": config.councils().collect::<indexmap::IndexMap<_, _>>(),
            "catalog": catalog, "installed": installed,
        }))?;
    } else {
        output::line(format!("Cabinet {}\n", output::cabinet_label(&cabinet.name, cabinet.note.as_ref())))?;
        print_models(&survey.rows)?;
        print_endpoints(&cabinet)?;
        match &survey.plan {
            Ok(Some(plan)) => print_plan(plan)?,
            Ok(None) if survey.is_fetched() => output::line("\nNo model is loaded in this process.")?,
            Ok(None) => output::line(format!(
                "\nSizes and the load plan come from the files.\n{}",
                survey.problems().join("\n")
            ))?,
            Err(_) => {}
        }
        print_catalog(&catalog)?;
        output::line(format!("\nCabinets: {}\n", text::list(cabinets)))?;
        output::table(["Council", "Members"], config.councils().map(|(name, description)| [name, description]))?;
        print_installed(&installed)?;
    }
    survey.plan.map(|_| Exit::Complete)
}

fn print_models(rows: &[ModelRow<'_>]) -> Result<()> {
    let cells = |row: &ModelRow<'_>| {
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

fn print_catalog(Catalog { budget, cabinets, recommended }: &Catalog) -> Result<()> {
    let cells = |cabinet: &CatalogEntry| {
        let [download, peak, least] = [cabinet.download_bytes, cabinet.peak_bytes, cabinet.least_bytes].map(text::size);
        let fetched = if cabinet.fetched { "yes" } else { "no" };
        [cabinet.name.clone(), download, peak, least, cabinet.fit.to_string(), fetched.into()]
    };
    output::line("")?;
    output::table(
        ["Built-in cabinet", "Download", "Peak memory", "Least", "Fits", "Fetched"],
        cabinets.iter().map(cells),
    )?;
    let machine = format!("this machine's {} ({})", text::size(budget.bytes), budget.reason);
    output::line(match recommended {
        Some(name) => format!("\nRecommended for {machine}: --cabinet {name}"),
        None => format!("\nNone of them fits in {machine}."),
    })
}

fn print_installed(rows: &[InstalledRow<'_>]) -> Result<()> {
    if rows.is_empty() {
        return output::line("\nNo model of Ollama's or LM Studio's was found.");
    }
    output::line("\nThese are on this machine already. Use one with: council ask --model NAME\n")?;
    let cells = |row: &InstalledRow<'_>| {
        [Some(row.name.into()), Some(row.app.to_string()), row.bytes.map(text::size), row.quantization.clone()]
            .map(|cell| cell.unwrap_or_else(|| "-".into()))
    };
    output::table(["Name", "From", "Size", "Quantisation"], rows.iter().map(cells))?;
    rows.iter().filter_map(|row| row.problem.as_ref()).try_for_each(|problem| output::line(format!("\n{problem}")))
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

fn print_plan(plan: &LoadPlan) -> Result<()> {
    output::line(format!("\nBudget: {} ({})\n", text::size(plan.budget.bytes), plan.budget.reason))?;
    let cells = |step: &LoadStep| [text::list(&step.calls), text::list(&step.loaded), text::size(step.peak_bytes)];
    output::table(["Step", "Loaded", "Memory"], plan.steps.iter().map(cells))?;
    let (peak, all) = (text::size(plan.predicted_peak_bytes), text::size(plan.all_loaded_bytes));
    let fits = if plan.all_loaded_bytes <= plan.budget.bytes { "within" } else { "over" };
    output::line(format!(
        "\nPeak: {peak}, if every call reaches its token limit.\nAll the models loaded at once: {all}, {fits} the \
         budget."
    ))
}
