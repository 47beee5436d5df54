//! The warning that a verdict rests on an answer which its own review rejected. It is read from the review, and not
//! recorded, so that every record has it.

use crate::domain::{Review, Run};

pub fn of_review(review: &Review) -> Option<String> {
    let agreeing = &review.verdict.as_ref()?.agrees_with;
    let rejected = review.responses.iter().filter(|one| !one.acceptable && agreeing.contains(&one.letter));
    let letters = Vec::from_iter(rejected.map(|response| response.letter.to_string())).join(" and ");
    (!letters.is_empty()).then(|| {
        format!(
            "The verdict agrees with response {letters}, which the review found unacceptable. Read the critiques \
             before you rely on it."
        )
    })
}

pub fn of_run(run: &Run) -> Option<String> {
    run.review.as_ref().and_then(of_review)
}

/// The run's recorded warnings, after this one if it applies.
pub fn with_warnings(run: &Run) -> Vec<String> {
    of_run(run).into_iter().chain(run.warnings.iter().cloned()).collect()
}
