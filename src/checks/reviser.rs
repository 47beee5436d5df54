//! Puts together the revisers that a reply needs.

use super::{
    calculator::{Calculator, user_text},
    citations::Citer,
    tensions::DistinctTensions,
    worked_conclusion::WorkedConclusion,
};
use crate::domain::{Held, Phase, Request, Reviser, Revision};

pub fn reviser_for(request: &Request) -> Box<dyn Reviser> {
    let usual = for_figures_and_citations(request);
    match request.key.phase() {
        Phase::Synthesis => Box::new(InTurn([Box::new(DistinctTensions), usual])),
        Phase::Answer => Box::new(InTurn([Box::new(WorkedConclusion), usual])),
        _ => usual,
    }
}

fn for_figures_and_citations(request: &Request) -> Box<dyn Reviser> {
    let calculator = Calculator::for_prompt(&request.messages);
    if request.passages.is_empty() {
        return calculator;
    }
    Box::new(Both { calculator, citer: Citer::new(request.passages.clone(), user_text(&request.messages)) })
}

/// What the first keeps is left to the second.
struct InTurn([Box<dyn Reviser>; 2]);

impl Reviser for InTurn {
    fn holds_after(&self, text: &str) -> bool {
        self.0.iter().any(|reviser| reviser.holds_after(text))
    }

    fn revise(&self, text: &str, held: Held<'_>) -> Revision {
        let mut revisions = self.0.iter().filter(|reviser| reviser.holds_after(text)).map(|one| one.revise(text, held));
        revisions.find(|revision| *revision != Revision::Keep).unwrap_or(Revision::Keep)
    }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::Message;

    #[test]
    fn only_a_member_is_cued_to_work_its_conclusion_out_and_it_keeps_the_calculator() {
        let revised = |phase, text, held| {
            let reviser = reviser_for(&Request::new(phase, "seat", "model", Message::pair("", "The fee?"), 99));
            reviser.holds_after(text).then(|| reviser.revise(text, Held { text: held, ..Held::default() }))
        };
        let written = |revision| if let Some(Revision::Write(text, _)) = revision { text } else { String::new() };
        assert_eq!(written(revised(Phase::Answer, "Asked: the fee.\n", "Conclusion: $50\n")), "The calculation is:");
        assert_eq!(revised(Phase::Single, "Asked: the fee.\n", "Conclusion: $50\n"), None);
        assert_eq!(written(revised(Phase::Answer, "14 × $2,345 = $", "32,380\n")).trim_end(), "32,830");
    }
}
