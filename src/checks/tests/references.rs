//! References to pages and sections, and the citer that keeps them right.

use crate::{
    checks::{self, Author, Evidence},
    domain::{CitablePassage, Document, FindingKind, Held, Message, PassageId, Phase, Request, Revision, citation},
};

fn documents() -> [Document; 2] {
    let lease = [
        "1.1 Premises. Landlord lets the second floor (the \"Premises\") to Tenant for a dental surgery.\n",
        "3.3 Late Charge. If rent is five days late, Tenant shall pay a charge of six percent (6%) of the\noverdue \
         amount. No charge is due on the first occasion.\n4.1 Repairs. Tenant shall keep the rooftop units in\n",
        "good working order at its own cost.\n5.1 Notice. It is ~~thirty days from posting by mail~~ ninety days.\n",
    ];
    [Document::of_pages("lease.pdf", &lease), Document::of_pages("fees 2026.pdf", &["Parking costs $85 a month.\n"])]
}

fn faults(text: &str) -> Vec<(FindingKind, String)> {
    let findings = checks::check(text, &Evidence::of_documents(&documents()), Author::default()).into_iter();
    let doubted = findings.filter(|found| found.kind <= FindingKind::UnsourcedFigure);
    doubted.map(|found| (found.kind, format!("{}: {}", found.text, found.message))).collect()
}

#[test]
fn a_page_or_section_that_does_not_hold_what_is_cited_is_an_error() {
    for (text, expected) in [
        (
            "It says \"no charge is due on the first occasion\" (lease.pdf, page 3).",
            "is not there, but in lease.pdf, page 2.",
        ),
        (
            "Page 1 of the lease has “No charge is due on the first occasion”.",
            "is not there, but in lease.pdf, page 2.",
        ),
        ("Rent is late after five days (lease.pdf, p. 44).", "lease.pdf, p. 44: lease.pdf has 3 pages."),
        (
            "A late charge is due under Section 14.9 (lease.pdf, page 2).",
            "Section 14.9: lease.pdf has no such section.",
        ),
        (
            "The dental surgery is let by Section 3.3 (lease.pdf, page 1).",
            "This section is not there, but in lease.pdf, page 2.",
        ),
        ("Rent is late after five days [P9].", "[P9]: There is no such passage."),
    ] {
        let faults = faults(text);
        assert!(
            matches!(&faults[..], [(FindingKind::WrongCitation, fault)] if fault.ends_with(expected)),
            "{faults:?}"
        );
    }
}

#[test]
fn a_sound_reference_passes_and_one_that_is_only_doubtful_is_no_error() {
    for text in [
        "Section 4.1 (lease.pdf, page 3) says to keep \"the rooftop units in good working order\".",
        "Parking costs $85 (fees 2026.pdf, page 1), and late rent has a charge (lease.pdf, pages 2–3).",
        "See page 40 of the annual report, and Section 1031 for the exchange.",
    ] {
        assert_eq!(faults(text), [], "{text}");
    }
    for text in [
        "Overdue rent has a late charge of six percent (lease.pdf, page 1).",
        "Section 8.2 allows it.",
        "The dental surgery on the second floor costs $85 (lease.pdf, page 1).",
    ] {
        assert!(matches!(&faults(text)[..], [(FindingKind::UnverifiedCitation, _)]), "{:?}", faults(text));
    }
}

#[test]
fn a_quotation_of_struck_out_words_is_not_verified() {
    let doubt = "lease.pdf, page 3: The quotation is struck out in lease.pdf, page 3.";
    let faults = faults("Notice is \"thirty days from posting by mail\" (lease.pdf, page 3).");
    assert_eq!(faults, [(FindingKind::UnverifiedCitation, doubt.into())]);
}

#[test]
fn a_quotation_that_drops_a_decimal_point_is_not_the_sources() {
    let documents = [Document::of_pages("a.pdf", &["Late sums bear interest at 1.5% a month until paid.\n"])];
    let is_verified = |rate: &str| {
        let text = format!("They \"bear interest at {rate} a month\" (a.pdf, page 1).");
        let findings = checks::check(&text, &Evidence::of_documents(&documents), Author::default());
        findings.iter().any(|found| found.message.starts_with("The quotation is in"))
    };
    assert!(is_verified("1.5%") && !is_verified("15%"));
}

/// What the user gets if a model that was given the first three passages writes `draft`, a character or two at a time.
fn revised(draft: &str, step: usize) -> String {
    let documents = documents();
    let passages = PassageId::all(&documents).take(3).map(|id| CitablePassage::of(id, &documents)).collect();
    let request =
        Request::new(Phase::Single, "lead", "model", Message::pair("", "Is rent due every single month?"), 99);
    let reviser = checks::reviser_for(&Request { passages, ..request });
    let (mut text, mut held, characters) = (String::new(), String::new(), Vec::from_iter(draft.chars()));
    let tokens = characters.chunks(step).map(String::from_iter);
    for token in tokens.chain([String::new()]) {
        held += &token;
        match reviser.revise(&text, Held { text: &held, is_last: token.is_empty(), is_probe: false }) {
            Revision::Wait => continue,
            Revision::Keep | Revision::Probe(_) => text += &held,
            Revision::Write(written, _) => text += &written,
        }
        held.clear();
    }
    text
}

#[test]
fn the_decoder_allows_only_true_quotations_and_fitting_citations() {
    for (draft, expected) in [
        (
            "It states: “Tenant must pay a charge of five percent (5%) of the overdue amount.” So pay.",
            "It states: \"Tenant shall pay a charge of six percent (6%) of the overdue amount\" [P2]. So pay.",
        ),
        ("\"No charge is due on the first occasion\" [P1].\n", "\"No charge is due on the first occasion\" [P2].\n"),
        (
            "Keep \"the rooftop units in good working order\", then.",
            "Keep \"the rooftop units in good working order\" [P2, P3], then.",
        ),
        (
            "It says \"the second floor (the \"Premises\") to Tenant\".",
            "It says \"the second floor (the 'Premises') to Tenant\" [P1].",
        ),
        (
            "It says \"days from posting by mail ninety days\".",
            "It says \"~~days from posting by mail~~ ninety days\" [P3].",
        ),
        (
            "It says \"the tenant may leave whenever it likes\". Good.",
            "It says the tenant may leave whenever it likes. Good.",
        ),
        (
            "Overdue rent has a late charge of six percent [P1]. Pay.",
            "Overdue rent has a late charge of six percent [P2]. Pay.",
        ),
        (
            "As [P7] has it, the floor is let as a dental surgery.",
            "As [P1] has it, the floor is let as a dental surgery.",
        ),
        ("The late charge (P2) is due, as P2 says.", "The late charge [P2] is due, as [P2] says."),
        (
            "If rent is five days late, a charge of six percent is due. Pay.",
            "If rent is five days late, a charge of six percent is due [P2]. Pay.",
        ),
        ("Yes.\n[P1] The rent is due.", "Yes.\nThe rent is due."),
        ("Parking is dear [P4].", "Parking is dear (no source found)."),
    ] {
        for step in 1..=3 {
            assert_eq!(revised(draft, step), expected, "{step}");
        }
        let faults = faults(&citation::spell_out(expected, &documents()));
        assert!(faults.is_empty(), "{expected}: {faults:?}");
    }
}

#[test]
fn a_citation_follows_one_space() {
    assert_eq!(revised("The charge is  [P2].", "The charge is ".len()), "The charge is [P2].");
}

#[test]
fn the_decoder_leaves_terms_proposals_code_and_the_users_own_words() {
    for draft in [
        "The \"Premises\" hold a 24\" screen [sic], a \"fair deal\".",
        "The P50 forecast (in brief) is that nobody at all will need 2.5 more chairs. Good.",
        "You ask: \"is rent due every single month?\" Yes.",
        "It should read: \"Tenant shall pay a charge of two percent (2%) of the overdue amount.\"",
        "{\"summary\": \"the tenant pays for all of it\"}",
        "```\nprint(\"the tenant pays for all of it\")\n```\nRun `x[P9] = \"a b c d\"`.",
    ] {
        assert_eq!(revised(draft, 2), draft);
    }
}

#[test]
fn no_mix_of_marks_breaks_the_decoder_or_the_checks() {
    let pieces = [
        "\"",
        "“",
        "”",
        " ",
        " ",
        "\n",
        "[P2]",
        "[P",
        "]",
        "…",
        ". A",
        "`",
        "é",
        "東",
        "(lease.pdf, page 2)",
        "Section 3.3",
        " it states ",
        "shall pay a charge of six",
        "$5",
        "=",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..400 {
        let draft: String = (0..random.usize(1..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let (text, documents) = (revised(&draft, random.usize(1..6)), documents());
        for finding in checks::check(&text, &Evidence::of_documents(&documents), Author::default()) {
            assert_eq!(text[finding.at.unwrap()], finding.text);
            assert!(finding.source.is_none_or(|source| !source.words(&documents).is_empty()), "{draft}");
        }
    }
}

#[test]
fn a_figure_that_is_struck_out_is_no_source() {
    let documents = [Document::of_pages("redline.pdf", &["The fee is ~~$9,000~~ $7,500."])];
    let kind = |text| checks::check(text, &Evidence::of_documents(&documents), Author::default())[0].kind;
    assert_eq!(kind("The fee is $9,000."), FindingKind::UnsourcedFigure);
    assert_eq!(kind("The fee is $7,500."), FindingKind::TracedFigure);
}

#[test]
fn a_citation_of_an_amended_section_says_so_and_its_neighbour_in_the_passage_does_not() {
    let [lease, _] = documents();
    let documents = [lease, Document::of_pages("rider.pdf", &["Section 3.3 of the Lease is deleted.\n"])];
    let cited = |text: &str| {
        let found = checks::check(text, &Evidence::of_documents(&documents), Author::default());
        let found = found.into_iter().find(|found| found.source.is_some()).unwrap();
        (found.source.unwrap().label(&documents), found.message.ends_with("may be amended by rider.pdf, page 1."))
    };
    let amended = ("lease.pdf, page 2 (may be amended by rider.pdf, page 1)".to_owned(), true);
    assert_eq!(cited("Late rent bears a charge (lease.pdf, page 2)."), amended);
    assert_eq!(cited("It says \"no charge is due on the first occasion\" (lease.pdf, page 2)."), amended);
    assert_eq!(cited("Tenant repairs the rooftop units (lease.pdf, page 2)."), ("lease.pdf, page 2".into(), false));
}
