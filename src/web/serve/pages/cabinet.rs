//! A cabinet: its models, its memory plan, its prompts, and how it has done.

use axum::extract::{Query, State};
use indexmap::{IndexMap, IndexSet};
use minijinja::{context, value::Serde};

use super::choices;
use crate::{
    bench::survey::Survey,
    cabinet::{Cabinet, prompts},
    domain::{Call, Mode},
    remote::Reach,
    runs::{Comparison, Gist, Metrics, ModeMetrics, Unit},
    web::{
        chart::{Chart, Reading},
        serve::{App, Shared, api::Choice, clerk, fault::Reply, pace::Pace},
        view,
    },
};

type Measure = (&'static str, &'static str, Unit, fn(&ModeMetrics) -> Option<f64>);

const MEASURES: [Measure; 6] = [
    ("Median time", "lower is better", Unit::Seconds, |mode| mode.median_seconds),
    ("Tokens out", "mean for each answer", Unit::Count, |mode| mode.mean_completion_tokens),
    ("Errors per answer", "lower is better", Unit::PerAnswer, |mode| mode.errors_per_answer),
    ("Unverified citations", "for each answer", Unit::PerAnswer, |mode| mode.unverified_citations_per_answer),
    ("Unsourced figures", "for each answer", Unit::PerAnswer, |mode| mode.unsourced_figures_per_answer),
    ("Keyed cases right", "higher is better", Unit::Share, |mode| mode.keyed_right.share),
];

pub async fn page(State(app): State<Shared>, Query(choice): Query<Choice>) -> Reply {
    // Waited for here, so that reloads hold no thread.
    let turn = app.surveying.clone().lock_owned().await;
    app.off_thread(move |app| {
        let _turn = turn;
        let name = choice.cabinet.as_deref();
        let cabinet = app.cabinet(name, Mode::Experts, None)?;
        // The default council may want a seat that this cabinet lacks, and then there are just fewer prompts.
        let settings = app.cabinet(name, Mode::Auto, None).map_or_else(|_| cabinet.settings(), |one| one.settings());
        let (survey, metrics) = (survey(app, &cabinet), metrics(app, &cabinet.name)?);
        let values = context! {
            choices => choices(app, name),
            name => cabinet.name.as_str(),
            note => cabinet.note.as_deref(),
            rows => Serde(&survey.rows),
            problems => Serde(survey.problems()),
            plan => Serde(survey.plan.as_ref().ok()),
            plan_fault => survey.plan.as_ref().err().map(|fault| format!("{fault:#}")),
            gauge => Serde(app.gauge()),
            speeds => Serde(speeds(&Pace::of(&app.store, &cabinet.name), &cabinet)),
            charts => Serde(MEASURES.iter().filter_map(|measure| chart(measure, &metrics)).collect::<Vec<_>>()),
            metrics => Serde(&metrics),
            prompts => Serde(prompts::named(&settings)),
        };
        super::page("cabinet", values)
    })
    .await
}

/// The back end that plans holds no weights, and is gone when this returns.
fn survey<'a>(app: &App, cabinet: &'a Cabinet) -> Survey<'a> {
    let models: IndexSet<_> = cabinet.roles().map(|(_, model)| model.name.as_str()).collect();
    Survey::of(cabinet, &app.home, |_| clerk::open_fleet(app, cabinet, models, Reach::Nowhere))
}

fn metrics(app: &App, cabinet: &str) -> Reply<Metrics> {
    let runs = Gist::load_all(&app.store, &app.store.ids()?).into_iter().flatten();
    Ok(Metrics::over(runs.filter(|run| run.used(Some(cabinet), None)), &Comparison::known_cases(&app.home)?))
}

/// Writing and reading, for each seat that has spoken with the model that it has now.
fn speeds(pace: &Pace, cabinet: &Cabinet) -> Vec<Chart> {
    let by_seat = cabinet.roles().map(|(seat, model)| {
        (seat, pace.0.iter().filter(|call| call.seat == seat && call.model.name == model.name).collect())
    });
    let by_seat: IndexMap<_, Vec<_>> = by_seat.collect();
    let chart = |title, speed: fn(&[&Call]) -> Option<f64>| {
        let readings = by_seat.iter().enumerate().filter_map(|(series, (label, calls))| {
            Some(Reading { label, series, value: (10.0 * speed(calls)?).round() / 10.0, samples: &[] })
        });
        let readings: Vec<_> = readings.collect();
        (!readings.is_empty()).then(|| Chart::new(title, "tokens a second", Unit::PerAnswer, &readings))
    };
    let reading = |calls: &[&Call]| {
        let tokens: usize = calls.iter().map(|call| call.tokens.prompt.saturating_sub(call.tokens.cached)).sum();
        Some(tokens as f64 / calls.iter().map(|call| call.seconds.prefill).sum::<f64>())
            .filter(|speed| speed.is_finite())
    };
    [chart("Writing", |calls| view::speed(calls.iter().copied())), chart("Reading", reading)]
        .into_iter()
        .flatten()
        .collect()
}

fn chart((title, hint, unit, read): &Measure, metrics: &Metrics) -> Option<Chart> {
    let names: Vec<_> = metrics.modes.iter().map(|mode| mode.mode.to_string()).collect();
    let readings = metrics.modes.iter().zip(&names).filter_map(|(mode, label)| {
        Some(Reading { label, series: mode.mode as usize, value: read(mode)?, samples: &[] })
    });
    let readings: Vec<_> = readings.collect();
    (!readings.is_empty()).then(|| Chart::new(title, hint, *unit, &readings))
}
