use super::*;

#[test]
fn errors_come_first_and_each_seat_has_its_real_cutoff() {
    let contribution =
        "6 × $70 = $480. Also 9 × 9 = 18. My training cutoff is 2020. Drug prices may have changed since then.";
    let mut evidence = Evidence::default();
    let mut findings = check(contribution, &evidence, Author { seat: Some("finance"), cutoff: Some("June 2024") });
    evidence.add_contribution("finance", contribution);
    findings.extend(check("The LUMEN trial saved $9,000, and it costs $480.", &evidence, Author::default()));
    assert_eq!(
        notes(&findings, &[("finance", "June 2024")]),
        [
            "Error in “$480”: 6 × $70 is $420, not $480. The error comes from finance.",
            "Not repeated in the answer, but it may rest on them: 1 wrong figure from finance.",
            "Unverified, from model memory: LUMEN trial.",
            "No source or working: $9,000.",
            "May be out of date, says finance (training cutoff June 2024; it wrongly says “My training cutoff is 2020”): \
             “Drug prices may have changed since then.” (1 more warning)",
        ]
    );
}

#[test]
fn notes_are_bounded_and_say_how_many_more_there_are() {
    let answer: String =
        (2..42).map(|nth| format!("{nth} × 7 = {}.\n\nIt saves ${}.\n\n", nth * 9, 7919 * nth)).collect();
    let notes = notes(&check(&answer, &Evidence::default(), Author::default()), &[]);
    assert_eq!(notes.len(), 7);
    assert_eq!(notes[5], "The answer has 35 more errors.");
    assert!(notes[6].ends_with("; and 35 more."), "{}", notes[6]);
}

#[test]
fn right_sums_earn_no_note() {
    assert_eq!(notes(&check("6 × 7 = 42", &Evidence::default(), Author::default()), &[]), [""; 0]);
}

#[test]
fn well_known_laws_and_stock_warnings_share_one_last_line() {
    let warns = |seat, text| check(text, &Evidence::default(), Author { seat: Some(seat), cutoff: None });
    let findings = [
        check(
            "HIPAA and the False Claims Act apply, as does Section 9 of the Sherman Act.",
            &Evidence::default(),
            Author::default(),
        ),
        warns("legal", "These rules may have changed since I was trained."),
        warns("finance", "Prices may have changed, so check a current source."),
        warns("healthcare", "The Medicare rate may have changed since then."),
    ];
    assert_eq!(
        notes(&findings.concat(), &[("legal", "2023"), ("finance", "2023")]),
        [
            "Unverified, from model memory: Section 9 of the Sherman Act.",
            "May be out of date, says healthcare: “The Medicare rate may have changed since then.”",
            "Routine: 2 well-known laws named from memory; a general warning from legal, finance (training cutoff 2023) \
             that facts may have changed.",
        ]
    );
}
