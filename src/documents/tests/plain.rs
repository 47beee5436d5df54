use super::*;
use crate::documents::limits::PASSAGE_CHARS;

#[test]
fn any_text_is_kept_whole_in_bounded_passages_that_know_their_lines() {
    let pieces = [
        "word ",
        "End. ",
        "\n",
        "\n\n",
        "東京",
        "。",
        "x\u{301}",
        "xxxxxxxxxx",
        "\n# Title\n",
        ",",
        "\"",
        "\nfn a() {\n",
    ];
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let used: Vec<_> = pieces.into_iter().filter(|_| random.bool()).chain(["a"]).collect();
        let source = (0..random.usize(1..3000)).map(|_| used[random.usize(..used.len())]).collect::<String>() + "z\n";
        let document = document(["a.txt", "a.md", "a.csv", "a.rs"][seed as usize % 4], &source);
        assert_eq!(text(&document), source, "seed {seed}");
        let mut line = 1;
        for passage in &document.passages {
            let breaks = |text: &str| text.matches('\n').count() as u32;
            let last = line + breaks(passage.text.trim_end());
            assert_eq!(passage.place, (last - breaks(passage.text.trim()), last), "seed {seed}");
            assert!(passage.text.chars().count() <= PASSAGE_CHARS, "seed {seed}");
            line += breaks(&passage.text);
        }
    }
}

#[test]
fn prose_is_cut_after_sentences() {
    for (source, ending) in
        [(boilerplate(1, 200).replace('\n', " "), ". "), ("借主は毎月家賃を支払う。".repeat(600), "。")]
    {
        let passages = document("a.txt", source).passages;
        for passage in &passages[..passages.len() - 2] {
            assert!(passage.text.ends_with(ending) && passage.text.chars().count() >= 600, "{passage:?}");
        }
    }
}

#[test]
fn files_from_windows_read_like_clean_ones() {
    let clean = format!("# Zürich 東京\n\n{}", boilerplate(2, 40));
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect();
    for bytes in [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), windows.clone().into_bytes()] {
        assert_eq!(document("a.md", bytes), document("a.md", &clean));
    }
}

#[test]
fn passages_know_the_heading_that_they_are_under() {
    let body = boilerplate(3, 30);
    let cases = [
        ("a.md", format!("# Lease\n## Term\n{body}\n## *Rent*\n```\n# no heading\n```\n{body}"), "Lease > Rent"),
        ("lease-2.0", format!("{body}\n12.3 Late payment\n\n{body}"), "12.3 Late payment"),
        ("a.txt", format!("ARTICLE IV\n{body}Section 9 Applies to\nthe rest.\n{body}"), "ARTICLE IV"),
        ("a.py", format!("class A:\n{body}    def pay(self):\n{body}"), "def pay(self)"),
        ("a.csv", format!("Fees, 2026;;\n\nitem;qty;price\n{}", "desk;2;1,50\n".repeat(200)), "item;qty;price"),
        ("a.txt", format!("--- a/pay.rs\n+++ b/pay.rs\n@@ -1 +1,30 @@ fn due\n{body}"), "pay.rs @@ -1 +1,30 @@ fn due"),
        ("a.diff", format!("--- a/old.rs\n+++ /dev/null\n@@ -1,30 +0,0 @@\n{body}"), "old.rs @@ -1,30 +0,0 @@"),
    ];
    for (name, source, heading) in cases {
        assert_eq!(heading_over(&document(name, source + "Last words."), "Last words."), heading);
    }
}

#[test]
fn a_row_with_line_breaks_in_a_cell_stays_whole() {
    let document = document("a.csv", format!("id,note\n{}", "7,\"Paid late.\nChased twice.\nSettled\"\n".repeat(200)));
    assert!(document.passages.len() > 5);
    assert!(document.passages.iter().all(|passage| passage.text.ends_with("Settled\"\n")));
}

#[test]
fn an_inch_mark_opens_no_cell() {
    let rows = "7,\"Paid late.\nChased twice.\nSettled\"\n".repeat(200);
    let document = document("a.csv", format!("\n\nid,\"last\nnote\"\n6,24\" screen\n\n{rows}"));
    assert!(document.passages.iter().all(|passage| passage.text.ends_with("Settled\"\n")));
    assert!(document.passages.iter().all(|passage| passage.heading == "id,\"last note\""));
}

#[test]
fn a_wide_header_is_kept_whole() {
    let header = (1..=40).map(|column| format!("Quarter {column}")).collect::<Vec<_>>().join(",");
    let document = document("a.csv", format!("{header}\n{}", ("1,".repeat(39) + "1\n").repeat(50)));
    assert_eq!(document.passages.last().unwrap().heading, header);
}

#[test]
fn a_file_in_a_windows_code_page_is_read_and_its_encoding_named() {
    use encoding_rs::{SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
    for (encoding, table) in [
        (WINDOWS_1252, "Firm,Fee,Note\nCafé Zürich,€42.50,Renews – the owner’s say\n"),
        (WINDOWS_1252, "Item,Fee\nRent,£4200\nRates,£310\n"),
        (WINDOWS_1252, "Item,Fee\nRent,€4200\n"),
        (WINDOWS_1252, "Drug,Dose\nA,200 µg\nB,½ tablet at 20°C\n"),
        (WINDOWS_1252, "Unit,Area\nA,200 m²\nB,30 m³\n"),
        (WINDOWS_1252, "Name,Fee\nPeña,1\n"),
        (WINDOWS_1251, "Статья;Сумма\nАренда помещения;4200\n"),
        (SHIFT_JIS, "項目,金額\n事務所の家賃,4200\n"),
    ] {
        let document = document("a.csv", encoding.encode(table).0);
        assert_eq!(text(&document), table);
        assert!(document.omissions[0].ends_with(encoding.name()), "{:?}", document.omissions);
    }
}
