//! A cabinet: its models, its memory plan, its prompts, and how it has done.

use axum::extract::{Query, State};
use indexmap::IndexMap;
use minijinja::{context, value::Serde};

use super::render::{self, choices};
use crate::{
    bench::{
        saved_speed::SavedSpeed,
        survey::{Catalog, Survey},
    },
    cabinet::{Cabinet, prompts},
    domain::{Call, Mode},
    engine::EngineOptions,
    runs::{Comparison, Measure, MeasureUnit, Metrics, RunSummary, Score},
    web::{
        chart::{Chart, Datum},
        serve::{
            api::Choice,
            app::{App, SharedApp},
            error::ApiResult,
            eta::SpeedHistory,
        },
        view,
    },
};

const CHARTED: [Measure; 6] = [
    Measure::Seconds,
    Measure::CompletionTokens,
    Measure::Errors,
    Measure::UnverifiedCitations,
    Measure::UnsourcedFigures,
    Measure::KeyedRight,
];

pub async fn page(State(app): State<SharedApp>, Query(choice): Query<Choice>) -> ApiResult {
    app.blocking(move |app| {
        let name = choice.cabinet.as_deref();
        let cabinet = app.config.cabinet(name)?;
        // The default council may want a seat that this cabinet lacks, and then there are just fewer prompts.
        let settings = app
            .config
            .cabinet_for(Mode::Auto, name, None)
            .map_or_else(|_| cabinet.settings(), |with_council| with_council.settings());
        // A budget read afresh would count this server's own models as another program's.
        let budget_in_force = app.gauge().budget_bytes;
        let memory_budget = budget_in_force.or(app.options.engine.memory_budget);
        let survey =
            Survey::of(&cabinet, &app.home, EngineOptions { memory_budget, ..app.options.engine.clone() }, true);
        let metrics = metrics(app, &cabinet.name)?;
        let benched = cabinet.models.iter().filter_map(|(name, model)| Some((name, SavedSpeed::of(model, &app.home)?)));
        let values = context! {
            choices => choices(app, name),
            name => cabinet.name.as_str(),
            note => cabinet.note.as_deref(),
            rows => Serde(&survey.rows),
            problems => Serde(survey.problems()),
            plan => Serde(survey.plan.as_ref().ok()),
            plan_fault => survey.plan.as_ref().err().map(|fault| format!("{fault:#}")),
            budget_in_force,
            catalog => Serde(Catalog::of(&app.home, app.options.engine.memory_budget)?),
            benched => Serde(benched.collect::<Vec<_>>()),
            speeds => Serde(speeds(&SpeedHistory::of(app, &cabinet.name), &cabinet)),
            charts => Serde(CHARTED.into_iter().filter_map(|measure| chart(measure, &metrics)).collect::<Vec<_>>()),
            metrics => Serde(&metrics),
            prompts => Serde(prompts::named(&settings)),
        };
        render::page(app, "cabinet", values)
    })
    .await
}

fn metrics(app: &App, cabinet: &str) -> ApiResult<Metrics> {
    let runs = RunSummary::load_all(&app.runs.store, &app.runs.store.ids()?).into_iter().flatten();
    Ok(Metrics::over(runs.filter(|run| run.used(Some(cabinet), None)), &Comparison::known_cases(&app.home)?))
}

/// Writing and reading, for each seat that has spoken with the model that it has now.
fn speeds(history: &SpeedHistory, cabinet: &Cabinet) -> Vec<Chart> {
    let by_seat = cabinet.lead_and_seats().map(|(seat, model)| {
        (seat, history.0.iter().filter(|call| call.seat == seat && call.model.name == model.name).collect())
    });
    let by_seat: IndexMap<_, Vec<_>> = by_seat.collect();
    let chart = |title, speed: fn(&[&Call]) -> Option<f64>| {
        let data = by_seat.iter().enumerate().filter_map(|(series, (label, calls))| {
            Some(Datum { label, series, value: (10.0 * speed(calls)?).round() / 10.0, samples: &[] })
        });
        let data: Vec<_> = data.collect();
        (!data.is_empty()).then(|| Chart::new(title, "tokens a second", MeasureUnit::PerAnswer, &data))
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

fn chart(measure: Measure, metrics: &Metrics) -> Option<Chart> {
    let names: Vec<_> = metrics.modes.iter().map(|mode| mode.mode.to_string()).collect();
    let data = metrics.modes.iter().zip(&names).filter_map(|(mode, label)| {
        Some(Datum { label, series: mode.mode as usize, value: measure.read(mode, &Score::default())?, samples: &[] })
    });
    let data: Vec<_> = data.collect();
    (!data.is_empty()).then(|| Chart::new(&measure.to_string(), measure.hint(), measure.unit(), &data))
}
