//! Decides a run's next calls from its record so far, and does nothing else.

pub mod answer;
mod consulting;
mod experts;
mod form;
mod limits;
mod lone;
pub mod outlook;
mod passages;
mod planning;
mod reading;
mod review;
mod sections;
pub mod sequel;
mod synthesis;
mod triage;
mod writing;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use indexmap::IndexSet;

use self::review::Panel;
use crate::{
    documents,
    domain::{
        Demand, Mode, PassageId, Phase, Plan, Refusal, Request, Review, Run, Sizer, Triage, Warning, Weight, text,
    },
    refuse,
};

/// Where a run stands. The same record always gives the same standing.
#[derive(Debug)]
pub struct Standing {
    pub triage: Option<Triage>,
    pub plan: Option<Plan>,
    pub review: Option<Review>,
    /// Every warning so far, not only the new ones.
    pub warnings: Vec<Warning>,
    /// What a reader of the answer must know of how the documents were read.
    pub notes: Vec<String>,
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
    triage: Option<Triage>,
    plan: Option<Plan>,
    review: Option<Review>,
    warnings: Vec<Warning>,
    /// The passages or notes that the next calls quote.
    material: Vec<String>,
    /// The passages that some model has been given.
    seen: BTreeSet<PassageId>,
    notes: Vec<String>,
}

impl<'a> Deliberation<'a> {
    fn new(run: &'a Run, sizer: &'a dyn Sizer) -> Self {
        Self {
            run,
            sizer,
            triage: None,
            plan: None,
            review: None,
            warnings: Vec::new(),
            material: Vec::new(),
            seen: BTreeSet::new(),
            notes: Vec::new(),
        }
    }

    fn warn(&mut self, weight: Weight, text: String) {
        self.warnings.push(Warning { weight, text });
    }

    fn panel(&self, mode: Mode) -> Result<Panel<'a>> {
        Ok(Panel {
            council: self.run.settings.council.as_ref().context("the run has no council")?,
            critiques: mode == Mode::Review,
        })
    }

    fn next(&mut self, mode: Mode) -> Result<Next> {
        match mode {
            Mode::Experts => self.experts(),
            Mode::Review | Mode::Light => self.review(self.panel(mode)?),
            Mode::Single => self.answer_alone(Phase::Single),
            Mode::Auto => {
                self.triage = self.triage();
                match &self.triage {
                    Some(triage) => self.next(triage.mode),
                    None => Ok(Next::Round(vec![self.triage_request()?])),
                }
            }
        }
    }

    fn forecast(&mut self, mode: Mode) -> Result<Vec<Vec<Demand>>> {
        match mode {
            Mode::Experts => self.forecast_experts(),
            Mode::Review | Mode::Light => self.forecast_review(self.panel(mode)?),
            Mode::Single => self.forecast_alone(Phase::Single),
            Mode::Auto => Ok(vec![vec![self.demand(&self.triage_request()?)?]]),
        }
    }
}

/// The modes whose calls the run may make. For `Auto` itself that is the triage.
fn possible_modes(run: &Run) -> Vec<Mode> {
    match (run.mode, run.settings.stakes) {
        (Mode::Auto, Some(stakes)) => vec![triage::by_stakes(stakes)],
        (Mode::Auto, None) => vec![Mode::Auto, Mode::Single, Mode::Experts, Mode::Light, Mode::Review],
        (mode, _) => vec![mode],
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
    if settings.fast && !matches!(run.mode, Mode::Experts | Mode::Auto) {
        refuse!("--fast goes with --mode experts or auto, not {}", run.mode);
    }
    if run.mode != Mode::Auto && settings.stakes.is_some() {
        refuse!("--stakes goes with --mode auto, not {}", run.mode);
    }
    if settings.redact && !run.calls.is_empty() {
        refuse!("a redacted run cannot be resumed, since its record lacks what the models were told");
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

/// The models that the run may call. The first has the last word, and so is the one to keep loaded.
pub fn models(run: &Run) -> Vec<&str> {
    let (settings, mut speakers) = (&run.settings, Vec::new());
    for mode in possible_modes(run) {
        match (mode, &settings.council) {
            (Mode::Review | Mode::Light, Some(council)) => {
                speakers.push(&council.chairman);
                speakers.extend(council.members.iter().map(|member| &member.speaker));
            }
            _ => speakers.push(&settings.lead),
        }
        if mode == Mode::Experts && !settings.plan_only {
            speakers.extend(settings.eligible_seats().into_iter().map(|seat| &seat.speaker));
        }
    }
    speakers.into_iter().map(|speaker| speaker.model.as_str()).collect::<IndexSet<_>>().into_iter().collect()
}

/// The most that each round of the run may need. Refuses a question that a context cannot hold.
pub fn forecast(run: &Run, sizer: &dyn Sizer) -> Result<Vec<Vec<Demand>>> {
    validate(run)?;
    Ok(possible_modes(run)
        .into_iter()
        .map(|mode| Deliberation::new(run, sizer).forecast(mode))
        .collect::<Result<Vec<_>>>()?
        .concat())
}

pub fn standing(run: &Run, sizer: &dyn Sizer) -> Result<Standing> {
    let mut deliberation = Deliberation::new(run, sizer);
    if run.settings.earlier.as_ref().is_some_and(|earlier| earlier.masked) {
        deliberation
            .warn(Weight::Marked, "The earlier run was redacted, so the models see its text with the masks.".into());
    }
    let next = deliberation.next(run.mode)?;
    let Deliberation { triage, plan, review, warnings, seen, mut notes, .. } = deliberation;
    let documents = &run.settings.documents;
    let unseen = documents::describe(documents, PassageId::all(documents).filter(|id| !seen.contains(id)));
    notes.extend((!unseen.is_empty()).then(|| format!("Not seen by any model: {unseen}.")));
    notes.extend(documents::omissions(documents));
    Ok(Standing { triage, plan, review, warnings, notes, next })
}
