//! `--redact`, from the stream to the memo.

use crate::{
    memo::memos,
    openai::{self, says},
    remote::user_of,
};

#[test]
fn a_tables_private_columns_are_masked_in_every_passage_and_citations_still_work() {
    let answer = "Call Vexley Quorn199 of 7700199, born 3 May 1961. \"The balance is overdue by ninety days\" [P2].";
    let server = openai::serve([says(answer)]);
    let user = user_of(&server, "context = 32000");
    let rows = (100..200).map(|row| format!("Vexley Quorn{row},78051{row}1,2025550{row},7700{row},1961-05-03,{row}\n"));
    user.write("visits.csv", format!("name,ssn,phone,mrn,dob,fee\n{}", String::from_iter(rows)));
    user.write("Vexley.txt", "The lease was signed in March.");
    user.write("Quorn.txt", "The balance is overdue by ninety days.");
    let asked = user.run("ask --mode single --redact -f Vexley.txt -f Quorn.txt -f visits.csv Who?");
    let asked = asked.expect(0, &["Call [private name] of [record number], born [birth date].", "Masked: listed or"]);
    assert!(server.state().requests[0].to_string().contains("Vexley Quorn199"));

    let record = user.records().remove(0);
    assert!(record["settings"]["documents"][2]["passages"].as_array().unwrap().len() > 3);
    assert!(record.to_string().contains("[private name],[id],[phone],[record number],[birth date],199"));
    let memos = memos(&user, "last --appendix");
    assert!(memos[2].contains("[private name] (2).txt, line 1: “The balance is overdue"), "{}", memos[2]);
    for text in memos.into_iter().chain([asked.stdout, asked.stderr, record.to_string()]) {
        assert!(
            !council::regex!(r"Vexley|Quorn|\b(?:780511\d{3}|20255501\d\d|77001\d\d|1961-05|May 1961)\b")
                .is_match(&text),
            "{text}"
        );
    }
}

#[test]
fn a_matters_names_and_facts_are_masked_through_a_conversation_and_its_memo() {
    let server = openai::serve([0; 3].map(|_| says("Ms Page owes rent, as does zorvane page.")));
    let user = user_of(&server, "");
    user.write("zorvane_page.txt", "Zorvane Page is the tenant.");
    let fact = ["--fact", "Zorvane's MRN is 482913."];
    assert!(user.command("matter new Quillfeather -f zorvane_page.txt").args(fact).status().unwrap().success());
    user.run("ask --matter Quillfeather --mode single Who?").expect(0, &["Ms Page owes"]);
    assert!(user.command("matter add Quillfeather --mask").arg("Zorvane Page").status().unwrap().success());
    let mut texts = Vec::new();
    for _ in 0..2 {
        let asked = user.run("ask --matter Quillfeather --mode single --redact --follow-up last Why?");
        let asked = asked.expect(0, &["Ms [private name] owes rent, as does [private name]."]);
        let record = user.run("runs show last --matter Quillfeather --json").expect(0, &["MRN is [record number]"]);
        texts.extend([asked.stdout, asked.stderr, record.stdout]);
    }
    texts.extend(memos(&user, "last --matter Quillfeather --conversation --appendix"));
    for text in texts {
        assert!(!council::regex!(r"(?i:zorvane|quillfeather)|Page|\b482913\b").is_match(&text), "{text}");
    }
}
