//! `runs export`, on saved records.

use std::{fs, io::Read, os::unix::fs::PermissionsExt};

use council::regex;
use serde_json::{Value, json};

use crate::{
    pages::{assert_in_order, degraded, record, user_with},
    support::User,
};

/// The text of a Word memo, a paragraph to a line. Its XML must be well formed, with no field or link.
pub fn word_text(file: Vec<u8>) -> String {
    let (mut package, mut xml) = (zip::ZipArchive::new(std::io::Cursor::new(file)).unwrap(), String::new());
    package.by_name("word/document.xml").unwrap().read_to_string(&mut xml).unwrap();
    let document = roxmltree::Document::parse(&xml).unwrap();
    let text = |node: roxmltree::Node<'_, '_>| match node.tag_name().name() {
        "p" | "br" => "\n".to_owned(),
        "t" => node.text().unwrap_or_default().to_owned(),
        active @ ("fldChar" | "fldSimple" | "instrText" | "hyperlink") => panic!("{active} in {xml}"),
        _ => String::new(),
    };
    document.descendants().map(text).collect()
}

/// The text that each format shows.
pub fn memos(user: &User, args: &str) -> [String; 3] {
    let export = |name: &str| {
        user.run(&format!("runs export {args} --force --out {name}")).expect(0, &[]);
        fs::read(user.path(name)).unwrap()
    };
    let [markdown, html] = ["memo.md", "memo.HTML"].map(|name| String::from_utf8(export(name)).unwrap());
    let html = regex!(r"(?s)^.*<body>|<[^>]*>").replace_all(&html, "").into_owned();
    [markdown.replace(['\\', '*'], ""), html, word_text(export("memo.docx"))]
}

fn advised() -> Value {
    let mut run = degraded();
    let passages = json!([{"place": [6, 6], "text": "Notice is 90 days."}]);
    run["settings"]["documents"] = json!([{"name": "lease.pdf", "unit": "page", "length": 6, "passages": passages}]);
    run["settings"]["matter"] = json!({"name": "acme", "facts": ["The term ends in June."]});
    run["warnings"]
        .as_array_mut()
        .unwrap()
        .extend(["The plan's recency_notes was cut at its cap.", "Odd news."].map(Value::from));
    let source = json!({"passage": {"document": 0, "passage": 0}, "at": {"start": 0, "end": 18}});
    run["findings"].as_array_mut().unwrap().extend([
        json!({"kind": "verified_citation", "text": "lease.pdf, page 6", "message": "It is there.", "source": source}),
        json!({"kind": "traced_figure", "text": "4%", "message": "Assumed by finance: “Rents rise 4%.”"}),
        json!({"kind": "traced_figure", "text": "$900", "message": "Calculated: 3 × $300."}),
    ]);
    run
}

#[test]
fn each_format_leads_with_the_conclusion_and_leaves_the_machinery_for_the_appendix() {
    let user = user_with(&[("a", advised())]);
    for memo in memos(&user, "a --title Leaving --client Acme --author Harbour") {
        let top =
            ["Leaving", "Client: Acme", "Author: Harbour", "Conclusion", "Incomplete, and has errors.", "Lease, says"];
        let cautions = ["Cautions", "The legal analysis could not", "Odd news.", "[1] Error:", "It is 12.", "[2] Not"];
        let reasons = ["Tensions", "13 [1]", "Assumptions", "ends in June", "4%:", "Working", "3 × $300"];
        let sources = ["Sources", "lease.pdf, page 6: “Notice is 90 days.”", "Read it in its place", "About this memo"];
        assert_in_order(&memo, &[&top[..], &cautions, &reasons, &sources].concat());
        assert!(!regex!("(?i)seat|seed|temperature|token|recency|smollm|slip|masked").is_match(&memo), "{memo}");
    }
    for memo in memos(&user, "a --appendix") {
        assert_in_order(&memo, &["About this memo", "Appendix", "Temperature", "Seed", "it stalled", "recency_notes"]);
        assert!(!memo.contains(".gguf"));
    }
}

#[test]
fn a_memo_is_private_and_replaces_nothing_unasked() {
    let user = user_with(&[("a", degraded())]);
    user.run("runs export a --out memo.docx").expect(0, &[]);
    assert_eq!(user.path("memo.docx").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    user.run("runs export a --out memo.docx --format md").expect(2, &["add --force"]);
    user.run("runs export a --out memo.pdf").expect(2, &["print the HTML"]);
    user.run("runs export a --format docx").expect(2, &["add --out"]);
    user.run("runs export a --out memo.docx --format md --force").expect(0, &[]);
    assert_eq!(fs::read_to_string(user.path("memo.docx")).unwrap(), user.run("runs export a").stdout);
}

#[test]
fn a_run_with_no_answer_says_why_and_gives_what_there_is() {
    let mut planned = record("experts");
    (planned["status"], planned["answer"], planned["warnings"]) = ("complete".into(), Value::Null, json!([]));
    let user = user_with(&[("a", planned), ("b", record("interrupted-review"))]);
    let memo = user.run("runs export a").expect(0, &["Planned only.", "For the legal analysis:"]).stdout;
    assert!(!memo.contains("complete"));
    let memo = user.run("runs export b").expect(0, &["No conclusion.", "From independent answer 1"]).stdout;
    assert!(!regex!(r"member-\d|its cap").is_match(&memo), "{memo}");
}

#[test]
fn a_conversation_gives_its_last_answer_first_and_masks_every_turn_if_that_one_is() {
    let turn = |question: &str, answer: &str| {
        let mut run = record("experts");
        (run["question"], run["answer"]) = (question.into(), answer.into());
        run
    };
    let mut last = turn("And now?", "Buy it.");
    last["settings"]["redact"] = true.into();
    last["settings"]["earlier"] = json!({"questions": ["Why?"], "answer": "", "masked": false, "runs": ["a", "gone"]});
    let user = user_with(&[("a", turn("What of MRN 482913?", "Lease it for 482913.")), ("b", last)]);
    for memo in memos(&user, "b --conversation") {
        let earlier =
            ["Earlier question 1", "MRN [record number]?", "for [record number].", "left out: 1 earlier answer"];
        assert_in_order(
            &memo,
            &[&["And now?", "Buy it."], &earlier[..], &["Masked: medical record numbers. "]].concat(),
        );
    }
    let alone = user.run("runs export b").expect(0, &["Asked before", "Why?", "Masked: nothing"]).stdout;
    assert!(!alone.contains("Lease it"));
}

#[test]
fn text_stays_text_in_word_and_a_wide_table_is_split() {
    let mut run = degraded();
    let row = |cell: fn(u32) -> String| format!("|{}|\n", Vec::from_iter((0..12).map(cell)).join("|"));
    let table = [row(|column| format!("H{column}")), row(|_| "-".into()), row(|column| format!("v{column}"))].concat();
    let odd = "</w:t><w:fldSimple w:instr=\"DATE\"/> &amp; {PAGE}";
    run["question"] = format!("{odd} \u{0}\u{13}\u{ffff}").into();
    run["answer"] = format!("See [this](https://example.com/?a&b)\u{b}.\n\n{table}").into();
    let memos = memos(&user_with(&[("a", run)]), "a");
    assert_in_order(&memos[2], &[odd, "���", "this (https://example.com/?a&b)"]);
    memos.iter().for_each(|memo| assert_in_order(memo, &["H0", "H4", "v0", "v4", "H0", "H5", "v8", "H0", "H9", "v11"]));
}
