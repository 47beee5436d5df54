//! The Lead's step-back plan: its request, its grammar, and reading the reply.

use anyhow::{Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use super::{
    form::{JSON_TEXT, first_json},
    limits::{self, SUB_QUESTION},
    markup::{literal, quoted},
    shape::Slot,
    state::{Halt, ProtocolState},
    sub_questions,
};
use crate::{
    checks::redaction::Redactor,
    documents,
    domain::{Call, Message, Plan, Request, Sampling, Weight, text},
};

/// The most tokens in each field. With the fixed text they fit the plan's limit, so a plan always closes.
#[derive(Clone, Copy)]
pub struct Caps {
    core_question: usize,
    /// Of each issue in the rationale.
    issue: usize,
    pub recency_notes: usize,
    pub sub_question: usize,
    /// 0 unless the plan has points.
    point: usize,
}

pub const CAPS: Caps = Caps { core_question: 64, issue: 32, recency_notes: 56, sub_question: SUB_QUESTION, point: 0 };
/// The tokens of JSON around an issue.
const ISSUE_KEYS: usize = 20;

const POINT_TOKENS: usize = 32;
const MOST_POINTS: usize = 4;
const LONGEST_OUTLINE: usize = 3000;

impl Caps {
    fn total(self, seats: usize) -> usize {
        self.core_question
            + most_issues(seats) * self.issue
            + self.recency_notes
            + seats * (self.sub_question + MOST_POINTS * self.point)
    }

    fn within(self, room: usize, seats: usize) -> Self {
        let scale = |cap: usize| cap.min(cap * room / self.total(seats));
        Self {
            core_question: scale(self.core_question),
            issue: scale(self.issue),
            recency_notes: scale(self.recency_notes),
            sub_question: scale(self.sub_question),
            point: scale(self.point),
        }
    }
}

/// Every seat can have an issue, and one of them two.
fn most_issues(seats: usize) -> usize {
    seats + 1
}

/// A plan as the Lead writes it. One yes or no for each seat is easier for a model to get right than a list.
#[derive(Deserialize)]
struct WrittenPlan {
    core_question: String,
    rationale: Rationale,
    routes: IndexMap<String, bool>,
    requires_recency_disclosure: bool,
    #[serde(default)]
    recency_notes: String,
    #[serde(default)]
    sub_questions: IndexMap<String, String>,
    #[serde(default)]
    points: IndexMap<String, IndexSet<String>>,
}

/// A model that gives its reasons in prose sees a second issue, and then leaves out that issue's seat. So it names each
/// one's specialist, and has no choice of nobody, which it takes too readily. No grammar binds a model on a server,
/// and its prose is taken too.
#[derive(Deserialize)]
#[serde(untagged)]
enum Rationale {
    Issues(Vec<Issue>),
    Prose(String),
}

#[derive(Deserialize)]
struct Issue {
    issue: String,
    specialist: String,
}

impl From<Rationale> for String {
    fn from(rationale: Rationale) -> Self {
        let describe = |Issue { issue, specialist }| format!("{issue} ({specialist})");
        match rationale {
            Rationale::Issues(issues) => Vec::from_iter(issues.into_iter().map(describe)).join("; "),
            Rationale::Prose(prose) => prose,
        }
    }
}

impl ProtocolState<'_> {
    /// No grammar binds a model on a server, so its plan gets one more try.
    pub(super) fn plan(&mut self, slot: &Slot<'_>) -> Result<(), Halt> {
        let Some(call) = self.run.finished(&slot.key) else {
            return Err(Halt::Round(vec![self.plan_request(slot, None)?]));
        };
        let plan = match self.whole_plan(slot, call)? {
            Err(fault) if call.model.endpoint.is_some() && call.usable().is_ok() => {
                let retry = self.keyed(slot.key.with_part(&[2]), self.plan_request(slot, Some(&fault))?);
                self.whole_plan(slot, self.calls([retry])?[0])?
            }
            plan => plan,
        };
        self.routes = Some(plan.as_ref().map(|plan| plan.routes.clone()).unwrap_or_default());
        match plan {
            Ok(plan) => self.decision.plan = Some(plan),
            Err(cause) if self.run.settings.plan_only => return Err(cause.context("the plan failed").into()),
            Err(cause) => self.warn(
                Weight::Missing,
                format!("No seat was consulted, and the Lead answers alone. The plan failed: {cause:#}"),
            ),
        }
        Ok(())
    }

    fn plan_messages(&self, fault: Option<&anyhow::Error>) -> Result<Vec<Message>> {
        let (settings, mut parts) = (&self.run.settings, Vec::new());
        if !settings.documents.is_empty() {
            let most = LONGEST_OUTLINE.min(self.counter.capacity(&settings.lead.model)? / 3);
            // An outline cuts lines short, and half of a private number could not be masked afterwards.
            let masked = settings.redact.then(|| Redactor::of(self.run).mask_all(&settings.documents));
            parts.push(quoted(
                "documents",
                &[],
                &documents::outline(masked.as_ref().unwrap_or(&settings.documents), most),
            ));
            parts.push(
                "That is an outline of the user's documents. Each specialist will be given the passages that match \
                 their sub-question, so use the words that those passages would hold."
                    .into(),
            );
        }
        parts.extend(self.asked());
        parts.extend(
            settings.routes.as_ref().map(|routes| format!("The user has fixed the routes: {}.", text::list(routes))),
        );
        if settings.fast {
            parts.push(
                "End the plan with \"points\": for each routed specialist, a list of two to four separate points that \
                 the answer must cover, in a few words each."
                    .into(),
            );
        }
        parts.extend(
            fault.map(|fault| format!("Reply with the JSON object alone. Your last reply was no use: {fault:#}")),
        );
        Ok(Message::pair(&settings.prompts.plan, &parts.join("\n\n")))
    }

    /// `fault` is what was wrong with the last try.
    pub(super) fn plan_request(&self, slot: &Slot<'_>, fault: Option<&anyhow::Error>) -> Result<Request> {
        let (settings, messages) = (&self.run.settings, self.plan_messages(fault)?);
        let (seats, chosen): (_, Vec<_>) =
            (settings.seat_names(), settings.eligible_seats().iter().map(|seat| seat.name.as_str()).collect());
        let usual = Caps { point: if settings.fast { POINT_TOKENS } else { 0 }, ..CAPS };
        // A token is at least a byte, so this bounds the keys and punctuation.
        let per_seat = |seat: &&str| 2 * seat.len() + 14 + if settings.fast { seat.len() + 28 } else { 0 };
        let per_issue = ISSUE_KEYS + seats.iter().map(|seat| seat.len()).max().unwrap_or(0);
        let fixed_text = 120 + seats.iter().map(per_seat).sum::<usize>() + most_issues(chosen.len()) * per_issue;
        let room = self.room_after(&settings.lead.model, &messages, fixed_text + usual.total(chosen.len()) / 4)?;
        let max_tokens = limits::PLAN.max(fixed_text + usual.total(chosen.len())).min(room);
        let caps = usual.within(max_tokens - fixed_text, chosen.len());
        let grammar = grammar(&seats, settings.routes.is_some().then_some(&chosen), caps);
        let request = self.request(slot, &messages[1].content, max_tokens);
        Ok(Request { sampling: Sampling::GREEDY, grammar: Some(grammar), continued: !settings.fast, ..request })
    }

    /// Once several routes are known, their sub-questions are independent, so each is written in a call of its own
    /// and they share their passes. The inner error says why the plan is no use.
    fn whole_plan(&mut self, slot: &Slot<'_>, call: &Call) -> Result<Result<Plan>, Halt> {
        let (mut plan, mut calls) = match parse(call) {
            Ok(plan) => (plan, vec![call]),
            fault => return Ok(fault),
        };
        let is_seat = |route: &String| self.run.settings.seat_names().contains(&route.as_str());
        if plan.sub_questions.is_empty() && plan.routes.len() > 1 && plan.routes.iter().all(is_seat) {
            let messages = self.plan_messages(None)?;
            let requests =
                (0..plan.routes.len()).map(|route| self.sub_question_request(slot, call, &plan, route, &messages));
            calls.extend(self.calls(requests.collect::<Result<Vec<_>>>()?)?);
            for (seat, call) in plan.routes.iter().zip(&calls[1..]) {
                match sub_questions::read(call) {
                    Ok(asked) => _ = plan.sub_questions.insert(seat.clone(), asked),
                    Err(cause) => return Ok(Err(cause.context(format!("the {seat} sub-question failed")))),
                }
            }
        }
        Ok(self.check_plan(&plan, &calls).map(|()| plan))
    }

    fn check_plan(&mut self, plan: &Plan, calls: &[&Call]) -> Result<()> {
        let settings = &self.run.settings;
        plan.validate(&settings.seat_names())?;
        if let Some(fixed) = &settings.routes {
            let same = plan.routes.iter().collect::<IndexSet<_>>() == fixed.iter().collect::<IndexSet<_>>();
            ensure!(same, "its routes are not the ones that the user fixed");
        }
        for line in calls.iter().flat_map(|call| call.cut_lines()) {
            // A field holds no quote, so a cut one follows the last key before the cut.
            match line.rsplit('"').nth(2).unwrap_or_default() {
                _ if line.contains(r#""points": {"#) => self.warn(Weight::Marked, "A point was cut at its cap.".into()),
                seat if plan.sub_questions.contains_key(seat) => {
                    self.warn(Weight::Degraded, format!("The {seat} sub-question was cut at its cap."));
                }
                "facts" | "question" => self.warn(Weight::Degraded, "A sub-question was cut at its cap.".into()),
                "issue" => self.warn(Weight::Marked, "The plan's rationale was cut at its cap.".into()),
                field => self.warn(Weight::Marked, format!("The plan's {field} was cut at its cap.")),
            }
        }
        Ok(())
    }
}

fn parse(call: &Call) -> Result<Plan> {
    let written: WrittenPlan = first_json(call)?;
    Ok(Plan {
        core_question: written.core_question,
        rationale: written.rationale.into(),
        routes: written.routes.into_iter().filter_map(|(seat, routed)| routed.then_some(seat)).collect(),
        sub_questions: written.sub_questions,
        requires_recency_disclosure: written.requires_recency_disclosure,
        recency_notes: written.recency_notes,
        points: written.points.into_iter().map(|(seat, points)| (seat, points.into_iter().collect())).collect(),
    })
}

/// JSON on one line, with its fields in the order of the Lead's steps. There is a branch for each set of routes,
/// so any sub-questions are exactly those of the routed seats. Several are left to calls of their own, unless the
/// plan has points for them too.
fn grammar(seats: &[&str], fixed: Option<&Vec<&str>>, caps: Caps) -> String {
    let subset = |bits: usize| {
        seats.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1).map(|(_, seat)| *seat).collect()
    };
    let subsets: Vec<Vec<_>> =
        fixed.map_or_else(|| (0..1 << seats.len()).map(subset).collect(), |routes| vec![routes.clone()]);
    let branch = |routed: &Vec<&str>| {
        let votes = text::list(seats.iter().map(|seat| format!("\"{seat}\": {}", routed.contains(seat))));
        let by_seat = |key: &str, rule: &str| {
            let members: Vec<_> =
                routed.iter().map(|seat| format!("{} {rule}", literal(&format!("\"{seat}\": ")))).collect();
            format!(r#"", \"{key}\": {{" {} "}}""#, members.join(r#" ", " "#))
        };
        let points = if caps.point > 0 { by_seat("points", "points") } else { String::new() };
        let asked = if routed.len() > 1 && caps.point == 0 { String::new() } else { by_seat("sub_questions", "asked") };
        format!("{} recency {asked} {points}", literal(&format!("{{{votes}}}")))
    };
    let branches = subsets.iter().map(branch).collect::<Vec<_>>().join("\n    | ");
    let eligible = fixed.map_or(seats, Vec::as_slice);
    let specialists = Vec::from_iter(eligible.iter().map(|seat| literal(seat))).join(" | ");
    let more_issues = most_issues(eligible.len()) - 1;
    let Caps { core_question, issue, recency_notes, sub_question, point } = caps;
    let (point, more_points) = (point.max(1), MOST_POINTS - 1);
    format!(
        r#"start: "{{\"core_question\": \"" core_question "\", \"rationale\": [" (assigned (", " assigned){{0,{more_issues}}})? "], \"routes\": " routed "}}"
assigned: "{{\"issue\": \"" issue "\", \"specialist\": \"" ({specialists}) "\"}}"
routed: {branches}
recency: ", \"requires_recency_disclosure\": " ("false" | "true, \"recency_notes\": \"" recency_notes "\"")
asked: "\"" sub_question "\""
points: "[\"" point ("\", \"" point){{1,{more_points}}} "\"]"
point[max_tokens={point}]: TEXT
core_question[max_tokens={core_question}]: TEXT
issue[max_tokens={issue}]: TEXT
recency_notes[max_tokens={recency_notes}]: TEXT
sub_question[max_tokens={sub_question}]: TEXT
TEXT: {JSON_TEXT}
"#
    )
}
