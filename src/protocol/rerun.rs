//! Makes a run to drive out of one that is over: the same run resumed, a seat done again, or a further question.

use anyhow::Result;

use super::follow_up;
use crate::{
    checks,
    domain::{CHAIRMAN, Call, Document, Earlier, LEAD, Mode, Phase, Run, Settings, Status, Stop, text},
    refuse,
};

/// It must fit beside a prompt that was sized without it.
const LONGEST_NOTE: usize = 2000;

/// The run, with every call open again that failed and that nothing was built on.
pub fn resume(run: Run) -> Result<Run> {
    if matches!(run.status, Status::Complete | Status::Degraded) {
        refuse!("run {} is finished; `council runs redo` does a part of it again", run.id);
    }

    // A reply can be whole and still be what failed the run.
    let failed_it = |call: &Call| call.phase == Phase::Plan && run.settings.plan_only;
    let is_sound = |call: &Call| call.usable().is_ok() && !(run.status == Status::Failed && failed_it(call));
    let reached = run.calls.iter().filter(|call| is_sound(call)).map(|call| call.phase).max();
    let reopen = |call: &Call| match is_sound(call) || Some(call.phase) < reached {
        true => call.clone(),
        false => Call { stop: Stop::Cancelled, ..call.clone() },
    };
    let calls = run.calls.iter().map(reopen).collect();
    let Run { id, created, case, ancestors, seconds, untimed, memory, loads, pauses, plan, rankings, .. } = run;
    // The plan's call is kept, so the plan can be shown before the run goes on.
    let fresh = Run::new(run.mode, &run.question, run.settings);
    Ok(Run { id, created, case, ancestors, calls, seconds, untimed, memory, loads, pauses, plan, rankings, ..fresh })
}

/// A new run that keeps every call which does not depend on `seat`. That is a seat, a member, the Lead's final
/// answer or the chairman. It has a new seed, or the seat would only repeat itself. It is no longer a
/// trial of a case, since a note may give the answer away.
pub fn redo(run: Run, seat: &str, note: Option<&str>, seed: Option<u64>) -> Result<Run> {
    let speaks = |call: &&Call| call.phase.speaks();
    let seats: indexmap::IndexSet<_> = run.calls.iter().filter(speaks).map(|call| call.seat.as_str()).collect();
    if seats.is_empty() {
        refuse!("nobody has answered in run {} yet; try `council runs resume`", run.id);
    } else if !seats.contains(seat) {
        refuse!("`{seat}` did not answer in run {}; choose from {}", run.id, text::list(seats));
    }
    let depends = |call: &Call| {
        let critiqued = call.key.subject() == Some(seat);
        (call.phase.speaks() && [seat, LEAD, CHAIRMAN].contains(&call.seat.as_str()))
            || critiqued
            || call.phase.is_escalation()
    };
    let kept = run.calls.iter().filter(|call| call.stop != Stop::Cancelled && !depends(call));
    let calls = kept.map(|call| Call { started: None, ..call.clone() }).collect();

    let mut rankings = run.rankings;
    rankings.shift_remove(seat);
    let mut settings = Settings { seed: seed.unwrap_or_else(Settings::random_seed), ..run.settings };
    if let Some(note) = note.map(str::trim).filter(|note| !note.is_empty()) {
        let notes = settings.corrections.entry(seat.into()).or_default();
        *notes = format!("{notes}\n{note}").trim_start().into();
        if notes.chars().count() > LONGEST_NOTE {
            refuse!("the notes for one seat may hold {LONGEST_NOTE} characters in all");
        }
    }
    Ok(Run {
        untimed: true,
        plan: run.plan,
        rankings,
        ancestors: [run.ancestors, vec![run.id]].concat(),
        calls,
        ..Run::new(run.mode, &run.question, settings)
    })
}

/// A new run that knows every earlier turn, and their documents as well as its own.
pub fn follow_up(earlier: Run, mode: Mode, question: &str, mut settings: Settings, lead_first: bool) -> Result<Run> {
    let Some(answer) = earlier.answer.clone() else { refuse!("run {} has no answer to follow up", earlier.id) };
    let before = earlier.settings.earlier.clone();
    let older = before.iter().flat_map(Earlier::turns).filter_map(|(_, answer)| answer).collect();
    let errors = checks::corrections(earlier.findings.iter().filter(|finding| finding.seat.is_none()));
    let document_changes = document_changes(&earlier.settings, &settings.documents);
    settings.documents.splice(..0, carried_documents(&earlier.settings.documents, &settings.documents));
    let is_unchanged = settings.documents == earlier.settings.documents && settings.facts() == earlier.settings.facts();
    settings.earlier = Some(Earlier {
        questions: [before.unwrap_or_default().questions, vec![earlier.question.clone()]].concat(),
        runs: [earlier.turns(), vec![earlier.id.clone()]].concat(),
        lead_context: (lead_first && is_unchanged)
            .then(|| follow_up::lead_context(&earlier, &errors))
            .flatten()
            .unwrap_or_default(),
        masked: earlier.settings.redact,
        answer,
        errors,
        older,
        document_changes,
        lead_first,
    });
    settings.redact |= earlier.settings.redact;
    Ok(Run { ancestors: [earlier.ancestors, vec![earlier.id]].concat(), ..Run::new(mode, question, settings) })
}

/// The matter's present version of a document of the last turn.
fn current_version<'a>(old: &Document, given: &'a [Document]) -> Option<&'a Document> {
    given.iter().find(|new| new.of_matter && new.name == old.name)
}

/// Those of the last turn that are not given again. A matter gives its own afresh, so no old version of one is kept.
fn carried_documents(earlier: &[Document], given: &[Document]) -> Vec<Document> {
    let is_carried = |old: &&Document| !old.of_matter && current_version(old, given).is_none() && !given.contains(old);
    let mut carried = Vec::new();
    for mut document in earlier.iter().filter(is_carried).cloned() {
        // Another file of the same name, or a new version, is a document of its own.
        while given.iter().chain(&carried).any(|other| other.name == document.name) {
            document.name += " (earlier)";
        }
        carried.push(document);
    }
    carried
}

/// A redacted record's documents cannot be compared, since they are masked.
fn document_changes(earlier: &Settings, given: &[Document]) -> Vec<String> {
    let change = |old: &Document| match current_version(old, given) {
        Some(new) if new.passages != old.passages => Some(format!("{} has changed since the last answer.", old.name)),
        None if old.of_matter => Some(format!("{} is no longer in the matter.", old.name)),
        _ => None,
    };
    earlier.documents.iter().filter(|_| !earlier.redact).filter_map(change).collect()
}
