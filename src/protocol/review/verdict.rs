//! Holds the chairman's verdict to what the members concluded.

use anyhow::Result;
use indexmap::IndexSet;

use super::forms;
use crate::{
    checks::ShortAnswer,
    domain::{Call, Phase, Response, Verdict, Weight},
    protocol::{member_answer::MemberAnswer, state::ProtocolState},
};

impl ProtocolState<'_> {
    /// The exact conclusions that the verdict must open with one of, or none if it is free. A majority's stands unless
    /// most critiques of it disagree, or with no critiques, unless some member differs. Even then, a conclusion that no
    /// member reached needs every member's to have been faulted.
    pub(super) fn allowed_conclusions(&self) -> Result<Vec<String>> {
        let is_faulted = |short: &ShortAnswer| {
            let own = self.responses.iter().zip(&self.answers).filter(|(_, answer)| answer.concludes(short));
            let critiques: Vec<_> = own.flat_map(|(response, _)| &response.critiques).collect();
            2 * critiques.iter().filter(|critique| !critique.agrees).count() > critiques.len()
        };
        if self.council()?.findings || !self.answers.iter().all(MemberAnswer::is_exact) {
            return Ok(Vec::new());
        }
        let all = || self.answers.iter().flat_map(|answer| &answer.short);
        let is_critiqued = !self.round(Phase::Critique).is_empty();
        Ok(match self.majority().filter(|majority| is_critiqued && !is_faulted(majority)) {
            Some(majority) => vec![majority.to_string()],
            None if all().all(is_faulted) => Vec::new(),
            None => Vec::from_iter(all().map(ShortAnswer::to_string).collect::<IndexSet<_>>()),
        })
    }

    /// With its confidence, and its short answer.
    pub(super) fn read_verdict(&mut self, call: &Call, reply: &str) -> Result<(Verdict, Option<ShortAnswer>)> {
        let mut verdict = forms::read_verdict(reply, &self.responses);
        let read = |line: &str| ShortAnswer::read(&self.run.question, line);
        // The grammar may have made the verdict open with a member's conclusion.
        let opening = verdict.conclusion.split(forms::AFTER_CONCLUSION).next().and_then(read);
        let short = opening
            .filter(ShortAnswer::is_exact)
            .or_else(|| ShortAnswer::of(call, &self.run.question).filter(|_| call.conclusion.is_some()));
        let short = short.or_else(|| read(&verdict.conclusion));
        if let Some(short) = short.as_ref().filter(|short| short.is_exact()) {
            // Code can compare these, so the chairman's word is taken only for the others.
            let agrees = |(response, answer): &(&Response, &MemberAnswer<'_>)| match answer.is_exact() {
                true => answer.concludes(short),
                false => verdict.agrees_with.contains(&response.letter),
            };
            verdict.agrees_with =
                self.responses.iter().zip(&self.answers).filter(agrees).map(|(one, _)| one.letter).collect();
            self.note_overruling(short, &verdict);
        }
        verdict.confidence = verdict.agrees_with.len() as f64 / self.council()?.members.len() as f64;
        Ok((verdict, short))
    }

    /// The exact conclusion of most of the members, if there is one.
    fn majority(&self) -> Option<&ShortAnswer> {
        let mut exact = self.answers.iter().filter(|answer| answer.is_exact()).flat_map(|answer| &answer.short);
        exact.find(|short| 2 * self.answers.iter().filter(|one| one.concludes(short)).count() > self.answers.len())
    }

    fn note_overruling(&mut self, short: &ShortAnswer, verdict: &Verdict) {
        let Some(majority) = self.majority().filter(|majority| !majority.agrees_with(short)) else { return };
        let overruled = format!("The chairman overruled most members, who concluded “{majority}”");
        match forms::is_blank(&verdict.conflicts) {
            true => self.warn(Weight::Degraded, format!("{overruled}, and gave no reason.")),
            false => self.warn(Weight::Marked, format!("{overruled}. Its reason: {}", verdict.conflicts)),
        }
    }
}
