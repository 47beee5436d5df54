use anyhow::Result;

use crate::{
    domain::{Mode, Refusal, Run, text},
    refuse,
};

/// Refuses a run that is wrong whatever the models are, so that this can be said before they are opened.
pub fn validate(run: &Run) -> Result<()> {
    let (settings, seats) = (&run.settings, run.settings.seat_names());
    if run.question.is_empty() {
        refuse!("the question is empty");
    }
    if run.mode.needs_council() && settings.council.is_none() {
        refuse!("the run has no council");
    }
    if run.mode != Mode::Experts && (settings.routes.is_some() || settings.plan.is_some() || settings.plan_only) {
        refuse!("--seats, --plan and --plan-only go with --mode experts, not {}", run.mode);
    }
    if settings.fast && !matches!(run.mode, Mode::Experts | Mode::Auto) {
        refuse!("--fast goes with --mode experts or auto, not {}", run.mode);
    }
    if run.mode != Mode::Auto && settings.stakes.is_some() {
        refuse!("--stakes goes with --mode auto, not {}", run.mode);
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
