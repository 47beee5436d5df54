use super::*;
use crate::domain::FindingKind::{Caveat, UnverifiedCitation, VerifiedCitation, WrongCutoff};

fn texts(kind: FindingKind, text: &str, evidence: &Evidence) -> Vec<String> {
    found(kind, text, evidence).into_iter().map(|finding| finding.text).collect()
}

#[test]
fn each_form_is_unverified_until_a_source_has_it() {
    for (before, cited, after) in [
        ("As the ", "ORBITA-9 trial", " showed."),
        ("Consider trials such as ", "LUMEN 4", "."),
        ("Consider trials such as ", "ReLUME", "."),
        ("In ", "LUMEN-4", ", patients slept better."),
        ("A study ", "published in the Journal of Sleep", " agrees."),
        ("The ", "2019 Harbour Council guidelines", " say so."),
        ("See ", "NICE NG999", "."),
        ("Its guidance, ", "“Safe Harbour Software”", ", says so."),
        ("Under ", "Tex. Harbour Code § 12.5", ", it is."),
        ("See ", "section 9(b)(1)(C) of the Harbour Act", "."),
        ("See ", "Quill v. Oakmere ex rel. Tarn", "."),
        ("It is registered as ", "NCT01234567", "."),
        ("See ", "Quill Freight v. Oakmere County, 77 F.4th 310", " (9th Cir. 2021)."),
        ("In ", "Tarn v Ellery Ltd [2019] UKSC 41", " it was so held."),
        ("Under ", "42 U.S.C. § 9917(b)", ", it is."),
        ("Under ", "45 CFR 164.599", ", it is."),
        ("The ", "Harbour Safety Act 1994", " applies."),
        ("It is in ", "Article 22 of the GDPR", "."),
        ("As ", "Okoro et al. (2021)", " found."),
        ("References:\n1. ", "Okoro B. Salt and sleep in older adults. Sleep J 2021;4:10-19.", ""),
        ("Read [this](", "https://example.org/a/b-2?x=1", ")."),
        ("The lease says ", "“the tenant shall pay for all repairs”", "."),
    ] {
        let text = format!("{before}{cited}{after}");
        let mut unhelpful = evidence("Step 4: lumen. The tenant shall pay.");
        unhelpful.add_contribution("legal", &text);
        assert_eq!(texts(UnverifiedCitation, &text, &unhelpful), [cited]);
        let source = Evidence::new([("a.pdf, page 1", "Nothing."), ("a.pdf, page 2", &cited.replace(' ', "\n"))]);
        let findings = check(&text, &source, Author::default());
        assert_eq!(
            findings.iter().map(|found| (found.kind, &*found.message)).collect::<Vec<_>>(),
            [(VerifiedCitation, "Found in a.pdf, page 2.")],
            "{text}"
        );
    }
}

#[test]
fn spelling_does_not_matter_but_substance_does() {
    let source = evidence("29 USC section 1185. The LUMEN-4 study. Tarn vs Ellery. Step 1: open it. The ACA.");
    for text in ["29 U.S.C. § 1185", "the LUMEN 4 trial", "Tarn v. Ellery", "the Affordable Care Act (ACA)"] {
        assert_eq!(texts(VerifiedCitation, text, &source).len(), 1, "{text}");
    }
    for text in ["29 U.S.C. § 118", "the LUMEN-5 trial", "Tarn v. Ellery, 12 F.3d 9", "the STEP 1 trial"] {
        assert_eq!(texts(UnverifiedCitation, text, &source).len(), 1, "{text}");
    }
}

#[test]
fn ordinary_prose_cites_nothing() {
    let text = "**Cost vs. Benefit**: offer a free trial, run an AI study, and give \"best efforts\". The Act is old. Weigh Plan A v. Plan B. \
        Add a clause such as \"either party may end this on notice\".";
    assert_eq!(check(text, &Evidence::default(), Author::default()), []);
}

#[test]
fn warnings_of_staleness_are_found() {
    let text = "Rates are high. **Note**: These rates may have changed in the last year. Replace outdated pumps now, for $2M. \
        My knowledge of this rule could be out of date.";
    assert_eq!(
        texts(Caveat, text, &Evidence::default()),
        ["These rates may have changed in the last year.", "My knowledge of this rule could be out of date."]
    );
}

#[test]
fn only_a_wrong_claim_about_the_models_own_cutoff_is_flagged() {
    for (text, cutoff, wrong) in [
        ("My training cutoff is September 2021.", Some("about December 2023"), true),
        ("As of my last update in April 2023, it was.", Some("about late 2023"), true),
        ("I was trained on data up to 2020.", Some("June 2024"), true),
        ("As a lawyer trained until 2021, I think so.", Some("June 2024"), true),
        ("This is from before my 2021 training cutoff.", Some("June 2024"), true),
        ("My training cutoff is 2023.", Some("about December 2023"), false),
        ("My knowledge ends in November 2023.", Some("about December 2023"), false),
        ("My training cutoff is 2021.", None, false),
        ("Since my training cutoff, the 2021 rule may have changed.", Some("June 2024"), false),
        ("The vendor's model was trained until 2019.", Some("June 2024"), false),
    ] {
        let findings = check(text, &Evidence::default(), Author { seat: None, cutoff });
        assert_eq!(findings.iter().any(|found| found.kind == WrongCutoff), wrong, "{text}");
    }
}

#[test]
fn a_word_processors_spaces_hide_nothing() {
    let clean = "See Smith v. Jones (2019), 42 U.S.C. § 1983 and the Harbour Act.\n\n\
        - Deposit: $13,500\n- Fees: $2,000\n- Total: $16,500\n";
    let quoted = |text: &str| -> Vec<_> {
        let findings = check(text, &Evidence::default(), Author::default()).into_iter();
        findings.take(4).map(|finding| (finding.kind, text[finding.at.unwrap()].to_owned())).collect()
    };
    for (plain, odd) in [(" ", "\u{a0}"), (" ", "\u{202f}"), (" ", "\u{2009}"), ("- ", "•\t"), ("rb", "r\u{ad}b")] {
        let citations = ["Smith v. Jones (2019)", "42 U.S.C. § 1983", "Harbour Act"];
        let mut expected = vec![(FindingKind::WrongFigure, "$16,500".to_owned())];
        expected.extend(citations.map(|cited| (FindingKind::UnverifiedCitation, cited.replace(plain, odd))));
        assert_eq!(quoted(&clean.replace(plain, odd)), expected, "{odd:?}");
    }
}

#[test]
fn references_that_begin_alike_are_each_marked_and_so_is_a_section_of_a_code() {
    let text = "It is exempt under Section 170(b)(1) of the Internal Revenue Code.\n\nReferences:\n\
        - Journal of Clinic Costs, 2021, 4(2), 10-19.\n- Journal of Ward Safety, 2021, 7(1), 3-8.\n";
    assert_eq!(found(FindingKind::UnverifiedCitation, text, &evidence("The journal is from 2021.")).len(), 3);
}
