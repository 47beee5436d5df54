//! The experts protocol: plan, consult each seat in isolation, synthesise.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{
    Deliberation, Next,
    consulting::Brief,
    limits,
    planning::{CAPS, Planning},
};
use crate::{
    checks::{self, Route},
    domain::{Demand, LEAD, Phase, Plan, Seat, Weight},
    refuse,
};

impl<'a> Deliberation<'a> {
    pub(super) fn experts(&mut self) -> Result<Next> {
        let settings = &self.run.settings;
        let plan = match self.planning()? {
            Planning::Made(plan) => plan,
            Planning::Needs(request) => return Ok(Next::Round(vec![request])),
            Planning::Failed(cause) if settings.plan_only => {
                return Ok(Next::Failed(format!("the plan failed: {cause:#}")));
            }
            Planning::Failed(cause) => {
                self.warn(
                    Weight::Missing,
                    format!("No seat was consulted, and the Lead answers alone. The plan failed: {cause:#}"),
                );
                return self.answer_alone(Phase::Direct);
            }
        };
        self.plan = Some(plan.clone());
        match plan.routes.is_empty() {
            _ if settings.plan_only => Ok(Next::Done(None)),
            true => self.answer_alone(Phase::Direct),
            false => self.consult(&plan),
        }
    }

    fn consult(&mut self, plan: &Plan) -> Result<Next> {
        let seats: Vec<_> = self.run.settings.seats.iter().filter(|seat| plan.routes.contains(&seat.name)).collect();
        let (briefs, limit) = (self.briefs(&seats, plan)?, self.shares(&seats, Some(plan))?.seat);
        let calls = match self.calls(briefs.iter().flat_map(|brief| self.consult_requests(brief, limit))) {
            Ok(calls) => calls,
            Err(round) => return Ok(round),
        };
        let by_seat = briefs.into_iter().zip(calls.chunk_by(|a, b| a.seat == b.seat));
        let contributions = by_seat.map(|(brief, calls)| self.contribution(brief, calls)).collect::<Vec<_>>();
        if contributions.iter().all(|contribution| contribution.text.is_none()) {
            self.warn(Weight::Missing, "No seat answered, so the Lead answers alone.".into());
            return self.answer_alone(Phase::Direct);
        }
        self.material = self.seen.iter().map(|&id| self.quoted_passage(id)).collect();
        self.synthesise(plan, contributions)
    }

    fn briefs<'p>(&mut self, seats: &[&'p Seat], plan: &'p Plan) -> Result<Vec<Brief<'p>>> {
        let route = |seat: &&'p Seat| Route {
            name: &seat.name,
            description: &seat.description,
            sub_question: &plan.sub_questions[&seat.name],
        };
        let routes: Vec<_> = seats.iter().map(route).collect();
        let earlier = self.run.settings.earlier.as_ref().map(|earlier| earlier.questions.join("\n\n"));
        let [facts, earlier] =
            [&self.run.question, &earlier.unwrap_or_default()].map(|text| checks::facts(text, &routes));
        let left_out = facts.left_out + earlier.left_out;
        if left_out > 0 {
            self.warn(
                Weight::Marked,
                format!("{left_out} of the question's figures reached only the Lead. Give long material with -f."),
            );
        }
        let brief = |((seat, (facts, earlier_facts)), passages): ((&&'p Seat, _), _)| Brief {
            seat,
            sub_question: &plan.sub_questions[&seat.name],
            points: plan.points.get(&seat.name).filter(|_| self.run.settings.fast).map_or(&[], Vec::as_slice),
            facts,
            earlier_facts,
            passages,
            recency: plan.requires_recency_disclosure,
        };
        let passages = self.choose_passages(seats, plan)?;
        for (seat, _) in seats.iter().zip(&passages).filter(|(_, chosen)| chosen.is_empty()) {
            if !self.run.settings.documents.is_empty() {
                self.warn(
                    Weight::Missing,
                    format!("The {} seat had no room for any passage of the documents.", seat.name),
                );
            }
        }
        Ok(seats.iter().zip(facts.lines.into_iter().zip(earlier.lines)).zip(passages).map(brief).collect())
    }

    /// Until there is a plan, assumes that every seat is routed and asked at the greatest length.
    pub(super) fn forecast_experts(&mut self) -> Result<Vec<Vec<Demand>>> {
        let settings = &self.run.settings;
        let (given, seats) = (settings.plan.as_ref(), settings.eligible_seats());
        let mut rounds = Vec::new();
        if given.is_none() {
            rounds.push(vec![self.demand(&self.plan_request(None)?)?]);
        }
        if settings.plan_only {
            return Ok(rounds);
        }
        if seats.is_empty() {
            rounds.extend(self.forecast_alone(Phase::Direct)?);
            return Ok(rounds);
        }
        let (shares, passages) = (self.shares(&seats, given)?, self.passage_budget(&seats)?);
        let consult = |seat: &&Seat| {
            let asked = given.map(|plan| plan.sub_questions[&seat.name].as_str());
            let unknown = passages + if asked.is_some() { 0 } else { CAPS.sub_question };
            let brief = Brief {
                seat,
                sub_question: asked.unwrap_or_default(),
                points: &[],
                facts: Vec::new(),
                earlier_facts: Vec::new(),
                passages: BTreeSet::new(),
                recency: true,
            };
            let request = self.consult_requests(&brief, shares.seat + unknown).remove(0);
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
        // A plan may route to nobody, and the Lead then reads the documents whole.
        if given.is_none() && settings.routes.is_none() && !settings.documents.is_empty() {
            rounds.extend(self.forecast_alone(Phase::Direct)?);
        }
        Ok(rounds)
    }
}
