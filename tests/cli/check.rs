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
    user.write("latin.txt", b"caf\xe9");
    user.run("check absent.md").expect(2, &["absent.md"]);
    user.run("check memo.md --source latin.txt").expect(2, &["latin.txt", "UTF-8"]);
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
