//! How a memo's answers were made, for a reader who wants to check or repeat them.

use crate::{
    domain::{
        Run,
        text::{counted, list},
    },
    web::{
        prose::{Item, Prose},
        view::{self, ModelRole, RunTotals},
    },
};

/// Takes the turns oldest first.
pub fn write(text: &mut Prose<'static>, turns: &[Run]) {
    text.heading(2, "Appendix: models and settings");
    for (number, run) in (1..).zip(turns) {
        if turns.len() > 1 {
            let is_last = number == turns.len();
            text.heading(3, &if is_last { "The last question".into() } else { format!("Earlier question {number}") });
        }
        if !run.calls.is_empty() {
            let header = ["Part", "Model", "Knowledge ends", "Temperature", "Ran from"].map(String::from);
            text.table([header].into_iter().chain(view::model_roles(run).iter().map(model_row)));
        }
        text.list(&settings(run));
    }
}

fn model_row(role: &ModelRole<'_>) -> [String; 5] {
    let place =
        role.endpoint.map_or(format!("local file {}", role.sha256), |endpoint| format!("the server {endpoint}"));
    let cutoff = role.cutoff.unwrap_or("not recorded");
    [role.seat.into(), role.model.into(), cutoff.into(), role.sampling.temperature.to_string(), place]
}

fn settings(run: &Run) -> Vec<Item> {
    let (given, RunTotals { prompt, completion, cost_usd }) = (&run.settings, RunTotals::of(run));
    let note = given.cabinet_note.as_ref().map_or(String::new(), |note| format!(" ({note})"));
    let calls = counted(run.calls.len(), "call");
    let settings = [
        ("Mode", Some(run.chosen_mode().to_string())),
        ("Cabinet", Some(format!("{}{note}", given.cabinet))),
        ("Council", given.council.as_ref().filter(|_| run.confidence().is_some()).map(|council| council.name.clone())),
        ("Plan", given.plan.as_ref().map(|_| "written or edited by the user".into())),
        ("Seats", given.routes.as_ref().map(|routes| format!("{}, chosen by the user", list(routes)))),
        ("Limit", given.max_tokens.map(|tokens| format!("{} for each answer", counted(tokens, "token")))),
        ("Fast", given.fast.then(|| "the parts of each answer were written apart".into())),
        ("Seed", Some(given.seed.to_string())),
        ("Work", Some(format!("{calls} in {:.0} s; {prompt} tokens in, {completion} out", run.seconds))),
        ("Cost", cost_usd.map(|dollars| format!("${dollars:.2}"))),
        ("Comes from", run.ancestors.last().map(|id| format!("run {id}"))),
        ("Record", Some(format!("{}, by council {} ({})", run.id, run.build.version, run.build.commit))),
        ("Error", run.error.clone()),
    ];
    let warnings = run.warnings.iter().map(|warning| ("Warning", Some(warning.clone())));
    let notes = run.notes.iter().map(|note| ("Note", Some(note.clone())));
    let all = settings.into_iter().chain(warnings).chain(notes);
    all.filter_map(|(label, value)| Some(Item(format!("{label}:"), value?))).collect()
}
