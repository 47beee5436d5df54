//! Puts together the revisers that a reply needs.

use super::{
    calculator::{Calculator, user_text},
    citations::Citer,
    tensions::DistinctTensions,
    worked_conclusion::WorkedConclusion,
};
use crate::domain::{Held, Phase, Request, Reviser, Revision};

pub fn reviser_for(request: &Request) -> Box<dyn Reviser> {
    let reviser = for_figures_and_citations(request);
    match request.key.phase() {
        Phase::Synthesis => Box::new(DistinctTensions(reviser)),
        Phase::Answer => Box::new(WorkedConclusion(reviser)),
        _ => reviser,
    }
}

fn for_figures_and_citations(request: &Request) -> Box<dyn Reviser> {
    let calculator = Calculator::for_prompt(&request.messages);
    if request.passages.is_empty() {
        return calculator;
    }
    Box::new(Both { calculator, citer: Citer::new(request.passages.clone(), user_text(&request.messages)) })
}

struct Both {
    calculator: Box<dyn Reviser>,
    citer: Citer,
}

impl Reviser for Both {
    fn holds_after(&self, text: &str) -> bool {
        self.citer.holds_after(text) || self.calculator.holds_after(text)
    }

    /// The calculator has what comes before a quotation or citation. If it rewrites that, the model writes on afresh.
    fn revise(&self, text: &str, held: Held<'_>) -> Revision {
        let for_calculator = match Citer::first_mark(held.text) {
            Some(mark) => Held { text: &held.text[..mark], is_last: true, ..held },
            None => held,
        };
        let is_its_turn = !for_calculator.text.trim().is_empty() || for_calculator.text == held.text;
        match (is_its_turn && self.calculator.holds_after(text)).then(|| self.calculator.revise(text, for_calculator)) {
            None | Some(Revision::Keep) => self.citer.revise(text, held),
            Some(revision) => revision,
        }
    }
}
