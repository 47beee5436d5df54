//! Resuming, redoing and following up.

use super::*;
use crate::protocol::rerun;

fn calls_made(backend: &mut Scripted, run: Run) -> (Run, String) {
    (backend.drive(run).unwrap(), backend.keys().concat().join(" "))
}

#[test]
fn resuming_tries_again_what_failed_last_and_nothing_that_was_built_on() {
    let failed = council().on("consult:legal", Reply::Fails).on("synthesis", Reply::Fails);
    let stopped = council().on("consult:legal", Reply::Fails).on("consult:finance", Reply::Interrupted);
    let unread = review::panel().on("chair", Reply::Fails);
    for (mut first, mut second, run, again) in [
        (failed, council(), ask(settings()), "consult:legal synthesis"),
        (stopped, council(), ask(settings()), "consult:legal consult:finance synthesis"),
        (unread, review::panel(), review::ask_panel(settings()), "chair"),
    ] {
        let before = first.drive(run).unwrap();
        let (after, made) = calls_made(&mut second, rerun::resume(before.clone()).unwrap());
        assert_eq!(
            (after.status, &after.id, made.as_str(), after.warnings.len()),
            (Status::Complete, &before.id, again, 0)
        );
        assert!(after.seconds > before.seconds && after.error.is_none());
        assert!(rerun::resume(after).unwrap_err().to_string().contains("is finished"));
    }
}

#[test]
fn redoing_a_seat_is_a_new_run_in_which_only_that_seat_sees_the_note() {
    let (first, mut backend) = (council().drive(ask(settings())).unwrap(), council());
    let (run, made) =
        calls_made(&mut backend, rerun::redo(first.clone(), "legal", Some("We are in Ontario."), Some(2)).unwrap());
    assert_eq!(
        (made.as_str(), run.calls.len(), &run.ancestors),
        ("consult:legal synthesis", 5, &vec![first.id.clone()])
    );
    let has_note = |key| backend.request(key).messages[1].content.contains("Ontario");
    assert!(has_note("consult:legal") && !has_note("synthesis") && run.id != first.id);
    assert_ne!(backend.request("consult:legal").seed, first.finished("consult:legal").unwrap().seed);

    assert_eq!(calls_made(&mut council(), rerun::redo(first.clone(), "lead", None, Some(2)).unwrap()).1, "synthesis");
    assert!(
        rerun::redo(first, "tax", None, Some(2)).unwrap_err().to_string().contains("healthcare, legal, finance, lead")
    );
}

#[test]
fn redoing_a_member_asks_again_for_the_critiques_of_it() {
    let first = review::panel().drive(review::ask_panel(settings())).unwrap();
    let (_, made) = calls_made(&mut review::panel(), rerun::redo(first, "member-2", None, Some(2)).unwrap());
    let mut made: Vec<_> = made.split(' ').collect();
    made.sort_unstable();
    assert_eq!(made, ["answer:member-2", "chair", "critique:member-1:member-2", "critique:member-3:member-2"]);
}

#[test]
fn a_follow_up_shows_the_lead_what_came_before_and_the_seats_none_of_it() {
    let follow = |run, question, backend: &mut Scripted| {
        backend.drive(rerun::follow_up(run, Mode::Experts, question, settings(), false).unwrap()).unwrap()
    };
    let (second, mut backend) =
        (follow(council().drive(ask(settings())).unwrap(), "And used?", &mut council()), council());
    assert_eq!(follow(second, "And leased?", &mut backend).ancestors.len(), 2);
    for request in backend.rounds.iter().flatten() {
        let known =
            [QUESTION, "And used?", "Buy it.", "And leased?"].map(|text| request.messages[1].content.contains(text));
        assert_eq!(known, [request.seat == "lead"; 4], "{}", request.key);
    }
}
