//! The system prompts in `prompts/`, embedded in the binary.

use std::path::Path;

use anyhow::{Result, ensure};
use include_dir::{Dir, include_dir};
use indexmap::IndexMap;

use crate::domain::{CHAIRMAN, LEAD, Prompts, Seat, Settings, text};

static FILES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/prompts");

/// Names that no seat may take, since a prompt or a call has them.
pub(super) const RESERVED: [&str; 14] = [
    LEAD,
    "read",
    "reader",
    CHAIRMAN,
    "triage",
    "plan",
    "synthesis",
    "direct",
    "single",
    "answer",
    "critique",
    "chair",
    "explanation",
    "findings",
];

pub(super) fn built_in(name: &str) -> Option<String> {
    Some(FILES.get_file(format!("{name}.md"))?.contents_utf8()?.trim().to_owned())
}

pub(super) fn required(name: &str) -> String {
    built_in(name).expect("the prompt is embedded")
}

pub(super) fn from_file(path: &Path) -> Result<String> {
    let prompt = text::read_file(path)?.trim().to_owned();
    ensure!(!prompt.is_empty(), "the prompt {} is empty", path.display());
    Ok(prompt)
}

/// The prompt of a seat that has none of its own.
pub(super) fn for_seat(description: &str) -> String {
    required("seats/default").replace("{description}", description.trim().trim_end_matches('.'))
}

/// The text of a built-in `role` or `brief`.
pub(super) fn built_in_addition(kind: &str, name: &str) -> Option<String> {
    built_in(&format!("{kind}s/{name}"))
}

/// The same, or else that of the file which `given` names.
pub(super) fn addition(kind: &str, given: &str) -> Result<String> {
    if let Some(text) = built_in_addition(kind, given) {
        return Ok(text);
    }
    let files = FILES.get_dir(format!("{kind}s")).into_iter().flat_map(Dir::files);
    let names = text::list(files.filter_map(|file| file.path().file_stem()?.to_str()));
    ensure!(Path::new(given).is_file(), "`{kind}` must be one of {names}, or a file; {given} is neither");
    from_file(Path::new(given))
}

/// The prompts that route a question list the seats' fields.
pub(super) fn for_lead(seats: &[Seat]) -> Prompts {
    let remits =
        seats.iter().map(|seat| format!("\n- {}: {}", seat.name, seat.description)).collect::<Vec<_>>().concat();
    Prompts {
        triage: required("triage") + &remits,
        plan: required("plan") + &remits + "\n\n" + &required("examples/plan"),
        synthesis: required("synthesis"),
        direct: required("direct"),
        single: required("single"),
        read: required("read"),
    }
}

/// Every system prompt of a run with these settings, by name.
pub fn named(settings: &Settings) -> IndexMap<&str, &String> {
    let Prompts { triage, plan, synthesis, direct, single, read } = &settings.prompts;
    let mut all = IndexMap::from([
        ("triage", triage),
        ("plan", plan),
        ("synthesis", synthesis),
        ("direct", direct),
        ("single", single),
        ("read", read),
    ]);
    all.extend(settings.seats.iter().map(|seat| (seat.name.as_str(), &seat.prompt)));
    if let Some(council) = &settings.council {
        all.extend(council.members.iter().map(|member| (member.name.as_str(), &member.prompt)));
        all.extend([
            ("critique", &council.critique_prompt),
            ("chair", &council.chair_prompt),
            ("vote/judge", &council.judge_prompt),
        ]);
    }
    all
}
