//! Each kind of file that a user writes, saved as editors and word processors save it.

use std::fs;

use serde_json::Value;

use crate::{
    openai::{self, OpenAi},
    remote::user_of,
    support::Outcome,
};

/// A file, its clean text, and a command that puts that text to a model. A config's own settings follow its text.
const FILES: [(&str, &str, &str); 5] = [
    ("models.toml", "# Ours\nseats.legal.description = \"Zürich law\"\n", "ask --plan-only -- Lease?"),
    ("cases/a.toml", "# Ours\nquestion = \"Zürich?\"\n", "bench compare --cases cases --modes local-single"),
    ("list.txt", "Lease?\nZürich?\n", "ask --mode single --batch list.txt"),
    (
        "plan.json",
        "{\n\"sub_questions\": {\"legal\": \"Zürich?\"},\n\"routes\": [\"legal\"]}",
        "ask --plan plan.json -- Lease?",
    ),
    ("lease.md", "# Lease\nIn Zürich.\n", "ask --mode single -f lease.md -- Where?"),
];

enum Due {
    Same,
    Refused(&'static str),
    /// It breaks TOML and JSON. In prose it is the user's own text.
    BadSyntax(&'static str),
    /// A document is read; what the user writes for `council` itself is refused.
    OnlyDocuments(&'static str),
    /// The same, but for JSON, whose strings are never altered.
    Composed,
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

type Save = fn(&str) -> Vec<u8>;

const WAYS: [(Save, Due); 12] = [
    (|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(), Due::Same),
    (|text| format!("\u{feff}\u{feff}{}", text.replace('\n', "\n\u{feff}")).into(), Due::Same),
    (|text| text.replace('\n', "\r").into(), Due::Same),
    (|text| text.replace('\n', "\u{2028}").into(), Due::Same),
    (|text| text.replace('\n', "\u{2029}").into(), Due::Same),
    (|text| utf16(&format!("\u{feff}{text}")), Due::Same),
    (|text| text.replace('ü', "u\u{308}").into(), Due::Composed),
    (utf16, Due::Refused("UTF-16 with no byte-order mark")),
    (|text| text.chars().map(|c| c as u8).collect(), Due::OnlyDocuments("line 2 is not UTF-8")),
    (|text| format!("{{\\rtf1\\ansi {text}}}").into(), Due::Refused("Format > Make Plain Text")),
    (|text| text.replacen('"', "“", 1).into(), Due::BadSyntax("line 2 has curly quotes")),
    (|text| text.replacen('\n', "\n\u{a0}", 1).into(), Due::BadSyntax("line 2 has a no-break space")),
];

/// What the model has been sent since this was last called, in no particular order.
fn sent(server: &OpenAi) -> Vec<String> {
    let mut sent: Vec<_> = server.state().requests.drain(..).map(|request| request["messages"].to_string()).collect();
    sent.sort();
    sent
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved_or_is_refused_with_the_cause() {
    let server = openai::serve([]);
    for (name, text, command) in FILES {
        let try_saved = |save: Save| -> (Outcome, Vec<String>) {
            let user = user_of(&server, "");
            let settings = if name == "models.toml" { fs::read_to_string(user.path(name)).unwrap() } else { "".into() };
            fs::create_dir(user.path("cases")).unwrap();
            user.write(name, save(&format!("{text}{settings}")));
            (user.run(command), sent(&server))
        };
        let (clean, asked) = try_saved(|text| text.into());
        assert!(asked.concat().contains("Zürich"), "{name}: {}{asked:?}", clean.stderr);
        for (way, (save, result)) in WAYS.into_iter().enumerate() {
            let (outcome, sent) = try_saved(save);
            match result {
                Due::Composed if name.ends_with(".json") => assert!(sent.concat().contains("Zu\u{308}rich")),
                Due::Same | Due::Composed => assert_eq!((outcome.code, &sent), (clean.code, &asked), "{name}, {way}"),
                Due::BadSyntax(_) if !text.contains('"') => assert_eq!(outcome.code, clean.code, "{name}, {way}"),
                Due::OnlyDocuments(_) if name == "lease.md" => assert_eq!(sent, asked),
                Due::Refused(cause) | Due::BadSyntax(cause) | Due::OnlyDocuments(cause) => {
                    drop(outcome.expect(2, &[name, cause]))
                }
            }
        }
    }
}

#[test]
fn a_large_record_works_as_a_plan_and_a_bad_one_is_faulted_as_a_record() {
    let server = openai::serve([]);
    let user = user_of(&server, "");
    let mut record = user.run("ask --plan plan.json --json -- Lease?").json();
    record["question"] = "a".repeat(2_000_000).into();
    user.write("record.json", record.to_string());
    assert_eq!(user.run("ask --plan record.json --json -- Buy?").json()["plan"], record["plan"]);
    record["status"] = "finished".into();
    user.write("record.json", record.to_string());
    user.run("ask --plan record.json -- Buy?").expect(2, &["unknown variant `finished`"]);
}

#[test]
fn a_document_may_be_piped_and_a_csv_is_traced_by_its_cells() {
    let server = openai::serve([openai::says("A chair costs $245. Repairs were $10,245.")]);
    let user = user_of(&server, "");
    user.write("costs.csv", "item,qty,price\nChair,10,245\n");
    let record =
        user.pipe(b"Rent is due.", "ask --mode single --json -f costs.csv -f - -- Costs?").expect(0, &[]).json();
    let piped = &record["settings"]["documents"][1];
    assert_eq!([&piped["name"], &piped["passages"][0]["text"]], ["standard input", "Rent is due.\n"]);
    assert_eq!(record["question"], "Costs?");
    let findings = record["findings"].as_array().unwrap().iter();
    let findings: Vec<[&Value; 2]> = findings.map(|finding| [&finding["kind"], &finding["text"]]).collect();
    assert_eq!(findings, [["unsourced_figure", "$10,245"], ["traced_figure", "$245"]]);
}

#[test]
fn a_case_is_found_however_its_accents_were_typed() {
    let server = openai::serve([]);
    let user = user_of(&server, "");
    fs::create_dir(user.path("cases")).unwrap();
    user.write("cases/zürich.txt", "Lease?");
    user.run("bench compare --cases cases --modes local-single --case zu\u{308}rich").expect(0, &["zürich in"]);
}
