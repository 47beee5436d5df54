//! What a critic and the chairman write, and how it is read.

use anyhow::Result;

use crate::{
    domain::{Council, Critique, Problem, Response, Verdict},
    protocol::form::{self, CHANCE, Field, Form, LINE},
    regex,
};

/// Stands between an exact conclusion and the rest of a verdict.
pub const AFTER_CONCLUSION: &str = ". ";
/// Asked for a "verdict", a small model judges the responses and leaves the question unanswered.
pub const VERDICT: &str = "Final answer";
const AGREEMENT: &str = "Reaches the same conclusion";
const PROBLEMS: &str = "Changes are needed";
const AGREE: &str = "Agree with the conclusion";

/// The judgements come last, after the reasons for them.
pub fn critique() -> Form {
    let remarks = [Field::Line("Check", 200)];
    let judgements = [
        Field::Value(AGREE, r#""yes" | "no""#.into()),
        Field::Value("Severity", r#""critical" | "major" | "minor" | "none""#.into()),
    ];
    Form(remarks.into_iter().chain(judgements).collect())
}

pub fn read_critique(critic: &str, text: String) -> Result<Critique> {
    Ok(Critique {
        critic: critic.into(),
        agrees: form::parsed::<String>(&text, AGREE)? == "yes",
        severity: form::parsed(&text, "Severity")?,
        text,
    })
}

/// The agreement follows the conclusion that it is about, and comes before the one part that has no cap.
/// If there are `conclusions`, the verdict opens with one of them.
pub fn chair(council: &Council, responses: usize, conclusions: &[String]) -> Form {
    // A yes or no for each. Offered a list, a model that begins in any other way is pushed into "none".
    let vote = |letter: char| format!(r#""Response {letter}: " ("yes" | "no")"#);
    let agreement = ('A'..).take(responses).map(vote).collect::<Vec<_>>().join(r#" ", " "#);
    let ending = if council.findings {
        let rules = format!(
            r#"(" no" END? | " yes" END finding+)
finding: "- Finding: " remark "\n  Severity: " severity "\n  Confidence: " {CHANCE} "\n  Recommendation: " remark END
severity: "critical" | "major" | "minor"
remark[max_tokens=160]: {LINE}"#
        );
        Field::Rest(PROBLEMS, rules, 1100)
    } else {
        Field::Rest("Explanation", r"/[ \n]{1,2}[^\x00-\x20](?s:.*)/".into(), 1100)
    };
    let reasons = [
        Field::Line("Consensus", 160),
        Field::Line("Conflicts", 240),
        Field::Line("Dissent", 160),
        Field::Opened(VERDICT, 320, conclusions.iter().map(|one| format!("{one}{AFTER_CONCLUSION}")).collect()),
    ];
    Form(reasons.into_iter().chain([Field::Value(AGREEMENT, agreement), ending]).collect())
}

/// A verdict with no confidence yet. A server may ignore the form, and then its whole reply is the verdict.
pub fn read_verdict(reply: &str, responses: &[Response]) -> Verdict {
    let line = |label| form::value(reply, label).unwrap_or_default();
    let votes = regex!(r"\b([A-Z])\W+(?i:yes)\b").captures_iter(line(AGREEMENT));
    let agreeing: Vec<_> = votes.filter_map(|vote| vote[1].chars().next()).collect();
    Verdict {
        consensus: line("Consensus").into(),
        conflicts: line("Conflicts").into(),
        dissent: line("Dissent").into(),
        conclusion: verdict(reply).unwrap_or(reply).into(),
        agrees_with: responses
            .iter()
            .map(|response| response.letter)
            .filter(|letter| agreeing.contains(letter))
            .collect(),
        confidence: 0.0,
        findings: problems(reply),
    }
}

/// On its label's line, or on the next.
fn verdict(reply: &str) -> Option<&str> {
    Some(form::after(reply, VERDICT)?.trim_start().lines().next()?.trim_end())
}

/// Whether a line of reasons gives none.
pub fn is_blank(line: &str) -> bool {
    regex!(r"(?i)^\W*(?:none|n/a|no conflicts?)?\W*$").is_match(line)
}

/// The text that follows the agreement, if it begins with this label.
fn ending<'a>(reply: &'a str, label: &str) -> Option<&'a str> {
    form::labelled(form::after(reply, AGREEMENT)?.split_once('\n')?.1.trim_start(), label)
}

/// Each once, worst first. Sorting here spares the chairman from having to think of them in order.
fn problems(reply: &str) -> Vec<Problem> {
    let pattern = regex!(r"(?m)^- Finding: (.+)\n  Severity: (\w+)\n  Confidence: ([0-9.]+)\n  Recommendation: (.+)");
    let mut problems = Vec::new();
    for (_, [text, severity, confidence, recommendation]) in
        pattern.captures_iter(ending(reply, PROBLEMS).unwrap_or_default()).map(|found| found.extract())
    {
        if let (Ok(severity), Ok(confidence)) = (severity.parse(), confidence.parse()) {
            let problem = Problem {
                severity,
                text: text.trim().into(),
                confidence,
                recommendation: recommendation.trim().into(),
            };
            problems.extend((!problems.contains(&problem)).then_some(problem));
        }
    }
    problems.sort_by_key(|problem| problem.severity);
    problems
}

/// The part of the chairman's reply that is the user's answer. Findings appear only when it is `whole`.
pub fn shown(reply: &str, whole: bool) -> String {
    // With no grammar the verdict may come last, and what was shown before it could not be taken back.
    let rest = |label| form::after(reply, label).map(str::len);
    if !whole && rest(VERDICT) < rest(AGREEMENT) {
        return String::new();
    }
    let Some(verdict) = verdict(reply) else { return if whole { reply.into() } else { String::new() } };
    let mut parts = vec![verdict.to_owned()];
    parts.extend(ending(reply, "Explanation").map(|explanation| explanation.trim().to_owned()));
    if let Some(findings) = ending(reply, PROBLEMS).filter(|_| whole) {
        let item = |Problem { severity, text, confidence, recommendation }| {
            format!("- **{severity}** (confidence {confidence:.2}): {text}\n  Recommendation: {recommendation}")
        };
        let items: Vec<_> = problems(reply).into_iter().map(item).collect();
        let none =
            if findings.trim() == "no" { "None." } else { "The list was cut before its first finding was whole." };
        parts.push(format!("## Findings\n\n{}", if items.is_empty() { none.into() } else { items.join("\n") }));
    }
    parts.join("\n\n").trim_end().into()
}
