//! The `[councils.NAME]` entries of `models.toml`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{
    model::{validate_sampling, validate_stall},
    prompts,
};
use crate::domain::{Council, LEAD, Member, Sampling, Speaker};

/// Critiques grow with the square of the members, and the chairman must read them all.
const MAX_MEMBERS: usize = 6;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CouncilEntry {
    pub description: String,
    members: Vec<MemberEntry>,
    chairman: String,
    /// What the matter is and what to look for: a built-in brief's name, or a path.
    brief: Option<String>,
    findings: bool,
    stall_seconds: f64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct MemberEntry {
    model: Option<String>,
    temperature: Option<f32>,
    /// A built-in role's name, or a path.
    role: Option<String>,
}

impl Default for CouncilEntry {
    fn default() -> Self {
        Self {
            description: String::new(),
            members: Vec::new(),
            chairman: LEAD.into(),
            brief: None,
            findings: false,
            stall_seconds: 300.0,
        }
    }
}

impl CouncilEntry {
    /// `speaker` finds the model that a name stands for.
    pub fn resolve(&self, name: &str, speaker: &mut dyn FnMut(&str) -> Result<Speaker>) -> Result<Council> {
        ensure!((2..=MAX_MEMBERS).contains(&self.members.len()), "`members` must list from 2 to {MAX_MEMBERS} members");
        validate_stall(self.stall_seconds)?;
        let brief = self.brief.as_deref().map(|brief| prompts::addition("brief", brief)).transpose()?;
        let briefed = |prompt: String| [prompt].into_iter().chain(brief.clone()).collect::<Vec<_>>().join("\n\n");

        let mut member = |number: usize, entry: &MemberEntry| {
            let usual = speaker(entry.model.as_deref().unwrap_or(LEAD))?;
            let sampling =
                Sampling { temperature: entry.temperature.unwrap_or(usual.sampling.temperature), ..usual.sampling };
            validate_sampling(sampling)?;
            // The role comes last, so that the members' prompts share as long a start as they can.
            let mut parts = vec![briefed(prompts::required("answer"))];
            parts.extend(entry.role.as_deref().map(|role| prompts::addition("role", role)).transpose()?);
            // Examples make a model reason before it decides, but would crowd out a brief or a role.
            parts.extend((brief.is_none() && entry.role.is_none()).then(|| prompts::required("examples/answer")));
            let role =
                entry.role.as_ref().and_then(|role| Some(Path::new(role).file_stem()?.to_string_lossy().into_owned()));
            anyhow::Ok(Member {
                name: format!("member-{number}"),
                role,
                prompt: parts.join("\n\n"),
                speaker: Speaker { sampling, ..usual },
            })
        };
        let members = (1..)
            .zip(&self.members)
            .map(|(number, entry)| member(number, entry).with_context(|| format!("member {number}")));
        let ending = prompts::required(if self.findings { "findings" } else { "explanation" });
        Ok(Council {
            name: name.into(),
            members: members.collect::<Result<_>>()?,
            chairman: speaker(&self.chairman).context("chairman")?,
            critique_prompt: briefed(prompts::required("critique")),
            chair_prompt: briefed(format!("{}\n{ending}", prompts::required("chair"))),
            judge_prompt: briefed(prompts::required("vote/judge")),
            findings: self.findings,
            stall_seconds: self.stall_seconds,
        })
    }
}
