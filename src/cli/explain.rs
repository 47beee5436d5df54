//! A vote or a review, for reading.

use anyhow::Result;

use super::output;
use crate::domain::{Ballot, Council, Mode, Response, Run, citation, text};

/// The answers, and in a review the critiques, scores and the chairman's reasons, as far as the run got.
pub fn print(run: &Run) -> Result<()> {
    for Ballot { call, conclusion, weight, .. } in run.vote.iter().flat_map(|vote| &vote.ballots) {
        let (conclusion, votes) =
            (conclusion.as_deref().unwrap_or("no short conclusion"), text::counted(*weight, "vote"));
        let written = citation::spell_out(run.finished(call).map_or("", |call| &call.output), &run.settings.documents);
        output::line(format!("\n## {call}: {conclusion} ({votes})\n\n{written}"))?;
    }
    let (Some(review), Some(council)) = (&run.review, &run.settings.council) else { return Ok(()) };
    for response in &review.responses {
        output::line(format!("\n## Response {}: {}\n\n{}", response.letter, author(council, response), response.text))?;
        for critique in &response.critiques {
            output::line(format!("\n### Critique by {}\n\n{}", critique.critic, critique.text))?;
        }
    }
    let mut ranked: Vec<_> = review.responses.iter().collect();
    ranked.sort_by_key(|response| response.rank);
    let critics =
        review.responses.iter().map(|response| response.member.as_str()).filter(|_| run.chosen_mode() == Mode::Review);
    let mut critics: Vec<_> = critics.collect();
    critics.sort_unstable();
    let header = ["Rank", "Response", "Confidence", "Score"]
        .map(String::from)
        .into_iter()
        .chain(critics.iter().map(|critic| format!("By {critic}")));
    output::line("\n## Ranking\n")?;
    output::table(header.collect::<Vec<_>>(), ranked.into_iter().map(|response| row(response, &critics)))?;

    let Some(verdict) = &review.verdict else { return Ok(()) };
    let agreeing = if verdict.agrees_with.is_empty() {
        "none".into()
    } else {
        text::list(verdict.agrees_with.iter().map(char::to_string))
    };
    let (consensus, conflicts, dissent) = (&verdict.consensus, &verdict.conflicts, &verdict.dissent);
    output::line(format!(
        "\n## The chairman's reasons\n\nConsensus: {consensus}\nConflicts: {conflicts}\nDissent: {dissent}\nAgrees \
         with: {agreeing}"
    ))
}

fn author(council: &Council, response: &Response) -> String {
    let member = council.members.iter().find(|member| member.name == response.member);
    let about = member.map(|member| {
        [member.speaker.model.clone(), format!("temperature {}", member.speaker.sampling.temperature)]
            .into_iter()
            .chain(member.role.clone())
    });
    format!("{} ({})", response.member, text::list(about.into_iter().flatten()))
}

fn row(response: &Response, critics: &[&str]) -> Vec<String> {
    let judgement = |critic: &&str| match response.critiques.iter().find(|critique| critique.critic == *critic) {
        Some(critique) => format!("{}, {}", critique.severity, if critique.agrees { "agrees" } else { "disagrees" }),
        None if *critic == response.member => "-".into(),
        None => "missing".into(),
    };
    let score = format!("{}{}", response.score, if response.acceptable { "" } else { ", unacceptable" });
    let own = [
        response.rank.to_string(),
        format!("{} ({})", response.letter, response.member),
        format!("{:.2}", response.confidence),
        score,
    ];
    own.into_iter().chain(critics.iter().map(judgement)).collect()
}
