//! Makes the user's answer out of the calls that write it, whole or not.

use indexmap::IndexMap;

use super::{
    review,
    sections::read_outline,
    writing::{key, part_key},
};
use crate::domain::{Call, LEAD, Phase, Settings, Stop};

/// The output so far of a call that [answers](Phase::answers).
pub struct Draft {
    pub phase: Phase,
    pub output: String,
    pub whole: bool,
}

impl From<&Call> for Draft {
    fn from(call: &Call) -> Self {
        Self { phase: call.phase, output: call.output.clone(), whole: call.stop != Stop::Cancelled }
    }
}

/// `drafts` are by key. As they grow, so does this, and only at its end.
pub fn so_far(settings: &Settings, drafts: &IndexMap<String, Draft>) -> String {
    let Some((_, first)) = drafts.first() else { return String::new() };
    match first.phase {
        Phase::Chair => review::shown(&first.output, first.whole),
        Phase::Synthesis if settings.fast => {
            let (shown, headings) = read_outline(&first.output, first.whole);
            let mut answer = shown.to_owned();
            for (heading, number) in headings.into_iter().zip(1..) {
                let Some(section) = drafts.get(&part_key(&key(Phase::Synthesis, LEAD), number)) else { break };
                answer = format!("{answer}\n\n### {heading}\n\n{}", section.output).trim_end().into();
                if !section.whole {
                    break;
                }
            }
            answer
        }
        _ => first.output.clone(),
    }
}
