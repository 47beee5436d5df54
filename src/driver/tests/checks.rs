//! What the checks add to the prompts and to the record.

use super::*;
use crate::domain::FindingKind;

const ASKED: &str = "We pay $70 per member per month for 3,000 members. Is that lawful, and can we afford it?";
const WRONG: &str = "The cost is $70 × 3,000 = $240,000 a month.";

const RIGHT: &str = "The cost is $70 × 3,000 = $210,000 a month.";

fn kinds(run: &Run, seat: Option<&str>) -> Vec<FindingKind> {
    run.findings.iter().filter(|finding| finding.seat.as_deref() == seat).map(|finding| finding.kind).collect()
}

#[test]
fn a_seats_wrong_sum_goes_to_the_lead_corrected_and_is_flagged_if_it_survives() {
    let mut backend = (council().says("consult:finance", WRONG).says("consult:finance+correction", WRONG))
        .on("synthesis+correction", Reply::Fails)
        .says("consult:legal", "See Roe v. Doe (1999). My training data ends in 2019, so the rules may have changed.")
        .says("synthesis", &ANSWER.replace("Buy it.", "It costs $240,000 a month, as in Roe v. Doe (1999)."));
    let run = backend.drive(Run::new(Mode::Experts, ASKED, settings())).unwrap();
    assert!(
        backend.request("synthesis").messages[1].content.split("<corrections>").nth(1).unwrap().contains("210,000")
    );
    assert_eq!(kinds(&run, None), [FindingKind::WrongFigure, FindingKind::UnverifiedCitation]);
    assert!(kinds(&run, Some("legal")).contains(&FindingKind::WrongCutoff) && run.status == Status::Complete);
    assert!(
        run.notes[0].contains("210,000") && run.notes.last().unwrap().contains("about late 2023"),
        "{:?}",
        run.notes
    );
    let first = &run.findings[0];
    assert_eq!(run.answer.as_ref().unwrap()[first.at.clone().unwrap()], first.text);
}

#[test]
fn a_figure_that_the_plan_dropped_reaches_a_seat_without_the_rest_of_the_question() {
    let mut backend = council();
    backend.drive(Run::new(Mode::Experts, ASKED, settings())).unwrap();
    let told: String = backend.rounds[1].iter().map(|request| request.messages[1].content.as_str()).collect();
    assert!(
        told.contains("$70 per member per month") && told.contains("3,000 members") && !told.contains("lawful"),
        "{told}"
    );
}

#[test]
fn a_single_answer_and_a_review_are_checked_too() {
    let run = council()
        .says("single", WRONG)
        .says("single+correction", "No.")
        .drive(Run::new(Mode::Single, ASKED, settings()))
        .unwrap();
    assert_eq!(kinds(&run, None)[0], FindingKind::WrongFigure);

    let mut backend =
        review::panel().says("answer:member-2", &review::answer(WRONG)).on("answer:member-2+correction", Reply::Fails);
    let run = backend.drive(Run { question: ASKED.into(), ..review::ask_panel(settings()) }).unwrap();
    let chair = &backend.request("chair").messages[1].content;
    assert!(chair.contains("210,000") && !chair.contains("member-2"));
    assert_eq!(kinds(&run, Some("member-2")), [FindingKind::WrongFigure]);
}

#[test]
fn findings_hold_no_piece_of_what_redaction_masks() {
    let answer = format!("Ring +1 202 555 0142 or pay 4111 1111 1111 1111. {WRONG}");
    let run = Run::new(Mode::Single, ASKED, Settings { redact: true, ..settings() });
    let run = council().says("single", &answer).says("single+correction", "No.").drive(run).unwrap();
    let (found, first) = (format!("{:?}{:?}", run.findings, run.notes), &run.findings[0]);
    assert!(!found.contains("0142") && !found.contains("1111"), "{found}");
    assert_eq!(run.answer.as_ref().unwrap()[first.at.clone().unwrap()], first.text);
}

#[test]
fn a_seat_is_sent_its_errors_once_and_the_lead_reads_only_what_it_then_writes() {
    let mut backend = council().says("consult:finance", WRONG).says("consult:finance+correction", RIGHT);
    let run = backend.drive(Run::new(Mode::Experts, ASKED, settings())).unwrap();
    assert_eq!(backend.keys()[2..], [["consult:finance+correction"], ["synthesis"]]);
    let [sent_back, lead] =
        ["consult:finance+correction", "synthesis"].map(|key| &backend.request(key).messages[1].content);
    assert!(sent_back.contains(WRONG) && sent_back.contains("is $210,000 a month, not $240,000"), "{sent_back}");
    assert!(lead.contains(RIGHT) && !lead.contains("240,000"), "{lead}");
    assert_eq!((run.contribution("finance").as_deref(), &run.findings[..]), (Some(RIGHT), &[][..]));
}

#[test]
fn a_correction_that_is_cut_or_has_no_room_leaves_the_first_text_with_a_warning() {
    let cut = council()
        .says("consult:finance", WRONG)
        .on("consult:finance+correction", Reply::Stops("The".into(), Stop::Length));
    let long = format!("{WRONG}{}", " Word".repeat(1400));
    let full = Scripted { room: 1600, ..council().says("single", &long) };
    for (mut backend, mode, warning) in [(cut, Mode::Experts, "first answer stands"), (full, Mode::Single, "no room")] {
        let run = backend.drive(Run::new(mode, ASKED, settings())).unwrap();
        assert!(run.warnings.concat().contains(warning) && run.findings[0].kind.is_error(), "{:?}", run.warnings);
    }
}

#[test]
fn an_answers_correction_streams_under_it_and_its_errors_go_with_a_follow_up() {
    let mut backend = council().says("single", WRONG).says("single+correction", RIGHT);
    let (run, pieces) = backend.stream(Run::new(Mode::Single, ASKED, settings()));
    let answer = format!("{WRONG}\n\n## Correction\n\n{RIGHT}");
    assert_eq!((run.answer.as_ref(), pieces.concat()), (Some(&answer), answer.clone()));

    let mut backend = council();
    backend
        .drive(crate::protocol::rerun::follow_up(run, Mode::Single, "And a year?", settings(), false).unwrap())
        .unwrap();
    let told = &backend.request("single").messages[1].content;
    assert!(told.split("<corrections>").nth(1).unwrap().contains("not $240,000"), "{told}");
}

#[test]
fn a_member_whose_correction_cannot_be_read_keeps_its_first_answer() {
    let mut backend = (review::panel().says("answer:member-2", &review::answer(WRONG)))
        .on("answer:member-2+correction", Reply::Stops("Sorry.".into(), Stop::End));
    let run = backend.drive(Run { question: ASKED.into(), ..review::ask_panel(settings()) }).unwrap();
    assert!(run.status == Status::Complete && run.review.unwrap().responses.iter().any(|one| one.text.contains(WRONG)));
}
