//! What a follow-up knows, and who answers it.

use super::*;
use crate::{
    domain::{Document, MatterContext},
    protocol::rerun::follow_up,
};

const FIRST_ANSWER: &str = "## Tensions\n\n- One.\n- Two.\n\n## Synthesis\n\nYearly rent: $4,000 × 12 = $48,000 [P1].";

fn first_turn() -> (Run, Scripted) {
    let documents = vec![Document::of_pages("lease.pdf", &["The rent is $4,000 a month."])];
    let mut backend = council().says("synthesis", FIRST_ANSWER);
    (backend.drive(ask(Settings { documents, ..settings() })).unwrap(), backend)
}

fn small_follow_up(answer: &str) -> Scripted {
    council().says("triage", "Kind: same subject").says("single", answer)
}

#[test]
fn a_small_follow_up_goes_on_from_the_leads_prompt_alone_and_gives_the_figures_that_changed() {
    let ((first, before), mut backend) = (first_turn(), small_follow_up("Yearly rent: $4,500 × 12 = $54,000."));
    let run = follow_up(first.clone(), Mode::Experts, "What if it is $4,500?", settings(), true).unwrap();
    assert_eq!(run.carried().unwrap(), format!("With this question: 1 earlier turn, up to “{QUESTION}”; lease.pdf."));
    let run = backend.drive(run).unwrap();
    assert_eq!(backend.keys(), [["triage"], ["single"]]);
    let read = &before.request("synthesis").messages;
    for messages in ["triage", "single"].map(|key| &backend.request(key).messages) {
        let new = messages[1].content.strip_prefix(&read[1].content).unwrap();
        assert!(messages[0] == read[0] && new.contains(FIRST_ANSWER) && !new.contains("<passage"), "{new}");
    }
    assert_eq!(run.notes[0], "Changed from the last answer: Yearly rent, $48,000 → $54,000.");
    assert_eq!((run.turns(), run.chosen_mode(), run.status), (vec![first.id], Mode::Single, Status::Complete));
}

#[test]
fn a_new_subject_or_a_failed_triage_convenes_the_council() {
    for reply in [Reply::Says("Kind: new subject".into()), Reply::Fails] {
        let mut backend = council().on("triage", reply);
        let run = backend.drive(follow_up(first_turn().0, Mode::Experts, "Is it safe?", settings(), true).unwrap());
        assert_eq!((backend.rounds.len(), run.unwrap().answer.as_deref()), (4, Some(ANSWER)));
    }
}

#[test]
fn a_new_document_or_fact_starts_a_new_context_and_facts_reach_every_call() {
    let matter =
        Some(MatterContext { name: "oak".into(), facts: vec!["It has 3 sites.".into()], ..Default::default() });
    let documents = vec![Document::of_pages("rider.pdf", &["Parking is free."])];
    let next = |lead_first| {
        let settings = Settings { matter: matter.clone(), documents: documents.clone(), ..settings() };
        follow_up(first_turn().0, Mode::Experts, "And parking?", settings, lead_first).unwrap()
    };
    let (mut alone, mut together) = (small_follow_up("It is free."), council());
    alone.drive(next(true)).unwrap();
    let prompt = &alone.request("single").messages[1].content;
    assert!(["Parking is free.", "The rent is", "$48,000"].iter().all(|needed| prompt.contains(needed)), "{prompt}");
    together.drive(next(false)).unwrap();
    for request in alone.rounds.iter().chain(&together.rounds).flatten() {
        assert!(request.messages[1].content.contains("It has 3 sites."), "{}", request.key);
    }
}

#[test]
fn every_turn_is_given_until_the_oldest_no_longer_fit_and_then_that_is_said() {
    for lead_first in [false, true] {
        let (mut run, mut has_left_out) =
            (council().drive(Run::new(Mode::Single, "Question 0?", settings())).unwrap(), false);
        for turn in 1..20 {
            let mut backend =
                Scripted { room: 3000, ..small_follow_up(&format!("Answer{turn}. {}", "word ".repeat(200))) };
            let next = follow_up(run, Mode::Single, &format!("Question {turn}?"), settings(), lead_first).unwrap();
            run = backend.drive(next).unwrap();
            let prompt = &backend.request("single").messages[1].content;
            let missing = (0..turn).filter(|earlier| !prompt.contains(&format!("Question {earlier}?"))).count();
            assert!((missing.max(1)..turn).all(|earlier| prompt.contains(&format!("Answer{earlier}."))));
            let said = run.warnings.iter().any(|text| text.contains(&format!("no room for the first {missing},")));
            assert_eq!(said, missing > 0, "{:?}", run.warnings);
            has_left_out |= said;
        }
        assert!(has_left_out && run.turns().len() == 19);
    }
}
