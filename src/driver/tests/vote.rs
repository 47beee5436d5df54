use super::{review::convened, *};
use crate::protocol::rerun;

const SUM: &str = "What is 25% off $640?";
const CHOICE: &str = "May we sublet? Answer Yes or No.";
const FIRST_ROUND: [&str; 3] = ["answer:member-1", "answer:member-2", "answer:member-3"];

/// The members' conclusions, and then the recheck's.
fn members(conclusions: &[&str]) -> Scripted {
    let keys = FIRST_ROUND.into_iter().chain(["recheck:member-1"]).zip(conclusions);
    keys.fold(Scripted::new(), |backend, (key, said)| backend.says(key, &format!("Thus {key}.\nConclusion: {said}")))
}

fn vote(question: &str) -> Run {
    Run::new(Mode::Vote, question, convened("resample"))
}

#[test]
fn members_who_agree_cost_one_round_and_give_one_answer() {
    let mut backend = members(&["$480", "480.00 dollars", "640 - 160 = 480"]);
    let (run, streamed) = backend.stream(vote(SUM));
    assert_eq!(backend.keys(), [FIRST_ROUND]);
    let grammar = backend.request("answer:member-2").grammar.as_ref().unwrap();
    assert!(allows(grammar, "Asked: the price.\n\nIt is $480.") && !allows(grammar, "It is $480."));
    assert!(backend.rounds[0].iter().all(|call| call.wants_conclusion && call.thinking.is_none()));
    assert_eq!(
        (streamed.concat().as_str(), run.conclusion.as_deref()),
        ("Thus answer:member-1.\nConclusion: $480", Some("$480"))
    );
    assert!(run.agreement().unwrap().starts_with("Confidence: 0.86, confident. 3 of 3 answers reach this conclusion."));
}

#[test]
fn a_split_is_rechecked_and_a_reasoned_answer_can_carry_the_minority() {
    let outcome = |reasoning| {
        let mut backend = Scripted { reasoning, ..members(&["$160", "$480", "$160", "$480"]) };
        let run = backend.drive(vote(SUM)).unwrap();
        assert!(
            backend.keys()[1..] == [["recheck:member-1"]] && backend.request("recheck:member-1").thinking.is_some()
        );
        (run.answer.clone().unwrap(), run.agreement().unwrap())
    };
    let (answer, agreement) = outcome(300);
    assert_eq!(answer, "Thus answer:member-2.\nConclusion: $480");
    assert!(agreement.contains("not confident") && agreement.contains("Dissent: 2 concluded “$160”."), "{agreement}");
    assert!(outcome(0).0.ends_with("$160"), "a tie goes to the conclusion that more members reached");
}

#[test]
fn quick_agreement_on_a_choice_is_not_confident() {
    let mut backend = members(&["No.", "No, not without consent.", "**No**"]);
    let run = backend.drive(vote(CHOICE)).unwrap();
    assert_eq!((backend.keys(), run.conclusion.as_deref()), (vec![FIRST_ROUND.into()], Some("No")));
    assert!(run.agreement().unwrap().starts_with("Confidence: 0.75, not confident"));
}

#[test]
fn members_are_shown_examples_unless_they_have_a_brief_or_a_role() {
    let has_examples = |name| convened(name).council.unwrap().members[0].prompt.contains("These examples");
    assert_eq!(["resample", "mixed", "roles", "code"].map(has_examples), [true, true, false, false]);
}

#[test]
fn an_open_question_is_judged_in_every_order_so_that_a_place_wins_nothing() {
    let judged = |choices: [&str; 3]| {
        let mut backend = members(&["Lease it for 5 years", "Buy it outright", "Wait"]);
        for (number, letter) in (1..).zip(choices) {
            backend = backend.says(&format!("judge#{number}"), &format!("Best: Response {letter}"));
        }
        let run = backend.drive(vote(QUESTION)).unwrap();
        let first =
            |key| backend.request(key).messages[1].content.split("Conclusion: ").nth(1).unwrap()[..3].to_owned();
        assert_eq!(["judge#1", "judge#2", "judge#3"].map(first), ["Lea", "Buy", "Wai"]);
        assert!(run.vote.unwrap().judged && backend.rounds.len() == 2);
        run.conclusion.unwrap()
    };
    assert_eq!(judged(["C", "B", "B"]), "Wait");
    assert_eq!([judged(["B"; 3]), judged(["C"; 3])], ["Lease it for 5 years"; 2]);
}

#[test]
fn one_member_cannot_outvote_two_by_answering_twice_and_units_must_agree() {
    let run = members(&["10", "12", "12", "10"]).drive(vote(SUM)).unwrap();
    assert_eq!(run.conclusion.as_deref(), Some("12"));
    for said in [["500 mg", "500 mcg", "500 g", "9"], ["5", "$5 million", "$5 billion", "9"]] {
        assert!(members(&said).drive(vote(SUM)).unwrap().confidence() < Some(0.6), "{said:?}");
    }
}

#[test]
fn a_missing_member_is_named_and_lowers_the_confidence() {
    let run = members(&["$480"; 3]).on("answer:member-2", Reply::Fails).drive(vote(SUM)).unwrap();
    assert!(
        run.status == Status::Degraded && run.warnings[0].starts_with("member-2 (phi-4) is missing from this vote")
    );
    assert_eq!(run.confidence(), Some(2.0 / 3.5));
}

#[test]
fn a_redone_member_votes_again_and_the_old_recheck_goes() {
    let split = members(&["$160", "$480", "$480", "$480"]).drive(vote(SUM)).unwrap();
    let mut backend = members(&["$480"]);
    let run = backend.drive(rerun::redo(split, "member-1", None, None).unwrap()).unwrap();
    assert_eq!((backend.keys(), run.vote.unwrap().ballots.len()), (vec![vec!["answer:member-1"]], 3));
}

#[test]
fn every_mode_records_a_conclusion_where_there_is_one() {
    let concluded =
        |reply| council().says("single", reply).drive(Run::new(Mode::Single, SUM, settings())).unwrap().conclusion;
    assert_eq!(concluded("It is a quarter less.\nThe answer is $480.").as_deref(), Some("$480"));
    assert_eq!(concluded("That depends on whether the discount comes before the tax or after it."), None);
    let synthesis = format!("{ANSWER}\n\nConclusion: Yes");
    assert_eq!(
        council().says("synthesis", &synthesis).drive(ask(settings())).unwrap().conclusion.as_deref(),
        Some("Yes")
    );
}
