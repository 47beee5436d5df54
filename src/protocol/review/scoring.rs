//! Confidences, scores and ranks. All of it is arithmetic: no model is asked how sure it is.

use crate::{
    domain::{Critique, Response, Severity},
    protocol::member_answer::MemberAnswer,
};

/// Fills in each response's confidence, score, acceptability and rank. `answers` are theirs, in the same order.
pub fn score(responses: &mut [Response], answers: &[MemberAnswer<'_>], members: usize) {
    let mut merits = Vec::new();
    for (response, answer) in responses.iter_mut().zip(answers) {
        // A member's own exact conclusion says more than its critique does.
        let backs = |other: &&MemberAnswer<'_>| {
            let approves = |critique: &Critique| critique.critic == other.call.seat && critique.agrees;
            other.agrees_with(answer)
                || (!(answer.is_exact() && other.is_exact()) && response.critiques.iter().any(approves))
        };
        response.confidence = answers.iter().filter(backs).count() as f64 / members as f64;
        response.acceptable = !response.critiques.iter().any(|one| one.severity == Severity::Critical && !one.agrees);
        let points =
            (100.0 * response.confidence).round() as i32 + response.critiques.iter().map(adjustment).sum::<i32>();
        response.score = points.clamp(0, 100).unsigned_abs();
        merits.push((response.acceptable, points));
    }
    for (response, merit) in responses.iter_mut().zip(&merits) {
        response.rank = 1 + merits.iter().filter(|other| *other > merit).count();
    }
}

fn adjustment(critique: &Critique) -> i32 {
    let penalty = match critique.severity {
        Severity::Critical => 30,
        Severity::Major => 15,
        Severity::Minor => 5,
        Severity::None => 0,
    };
    10 * i32::from(critique.agrees) - penalty
}
