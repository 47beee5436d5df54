//! Decides a run's next calls from its record so far, and does nothing else.

mod experts;
mod limits;
mod lone;
mod planning;
mod synthesis;
mod writing;

use anyhow::Result;

use crate::{
    domain::{Demand, Mode, Phase, Plan, Refusal, Request, Run, Sizer, Warning, Weight, text},
    refuse,
};

/// Where a run stands. The same record always gives the same standing.
#[derive(Debug)]
pub struct Standing {
    pub plan: Option<Plan>,
    /// Every warning so far, not only the new ones.
    pub warnings: Vec<Warning>,
    pub next: Next,
}

#[derive(Debug)]
pub enum Next {
    Round(Vec<Request>),
    /// With no answer if only a plan was wanted.
    Done(Option<String>),
    Failed(String),
}

/// A protocol's view of a run, and what it has found out so far.
struct Deliberation<'a> {
    run: &'a Run,
    sizer: &'a dyn Sizer,
    plan: Option<Plan>,
    warnings: Vec<Warning>,
}

impl<'a> Deliberation<'a> {
    fn new(run: &'a Run, sizer: &'a dyn Sizer) -> Self {
        Self { run, sizer, plan: None, warnings: Vec::new() }
    }

    fn warn(&mut self, weight: Weight, text: String) {
        self.warnings.push(Warning { weight, text });
    }
}

/// Refuses a run that is wrong whatever the models are, so that this can be said before they are opened.
pub fn validate(run: &Run) -> Result<()> {
    let (settings, seats) = (&run.settings, run.settings.seat_names());
    if run.question.is_empty() {
        refuse!("the question is empty");
    }
    if run.mode != Mode::Experts && (settings.routes.is_some() || settings.plan.is_some() || settings.plan_only) {
        refuse!("--seats, --plan and --plan-only go with --mode experts, not {}", run.mode);
    }
    if let Some(unknown) = settings.routes.iter().flatten().find(|route| !seats.contains(&route.as_str())) {
        refuse!(
            "there is no seat `{unknown}` in the cabinet {}; its seats are {}",
            settings.cabinet,
            text::list(&seats)
        );
    }
    settings
        .plan
        .iter()
        .try_for_each(|plan| plan.validate(&seats))
        .map_err(|error| Refusal::of(error.context("bad plan")))
}

/// The models that the run may call, the Lead first.
pub fn models(run: &Run) -> Vec<&str> {
    let consults = run.mode == Mode::Experts && !run.settings.plan_only;
    let seats = run.settings.eligible_seats().into_iter().filter(|_| consults).map(|seat| &seat.speaker);
    let names: indexmap::IndexSet<_> =
        [&run.settings.lead].into_iter().chain(seats).map(|speaker| speaker.model.as_str()).collect();
    names.into_iter().collect()
}

/// The most that each round of the run may need. Refuses a question that the context cannot hold.
pub fn forecast(run: &Run, sizer: &dyn Sizer) -> Result<Vec<Vec<Demand>>> {
    validate(run)?;
    let deliberation = Deliberation::new(run, sizer);
    match run.mode {
        Mode::Experts => deliberation.forecast_experts(),
        Mode::Single => Ok(vec![vec![deliberation.demand(&deliberation.lone_request(Phase::Single)?)?]]),
    }
}

pub fn standing(run: &Run, sizer: &dyn Sizer) -> Result<Standing> {
    let mut deliberation = Deliberation::new(run, sizer);
    let next = match run.mode {
        Mode::Experts => deliberation.experts()?,
        Mode::Single => deliberation.answer_alone(Phase::Single)?,
    };
    Ok(Standing { plan: deliberation.plan, warnings: deliberation.warnings, next })
}
