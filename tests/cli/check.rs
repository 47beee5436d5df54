use crate::support::{User, each};

const MEMO: &str = "# Memo\n\nFees are $30 × 700 members = $21,000 a year.\nThe LUMEN trial saved $4.4 million, under the Harbour Act.\n";

fn user() -> User {
    let user = User::new();
    user.write("memo.md", MEMO);
    user.write(
        "terms.txt",
        "\u{feff}The fee is $30 per member per month for 700 members.\r\n\r\nThe Harbour Act applies.\r\n",
    );
    user
}

#[test]
fn findings_are_printed_with_their_lines_and_errors_first() {
    let outcome = user()
        .run("check memo.md --source terms.txt")
        .expect(0, &["a year is $252,000", "Found in terms.txt, lines 1–3."]);
    assert!(
        outcome.stdout.starts_with("Wrong figures (1)\n  line 3: $30 × 700 members = $21,000 a year\n"),
        "{}",
        outcome.stdout
    );
}

#[test]
fn json_holds_every_finding_with_its_place() {
    let json = user().pipe(MEMO.as_bytes(), "check - --source terms.txt --json").expect(0, &[]).json();
    let kinds = [
        "wrong_figure",
        "unverified_citation",
        "unsourced_figure",
        "verified_citation",
        "traced_figure",
        "traced_figure",
    ];
    assert_eq!(each(&json["findings"], "kind"), kinds);
    assert_eq!(json["findings"][1]["at"]["start"], MEMO.find("LUMEN").unwrap());
}

#[test]
fn a_text_with_no_findings_is_not_called_correct() {
    User::new().pipe(b"Hello.", "check -").expect(0, &["No error was found, but there may be some"]);
    assert_eq!(User::new().pipe(b"", "check - --json").stdout, "{\"findings\":[]}\n");
}

#[test]
fn a_claim_about_the_cutoff_is_checked_against_the_one_given() {
    User::new()
        .pipe(b"My training cutoff is 2020.", "check - --cutoff -- June 2024")
        .expect(0, &["cutoff is June 2024"]);
}

#[test]
fn bad_input_is_refused_by_name() {
    let user = user();
    user.write("binary.txt", b"ca\0fe");
    user.run("check absent.md").expect(2, &["absent.md"]);
    user.run("check memo.md --source binary.txt").expect(2, &["binary.txt", "UTF-8"]);
    user.run("check - --source -").expect(2, &["only once"]);
    user.run("check memo.md --cutoff soon").expect(2, &["has no year"]);
}

#[test]
fn an_empty_source_is_named_and_the_sums_are_still_checked() {
    let user = User::new();
    user.write("memo.md", "Rent is 12 × $900 = $12,800.");
    user.write("terms.txt", "\n");
    user.run("check memo.md --source terms.txt").expect(0, &["terms.txt is empty", "$10,800"]);
}

#[test]
fn places_are_right_after_a_long_blank_run_in_a_file_or_a_pipe() {
    let (user, text) = (User::new(), format!("Memo{}6 × $70 = $480", "\n".repeat(5000)));
    user.write("memo.md", &text);
    user.run("check memo.md").expect(0, &["line 5001: 6 × $70"]);
    assert_eq!(user.run("check memo.md --json").json()["findings"][0]["at"]["start"], 5004);
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    user.pipe(&utf16, "check -").expect(0, &["line 5001: 6 × $70"]);
    user.pipe(b"%PDF-1.7", "check -").expect(2, &["standard input", "not a PDF"]);
}

#[test]
fn the_text_and_all_sources_together_have_their_limits() {
    let user = user();
    user.pipe(&[b' '; 2_000_000], "check -").expect(0, &[]);
    user.pipe(&[b' '; 2_000_001], "check -").expect(2, &["limit of 2 MB"]);
    let half = format!("{}\n", "a".repeat(999)).repeat(10_001);
    ["a.csv", "b.csv"].iter().for_each(|name| user.write(name, &half));
    user.run("check memo.md --source a.csv --source b.csv").expect(2, &["limit of 20 MB in all"]);
}

#[test]
fn strict_exits_4_on_a_proven_error_alone() {
    let user = User::new();
    user.pipe(b"12 x $450 = $5,600", "check - --strict").expect(4, &["$5,400"]);
    user.pipe(b"12 x $450 = $5,600", "check -").expect(0, &["$5,400"]);
    user.pipe("It costs 1.500 €.".as_bytes(), "check - --strict").expect(0, &["“1.500 €” was read as €1,500"]);
}
