//! The experts protocol's middle round: each routed seat is consulted in isolation.

use anyhow::{Context, Result};

use super::{
    consulting::Brief,
    limits,
    planning::CAPS,
    shape::Slot,
    state::{Halt, ProtocolState},
};
use crate::{
    checks::{self, Evidence, Route},
    domain::{LEAD, Plan, Request, Weight},
    refuse,
};

impl<'a> ProtocolState<'a> {
    pub(super) fn consult(&mut self, round: &[Slot<'a>]) -> Result<(), Halt> {
        let plan = self.decision.plan.clone().context("the run has no plan")?;
        let (briefs, limit) = (self.briefs(round, &plan)?, self.shares()?.seat);
        let requests = round.iter().zip(&briefs).flat_map(|(slot, brief)| self.consult_requests(slot, brief, limit));
        let (run, requests) = (self.run, requests.collect());
        let passages = |seat: &str| {
            round
                .iter()
                .zip(&briefs)
                .filter(|(slot, _)| slot.seat == seat)
                .flat_map(|(_, brief)| brief.passages.clone())
                .collect::<Vec<_>>()
        };
        let calls = self.corrected_calls(requests, |seat| Evidence::of(run, passages(seat)))?;
        for ((slot, brief), calls) in round.iter().zip(&briefs).zip(calls.chunk_by(|a, b| a.seat == b.seat)) {
            self.add_contribution(slot.seat, brief, calls);
        }
        if self.contributions.iter().all(|contribution| contribution.text.is_none()) {
            self.warn(Weight::Missing, "No seat answered, so the Lead answers alone.".into());
            self.routes = Some(Vec::new());
        } else {
            let passages = self.passages_for_lead()?;
            self.material = self.quoted_passages(&passages);
            self.note_read(LEAD, &passages);
        }
        Ok(())
    }

    fn briefs<'p>(&mut self, round: &[Slot<'_>], plan: &'p Plan) -> Result<Vec<Brief<'p>>, Halt> {
        let settings = &self.run.settings;
        let routes = settings.seats.iter().filter_map(|seat| {
            let sub_question = plan.sub_questions.get(&seat.name)?;
            Some(Route { name: &seat.name, description: &seat.description, sub_question })
        });
        let routes: Vec<_> = routes.collect();
        let earlier = settings.earlier.as_ref().map(|earlier| earlier.questions.join("\n\n"));
        let (materials, asked) = self.materials(round)?;
        let [facts, earlier] = [asked, &earlier.unwrap_or_default()].map(|text| checks::facts(text, &routes));
        let left_out = facts.left_out + earlier.left_out;
        if left_out > 0 {
            let text =
                format!("{left_out} of the question's figures reached only the Lead. Give long material with -f.");
            self.warn(Weight::Marked, text);
        }
        let (lines, mut briefs) = (facts.lines.into_iter().zip(earlier.lines), Vec::new());
        for (((Slot { seat, .. }, (facts, earlier_facts)), passages), material) in
            round.iter().zip(lines).zip(self.choose_passages(round, plan)?).zip(materials)
        {
            if passages.is_empty() && settings.has_passages() {
                self.warn(Weight::Missing, format!("The {seat} seat had no room for any passage of the documents."));
            }
            let points = plan.points.get(*seat).filter(|_| settings.fast).map_or(&[][..], Vec::as_slice);
            let (sub_question, recency) = (&plan.sub_questions[*seat], plan.requires_recency_disclosure);
            briefs.push(Brief { sub_question, points, facts, earlier_facts, material, passages, recency });
        }
        Ok(briefs)
    }

    /// For the forecast. What is not known yet is taken at its greatest length, and added to the answer's limit.
    pub(super) fn longest_consult_request(&self, slot: &Slot<'_>) -> Result<Request> {
        let asked = self.decision.plan.as_ref().map(|plan| plan.sub_questions[slot.seat].as_str());
        let (limit, passages) = (self.shares()?.seat, self.seat_budget(slot)?.tokens);
        let unknown = passages + if asked.is_some() { 0 } else { CAPS.sub_question };
        let brief = Brief {
            sub_question: asked.unwrap_or_default(),
            recency: true,
            material: self.material_for(slot)?,
            ..Brief::default()
        };
        let request = self.consult_requests(slot, &brief, limit + unknown).remove(0);
        let (seat, model) = (slot.seat, &request.model);
        let (prompt, capacity) = (self.counter.count(model, &request.messages)?, self.counter.capacity(model)?);
        if prompt + limit.min(limits::SHORTEST) > capacity {
            refuse!(
                "the {seat} seat's prompt is {prompt} tokens, and {model} holds {capacity} for a prompt and its answer"
            );
        }
        Ok(request)
    }
}
