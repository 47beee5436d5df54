use crate::{
    documents::tests::{boilerplate, document, pdf::pdf},
    retrieval::bm25::Index,
};

const QUESTION: &str = "Can we terminate the lease early, and what is the penalty if we do?";

fn best_labels(pages: &[String], count: usize) -> Vec<String> {
    let documents = [document("lease.pdf", pdf(pages))];
    Index::new(&documents).rank(QUESTION)[..count].iter().map(|hit| hit.id.label(&documents)).collect()
}

fn lease() -> Vec<String> {
    let mut pages: Vec<_> = (0..100).map(|seed| boilerplate(seed, 24)).collect();
    pages[11] += "What the Guarantor can do is what we say it can do.\n";
    pages[29] += "The cleaning contract terminates early in each leased year, and is terminated in writing.\n";
    pages[49] += "Parking penalties are the Tenant's, and a penalty unpaid is doubled.\n";
    pages
}

#[test]
fn a_deciding_clause_on_page_87_comes_first() {
    let mut pages = lease();
    pages[86].insert_str(0, "Early termination of this lease carries penalties of six months of rent.\n");
    assert_eq!(best_labels(&pages, 1), ["lease.pdf, page 87"]);
}

#[test]
fn both_halves_of_a_clause_that_straddles_a_cut_come_first() {
    let mut pages = lease();
    pages[86] += "Early termination of this lease is allowed, but it\nPage 87 of 100\n";
    pages[87].insert_str(0, "carries penalties of six months of rent.\n");
    assert_eq!(best_labels(&pages, 2), ["lease.pdf, page 87", "lease.pdf, page 88"]);
}

#[test]
fn other_spellings_of_a_word_match_both_ways() {
    let pairs = [
        ("leases", "LEASED"),
        ("Zürich", "zurich"),
        ("cafe\u{301}", "CAFÉ"),
        ("Straße", "STRASSE"),
        ("ﬁnance", "finance"),
        ("indem-\nnity", "indemnity"),
        ("indem\u{ad}nity", "indemnity"),
        ("non-\ncompete", "compete"),
        ("$1,180.00", "1180"),
        ("1.180,50", "1180.50"),
        ("1\u{202f}180", "1180"),
        ("desk,7,1180,2", "1,180"),
        ("１１８０", "1180"),
        ("parseHTTPHeader", "parse_http_header"),
        ("max_retry_count", "retries"),
        ("借主は家賃を支払う", "家賃はいくら"),
        ("ผู้เช่าต้องจ่ายค่าเช่า", "ค่าเช่า"),
        ("임대료는", "임대료"),
        ("АРЕНДА", "аренда"),
    ];
    for (written, asked) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
        let documents = [document("a.txt", "Nothing else, 11.80 東京"), document("b.txt", written)];
        let hits = Index::new(&documents).rank(asked);
        assert_eq!(hits.iter().map(|hit| hit.id.document).collect::<Vec<_>>(), [1], "{asked} in {written}");
    }
}

#[test]
fn ranking_is_repeatable_and_empty_without_a_match() {
    let documents = [document("a.txt", boilerplate(1, 300))];
    let rank = |query| Index::new(&documents).rank(query);
    let hits = rank("Who must insure the common parts during the term?");
    assert!(hits.len() > 10 && hits.is_sorted_by(|a, b| a.score >= b.score));
    assert_eq!(hits, rank("Who must insure the common parts during the term?"));
    assert_eq!((rank("What is the zeppelin?"), rank(""), Index::new(&[]).rank("rent")), (vec![], vec![], vec![]));
}
