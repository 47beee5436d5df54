//! Scores, ranks and the verdict's confidence. All of it is arithmetic: no model is asked.

use crate::domain::{Response, Severity};

fn criticals(response: &Response) -> usize {
    response.critiques.iter().filter(|critique| critique.severity == Severity::Critical).count()
}

/// Before clamping. Confidences have two decimals, so this is exact.
fn points(response: &Response) -> i32 {
    let adjustments = response.critiques.iter().map(|critique| {
        let penalty = match critique.severity {
            Severity::Critical => 30,
            Severity::Major => 15,
            Severity::Minor => 5,
            Severity::None => 0,
        };
        10 * i32::from(critique.agrees) - penalty
    });
    (100.0 * response.confidence).round() as i32 + adjustments.sum::<i32>()
}

/// Fills in each response's score, acceptability and rank.
pub fn score(responses: &mut [Response]) {
    let merits: Vec<_> = responses
        .iter()
        .map(|response| (criticals(response) == 0 && response.confidence >= 0.5, points(response)))
        .collect();
    for (response, merit @ &(acceptable, points)) in responses.iter_mut().zip(&merits) {
        response.acceptable = acceptable;
        response.score = points.clamp(0, 100).unsigned_abs();
        response.rank = 1 + merits.iter().filter(|other| *other > merit).count();
    }
}

/// The share of the configured `members` that the verdict agrees with, less 0.1 for each critical critique of theirs.
pub fn confidence(responses: &[Response], agrees_with: &[char], members: usize) -> f64 {
    let agreeing = responses.iter().filter(|response| agrees_with.contains(&response.letter));
    let tenths = (10 * agreeing.clone().count()).saturating_sub(members * agreeing.map(criticals).sum::<usize>());
    tenths as f64 / (10 * members) as f64
}

#[cfg(test)]
mod tests {
    use Severity::{Critical, Major, Minor};

    use super::*;
    use crate::domain::Critique;

    fn scored(answers: &[(f64, &[(Severity, bool)])]) -> Vec<Response> {
        let critique = |&(severity, agrees): &(Severity, bool)| Critique {
            critic: String::new(),
            text: String::new(),
            agrees,
            severity,
        };
        let response = |(letter, (confidence, critiques)): (char, &(f64, &[_]))| Response {
            letter,
            confidence: *confidence,
            critiques: critiques.iter().map(critique).collect(),
            ..Response::default()
        };
        let mut responses: Vec<_> = ('A'..).zip(answers).map(response).collect();
        score(&mut responses);
        responses
    }

    #[test]
    fn scores_are_shown_clamped_and_ranked_unclamped_with_the_unacceptable_last() {
        let responses = scored(&[
            (0.95, &[(Severity::None, true), (Severity::None, true)]),
            (0.9, &[(Severity::None, true), (Minor, true)]),
            (0.5, &[(Major, false), (Minor, false)]),
            (0.45, &[(Severity::None, true)]),
            (1.0, &[(Critical, true), (Severity::None, true)]),
            (0.6, &[(Major, false), (Major, false)]),
            (0.1, &[(Critical, false)]),
        ]);
        let results: Vec<_> =
            responses.iter().map(|response| (response.score, response.acceptable, response.rank)).collect();
        assert_eq!(
            results,
            [
                (100, true, 1),
                (100, true, 2),
                (30, true, 3),
                (55, false, 6),
                (90, false, 5),
                (30, true, 3),
                (0, false, 7)
            ]
        );
    }

    #[test]
    fn confidence_counts_configured_members_and_only_the_agreeing_responses_criticals() {
        let responses =
            scored(&[(0.9, &[]), (0.9, &[(Critical, false), (Major, false)]), (0.9, &[(Critical, false); 4])]);
        let confidence = |letters: &[char], members| confidence(&responses, letters, members);
        assert_eq!(
            [confidence(&['A'], 4), confidence(&['A', 'B'], 4), confidence(&['A', 'B', 'C'], 3)],
            [0.25, 0.4, 0.5]
        );
        assert_eq!([confidence(&['C'], 3), confidence(&[], 3)], [0.0, 0.0]);
    }
}
