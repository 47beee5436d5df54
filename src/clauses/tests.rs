use super::{Links, mentions, sections::Sections};
use crate::domain::{Document, PassageId};

const LEASE: [&str; 7] = [
    "Contents\n2.5 Early Termination ..... 3\n",
    "ARTICLE II. TERM\n2.1 Term. It ends on 30 April 2034 (the \"Expiration Date\").\n",
    "2.5 Early Termination. Tenant may cancel before the Expiration Date on notice under\nSection 9.1. The fee is\n",
    "twelve months of rent.\n1. The fee is due with the notice.\n",
    "3.1 Parking Rights. Tenant has ten spaces. This Lease may be amended only as Section 9.1 allows.\n",
    "9.1 Notices. They must be in writing.\n",
    "EXHIBIT B\n1. No smoking.\n",
];

fn id(document: usize, passage: usize) -> PassageId {
    PassageId { document, passage }
}

#[test]
fn sections_run_to_the_next_of_their_rank_past_contents_lists_and_wrapped_references() {
    let sections = Sections::of(&Document::of_pages("lease.pdf", &LEASE));
    let found: Vec<_> = sections.all().iter().map(|section| (&*section.label, section.passages.clone())).collect();
    let expected = [
        ("2", 1..=3),
        ("2.1", 1..=1),
        ("2.5", 2..=3),
        ("3.1", 4..=4),
        ("9.1", 5..=5),
        ("exhibit b", 6..=6),
        ("1", 6..=6),
    ];
    assert_eq!(found, expected);
    assert_eq!(sections.all()[2].title, "Early Termination");
}

#[test]
fn a_reference_may_name_several_sections() {
    let text = "See Sections 4.2(a), 4.3 and 7.1, Article IV, §12 and Exhibit B. The schedule is tight.";
    let labels: Vec<_> = mentions(text).into_iter().map(|mention| mention.label).collect();
    assert_eq!(labels, ["4.2", "4.3", "7.1", "4", "12", "exhibit b"]);
}

#[test]
fn a_clause_brings_what_amends_it_by_number_title_or_term_and_what_amends_that() {
    let first = [
        "First Amendment\n1. Section 2.5 is deleted and replaced with this:\n",
        "Tenant may cancel for four months of rent.\n",
        "2. The Parking Rights are hereby revoked.\n",
        "3. The Expiration Date is extended to 2036.\n",
    ];
    let second = ["The parties agree to waive clause 2 of the First Amendment."];
    let documents = [("lease.pdf", &LEASE[..]), ("a1.pdf", &first), ("letter.pdf", &second)]
        .map(|(name, pages)| Document::of_pages(name, pages));
    assert_eq!(Links::new(&documents).amendments(id(0, 4)), [id(1, 2), id(2, 0)]);
    let links = Links::new(&documents[..2]);
    assert_eq!(links.amendments(id(0, 3)), [id(1, 0), id(1, 1)]);
    assert_eq!(links.amendments(id(0, 1)), [id(1, 3)]);
    assert_eq!(links.amendments(id(0, 5)), []);
}

#[test]
fn a_passage_points_to_its_other_half_its_sections_and_its_definitions() {
    let documents = [Document::of_pages("lease.pdf", &LEASE)];
    assert_eq!(Links::new(&documents).references(id(0, 2)), [id(0, 3), id(0, 5), id(0, 1)]);
}

#[test]
fn an_amendment_changes_only_the_contract_between_its_own_parties() {
    let lease =
        |tenant: &str| Document::of_pages(tenant, &[&format!("Lease to {tenant}\n2.5 Rent. It is due monthly.")]);
    let amendment = Document::of_pages("a.pdf", &["Amendment for Oak Dental\nSection 2.5 is deleted."]);
    let documents = [lease("Elm Clinic"), lease("Oak Dental"), amendment];
    let links = Links::new(&documents);
    assert_eq!([links.amendments(id(0, 0)), links.amendments(id(1, 0))], [vec![], vec![id(2, 0)]]);
}
