//! The system prompts in `prompts/`, embedded in the binary.

use include_dir::{Dir, include_dir};

use crate::domain::{Prompts, Seat};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/prompts");

pub(super) fn built_in(name: &str) -> Option<String> {
    Some(FILES.get_file(format!("{name}.md"))?.contents_utf8()?.trim().to_owned())
}

fn required(name: &str) -> String {
    built_in(name).expect("the prompt is embedded")
}

pub(super) fn is_protocol_prompt(name: &str) -> bool {
    named(&for_lead(&[])).iter().any(|(taken, _)| *taken == name)
}

/// The planner's prompt ends with the seats that it routes to.
pub(super) fn for_lead(seats: &[Seat]) -> Prompts {
    let remits = seats.iter().map(|seat| format!("- {}: {}", seat.name, seat.description));
    Prompts {
        plan: [required("plan")].into_iter().chain(remits).collect::<Vec<_>>().join("\n"),
        synthesis: required("synthesis"),
        direct: required("direct"),
        single: required("single"),
    }
}

/// Each of the Lead's prompts, with its name.
pub fn named(prompts: &Prompts) -> Vec<(&str, &str)> {
    let Prompts { plan, synthesis, direct, single } = prompts;
    vec![("plan", plan), ("synthesis", synthesis), ("direct", direct), ("single", single)]
}
