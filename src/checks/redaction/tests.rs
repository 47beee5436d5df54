use super::{Redactor, describe_masks, inputs::Inputs};
use crate::domain::Document;

fn knowing(input: &str) -> Redactor {
    let mut inputs = Inputs::default();
    inputs.read_text(input);
    Redactor::knowing(inputs)
}

fn listing(names: &[&str]) -> Redactor {
    let mut inputs = Inputs::default();
    names.iter().for_each(|name| inputs.values.add_listed_name(name));
    Redactor::knowing(inputs)
}

/// A table as a record holds it.
fn masked_table(text: &str) -> String {
    knowing(text).mask_all(&text.to_owned())
}

fn mask(text: &str) -> String {
    Redactor::default().mask(text)
}

const PRIVATE: [(&str, &str); 46] = [
    ("DOB: 03/05/1961", "DOB: [birth date]"),
    ("**Date of birth (DD/MM/YY):** 3.5.61", "**Date of birth (DD/MM/YY):** [birth date]"),
    ("born on the 3rd of May, 1961", "born on the [birth date]"),
    ("D.O.B. Sept. 3, 1961", "D.O.B. [birth date]"),
    ("\"patient_dob\": \"1961-05-03\"", "\"patient_dob\": \"[birth date]\""),
    ("MRN 00482913", "MRN [record number]"),
    ("MRN:\nH-48291", "MRN:\n[record number]"),
    ("her medical record number is 48 29 13", "her medical record number is [record number]"),
    ("Chart #A4829", "Chart #[record number]"),
    ("Medicare ID: 123456789A", "Medicare ID: [member id]"),
    ("Medicare 2123 45670 1", "Medicare [member id]"),
    ("1EG4-TE5-MK73", "[member id]"),
    ("Member No. XJK 482913", "Member No. [member id]"),
    ("account number 48291377", "account number [account number]"),
    ("passport no. X4829137", "passport no. [id]"),
    ("Patient name: Testa Q. Example", "Patient name: [private name]"),
    ("const API_KEY: &str = \"0123456789abcdef\"", "const API_KEY: &str = \"[key]\""),
    ("apiKey := `0123456789abcdef`", "apiKey := `[key]`"),
    ("**API key:** 0123456789abcdef", "**API key:** [key]"),
    ("password = 'abcdef123456!rest'", "password = '[key]'"),
    ("user_ssn = \"078051120\"", "user_ssn = \"[id]\""),
    ("\"phone_number\": \"2025550142\"", "\"phone_number\": \"[phone]\""),
    ("(202)-555-0142x12", "[phone]"),
    ("请联系a@example.com获取", "请联系[email]获取"),
    ("billing.o'dept+x@mail.example.co.uk", "[email]"),
    ("büro@beispiel.example", "[email]"),
    ("(202) 555-0142", "[phone]"),
    ("1-202-555-0142", "[phone]"),
    ("202.555.0142", "[phone]"),
    ("+44 (0)20 7946 0958", "[phone]"),
    ("+12025550142", "[phone]"),
    ("07700\u{a0}900123", "[phone]"),
    ("phone: 2025550142", "phone: [phone]"),
    ("4111 1111 1111 1112", "[card]"),
    ("4111111111111111", "[card]"),
    ("3782-822463-10005", "[card]"),
    ("078\u{2011}05\u{2011}1120", "[id]"),
    ("SSN is 078051120", "SSN is [id]"),
    ("QQ 12 34 56 C", "[id]"),
    ("130 692 544", "[id]"),
    ("sk-test-abcdefghijklmnop0123", "[key]"),
    ("AKIAABCDEFGHIJKLMNOP", "[key]"),
    ("API_KEY = \"0123456789abcdef\"", "API_KEY = \"[key]\""),
    ("Bearer abc123abc123abc123", "Bearer [key]"),
    ("eyJhbGciOiJub25l.eyJzdWIiOiJ4In0.c2ln", "[key]"),
    ("-----BEGIN RSA PRIVATE KEY-----\nbm90IGEga2V5\nbm90\n-----END RSA PRIVATE KEY-----", "[key]"),
];

const PUBLIC: [&str; 12] = [
    "a record number of 5000 visits",
    "Medicare 2025 rates and Medicaid 1,250,000",
    "the member idles 300 days after mRNA-1273",
    "a stubborn 3 May 2031 deadline",
    "$1,234,567.89 on 2031-04-05 at 10:30",
    "2021 2022 2023 2024",
    "14000 x 1050 x 12 = 176400000",
    "42 U.S.C. § 1320a-7b(b)",
    "a rate of 0.0123456789",
    "token = read_the_next_token()",
    "@decorator and a@b",
    "1 000 000 000 euros",
];

#[test]
fn each_kind_is_masked_and_ordinary_figures_are_not() {
    for (private, masked) in PRIVATE {
        assert_eq!(mask(&format!("See {private}, then.")), format!("See {masked}, then."));
    }
    assert_eq!(mask("電話は202-555-0142です"), "電話は[phone]です");
    assert_eq!(PUBLIC.map(mask), PUBLIC);
}

#[test]
fn a_value_is_masked_whole_whatever_stands_beside_it() {
    for (private, masked) in [
        ("2027 4111 1111 1111 1111", "[card]"),
        ("+1 202 555 0142 078-05-1120", "[phone]"),
        ("202-555-0142 4111 1111 1111 1111", "[phone]"),
        ("ann@example.com202-555-0142", "[email][phone]"),
    ] {
        assert_eq!(mask(private), masked);
    }
}

#[test]
fn a_value_from_the_question_is_masked_however_a_model_repeats_it() {
    let redactor = knowing("token = 'a1b2c3d4e5f6g7', SSN 078051120, phone: 2025550142");
    assert_eq!(
        redactor.mask("Rotate a1b2c3d4e5f6g7; 078 051 120 is hers; try 2025550142."),
        "Rotate [key]; [id] is hers; try [phone]."
    );
}

#[test]
fn a_known_value_is_masked_wherever_it_was_cut() {
    let redactor = knowing("4111\u{a0}1111\u{a0}1111\u{a0}1111, ann.lee@example.com");
    assert_eq!(
        redactor.mask("Card 4111 1111 1111… > id,ann.lee@exa… and so on…"),
        "Card [card]… > id,[email]… and so on…"
    );
}

#[test]
fn a_value_is_masked_across_a_lines_end_and_where_a_reply_stops_short() {
    let wrapped = "The claimant, whose number is given as 078-05-\n1120, has the telephone number 202 555\n0142 and gives as her date of birth\n3 May 1961.";
    let redactor = knowing(wrapped);
    let masked = "The claimant, whose number is given as [id], has the telephone number [phone] and gives as her date of birth\n[birth date].";
    assert_eq!(redactor.mask(wrapped), masked);
    assert_eq!(redactor.mask("Her number is 078-05-1"), "Her number is [id]");
    assert_eq!(redactor.mask("It falls due in 2025."), "It falls due in 2025.");
}

#[test]
fn a_birth_date_is_masked_in_another_format() {
    let redactor = knowing("DOB 1961-05-03");
    let masked = redactor.mask("May 3, 1961; 3 May 1961; 05/03/1961; not 4 May 1961 or $531,961");
    assert_eq!(masked, "[birth date]; [birth date]; [birth date]; not 4 May 1961 or $531,961");
}

#[test]
fn a_listed_name_is_masked_however_it_is_written_and_other_words_are_not() {
    let redactor = listing(&["Zoë Price", "Quillon Holdings Ltd", "王芳"]);
    for (text, masked) in [
        ("ZOE PRICE and zoë\nprice", "[private name] and [private name]"),
        ("Ms Price's price, prices and Priceless", "Ms [private name]'s price, prices and Priceless"),
        ("price_notes.pdf, ZoePriceNotes.pdf", "[private name]_notes.pdf, [private name]Notes.pdf"),
        ("Does quillon own other Holdings?", "Does [private name] own other Holdings?"),
        ("请问王芳的", "请问[private name]的"),
    ] {
        assert_eq!(redactor.mask(text), masked);
    }
}

#[test]
fn labelled_columns_are_masked_in_each_form_of_table_and_other_columns_are_not() {
    for (table, masked) in [
        (
            "Check:\nname,ssn,phone,mrn,fee\n\"Example, Testa\",078051120,2025550142,7,7\nWhy, then?",
            "Check:\nname,ssn,phone,mrn,fee\n\"[private name]\",[id],[phone],[record number],7\nWhy, then?",
        ),
        (
            "| Fee | PatientID | Home address |\n|---|---|---|\n| 90 | K4410 | 4 Elm Row |\n| 95 | n/a |  |",
            "| Fee | PatientID | Home address |\n|---|---|---|\n| 90 | [record number] | [postal address] |\n| 95 | n/a |  |",
        ),
        (
            "A1: Surname | B1: Medicare | C1: Birth date\nB2: 1200 | C2: 1961-05-03\nA3: Ng\nA4: Total",
            "A1: Surname | B1: Medicare | C1: Birth date\nB2: 1200 | C2: [birth date]\nA3: [private name]\nA4: Total",
        ),
        (
            "| Name | Testa Example |\n| Ward | East |\n| MRN | 48291 |\n| Allergy | None |",
            "| Name | [private name] |\n| Ward | East |\n| MRN | [record number] |\n| Allergy | None |",
        ),
        (
            "mrn;reach by;drug name\n4410;Phone;Aspirin\n4411;Post;Insulin",
            "mrn;reach by;drug name\n[record number];Phone;Aspirin\n[record number];Post;Insulin",
        ),
    ] {
        assert_eq!(masked_table(table), masked);
    }
}

#[test]
fn a_table_that_goes_on_over_a_page_is_masked_under_its_heading() {
    let mut document = Document::of_pages("a.pdf", &["| MRN | Fee |\n| K4410 | 9 |\nA footnote.\n", "| K4411 | 8 |\n"]);
    document.passages[1].heading = "Visits > | MRN | Fee |".into();
    let mut inputs = Inputs::default();
    inputs.read_document(&document);
    assert_eq!(Redactor::knowing(inputs).mask("K4410, k-4411"), "[record number], [record number]");
}

#[test]
fn only_the_kinds_that_were_masked_are_named() {
    assert!(
        describe_masks(&mask("MRN 48291, a@example.com"))
            .starts_with("Masked: e-mail addresses, medical record numbers. ")
    );
    assert!(describe_masks("Dear [name]").starts_with("Masked: nothing. "));
}

#[test]
fn what_is_settled_in_a_stream_never_changes() {
    let redactor = knowing("name,address,dob\nzed van example,4 Elm Row,1950-02-01");
    let others =
        ["and so", "Call", "the SSN", "zed van", "Zed van Example", "4 elm row", "4 Elm R…", "1 February 1950"];
    let pieces: Vec<_> = PRIVATE.iter().map(|(private, _)| *private).chain(PUBLIC).chain(others).collect();
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..150 {
        let text: String = (0..4)
            .flat_map(|_| [random.choice(&pieces).unwrap(), random.choice([" ", "\n", ", ", ""]).unwrap()])
            .collect();
        let whole = redactor.mask(&text);
        for (end, _) in text.char_indices() {
            let shown = redactor.mask(redactor.settled(&text[..end]));
            assert!(whole.starts_with(shown.trim_end()), "{shown:?} was shown of {whole:?}");
        }
    }
    assert_eq!(redactor.settled("Ring them on 202 555"), "Ring them on ");
    assert_eq!(mask("token: abc123abc123。期限は2031"), "token: [key]。期限は2031");
}
