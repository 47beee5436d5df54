mod calculator;
mod citations;
mod facts;
mod notes;
mod properties;
mod prose;
mod references;
mod sums;
mod tracing;

use super::*;
use crate::domain::FindingKind;

fn evidence(question: &str) -> Evidence<'static> {
    Evidence::new([("the question", question)])
}

/// The findings of one kind in a final answer.
fn found(kind: FindingKind, text: &str, evidence: &Evidence) -> Vec<Finding> {
    check(text, evidence, Author::default()).into_iter().filter(|finding| finding.kind == kind).collect()
}

/// Fails with every case that does not hold, not only the first.
#[track_caller]
fn assert_none(failures: impl Iterator<Item = String>) {
    let failures: Vec<_> = failures.collect();
    assert!(failures.is_empty(), "\n{}", failures.join("\n"));
}
