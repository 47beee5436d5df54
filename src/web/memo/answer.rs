//! The sections of a memo that one run gives.

use indexmap::IndexSet;

use super::wording::{for_client, speaker};
use crate::{
    domain::{
        Finding, FindingKind, Run, SOURCES_CAUTION, Status, sections,
        text::{list, shorten},
    },
    regex,
    web::{
        dispute,
        prose::{Flag, Item, Prose},
    },
};

/// A longer question would push the conclusion down the page, so the whole of it comes last.
const LONGEST_SUBJECT: usize = 300;

pub fn subject(run: &Run) -> Item {
    Item("Question:".into(), shorten(&run.question, LONGEST_SUBJECT))
}

pub struct AnswerWriter<'a> {
    pub run: &'a Run,
    pub text: &'a mut Prose<'static>,
    /// Of its sections' headings.
    pub level: usize,
}

impl<'a> AnswerWriter<'a> {
    /// `stands_alone` if the memo has no other turns, and so must say what came before.
    pub fn write(mut self, stands_alone: bool) {
        let answer = self.run.answer.as_deref().unwrap_or_default();
        let (flags, (tensions, conclusion)) = (Flag::all(self.findings(None)), sections(answer, true));
        self.text.heading(self.level, "Conclusion");
        self.notice(&flags).iter().for_each(|notice| self.text.quote(notice));
        self.prose(&Prose::part(answer, conclusion, &flags));
        let agreement = self.run.agreement().and_then(|agreement| for_client(&agreement));
        agreement.into_iter().for_each(|agreement| self.text.paragraph(&Item::plain(agreement)));
        self.section("Cautions", &Vec::from_iter(self.cautions().chain(flags.iter().map(explain))));
        if let Some(tensions) = tensions {
            self.text.heading(self.level, "Tensions");
            self.prose(&Prose::part(answer, tensions, &flags));
        }
        self.section("Tensions", &self.disagreements());
        if self.run.answer.is_none() {
            self.unfinished_work();
        }
        self.section("Assumptions", &self.assumptions());
        self.section("Working", &self.traced(&["Calculated"]));
        self.sources();
        self.question(stands_alone);
    }

    fn findings(&self, seat: Option<&'a str>) -> impl Iterator<Item = &'a Finding> + use<'a> {
        self.run.findings.iter().filter(move |finding| finding.seat.as_deref() == seat)
    }

    fn prose(&mut self, prose: &Prose<'_>) {
        self.text.append(prose, self.level - 2);
    }

    fn section(&mut self, heading: &str, items: &[Item]) {
        if !items.is_empty() {
            self.text.heading(self.level, heading);
            self.text.list(items);
        }
    }

    /// What must be known before the conclusion is read.
    fn notice(&self, flags: &[Flag<'_>]) -> Option<Item> {
        let has_errors = flags.iter().any(|flag| flag.finding.kind.is_error());
        let (label, text) = match (self.run.status, &self.run.answer) {
            (Status::Complete | Status::Degraded, None) => {
                ("Planned only.", "This question has not been answered yet.")
            }
            (Status::Running, _) => ("Unfinished.", "The work on this question is still going on."),
            (_, None) => ("No conclusion.", "The work on this question ended before it reached one."),
            (Status::Failed | Status::Interrupted, _) => {
                ("Unfinished.", "The work ended early, so parts may be missing.")
            }
            (Status::Degraded, _) if has_errors => ("Incomplete, and has errors.", "See Cautions."),
            (Status::Complete, _) if has_errors => ("Has errors.", "They are numbered, and explained under Cautions."),
            (Status::Degraded, _) => ("Incomplete.", "Part of the work is missing or was cut short. See Cautions."),
            (Status::Complete, _) if dispute::of_run(self.run).is_some() => ("Disputed.", "See Cautions."),
            (Status::Complete, _) => return None,
        };
        Some(Item(label.into(), text.into()))
    }

    fn cautions(&self) -> impl Iterator<Item = Item> + use<> {
        let warnings = dispute::with_warnings(self.run);
        let cautions = warnings.iter().chain(&self.run.notes).filter_map(|text| for_client(text));
        cautions.collect::<IndexSet<_>>().into_iter().map(Item::plain)
    }

    /// A review has these in place of tensions.
    fn disagreements(&self) -> Vec<Item> {
        let Some(verdict) = self.run.review.as_ref().and_then(|review| review.verdict.as_ref()) else {
            return Vec::new();
        };
        let points =
            [("Agreed:", &verdict.consensus), ("In conflict:", &verdict.conflicts), ("Dissent:", &verdict.dissent)];
        let points = points.into_iter().filter(|(_, text)| !text.trim().is_empty());
        points.map(|(label, text)| Item(label.into(), text.clone())).collect()
    }

    /// The plan, and whatever the seats or members wrote.
    fn unfinished_work(&mut self) {
        let run = self.run;
        let planned = run.plan.iter().flat_map(|plan| &plan.sub_questions);
        let planned = planned.map(|(seat, question)| Item(format!("For {}:", speaker(seat)), question.clone()));
        self.section("Questions to be examined", &Vec::from_iter(planned));
        let members = run.settings.council.iter().flat_map(|council| &council.members).map(|member| &*member.name);
        for name in run.settings.seat_names().into_iter().chain(members) {
            let Some(contribution) = run.contribution(name) else { continue };
            let flags = Flag::all(self.findings(Some(name)));
            self.text.heading(self.level, &format!("From {}", speaker(name)));
            self.prose(&Prose::new(&contribution, &flags));
            self.text.list(&Vec::from_iter(flags.iter().map(explain)));
        }
    }

    fn assumptions(&self) -> Vec<Item> {
        let settings = &self.run.settings;
        let given = settings.facts().iter().chain(settings.corrections.values());
        let given = given.map(|fact| Item("Taken as given:".into(), fact.clone()));
        given.chain(self.traced(&["Assumed", "Stated as an assumption"])).collect()
    }

    /// The answer's figures whose origin begins in one of these ways.
    fn traced(&self, origins: &[&str]) -> Vec<Item> {
        let is_meant = |finding: &&Finding| {
            finding.kind == FindingKind::TracedFigure
                && origins.iter().any(|origin| finding.message.starts_with(origin))
        };
        self.findings(None).filter(is_meant).map(|found| Item(format!("{}:", found.text), message(found))).collect()
    }

    fn sources(&mut self) {
        let quoted = self
            .run
            .sources()
            .into_iter()
            .map(|source| Item(format!("{}:", source.place), format!("“{}”", source.sentences.join("” “"))));
        let mut sources: Vec<_> = quoted.collect();
        let is_cited = !sources.is_empty();
        sources.extend(self.traced(&["From "]));
        let documents = self.run.settings.documents.iter().filter(|document| document.unreadable.is_none());
        let names = list(documents.map(|document| &document.name));
        sources.extend((!names.is_empty()).then(|| Item("Documents provided:".into(), names)));
        self.section("Sources", &sources);
        if is_cited {
            self.text.paragraph(&Item::plain(SOURCES_CAUTION));
        }
    }

    fn question(&mut self, stands_alone: bool) {
        let Run { question, settings, .. } = self.run;
        if regex!(r"\s+").replace_all(question, " ") != subject(self.run).1 {
            self.text.heading(self.level, "The question in full");
            self.text.quote(&Item::plain(question));
        }
        let earlier = settings.earlier.iter().filter(|_| stands_alone).flat_map(|earlier| &earlier.questions);
        self.section("Asked before", &Vec::from_iter(earlier.map(Item::plain)));
    }
}

fn explain(Flag { number, finding }: &Flag<'_>) -> Item {
    let verdict = if finding.kind.is_error() { "Error" } else { "Not confirmed" };
    let words = finding.text.replace("**", "");
    Item(format!("[{}] {verdict}:", number.unwrap_or_default()), format!("“{words}”. {}", message(finding)))
}

fn message(finding: &Finding) -> String {
    for_client(&finding.message).unwrap_or_else(|| finding.message.clone())
}
