//! The experts protocol: plan, consult each seat in isolation, synthesise.

use anyhow::Result;

use super::{
    Deliberation, Next, limits,
    planning::CAPS,
    synthesis::Contribution,
    writing::{LEAD, key},
};
use crate::{
    domain::{Demand, Message, Phase, Plan, Request, Seat, Weight},
    refuse,
};

impl<'a> Deliberation<'a> {
    pub(super) fn experts(&mut self) -> Result<Next> {
        let settings = &self.run.settings;
        let plan = match (&settings.plan, self.run.finished(&key(Phase::Plan, LEAD))) {
            (Some(given), _) => given.clone(),
            (None, None) => return Ok(Next::Round(vec![self.plan_request()?])),
            (None, Some(call)) => match self.read_plan(call) {
                Ok(plan) => plan,
                Err(cause) if settings.plan_only => return Ok(Next::Failed(format!("the plan failed: {cause:#}"))),
                Err(cause) => {
                    self.warn(
                        Weight::Missing,
                        format!("No seat was consulted, and the Lead answers alone. The plan failed: {cause:#}"),
                    );
                    return self.answer_alone(Phase::Direct);
                }
            },
        };
        self.plan = Some(plan.clone());
        match plan.routes.is_empty() {
            _ if settings.plan_only => Ok(Next::Done(None)),
            true => self.answer_alone(Phase::Direct),
            false => self.consult(&plan),
        }
    }

    fn consult(&mut self, plan: &Plan) -> Result<Next> {
        let run = self.run;
        let seats: Vec<_> = run.settings.seats.iter().filter(|seat| plan.routes.contains(&seat.name)).collect();
        let call_of = |seat: &Seat| run.finished(&key(Phase::Consult, &seat.name));
        if seats.iter().any(|seat| call_of(seat).is_none()) {
            let limit = self.shares(&seats, Some(plan))?.seat;
            let request = |seat| {
                self.consult_request(seat, &plan.sub_questions[&seat.name], plan.requires_recency_disclosure, limit)
            };
            return Ok(Next::Round(seats.into_iter().filter(|seat| call_of(seat).is_none()).map(request).collect()));
        }

        let mut contributions = Vec::new();
        for (seat, call) in seats.iter().filter_map(|seat| Some((seat.name.as_str(), call_of(seat)?))) {
            match call.usable() {
                Ok(_) => self.note_cuts(&format!("The {seat} seat's"), call),
                Err(cause) => {
                    self.warn(Weight::Missing, format!("The {seat} seat is missing from this answer: {cause}"))
                }
            }
            contributions.push(Contribution { seat, text: call.usable().ok() });
        }
        if contributions.iter().all(|contribution| contribution.text.is_none()) {
            self.warn(Weight::Missing, "No seat answered, so the Lead answers alone.".into());
            return self.answer_alone(Phase::Direct);
        }
        self.synthesise(plan, contributions)
    }

    /// A seat sees its own prompt and its sub-question, and nothing that the user or another model wrote.
    /// The recency note is ours, since the Lead's would bring the other fields with it.
    fn consult_request(&self, seat: &Seat, sub_question: &str, recency: bool, max_tokens: usize) -> Request {
        let mut user = sub_question.trim().to_owned();
        if recency {
            user += "\n\nThis question depends on facts that change.";
            if let Some(cutoff) = &seat.speaker.cutoff {
                user += &format!(" Your training data ends at {cutoff}.");
            }
            user += " Say which of your statements may be out of date and should be checked against a current source.";
        }
        self.request(Phase::Consult, &seat.name, &seat.speaker, Message::pair(&seat.prompt, &user), max_tokens)
    }

    /// Until there is a plan, assumes that every seat is routed and asked at the greatest length.
    pub(super) fn forecast_experts(&self) -> Result<Vec<Vec<Demand>>> {
        let settings = &self.run.settings;
        let (given, seats) = (settings.plan.as_ref(), settings.eligible_seats());
        let mut rounds = Vec::new();
        if given.is_none() {
            rounds.push(vec![self.demand(&self.plan_request()?)?]);
        }
        if settings.plan_only {
            return Ok(rounds);
        }
        if seats.is_empty() {
            rounds.push(vec![self.demand(&self.lone_request(Phase::Direct)?)?]);
            return Ok(rounds);
        }
        let shares = self.shares(&seats, given)?;
        let consult = |seat: &&Seat| {
            let asked = given.map(|plan| plan.sub_questions[&seat.name].as_str());
            let unknown = if asked.is_some() { 0 } else { CAPS.sub_question };
            let request = self.consult_request(seat, asked.unwrap_or_default(), true, shares.seat + unknown);
            let (prompt, room) =
                (self.sizer.count(&request.model, &request.messages)?, self.sizer.room(&request.model)?);
            if prompt + shares.seat.min(limits::SHORTEST) > room {
                refuse!(
                    "the {} seat's prompt is {prompt} tokens, and {} holds {room} for a prompt and its answer",
                    seat.name,
                    request.model
                );
            }
            self.demand(&request)
        };
        rounds.push(seats.iter().map(consult).collect::<Result<_>>()?);
        rounds.push(vec![Demand {
            phase: Phase::Synthesis,
            seat: LEAD.into(),
            model: settings.lead.model.clone(),
            tokens: shares.total,
        }]);
        Ok(rounds)
    }
}
