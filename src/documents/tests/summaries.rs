use super::*;
use crate::{
    documents::{describe, outline},
    domain::{Passage, PassageId, Unit},
};

/// Two passages to a page.
fn contract(pages: u32) -> Document {
    let passage =
        |index| Passage { place: (index / 2 + 1, index / 2 + 1), heading: String::new(), text: boilerplate(1, 2) };
    let passages = (0..2 * pages).map(passage).collect();
    Document { name: "contract.pdf".into(), unit: Unit::Page, length: pages, passages, ..document("a.txt", "a") }
}

fn described(documents: &[Document], meant: impl Fn(usize) -> bool) -> String {
    describe(documents, PassageId::all(documents).filter(|id| meant(id.passage)))
}

#[test]
fn a_set_of_passages_is_described_by_its_ranges() {
    let documents = [contract(100)];
    assert_eq!(described(&documents, |index| index / 2 != 86), "contract.pdf pages 1–86, 88–100");
    assert_eq!(described(&documents, |index| index != 172), "contract.pdf pages 1–86, 88–100 and part of page 87");
    assert_eq!(described(&documents, |index| index == 1 || index == 2), "contract.pdf, parts of pages 1–2");
    assert_eq!(described(&documents, |_| false), "");
    let documents = [contract(2), document("fees.csv", "a,b")];
    assert_eq!(described(&documents, |index| index < 2), "contract.pdf page 1; all of fees.csv");
}

#[test]
fn a_scattered_set_is_described_in_short() {
    let expected =
        "contract.pdf pages 1, 4, 7, 10, 13, 16 (and 328 more) and parts of pages 2, 5, 8, 11, 14, 17 (and 327 more)";
    assert_eq!(described(&[contract(1000)], |index| index % 6 < 3), expected);
}

#[test]
fn an_outline_spans_each_document_and_says_when_it_is_abridged() {
    let notes = document("notes.md", format!("# Rent\n{}# Repairs\n{}", boilerplate(1, 9), boilerplate(2, 9)));
    let whole = outline(std::slice::from_ref(&notes), 1000);
    assert!(
        whole.starts_with("notes.md: 20 lines, ") && whole.ends_with("characters\n- line 1: Rent\n- line 11: Repairs")
    );
    let both = outline(&[contract(1000), notes], 2000);
    assert!(
        both.starts_with("contract.pdf: 1000 pages, ") && both.contains("characters (outline abridged)\n- page 1: “")
    );
    assert!(crate::regex!(r"- page 9\d\d:").is_match(&both) && both.ends_with(&whole), "{both}");
}

#[test]
fn an_outline_never_passes_its_limit() {
    let documents = [contract(30), document("東京.md", format!("# 家賃\n{}", "支払う。".repeat(900))), contract(1)];
    for limit in (0..3000).step_by(37) {
        let text = outline(&documents, limit);
        assert!(text.chars().count() <= limit && (limit < 50 || text.contains("abridged")), "{limit}: {text}");
    }
}
