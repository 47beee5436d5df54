//! `--fast`, and several runs at once.

use super::*;
use crate::driver::{RunBatch, run_batch};

const OUTLINE: &str =
    "## Tensions\n\n- One.\n\n## Synthesis\n\nSections of it are sound.\n\nSections:\n- Cost\n- Risk\n- Cost";
const SHOWN: &str = "## Tensions\n\n- One.\n\n## Synthesis\n\nSections of it are sound.";

fn fast() -> Scripted {
    let plan = plan(&["legal"], false).replace("}}", r#"}, "points": {"legal": ["Term", "Exit"]}}"#);
    (council().says("plan", &plan).says("consult:legal#1", "Ten years.").says("consult:legal#2", "No exit."))
        .says("synthesis", OUTLINE)
        .says("synthesis#1", "It is dear.")
        .says("synthesis#2", "It is safe.")
}

fn ask_fast() -> Run {
    ask(Settings { fast: true, ..settings() })
}

#[test]
fn points_and_sections_are_rounds_whose_prompts_differ_only_at_the_end() {
    let mut backend = fast();
    let (run, streamed) = backend.stream(ask_fast());
    assert_eq!(
        backend.keys(),
        [&["plan"][..], &["consult:legal#1", "consult:legal#2"], &["synthesis"], &["synthesis#1", "synthesis#2"]]
    );
    let user = |key| backend.request(key).messages[1].content.as_str();
    assert_eq!(
        user("consult:legal#1").strip_suffix("1 alone: Term"),
        user("consult:legal#2").strip_suffix("2 alone: Exit")
    );
    assert!(user("synthesis").contains("Ten years.\n\nNo exit."));
    assert!(user("synthesis#2").starts_with(user("synthesis").split("Write the tensions").next().unwrap()));
    assert!(backend.request("synthesis").continued && backend.request("consult:legal#1").parts == 2);

    let answer = format!("{SHOWN}\n\n### Cost\n\nIt is dear.\n\n### Risk\n\nIt is safe.");
    assert_eq!((run.status, run.answer, streamed.concat()), (Status::Complete, Some(answer.clone()), answer));
}

#[test]
fn a_failed_point_or_section_is_named_and_the_rest_is_kept() {
    let (run, streamed) = fast().on("consult:legal#1", Reply::Fails).on("synthesis#1", Reply::Fails).stream(ask_fast());
    assert!(run.warnings[0].starts_with("Part of the legal seat's work is missing"), "{:?}", run.warnings);
    assert!(run.warnings[1].starts_with("The section \"Cost\" is not whole"));
    assert_eq!((run.status, run.answer), (Status::Degraded, Some(streamed.concat())));
    assert!(streamed.concat().ends_with("### Cost\n\n### Risk\n\nIt is safe."));
}

#[test]
fn an_outline_with_no_headings_is_the_answer_and_is_degraded() {
    let run = fast().on("synthesis", Reply::Stops(SHOWN.into(), Stop::End)).drive(ask_fast()).unwrap();
    assert_eq!((run.status, run.answer.as_deref()), (Status::Degraded, Some(SHOWN)));
}

#[test]
fn runs_share_their_rounds_and_one_can_be_stopped_or_fail_alone() {
    let mut backend = council().says("0/plan", &plan(&["legal"], false)).on("2/synthesis", Reply::Fails);
    let jobs = Vec::from([(); 3].map(|()| unsaved(ask(settings())).unwrap()));
    let stopped = jobs[1].run.id.clone();
    let (second, mut answers, mut runs) = (jobs[1].cancel.clone(), vec![String::new(); 3], Vec::new());
    let mut sink = |index: usize, event| match event {
        Event::Planned(_) if index == 1 => second.set(),
        Event::Answered(text) => answers[index] += &text,
        _ => {}
    };
    run_batch(jobs, &mut backend, &mut sink, &mut |_, run| runs.push(run)).unwrap();
    assert_eq!(runs[0].id, stopped, "a run is handed over as soon as it ends");
    runs.swap(0, 1);
    let owners = |round: usize| backend.rounds[round].iter().map(|request| request.key.run).collect::<Vec<_>>();
    assert_eq!([0, 1, 2].map(owners), [vec![0, 1, 2], vec![0, 2, 2, 2], vec![0, 2]]);
    assert_eq!(
        runs.iter().map(|run| run.status).collect::<Vec<_>>(),
        [Status::Complete, Status::Interrupted, Status::Failed]
    );
    assert_eq!(
        runs[0].calls.iter().map(|call| call.key.as_str()).collect::<Vec<_>>(),
        ["plan", "consult:legal", "synthesis"]
    );
    assert_eq!(answers, [ANSWER, "", ""]);
    assert!(runs.is_sorted_by(|a, b| a.id < b.id));
}

#[test]
fn a_run_joins_a_batch_at_its_next_round() {
    let (mut backend, mut batch, mut ended) = (council(), RunBatch::default(), Vec::new());
    let mut jobs = vec![ask(settings()), Run::new(Mode::Single, QUESTION, settings())].into_iter();
    loop {
        let mut arrived = Vec::from_iter(jobs.next().map(|run| unsaved(run).unwrap()));
        batch.admit(&mut arrived, &mut backend, &mut |_, _| {}).unwrap();
        if !batch.step(&mut backend, &mut |_, _| {}, &mut |index, run| ended.push((index, run.untimed))) {
            break;
        }
    }
    assert_eq!(backend.keys()[1], ["consult:healthcare", "consult:legal", "consult:finance", "single"]);
    assert_eq!(ended, [(1, true), (0, true)]);
}

#[test]
fn a_plan_from_a_server_may_be_fenced_and_gets_one_more_try() {
    let on_server = |first: &str, second: &str| {
        let mut backend = Scripted { on_server: true, checks_grammars: false, ..council() };
        backend = backend.says("plan", first).says("plan#2", second);
        let status = backend.drive(ask(settings())).unwrap().status;
        (status, backend.keys().concat().join(" "))
    };
    let good = plan(&["legal"], false);
    let (fenced, bad) = (format!("Here:\n```json\n{good}\n```"), good.replace(r#""legal": "A"#, r#""tax": "A"#));
    assert_eq!(on_server(&fenced, ""), (Status::Complete, "plan consult:legal synthesis".into()));
    assert_eq!(on_server(&bad, &good), (Status::Complete, "plan plan#2 consult:legal synthesis".into()));
    assert_eq!(on_server(&bad, "No."), (Status::Degraded, "plan plan#2 direct".into()));
}
