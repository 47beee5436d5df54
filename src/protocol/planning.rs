//! The Lead's step-back plan: its request, its grammar, and reading the reply.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    Deliberation, limits,
    writing::{LEAD, literal, quoted},
};
use crate::domain::{Call, Message, Phase, Plan, Request, Sampling, Weight, text};

/// The most tokens in each field. With the fixed text they fit the plan's limit, so a plan always closes.
#[derive(Clone, Copy)]
pub struct Caps {
    core_question: usize,
    rationale: usize,
    pub recency_notes: usize,
    pub sub_question: usize,
}

pub const CAPS: Caps = Caps { core_question: 64, rationale: 112, recency_notes: 56, sub_question: 192 };

impl Caps {
    fn total(self, seats: usize) -> usize {
        self.core_question + self.rationale + self.recency_notes + seats * self.sub_question
    }

    fn within(self, room: usize, seats: usize) -> Self {
        let scale = |cap: usize| cap.min(cap * room / self.total(seats));
        Self {
            core_question: scale(self.core_question),
            rationale: scale(self.rationale),
            recency_notes: scale(self.recency_notes),
            sub_question: scale(self.sub_question),
        }
    }
}

/// A plan as the Lead writes it. One yes or no for each seat is easier for a model to get right than a list.
#[derive(Deserialize)]
struct Written {
    core_question: String,
    rationale: String,
    routes: IndexMap<String, bool>,
    requires_recency_disclosure: bool,
    #[serde(default)]
    recency_notes: String,
    sub_questions: IndexMap<String, String>,
}

impl Deliberation<'_> {
    pub(super) fn plan_request(&self) -> Result<Request> {
        let settings = &self.run.settings;
        let mut user = quoted("question", "", &self.run.question);
        let chosen: Vec<_> = settings.eligible_seats().iter().map(|seat| seat.name.as_str()).collect();
        if settings.routes.is_some() {
            user += &format!("\n\nThe user has fixed the routes: {}.", text::list(&chosen));
        }
        let messages = Message::pair(&settings.prompts.plan, &user);

        let seats = settings.seat_names();
        // A token is at least a byte, so this bounds the keys and punctuation.
        let fixed_text = 120 + seats.iter().map(|seat| 2 * seat.len() + 14).sum::<usize>();
        let room = self.room_after(&settings.lead.model, &messages, fixed_text + CAPS.total(chosen.len()) / 4)?;
        let max_tokens = limits::PLAN.max(fixed_text + CAPS.total(chosen.len())).min(room);
        let caps = CAPS.within(max_tokens - fixed_text, chosen.len());
        let grammar = grammar(&seats, settings.routes.is_some().then_some(&chosen), caps);
        let request = self.request(Phase::Plan, LEAD, &settings.lead, messages, max_tokens);
        Ok(Request { sampling: Sampling::GREEDY, grammar: Some(grammar), ..request })
    }

    /// The error says why the Lead's plan is no use.
    pub(super) fn read_plan(&mut self, call: &Call) -> Result<Plan> {
        let plan = parse(call)?;
        plan.validate(&self.run.settings.seat_names())?;
        // A field holds no quote, so a cut one follows the last key before the cut.
        for field in call.cut_lines().filter_map(|line| line.rsplit('"').nth(2)) {
            match plan.sub_questions.contains_key(field) {
                true => self.warn(Weight::Degraded, format!("The {field} sub-question was cut at its cap.")),
                false => self.warn(Weight::Marked, format!("The plan's {field} was cut at its cap.")),
            }
        }
        Ok(plan)
    }
}

fn parse(call: &Call) -> Result<Plan> {
    let output = call.usable()?;
    let written: Written = serde_json::from_str(output).context("it is not a whole plan")?;
    Ok(Plan {
        core_question: written.core_question,
        rationale: written.rationale,
        routes: written.routes.into_iter().filter_map(|(seat, routed)| routed.then_some(seat)).collect(),
        sub_questions: written.sub_questions,
        requires_recency_disclosure: written.requires_recency_disclosure,
        recency_notes: written.recency_notes,
    })
}

/// JSON on one line, with its fields in the order of the Lead's steps. There is a branch for each set of routes,
/// so the sub-questions are exactly those of the routed seats.
fn grammar(seats: &[&str], fixed: Option<&Vec<&str>>, caps: Caps) -> String {
    let subset = |bits: usize| {
        seats.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1).map(|(_, seat)| *seat).collect()
    };
    let subsets: Vec<Vec<_>> =
        fixed.map_or_else(|| (0..1 << seats.len()).map(subset).collect(), |routes| vec![routes.clone()]);
    let branch = |routed: &Vec<&str>| {
        let votes = text::list(seats.iter().map(|seat| format!("\"{seat}\": {}", routed.contains(seat))));
        let asks: Vec<_> =
            routed.iter().map(|seat| format!(r#"{} sub_question "\"""#, literal(&format!("\"{seat}\": \"")))).collect();
        format!(r#"{} recency ", \"sub_questions\": {{" {}"#, literal(&format!("{{{votes}}}")), asks.join(r#" ", " "#))
    };
    let branches = subsets.iter().map(branch).collect::<Vec<_>>().join("\n    | ");
    let Caps { core_question, rationale, recency_notes, sub_question } = caps;
    format!(
        r#"start: "{{\"core_question\": \"" core_question "\", \"rationale\": \"" rationale "\", \"routes\": " routed "}}}}"
routed: {branches}
recency: ", \"requires_recency_disclosure\": " ("false" | "true, \"recency_notes\": \"" recency_notes "\"")
core_question[max_tokens={core_question}]: TEXT
rationale[max_tokens={rationale}]: TEXT
recency_notes[max_tokens={recency_notes}]: TEXT
sub_question[max_tokens={sub_question}]: TEXT
TEXT: /[^"\\\x00-\x20][^"\\\x00-\x1f]*/
"#
    )
}
