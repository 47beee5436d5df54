//! Makes the user's answer out of the calls that write it, whole or not.

use indexmap::IndexMap;

use super::review::forms::shown;
use crate::{
    domain::{Call, CallKey, Phase, Settings, Stop, citation},
    regex,
    stream::repetition,
};

pub const SECTIONS: &str = "Sections:";

/// The output so far of a call that [answers](Phase::answers).
pub struct PartialAnswer {
    pub output: String,
    pub whole: bool,
}

impl From<&Call> for PartialAnswer {
    fn from(call: &Call) -> Self {
        Self { output: call.output.clone(), whole: call.stop != Stop::Cancelled }
    }
}

/// As `parts` grow, so does this, and only at its end.
pub fn so_far(settings: &Settings, parts: &IndexMap<CallKey, PartialAnswer>) -> String {
    let Some((key, first)) = parts.first() else { return String::new() };
    let answer = match key.phase() {
        Phase::Chair => shown(&first.output, first.whole),
        Phase::Synthesis if settings.fast => {
            let (shown, headings) = read_outline(&first.output, first.whole);
            let mut answer = shown.to_owned();
            for (heading, number) in headings.into_iter().zip(1..) {
                let Some(section) = parts.get(&key.with_part(&[number])) else { break };
                answer = format!("{answer}\n\n### {heading}\n\n{}", section.output).trim_end().into();
                if !section.whole {
                    break;
                }
            }
            answer
        }
        Phase::Synthesis => repetition::once(&first.output, first.whole).into(),
        _ => first.output.clone(),
    };
    let answer = with_correction(answer, parts.get(&key.correction()).map_or("", |correction| &correction.output));
    citation::spell_out(citation::settled(&answer), &settings.documents)
}

pub fn with_correction(answer: String, correction: &str) -> String {
    if correction.is_empty() { answer } else { format!("{answer}\n\n## Correction\n\n{correction}") }
}

/// The text of an outline that the user sees, and its headings. Until it is `whole`, a last line that may yet
/// become the label of the headings is held back.
pub fn read_outline(output: &str, whole: bool) -> (&str, Vec<&str>) {
    let Some(label) = regex!(r"(?m)^Sections:[ \t]*$").find(output) else {
        let last = output.rsplit('\n').next().filter(|last| !whole && SECTIONS.starts_with(last)).unwrap_or_default();
        return (output[..output.len() - last.len()].trim_end(), Vec::new());
    };
    let lines = output[label.end()..].lines().map(|line| line.trim_matches([' ', '-', '*', '#', ':']));
    let headings: indexmap::IndexSet<_> = lines.filter(|heading| !heading.is_empty()).collect();
    (output[..label.start()].trim_end(), headings.into_iter().collect())
}
